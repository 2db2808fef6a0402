"""API writes as values. The decision code returns them, and each is safe to send twice."""

from collections.abc import Sequence
from dataclasses import dataclass

from kueue_appwrapper.k8s.manifest import Manifest, Ref, ref_of


@dataclass(frozen=True)
class Create:
    manifest: Manifest

    @property
    def ref(self) -> Ref:
        return ref_of(self.manifest)


@dataclass(frozen=True)
class Patch:
    ref: Ref
    patch: Manifest | list[Manifest]
    """A map is a merge patch, and a list is a JSON patch."""
    subresource: str = ""


@dataclass(frozen=True)
class Delete:
    ref: Ref
    propagation: str | None = "Background"
    """None keeps the propagation policy of a deletion that is already under way."""
    grace: int | None = None
    """Seconds that replace the pod's termination grace period. Zero forces the deletion."""


Write = Create | Patch | Delete


@dataclass(frozen=True)
class Refusal:
    """Why a write failed."""

    message: str
    retryable: bool
    outage: bool = False
    """The API server, or a webhook that it calls, did not work. That is not the job's fault."""


def drop_finalizer(
    ref: Ref, finalizers: Sequence[str], *dropped: str, provided: Sequence[Manifest] = ()
) -> list[Write]:
    """Return a patch that removes finalizers. Unrelated writes do not conflict with it."""
    steps: list[Manifest] = []
    # The last goes first, so that the others keep their positions.
    for position, name in reversed(list(enumerate(finalizers))):
        if name in dropped:
            path = f"/metadata/finalizers/{position}"
            steps += [{"op": "test", "path": path, "value": name}, {"op": "remove", "path": path}]
    return [Patch(ref, [same_object(ref.uid), *provided, *steps])] if steps else []


def add_finalizer(ref: Ref, finalizers: Sequence[str], added: str) -> Write:
    """Return a patch that adds a finalizer. It goes first, where no other's removal moves it."""
    path = "/metadata/finalizers"
    first = [{"op": "test", "path": path, "value": None}, put(path, [added])]
    return Patch(ref, [same_object(ref.uid), *([put(f"{path}/0", added)] if finalizers else first)])


def same_object(uid: str) -> Manifest:
    """Return the step that makes a JSON patch fail on a namesake."""
    return {"op": "test", "path": "/metadata/uid", "value": uid}


def at_version(version: str, *steps: Manifest) -> list[Manifest]:
    """Return a JSON patch that gets a 409 if the object has changed since it was read."""
    return [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}, *steps]


def put(path: str, value: object) -> Manifest:
    return {"op": "add", "path": path, "value": value}


def pointer(*keys: str) -> str:
    """Return the path of a JSON patch that leads through `keys`."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
