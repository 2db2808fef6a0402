"""Lets a manifest be applied again, although an admission has written into its spec.

`spec.components` is an atomic list, so whoever adds `podSetInfos` would come to own all of it, and
the next apply would conflict. So the admission's writer is given no ownership, and an apply keeps
what that writer has stored.
"""

from contextlib import suppress

from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, ref_of, text_at
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.kinds import MalformedError, kind_of
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.workload.queues import names_a_queue

_CLIENT_SIDE = "kubectl-client-side-apply"
# These write a whole manifest too, and also a change of `suspend` in it.
_OTHER_WRITERS_OF_MANIFESTS = ("kubectl-replace", "argocd-controller")
_INFOS = "podSetInfos"


def is_from_a_manifest(request: AdmissionRequest) -> bool:
    """Whether the update states the whole AppWrapper, where an edit states what is to change."""
    return _is_an_apply(request) or request.field_manager in _OTHER_WRITERS_OF_MANIFESTS


def _is_an_apply(request: AdmissionRequest) -> bool:
    appliers = (e.get("manager") for e in _managers(request.new) if e.get("operation") == "Apply")
    return request.field_manager in (_CLIENT_SIDE, *appliers)


def keep_admission_apart(request: AdmissionRequest) -> list[Manifest]:
    """The patch for an update. With no queue, both fields are the user's own."""
    old, new = request.old, request.new
    if not names_a_queue(outline_of(old)):
        return []
    steps = _written_out_templates(old, new)
    if _is_an_apply(request):
        return steps + _stored_admission(old, new)
    if _authored(old) == _authored(new) and old.get("spec") != new.get("spec"):
        return [*steps, put("/metadata/managedFields", _former_owners(old, new))]
    return steps


def _written_out_templates(old: Manifest, new: Manifest) -> list[Manifest]:
    """Keep the default pod templates that the operator has written into the spec for Kueue."""
    before, after = maps_at(old, "spec", "components"), maps_at(new, "spec", "components")
    return [
        put(f"/spec/components/{index}/template", was["template"])
        for index, (was, now) in enumerate(zip(before, after, strict=False))
        if map_at(now, "template") != was.get("template") == _completed(now)
    ]


def _completed(component: Manifest) -> Manifest:
    template = map_at(component, "template")
    with suppress(MalformedError):
        return kind_of(*ref_of(template)[:2]).completed(template)
    return template


def _stored_admission(old: Manifest, new: Manifest) -> list[Manifest]:
    before, after = maps_at(old, "spec", "components"), maps_at(new, "spec", "components")
    places = [("/spec", "suspend", map_at(old, "spec"), map_at(new, "spec"))]
    if len(before) == len(after):
        pairs = enumerate(zip(before, after, strict=True))
        places += [(f"/spec/components/{index}", _INFOS, *pair) for index, pair in pairs]
    return [
        put(f"{path}/{key}", was[key]) if key in was else {"op": "remove", "path": f"{path}/{key}"}
        for path, key, was, now in places
        if was.get(key) != now.get(key)
    ]


def _authored(manifest: Manifest) -> object:
    components = maps_at(manifest, "spec", "components")
    return [each | {_INFOS: None, "template": _completed(each)} for each in components]


def _managers(manifest: Manifest) -> list[Manifest]:
    return maps_at(manifest, "metadata", "managedFields")


def _former_owners(old: Manifest, new: Manifest) -> list[Manifest]:
    """The new `managedFields`, with the spec's owners as they were."""

    def by_identity(manifest: Manifest) -> dict[tuple[str, ...], Manifest]:
        parts = ("manager", "operation", "subresource")
        return {tuple(text_at(e, part) for part in parts): e for e in _managers(manifest)}

    before, after, entries = by_identity(old), by_identity(new), []
    for identity, entry in (before | after).items():
        fields = map_at(after.get(identity), "fieldsV1") | {
            "f:spec": dig(before.get(identity), "fieldsV1", "f:spec")
        }
        if fields := {key: value for key, value in fields.items() if value is not None}:
            entries.append(entry | {"fieldsV1": fields})
    return entries
