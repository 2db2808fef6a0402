"""What is added to a new pod that has the `podGroup` label."""

from collections.abc import Iterator

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.podgroup import NO_GANG, ordinary, scheduler_name
from kueue_appwrapper.podgroup.gang import OPTIONS, check_scheduler_name
from kueue_appwrapper.podgroup.ordinary import SCHEDULERS
from kueue_appwrapper.podgroup.permitted import check_settings
from kueue_appwrapper.validation.exchange import Answer, set_at

_FIELD = f"metadata.labels[{ordinary.LABEL}]"


def join_gang(pod: Manifest, config: Gangs) -> Answer:
    choice = map_at(pod, "metadata", "labels").get(ordinary.LABEL, NO_GANG)
    if choice == NO_GANG:
        return Answer()
    if reason := _reason_to_pass_over(pod):
        return Answer([warning(_FIELD, f"this has no effect, because {reason}")])
    if (scheduler := SCHEDULERS.get(str(choice))) is None:
        choices = f"{', '.join(SCHEDULERS)} or {NO_GANG}"
        return Answer([error(_FIELD, f"{choice!r} is no gang scheduler: use {choices}")])
    wanted = scheduler_name(scheduler, config)
    settings = ordinary.asked_settings(scheduler, map_at(pod, "metadata", "annotations"))
    namespace = text_at(pod, "metadata", "namespace")
    if errors := [*_check(pod, wanted), *check_settings(scheduler, settings, namespace, config)]:
        return Answer(errors)
    gates = [
        g for g in maps_at(pod, "spec", "schedulingGates") if g.get("name") != keys.POD_GROUP_GATE
    ]
    spec = {"schedulerName": wanted, "schedulingGates": [*gates, {"name": keys.POD_GROUP_GATE}]}
    # A lone pod has no UID yet to name its PodGroup after, so it joins when the gate is removed.
    join = {scheduler.join_key: name} if (name := ordinary.group_name(pod)) else {}
    joining = set_at(pod, ("metadata", scheduler.join_field), join)
    return Answer(patch=set_at(pod, ("spec",), spec) + joining)


def _reason_to_pass_over(pod: Manifest) -> str:
    if keys.WRAPPER_LABEL in map_at(pod, "metadata", "labels"):
        return f"the pod is an AppWrapper's: annotate that with {ordinary.LABEL}"
    if text_at(pod, "spec", "nodeName"):
        return "the pod names its node"
    if any(scheduler.joining_field(pod) for scheduler in SCHEDULERS.values()):
        return "the pod already joins a PodGroup"
    return ""


def _check(pod: Manifest, wanted_scheduler: str) -> Iterator[Finding]:
    yield from check_scheduler_name(pod, wanted_scheduler)
    given = map_at(pod, "metadata", "annotations")
    options = {option.key: text_at(given, option.key) for option in OPTIONS if option.key in given}
    yield from known.check_annotations(known.Scope.WRAPPER, options, "metadata.annotations")
    if ordinary.kueue_group_of(pod) and not whole_number(text_at(given, ordinary.KUEUE_GROUP_SIZE)):
        field = f"metadata.annotations[{ordinary.KUEUE_GROUP_SIZE}]"
        yield error(field, "a Kueue pod group needs its size here, as a whole number above 0")
