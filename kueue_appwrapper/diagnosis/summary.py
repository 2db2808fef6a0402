"""Summarizes an AppWrapper in one line, without needing any other object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.policy import time_limit_of
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.api.unreadable import problem_of
from kueue_appwrapper.diagnosis.arrays import Tally
from kueue_appwrapper.diagnosis.explain.diagnose import diagnose
from kueue_appwrapper.diagnosis.explain.model import Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.wording import amounts, span
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_resources,
    parse_resources,
    total,
)
from kueue_appwrapper.k8s.times import format_duration, parse_time
from kueue_appwrapper.workload.queues import names_a_queue

HEADER = (
    "NAME",
    "PHASE",
    "QUEUE",
    "READY",
    "HELD",
    "RECLAIMED",
    "RETRIES",
    "LIMIT",
    "AGE",
    "REASON",
)


@dataclass(frozen=True)
class Summary:
    wrapper: AppWrapper
    phase: str
    held: Resources
    unqueued: Resources
    """What it uses outside any queue."""
    reclaimed: Resources
    age: float
    diagnosis: Diagnosis
    cluster: str

    def cells(self) -> list[str]:
        return row([self], self.wrapper.name, self.phase, self.diagnosis.cause)

    def data(self) -> Manifest:
        wrapper, status = self.wrapper, self.wrapper.status
        return {
            "namespace": wrapper.metadata.namespace,
            "name": wrapper.name,
            "phase": self.phase,
            "queue": wrapper.queue,
            "cluster": self.cluster or None,
            "pods": status.pods.dump() if status.pods else None,
            "held": format_resources(self.held),
            "unqueued": format_resources(self.unqueued),
            "reclaimed": format_resources(self.reclaimed),
            "retries": status.resetting_count,
            "timeLimitSeconds": time_limit_of(wrapper),
            "created": wrapper.metadata.creation_timestamp,
            "code": self.diagnosis.code,
            "cause": self.diagnosis.cause,
            "detail": self.diagnosis.detail,
        }


def array_cells(elements: Sequence[Summary]) -> list[str]:
    tally = Tally.of([each.wrapper for each in elements])
    return row(elements, elements[0].wrapper.array, tally.phase, str(tally))


def row(summaries: Sequence[Summary], name: str, phase: str, reason: str) -> list[str]:
    """Return the cells under HEADER, with the figures of the summaries added up."""
    counts = [each.wrapper.status.pods for each in summaries if each.wrapper.status.pods]
    ready = sum(pods.running if pods.ready is None else pods.ready for pods in counts)
    limits = [limit for each in summaries if (limit := time_limit_of(each.wrapper))]
    cells = (
        name,
        phase,
        summaries[0].wrapper.queue,
        f"{ready}/{sum(pods.expected for pods in counts)}" if counts else "",
        amounts(total((each.held or each.unqueued, 1) for each in summaries)),
        amounts(total((each.reclaimed, 1) for each in summaries)),
        str(sum(each.wrapper.status.resetting_count for each in summaries)),
        format_duration(max(limits)) if limits else "",
        span(max(each.age for each in summaries)),
        reason,
    )
    return [cell or "-" for cell in cells]


def summarize(snapshot: ExplainSnapshot) -> Summary:
    """Summarize any AppWrapper. One that cannot be read gets that as its diagnosis."""
    wrapper, problem = snapshot.wrapper, problem_of(snapshot.wrapper)
    try:
        summary = _summarize(snapshot)
    except Exception as error:  # One AppWrapper must not hide the others in a list.
        problem = problem or f"it cannot be diagnosed ({type(error).__name__})"
        unknown = Diagnosis("", "")
        summary = Summary(wrapper, snapshot.status.phase, {}, {}, {}, _age(snapshot), unknown, "")
    if not problem:
        return summary
    advice = "It can still be suspended or cancelled. To see what is stored:"
    show = snapshot.kubectl("get", "appwrapper", wrapper.name, "-o", "yaml")
    cause = f"It is unreadable: {problem}."
    unreadable = Diagnosis("Unreadable", cause, summary.diagnosis.cause, advice, (show,))
    return replace(summary, diagnosis=unreadable)


def _age(snapshot: ExplainSnapshot) -> float:
    return snapshot.now - (parse_time(snapshot.wrapper.metadata.creation_timestamp) or snapshot.now)


def _summarize(snapshot: ExplainSnapshot) -> Summary:
    wrapper, status = snapshot.wrapper, snapshot.status
    reclaimed = parse_resources(status.reclaimed.resources if status.reclaimed else {})
    checking = status.reason(QUOTA_RESERVED) == reasons.ADMISSION_CHECK_PENDING
    used: Resources = {}
    holds = status.holds(QUOTA_RESERVED) and not status.quota_revoked
    if holds and status.usage:
        used = parse_resources(status.usage.holding)
    elif holds or checking:
        left = total([*((resources, 1) for resources in snapshot.asked), (reclaimed, -1)])
        used = {name: value for name, value in left.items() if value > 0}
    return Summary(
        wrapper=wrapper,
        phase=Phase.TERMINATING if wrapper.metadata.deletion_timestamp else status.phase,
        held=used if names_a_queue(wrapper) else {},
        unqueued={} if names_a_queue(wrapper) else used,
        reclaimed=reclaimed,
        age=_age(snapshot),
        diagnosis=diagnose(snapshot),
        cluster=snapshot.cluster,
    )
