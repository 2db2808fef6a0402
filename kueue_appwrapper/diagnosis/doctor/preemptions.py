"""Finds jobs of any kind that are preempted again and again, and so get no work done."""

from collections.abc import Iterator

from kueue_appwrapper.api import foreign
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, warning
from kueue_appwrapper.diagnosis.doctor.wrappers import explain_or
from kueue_appwrapper.diagnosis.explain.preemption import PREEMPTED
from kueue_appwrapper.diagnosis.wording import kubectl, span
from kueue_appwrapper.k8s.manifest import maps_at
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD
from kueue_appwrapper.workload.view import Workload

_TOO_OFTEN, _HOUR, _RECENTLY = 5, 3600, 900
_DEACTIVATE = '{"spec":{"active":false}}'


def repeated(survey: Survey) -> Iterator[Problem]:
    wrappers = {wrapper.metadata.uid: wrapper for wrapper in survey.wrappers}
    by_uid = {workload.ref.uid: workload for workload in survey.workloads}
    for workload in survey.workloads:
        wrapper = wrappers.get(workload.wrapper.uid) if workload.wrapper else None
        evictions = maps_at(workload.status, "schedulingStats", "evictions")
        count = sum(each.get("count", 0) for each in evictions if each.get("reason") == PREEMPTED)
        ago = survey.now - (workload.since(PREEMPTED) or 0)
        if not (workload.live and ago < _RECENTLY and _often(count, workload, wrapper, survey.now)):
            continue
        problem = f"{_name(workload)} has been preempted {count} times, last {span(ago)} ago"
        message = workload.cause(PREEMPTED).message
        if preemptor := by_uid.get(foreign.preemptor_uids(message)[0]):
            problem += f", by {_name(preemptor)}"
        # Between two LocalQueues of one ClusterQueue, only fair sharing lets a lower priority pass.
        within = preemptor and not foreign.reclaiming_queue(message)
        if within and preemptor and _queue(preemptor) != _queue(workload):
            problem += (
                ". Admission fair sharing can give it the quota back before its preemptor starts: "
                "stop it for now, and drop admissionScope or preemption.withinClusterQueue from "
                "its ClusterQueue"
            )
        else:
            problem += ": give it a higher priority or quota of its own, or stop it for now"
        patch = ("patch", WORKLOAD_CRD, workload.ref.name, "--type=merge", "-p", _DEACTIVATE)
        fixes = explain_or("suspend", wrapper) if wrapper else [kubectl(workload.namespace, *patch)]
        yield warning("RepeatedPreemption", problem, *fixes)


def _often(count: int, workload: Workload, wrapper: AppWrapper | None, now: float) -> bool:
    """Whether it is preempted five times an hour. Kueue keeps a count, and an AppWrapper times."""
    attempts = wrapper.status.attempts if wrapper else ()
    ends = (parse_time(each.ended_at) or 0 for each in attempts if each.reason == PREEMPTED)
    hourly = count / max((now - workload.created_at) / _HOUR, 1)
    return max(hourly, sum(now - end < _HOUR for end in ends)) >= _TOO_OFTEN


def _name(workload: Workload) -> str:
    owner = workload.controller or workload.ref
    return f"{owner.kind} {workload.namespace}/{owner.name}"


def _queue(workload: Workload) -> tuple[str, str]:
    return workload.namespace, workload.local_queue
