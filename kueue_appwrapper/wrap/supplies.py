"""Gives pods what an AppWrapper must not hold itself: a folder of code, and secrets."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import PurePath
from secrets import token_hex
from typing import Annotated

import orjson

from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map, map_at, maps_at, text_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.wrap.edits import Edits
from kueue_appwrapper.wrap.flags import FILLED_IN, Flag, OptionError

CODE_FOLDER, UNPACKER = "/code", "unpack-code"
_PACKED, _UNPACKED = "appwrapper-packed", "appwrapper-code"
# A ConfigMap holds at most 1 MiB.
_PART_BYTES = 1_000_000
_ATTACHMENT = re.compile(rb'(?<=")(appwrapper-(?:env|code-[0-9a-f]{8}))-[0-9a-f]{10}')
# Some slim images have Python and no tar.
_UNPACK = """cat /packed/* | if command -v tar >/dev/null && command -v gzip >/dev/null
then tar -xzpof -
else python3 -c 'import sys, tarfile; tarfile.open(None, "r|gz", sys.stdin.buffer).extractall()'
fi"""


@dataclass(frozen=True)
class Attachment:
    """Objects that are stored once beside the AppWrappers that use them, under a new name."""

    option: str
    name: str
    objects: Sequence[Manifest] = field(repr=False)


def code_attachment(archive: bytes) -> Attachment:
    name = f"appwrapper-code-{sha256(archive).hexdigest()[:8]}-{token_hex(5)}"
    parts = (archive[start : start + _PART_BYTES] for start in range(0, len(archive), _PART_BYTES))
    objects = [
        _immutable("ConfigMap", f"{name}-{number}", "binaryData", {f"{number:03}": part})
        for number, part in enumerate(parts)
    ]
    return Attachment("code", name, objects)


def secret_attachment(values: Mapping[str, bytes]) -> Attachment:
    name = f"appwrapper-env-{token_hex(5)}"
    return Attachment("secret-env", name, [_immutable("Secret", name, "data", values)])


def _immutable(kind: str, name: str, key: str, values: Mapping[str, bytes]) -> Manifest:
    data = {each: b64encode(value).decode() for each, value in values.items()}
    head = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
    return head | {"immutable": True, key: data}


def attachments_of(wrapper: Manifest) -> set[str]:
    """Return the names of the attachments that an AppWrapper uses."""
    return {found[0].decode() for found in _ATTACHMENT.finditer(orjson.dumps(wrapper["spec"]))}


def has_code(wrapper: Manifest) -> bool:
    return any(name.startswith(_UNPACKED) for name in attachments_of(wrapper))


def comparable(templates: list[Manifest]) -> object:
    """Return the templates without the random part of each attachment's name."""
    return orjson.loads(_ATTACHMENT.sub(rb"\1", orjson.dumps(templates)))


@dataclass(frozen=True, kw_only=True)
class Supplies(Edits):
    """Adds the options for code and secrets. The Client reads them, and fills in `attached`."""

    code: Annotated[
        str | PurePath | None, Flag("DIR", "Send this folder, and start the command in it.")
    ] = None
    secrets: Annotated[
        Sequence[str], Flag("NAME", "Take an existing Secret's variables.", "--secret")
    ] = ()
    secret_env: Annotated[
        Sequence[str], Flag("VAR", "Send one of your own variables, in a Secret.")
    ] = ()
    attached: Sequence[Attachment] = field(default=(), repr=False, metadata=FILLED_IN)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.code == "":
            raise OptionError("code", "expected the path of a folder")
        # No message quotes what was given, which could be the secret itself.
        if not all(map(is_object_name, self.secrets)):
            raise OptionError(
                "secret", "expected a Secret's name; for a variable, use --secret-env"
            )
        if not all(re.fullmatch("[A-Za-z_][A-Za-z0-9_]{0,252}", n) for n in self.secret_env):
            raise OptionError("secret-env", "expected only a variable's name: export it first")

    @property
    def changes_pods(self) -> bool:
        return super().changes_pods or bool(self.secrets or self.attached)

    def apply_to_pod(self, spec: Manifest) -> None:
        super().apply_to_pod(spec)
        container = spec["containers"][0]
        for source in ({"secretRef": {"name": name}} for name in self.secrets):
            others = (each for each in maps_at(container, "envFrom") if each != source)
            container["envFrom"] = [*others, source]
        for attachment in self.attached:
            if attachment.option == "code":
                _mount_code(spec, attachment)
                continue
            for name in attachment.objects[0]["data"]:
                value = {"secretKeyRef": {"name": attachment.name, "key": name}}
                _put(container, "env", {"name": name, "valueFrom": value})
        for each in maps_at(spec, "initContainers"):
            if each.get("name") == UNPACKER:
                _follow(each, container)


def _mount_code(spec: Manifest, code: Attachment) -> None:
    """Have an init container unpack it, so that the command itself stays as it is."""
    container, mount = spec["containers"][0], {"name": _UNPACKED, "mountPath": CODE_FOLDER}
    for other in maps_at(container, "volumeMounts"):
        if other != mount and text_at(other, "mountPath").rstrip("/") == CODE_FOLDER:
            raise OptionError("code", f"it goes to {CODE_FOLDER}: mount your volume elsewhere")
    sources = [{"configMap": {"name": part["metadata"]["name"]}} for part in code.objects]
    _put(spec, "volumes", {"name": _PACKED, "projected": {"sources": sources}})
    _put(spec, "volumes", {"name": _UNPACKED, "emptyDir": {}})
    _put(container, "volumeMounts", mount)
    container["workingDir"] = CODE_FOLDER
    unpacker = {
        "name": UNPACKER,
        "command": ["sh", "-c", _UNPACK],
        "workingDir": CODE_FOLDER,
        "volumeMounts": [{"name": _PACKED, "mountPath": "/packed"}, dict(mount)],
    }
    _put(spec, "initContainers", unpacker)


def _follow(unpacker: Manifest, container: Manifest) -> None:
    """Give it the container's image, user and size, so that it passes the same policies."""
    for key in ("image", "imagePullPolicy", "securityContext"):
        if key in container:
            unpacker[key] = clone(container[key])
    for side in ("requests", "limits"):
        for name, amount in map_at(container, "resources", side).items():
            if "/" not in name:  # It needs no device.
                ensure_map(unpacker, "resources", side)[name] = amount


def _put(owner: Manifest, key: str, item: Manifest) -> None:
    """Replace the list's item of that name, or else append this one."""
    items = maps_at(owner, key)
    replaced = [item if each.get("name") == item["name"] else each for each in items]
    owner[key] = replaced if item in replaced else [*replaced, item]
