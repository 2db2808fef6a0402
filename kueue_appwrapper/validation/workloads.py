"""The changes that our webhook makes to a Workload that Kueue's own integration writes."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer
from kueue_appwrapper.validation.review import Review
from kueue_appwrapper.workload.amend import (
    PodDefaults,
    amending_steps,
    amendments,
    recorded_requests,
)
from kueue_appwrapper.workload.names import name_for, workload_name
from kueue_appwrapper.workload.view import workload_of

# These describe PodSets, and Kueue has just written new ones.
_OUTDATED = (keys.COMPOSITION, keys.POD_SET_MEMBERS, keys.POD_REQUESTS)
_REASONS_TO_WAIT = (known.HOLD, known.AFTER, known.AFTER_ANY, known.ARRAY_LIMIT)


def amend_workload(
    request: AdmissionRequest, wrapper: AppWrapper, review: Review, defaults: PodDefaults
) -> Answer:
    """Make the charge true, and park the Workload unless it may be admitted as it is.

    The request creates the Workload or replaces its PodSets. The controller activates a parked one.
    """
    manifest, created = request.new, request.operation == "CREATE"
    workload = workload_of(manifest)
    wanted = None if errors_in(review.findings) else amendments(workload, review.plan, defaults)
    given = map_at(manifest, "metadata", "annotations")
    annotations = {key: value for key, value in given.items() if key not in _OUTDATED}
    steps = [
        # Kueue's own names are invalid if the AppWrapper's name is long or has a dot.
        put(f"/spec/podSets/{index}/name", names.dns_label(wrapper.name, f"-{index}"))
        for index in range(len(workload.charges))
    ]
    if wanted:
        steps += amending_steps(workload, wanted)
        annotations[keys.POD_REQUESTS] = recorded_requests(wanted)
    if workload.active and (not wanted or (created and _may_have_to_wait(wrapper, review))):
        steps.append(put("/spec/active", False))
        annotations[keys.PARKED] = "true"
    if created:
        steps += _identity_steps(manifest, wrapper)
    annotations[keys.OWNER_NAME] = wrapper.name
    return Answer(patch=[*steps, put("/metadata/annotations", annotations)])


def clear_reclaimed(request: AdmissionRequest) -> Answer:
    """Drop `reclaimablePods` in the write that releases the quota.

    Kueue leaves them there, and would next admit fewer pods than a new attempt creates.
    """
    status = map_at(request.new, "status")
    stale = status.get("reclaimablePods") and not status.get("admission")
    return Answer(patch=[{"op": "remove", "path": "/status/reclaimablePods"}] if stale else [])


def _may_have_to_wait(wrapper: AppWrapper, review: Review) -> bool:
    """Whether it may be held, wait for others, or need a component that Kueue must read first."""
    asked = any(each.read(wrapper.metadata.annotations) for each in _REASONS_TO_WAIT)
    return asked or any(c.kind.traits.needed_for_admission for c in review.plan.components)


def _identity_steps(manifest: Manifest, wrapper: AppWrapper) -> list[Manifest]:
    own = wrapper.metadata
    user = {key: value for key, value in own.labels.items() if key == keys.USER_LABEL}
    steps = [put("/metadata/labels", map_at(manifest, "metadata", "labels") | user)]
    if (name := name_for(wrapper)) != workload_name(own.name, own.uid):
        steps.append(put("/metadata/name", name))
    return steps
