"""A container's variables and command, from its pod and the objects that it refers to. No I/O."""

import base64
import math
import re
from collections.abc import Iterator, Mapping

import orjson

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.sandbox import nodes
from kueue_appwrapper.sandbox.runner.names import address_of, hostname_of

Sources = Mapping[tuple[str, str], Manifest | None]
"""ConfigMaps and Secrets, by `configMap` or `secret` and by name. None stands for a missing one."""

KINDS = ("configMap", "secret")
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_ONE_KEY = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")


class NotReadyError(Exception):
    """Something that a container needs is missing, and may yet be created."""


def references(container: Manifest) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of each object that the container takes variables from."""
    for kind in KINDS:
        whole = (map_at(each, f"{kind}Ref") for each in maps_at(container, "envFrom"))
        keys = (map_at(each, "valueFrom", f"{kind}KeyRef") for each in maps_at(container, "env"))
        yield from ((kind, each.get("name", "")) for each in (*whole, *keys) if each)


def data_of(sources: Sources, kind: str, reference: Manifest) -> dict[str, bytes]:
    name = name_in(reference)
    if (found := sources[kind, name]) is None and not reference.get("optional"):
        raise NotReadyError(f'{kind.lower()} "{name}" not found')
    plain = map_at(found, "data") if kind == "configMap" else {}
    encoded = map_at(found, "binaryData" if kind == "configMap" else "data")
    decoded = {key: base64.b64decode(value or "") for key, value in encoded.items()}
    return decoded | {key: value.encode() for key, value in plain.items()}


def name_in(reference: Manifest) -> str:
    return text_at(reference, "secretName") or text_at(reference, "name")


def variables_of(container: Manifest, pod: Manifest, sources: Sources) -> dict[str, str]:
    variables: dict[str, str] = {}
    for entry in maps_at(container, "envFrom"):
        for kind in KINDS:
            if reference := entry.get(f"{kind}Ref"):
                for key, data in data_of(sources, kind, reference).items():
                    variables[entry.get("prefix", "") + key] = _text(data)
    for entry in maps_at(container, "env"):
        if not (source := entry.get("valueFrom")):
            variables[entry["name"]] = expand(entry.get("value", ""), variables)
        elif (value := _value_from(source, container, pod, sources)) is not None:
            variables[entry["name"]] = value
    return variables


def command_of(container: Manifest, variables: Mapping[str, str]) -> list[str]:
    words = (*container.get("command", ()), *container.get("args", ()))
    return [expand(word, variables) for word in words]


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Fill in each `$(NAME)` that is defined. `$$` stands for `$`."""
    return _REFERENCE.sub(lambda m: "$" if m[0] == "$$" else variables.get(m[1], m[0]), text)


def downward(source: Manifest, pod: Manifest, container: Manifest) -> str:
    """Return the value of a `fieldRef` or a `resourceFieldRef`."""
    if reference := source.get("resourceFieldRef"):
        return _amount(reference, pod, container)
    path = text_at(source, "fieldRef", "fieldPath")
    if one := _ONE_KEY.fullmatch(path):
        return text_at(pod, "metadata", one[1], one[2])
    if path in ("metadata.labels", "metadata.annotations"):
        pairs = sorted(map_at(pod, *path.split(".")).items())
        return "\n".join(f"{key}={orjson.dumps(value).decode()}" for key, value in pairs)
    if path.startswith("status."):
        return address_of(hostname_of(pod)) if "podIP" in path else "127.0.0.1"
    return text_at(pod, *path.split("."))


def _value_from(
    source: Manifest, container: Manifest, pod: Manifest, sources: Sources
) -> str | None:
    for kind in KINDS:
        if reference := source.get(f"{kind}KeyRef"):
            key, data = reference["key"], data_of(sources, kind, reference)
            if key not in data and not reference.get("optional"):
                raise NotReadyError(f"couldn't find key {key} in {kind} {reference['name']}")
            return _text(data[key]) if key in data else None
    return downward(source, pod, container)


def _amount(reference: Manifest, pod: Manifest, container: Manifest) -> str:
    every = (*maps_at(pod, "spec", "initContainers"), *pod["spec"]["containers"])
    container = next((c for c in every if c["name"] == reference.get("containerName")), container)
    part, _, resource = reference["resource"].partition(".")
    unset = nodes.CAPACITY.get(resource, "0") if part == "limits" else "0"
    amount = parse_quantity(text_at(container, "resources", part, resource) or unset)
    return str(math.ceil(amount / (parse_quantity(reference.get("divisor", "1")) or 1)))


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
