"""What is added to a new pod whose labels ask for a gang."""

from collections.abc import Iterator

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s.manifest import Manifest, dig, ensure_map, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.writes import pointer, put
from kueue_appwrapper.podgroup import (
    AUTO,
    CHOICES,
    NO_GANG,
    SCHEDULERS,
    by_preference,
    ordinary,
    scheduler_name,
)
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings
from kueue_appwrapper.podgroup.gang import OPTIONS, check_scheduler_name
from kueue_appwrapper.podgroup.permitted import check_settings, with_default_queue
from kueue_appwrapper.validation.exchange import Answer, set_at

_FIELD = f"metadata.labels[{ordinary.LABEL}]"
_GATE = {"name": keys.POD_GROUP_GATE}
_ADMITTED_SINGLY = warning(_FIELD, "this has no effect, because Kueue admits such pods singly")


def candidates(pod: Manifest, config: Gangs) -> list[tuple[GangScheduler, GangSettings]]:
    """Return the schedulers that `auto` may take for this pod, best first."""
    if text_at(pod, "metadata", "labels", ordinary.LABEL) != AUTO or _reason_to_pass_over(pod):
        return []
    namespace = text_at(pod, "metadata", "namespace")
    return [
        (scheduler, with_default_queue(_settings(pod, scheduler), namespace, config))
        for scheduler in by_preference(config)
        if not any(_obstacles(pod, scheduler, config))
    ]


def join_gang(pod: Manifest, config: Gangs, automatic: GangScheduler | None = None) -> Answer:
    choice = map_at(pod, "metadata", "labels").get(ordinary.LABEL, NO_GANG)
    if choice == NO_GANG:
        return Answer()
    if member := _member_already(pod):
        return _after_other_webhooks(pod, member)
    if reason := _reason_to_pass_over(pod):
        return Answer([warning(_FIELD, f"this has no effect, because {reason}")])
    scheduler = automatic if choice == AUTO else SCHEDULERS.get(str(choice))
    if scheduler is None and choice != AUTO:
        return Answer([error(_FIELD, f"{choice!r} is no gang scheduler: use {CHOICES}")])
    if errors := [*(_obstacles(pod, scheduler, config) if scheduler else ()), *_check(pod)]:
        return Answer(errors)
    # A lone pod has no UID yet to name its PodGroup after, so it joins when the gate is removed.
    name = ordinary.group_name(pod)
    if scheduler and scheduler.joins_for_good and not name:
        return Answer()  # It cannot join later, and a gang of one needs no PodGroup.
    if scheduler and scheduler.waits_for_gated_pods and ordinary.is_queued_apart(pod):
        return Answer([_ADMITTED_SINGLY])
    parts = ordinary.joining(scheduler, name) if scheduler else {}
    if choice == AUTO:
        chosen = scheduler.name if scheduler else NO_GANG
        ensure_map(parts, "metadata", "annotations")[ordinary.LABEL] = chosen
    patch = []
    if scheduler:
        gates = [*_other_gates(pod), _GATE]
        spec = {"schedulerName": scheduler_name(scheduler, config), "schedulingGates": gates}
        patch = set_at(pod, ("spec",), spec | map_at(parts, "spec"))
    for field, marks in map_at(parts, "metadata").items():
        patch += set_at(pod, ("metadata", field), {key: v for key, v in marks.items() if v})
    none = warning(_FIELD, "this has no effect, because no gang scheduler can take this pod")
    return Answer([] if scheduler else [none], patch)


def _member_already(pod: Manifest) -> GangScheduler | None:
    """Return the scheduler whose gang the pod has joined in an earlier call of the webhook."""
    scheduler = SCHEDULERS.get(ordinary.choice_of(pod))
    gated = _GATE in maps_at(pod, "spec", "schedulingGates")
    joined = scheduler and scheduler.join_key in scheduler.joining_field(pod)
    return scheduler if gated and joined else None


def _after_other_webhooks(pod: Manifest, scheduler: GangScheduler) -> Answer:
    """Take the pod out of its gang again, if Kueue has queued it alone meanwhile."""
    if not (scheduler.waits_for_gated_pods and ordinary.is_queued_apart(pod)):
        return Answer()
    leaves = {"op": "remove", "path": pointer(*scheduler.join_key.split("."))}
    ungates = put("/spec/schedulingGates", _other_gates(pod))
    return Answer([_ADMITTED_SINGLY], [leaves, ungates])


def _other_gates(pod: Manifest) -> list[Manifest]:
    return [gate for gate in maps_at(pod, "spec", "schedulingGates") if gate != _GATE]


def set_scheduling_group(pod: Manifest) -> Answer:
    """Have a wrapped pod join the gang that its label names."""
    name = text_at(pod, "metadata", "labels", keys.SCHEDULING_GROUP_LABEL)
    joins = name and not dig(pod, "spec", "schedulingGroup")
    return Answer(
        patch=set_at(pod, ("spec",), {"schedulingGroup": {"podGroupName": name}} if joins else {})
    )


def _settings(pod: Manifest, scheduler: GangScheduler) -> GangSettings:
    marks = (map_at(pod, "metadata", field) for field in ("labels", "annotations"))
    return ordinary.asked_settings(scheduler, *marks)


def _obstacles(pod: Manifest, scheduler: GangScheduler, config: Gangs) -> Iterator[Finding]:
    settings = _settings(pod, scheduler)
    yield from check_scheduler_name(pod, scheduler_name(scheduler, config))
    yield from check_settings(scheduler, settings, text_at(pod, "metadata", "namespace"), config)
    own = text_at(pod, "spec", "priorityClassName")
    if scheduler.shares_priority and settings.priority_class not in (None, own):
        problem = f"a {scheduler.name} gang has the PriorityClass of its pods"
        yield error(known.GANG_PRIORITY_CLASS.field, f"{problem}: set their priorityClassName")


def _reason_to_pass_over(pod: Manifest) -> str:
    if keys.WRAPPER_LABEL in map_at(pod, "metadata", "labels"):
        return f"the pod is an AppWrapper's: annotate that with {ordinary.LABEL}"
    if text_at(pod, "spec", "nodeName"):
        return "the pod names its node"
    if any(scheduler.joining_field(pod) for scheduler in SCHEDULERS.values()):
        return "the pod already joins a PodGroup"
    return ""


def _check(pod: Manifest) -> Iterator[Finding]:
    given = map_at(pod, "metadata", "annotations")
    options = {option.key: text_at(given, option.key) for option in OPTIONS if option.key in given}
    yield from known.check_annotations(known.Scope.WRAPPER, options, "metadata.annotations")
    if ordinary.kueue_group_of(pod) and not whole_number(text_at(given, ordinary.KUEUE_GROUP_SIZE)):
        field = f"metadata.annotations[{ordinary.KUEUE_GROUP_SIZE}]"
        yield error(field, "a Kueue pod group needs its size here, as a whole number above 0")
