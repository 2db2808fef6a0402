"""Kubernetes objects as dictionaries, so that fields we do not know survive."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import orjson

Manifest = dict[str, Any]
T = TypeVar("T")


def dig(value: Any, *keys: str) -> Any:
    """Return the value under `keys`, or None where a step is absent or not a map."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


# These three do not call `dig`, which would double the cost of the operator's most frequent calls.
def map_at(value: Any, *keys: str) -> Manifest:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def maps_at(value: Any, *keys: str) -> list[Manifest]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_at(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def ensure_map(parent: Manifest, *keys: str) -> Manifest:
    """Return the map under `keys`, creating it if it is absent or null."""
    for key in keys:
        if not isinstance(parent.get(key), dict):
            parent[key] = {}
        parent = parent[key]
    return parent


def clone(value: T) -> T:
    """Return a deep copy that also separates parts shared through YAML anchors."""
    copy: T = orjson.loads(orjson.dumps(value))
    return copy


def share_texts(value: T) -> T:
    """Return a copy whose strings are stored once for all copies, as an array's script must be."""
    copy: Any = value
    if isinstance(value, dict):
        copy = {key: share_texts(item) for key, item in value.items()}
    elif isinstance(value, list):
        copy = [*map(share_texts, value)]
    elif type(copy) is str:
        copy = sys.intern(copy)
    return cast(T, copy)


def condition_of(live: Manifest, type_: str) -> Manifest:
    """Return the status condition of that type, or an empty map."""
    for condition in maps_at(live, "status", "conditions"):
        if condition.get("type") == type_:
            return condition
    return {}


def is_true(live: Manifest, type_: str) -> bool:
    return condition_of(live, type_).get("status") == "True"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


class Ref(NamedTuple):
    """A reference to an object in the AppWrapper's namespace."""

    api_version: str
    kind: str
    name: str
    uid: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def ref_of(manifest: Manifest) -> Ref:
    return Ref(
        text_at(manifest, "apiVersion"),
        text_at(manifest, "kind"),
        text_at(manifest, "metadata", "name"),
        text_at(manifest, "metadata", "uid"),
    )


def controller_of(manifest: Manifest) -> Ref | None:
    for owner in maps_at(manifest, "metadata", "ownerReferences"):
        if owner.get("controller"):
            return Ref(*[text_at(owner, key) for key in ("apiVersion", "kind", "name", "uid")])
    return None


def controller_reference(owner: Ref) -> Manifest:
    return {
        "apiVersion": owner.api_version,
        "kind": owner.kind,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


@dataclass(frozen=True, slots=True)
class Live:
    """A component or PodGroup as it is stored in the cluster."""

    ref: Ref
    controller: Ref | None
    finalizers: tuple[str, ...]
    deleting: bool
    manifest: Manifest

    @classmethod
    def of(cls, manifest: Manifest) -> "Live":
        return cls(
            ref=ref_of(manifest),
            controller=controller_of(manifest),
            finalizers=tuple(dig(manifest, "metadata", "finalizers") or ()),
            deleting=bool(dig(manifest, "metadata", "deletionTimestamp")),
            manifest=manifest,
        )


def was_edited(manifest: Manifest) -> bool:
    return (dig(manifest, "metadata", "generation") or 1) > 1
