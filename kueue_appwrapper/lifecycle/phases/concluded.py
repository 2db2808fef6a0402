"""Acts on verdicts where Running cannot: under a fault, and after a stop that was blind to them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, UNHEALTHY, Phase, Status
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.disruption import record_disruption
from kueue_appwrapper.lifecycle.health.failures import (
    failed_component,
    record_first_failure,
    unless_it_failed,
)
from kueue_appwrapper.lifecycle.health.time_limit import count_time, time_out
from kueue_appwrapper.lifecycle.health.verdicts import record_verdicts
from kueue_appwrapper.lifecycle.held_pods import is_still_judged
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.objects.kept import keep_progress
from kueue_appwrapper.lifecycle.phases.running import succeeding
from kueue_appwrapper.lifecycle.transitions import fail
from kueue_appwrapper.plan.outline import outline_plan

_Result = TypeVar("_Result")


def unless_it_ended(observed: Observed, decision: Decision) -> Decision:
    """Under a fault, return the end that an attempt has reached by itself, or else the decision."""

    def judge(observed: Observed) -> Decision | None:
        status = observed.status.but(phase=Phase.RUNNING)
        if observed.status.phase != Phase.RUNNING and not all(d.live for d in observed.deployed):
            return None
        status, unproven = record_verdicts(observed, status)
        states = observed.states(status)
        status = record_first_failure(states, record_disruption(states, status))
        ending = succeeding(observed, status, states) or failed_component(observed, status, states)
        going_on = _with_clock_and_progress(observed, status, decision)
        return (ending or unless_it_failed(observed, status, going_on)).also(confirm=unproven)

    return _with_some_plan(observed, judge) or decision


def _with_clock_and_progress(observed: Observed, judged: Status, decision: Decision) -> Decision:
    """Apply the time limit to one that runs on, and keep the finished work of one that stops."""
    status = decision.status
    if status.phase == Phase.SUSPENDING:
        entries = keep_progress(observed, judged).component_status
        return replace(decision, status=status.but(component_status=entries))
    if status.phase != Phase.RUNNING:
        return decision
    status = count_time(observed, observed.states(judged), status)
    if (limit := time_out(observed, status)) and observed.now >= limit.due:
        return fail(observed, status, limit.cause)
    return replace(decision, status=status)


def is_between_stages(observed: Observed) -> bool:
    """Under a fault, whether a component with no pod to run is known not to have ended."""

    def judge(observed: Observed) -> bool:
        drivers = [driver_of(state) for state in observed.states(observed.status) if state.watched]
        return any(
            d.awaited_verdict() and (d.reports_progress() or not d.expected()) for d in drivers
        )

    return bool(_with_some_plan(observed, judge))


def ended_before_the_stop(observed: Observed) -> Decision | None:
    """In Suspending, return the end that the attempt had reached when it was stopped."""
    status = observed.status
    stopped = status.attempts and status.holds(RESOURCES_DEPLOYED) and not observed.spec_changed
    return _with_some_plan(observed, _judge_again) if stopped else None


def _judge_again(observed: Observed) -> Decision | None:
    *earlier, last = observed.status.attempts
    stopped_at, status = parse_time(last.ended_at) or 0.0, observed.status
    late = [s for s in observed.states(status) if _had_ended(s, stopped_at)]
    if not late:
        return None
    for state in late:
        stored = driver_of(state).with_reported_verdict(observed)
        status = status.with_component(state.plan.index, stored)
    going_on = last.but(ended_at=None, running_at=None, back_off_seconds=None)
    status = status.but(phase=Phase.RUNNING, attempts=[*earlier, going_on])
    states = observed.states(status)
    if success := succeeding(observed, status, states):
        return success
    # An attempt that was reset before it was stopped has been paid for.
    return None if status.holds(UNHEALTHY) else failed_component(observed, status, states)


def _had_ended(state: ComponentState, stopped_at: float) -> bool:
    """Whether it has a verdict that is not stored, and that the stop cannot have brought about."""
    live = state.live
    if not (live and state.watched and (verdict := state.plan.verdict(live.manifest))):
        return False
    if state.plan.kind.is_suspended(live.manifest):
        return False
    if verdict.succeeded and state.plan.holds_pods and not is_still_judged(live):
        return False  # The stopped pod that voided this success may be gone.
    ended_at = parse_time(verdict.time)
    if live.deleting or any(pod.deleting for pod in state.pods):
        # Times are whole seconds, so an end in the second of the stop may be its effect.
        return ended_at is not None and ended_at < stopped_at
    return (ended_at or 0.0) <= stopped_at


def _with_some_plan(observed: Observed, judge: Callable[[Observed], _Result]) -> _Result | None:
    if not observed.fault:
        return judge(observed)
    # What caused the fault may raise here too, and must not keep the AppWrapper from stopping.
    with suppress(Exception):
        plan = outline_plan(observed.wrapper, observed.config)
        return judge(replace(observed, review=replace(observed.review, plan=plan)))
    return None
