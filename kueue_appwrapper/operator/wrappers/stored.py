"""AppWrappers and components as the caches hold them: a few fields, and a small one's JSON."""

import zlib
from dataclasses import dataclass

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import (
    Live,
    Manifest,
    Ref,
    controller_of,
    dig,
    map_at,
    maps_at,
    ref_of,
    text_at,
)
from kueue_appwrapper.k8s.nesting import dump_json
from kueue_appwrapper.k8s.packed import MAX_PACKED_BYTES, pack, parsed_size
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.carried import take_over_carried
from kueue_appwrapper.lifecycle.relations import Peer


def wrapper_json(manifest: Manifest) -> bytes:
    """Return the JSON that is cached. This changes `manifest` in place."""
    manifest["metadata"].pop("managedFields", None)
    map_at(manifest, "metadata", "annotations").pop(keys.LAST_APPLIED, "")
    take_over_carried(manifest)
    return dump_json(manifest)


def _compressed(text: bytes) -> bytes:
    """Compress with small tables, as clearing zlib's default ones takes as long as the rest."""
    compressor = zlib.compressobj(level=1, wbits=13, memLevel=4)
    return compressor.compress(text) + compressor.flush()


@dataclass(frozen=True, slots=True)
class StoredWrapper:
    key: Key
    name: str
    uid: str
    version: str
    queue: str
    phase: str
    stopping: bool
    peer: Peer
    user: str
    usage: bytes
    """`status.usage` as compressed JSON. A worker's copy has none, as its manager bills it."""
    size: int
    """The bytes of memory that it takes once it is parsed."""
    compressed: bytes
    """Its JSON, or nothing for a large one. That is read live."""

    @classmethod
    def of(cls, manifest: Manifest) -> "StoredWrapper":
        metadata, text = manifest["metadata"], wrapper_json(manifest)
        wrapper = outline_of(manifest)
        phase, usage = wrapper.status.phase, map_at(manifest, "status", "usage")
        return cls(
            key=(metadata["namespace"], wrapper.label),
            name=metadata["name"],
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            queue=wrapper.queue,
            phase=phase,
            stopping=phase in (Phase.SUSPENDING, Phase.FAILED) or "deletionTimestamp" in metadata,
            peer=Peer.of(wrapper),
            user=text_at(metadata, "labels", keys.USER_LABEL),
            usage=_compressed(dump_json(usage)) if usage and not wrapper.is_copy else b"",
            size=parsed_size(text),
            compressed=_compressed(text) if len(text) <= MAX_PACKED_BYTES else b"",
        )


def component_of(manifest: Manifest) -> Live:
    """Drop from `manifest`, in place, the large or secret parts that no decision reads."""
    manifest["metadata"].pop("managedFields", None)
    if manifest.get("kind") == "Secret":
        manifest.pop("data", None)
    pod_spec = map_at(manifest, "spec", "template", "spec")
    if containers := maps_at(pod_spec, "containers"):
        pod_spec["containers"] = [
            {"name": each.get("name"), "resources": each.get("resources")} for each in containers
        ]
    return Live.of(manifest)


@dataclass(frozen=True, slots=True)
class StoredComponent:
    key: Key
    ref: Ref
    controller: Ref | None
    owner_uid: str
    """The UID of the AppWrapper that it was created for."""
    finalizers: tuple[str, ...]
    deleting: bool
    packed: bytes

    @classmethod
    def of(cls, manifest: Manifest) -> "StoredComponent":
        metadata, owner = manifest["metadata"], controller_of(manifest)
        # Prefer the owner's name, because a template may give our label another value.
        by_owner = owner and owner.kind == keys.KIND and names.label_value(owner.name)
        return cls(
            key=(
                metadata["namespace"],
                by_owner or text_at(metadata, "labels", keys.WRAPPER_LABEL),
            ),
            ref=ref_of(manifest),
            controller=owner,
            owner_uid=text_at(metadata, "annotations", keys.OWNER_UID),
            finalizers=tuple(metadata.get("finalizers") or ()),
            deleting=bool(dig(metadata, "deletionTimestamp")),
            packed=pack(component_of(manifest).manifest),
        )

    @property
    def outline(self) -> Live:
        """Enough to delete the object, or to remove a finalizer from it."""
        return Live(self.ref, self.controller, self.finalizers, self.deleting, {})
