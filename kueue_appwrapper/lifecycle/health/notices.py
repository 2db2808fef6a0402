"""The status's `warnings`: problems that the user should know of, but that cause no failure."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import SUCCESS_CONDITION
from kueue_appwrapper.api.status import clipped
from kueue_appwrapper.k8s.times import format_duration, format_time
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.disruption import node_problems
from kueue_appwrapper.lifecycle.health.real_requests import uncharged
from kueue_appwrapper.lifecycle.limits import limit_notices
from kueue_appwrapper.lifecycle.model import ComponentState, Observed
from kueue_appwrapper.lifecycle.objects.queued_twice import MANAGED
from kueue_appwrapper.workload.second_queueing import how_to_reveal

_LIMIT = 10


def spec_warnings(observed: Observed) -> list[str]:
    findings = (finding for finding in observed.review.findings if finding not in observed.errors)
    return [clipped(str(each)) for each in (*limit_notices(observed), *findings)][:_LIMIT]


def running_warnings(
    observed: Observed, states: Sequence[ComponentState], first: Sequence[str]
) -> list[str]:
    found = [paused.message] if (paused := observed.queueing.paused) else []
    found += (*first, *_gang_warnings(observed, states))
    for state in states:
        found += _quota_warnings(observed, state)
        if (beyond := uncharged(observed, state)) and not beyond.ends_the_attempt:
            found.append(beyond.message)
        if state.plan.helper and (problem := _helper_problem(observed, state)):
            found.append(f"helper {state.stored.ref}: {problem}")
    return [*map(clipped, found), *spec_warnings(observed)][:_LIMIT]


def _helper_problem(observed: Observed, state: ComponentState) -> str | None:
    if verdict := state.stored.verdict:
        return None if verdict.succeeded else f"it failed: {verdict.message}"
    if state.missing:
        return "it was deleted"
    for pod in sorted(state.pods, key=lambda pod: pod.name):
        if not pod.deleting and (failure := pod.obstacle or pod.failure):
            return str(failure)
    return next((problem.cause.message for problem in node_problems(observed, state)), None)


def _quota_warnings(observed: Observed, state: ComponentState) -> Iterator[str]:
    ref = state.stored.ref
    if state.unreadable:
        yield f"{ref} cannot be read, so it is neither judged nor removed: {state.unreadable}"
    if pods := state.stored.miscounted:
        yield f"{ref} took {len(pods)} stopped pods for done: their work runs again later"
    if seconds := state.stored.stage_wait_seconds:
        yield (
            f"{ref} does not say when it has ended, so it keeps its quota for "
            f"{format_duration(seconds)} after each stage: give it a {SUCCESS_CONDITION.name}"
        )
    elif until := driver_of(state).cautious_until(observed):
        yield (
            f"{ref} does not say when it has ended, so it waits for a next stage until "
            f"{format_time(until)}: give it a {SUCCESS_CONDITION.name}"
        )
    for pod_set in driver_of(state).unlabelled_pod_sets():
        yield f"the pods of {ref} at {pod_set.path} lack our label, so they are found seconds late"
    if any(keys.ADMISSION_GATE in pod.gates or MANAGED in pod.labels for pod in state.pods):
        yield f"Kueue queues the pods of {ref} a second time: {how_to_reveal(ref)}"


def _gang_warnings(observed: Observed, states: Sequence[ComponentState]) -> Iterator[str]:
    if not (gang := observed.gang):
        if candidates := observed.review.candidates:
            yield candidates.why_no_gang
        return
    if refusal := observed.refusals.get(gang.ref):
        yield f"{gang.ref} was lost, and cannot be created again: {refusal.message}"
    key = gang.scheduler.join_key
    for member in gang.members:
        joined = {gang.scheduler.group_of(pod) for pod in states[member.index].pods}
        if others := joined - {gang.name}:
            where = ", ".join(sorted(name or "no group" for name in others))
            yield (
                f"pods of {member.ref} are in {where} and not in gang {gang.name}, because another "
                f"operator overwrote {key}: set podGroup to none on that component"
            )
