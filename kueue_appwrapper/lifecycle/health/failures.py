"""Failed components and failed pods, and whether the AppWrapper is retried after them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import UNHEALTHY, Phase, Status, Verdict
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.kinds import SuspendsInPlace
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.disruption import (
    disruption_behind,
    disruptions,
    node_problems,
)
from kueue_appwrapper.lifecycle.health.verdicts import created_components
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.transitions import blame, disrupt, fail, retry

_RECOVERED_AFTER = 60.0


def _failed_pods(states: Sequence[ComponentState]) -> Iterator[tuple[ComponentState, Pod]]:
    """Yield the pods that failed by themselves, of components that have not succeeded."""
    for state in states:
        verdict = state.stored.verdict
        if not state.plan.helper and not (verdict and verdict.succeeded):
            pods = (*state.pods, *state.departed)
            yield from ((state, pod) for pod in pods if pod.has_failed)


def _first(pods: Iterator[Pod]) -> Pod | None:
    return min(pods, key=lambda pod: (pod.ended_at or pod.created_at, pod.name), default=None)


def record_first_failure(states: Sequence[ComponentState], status: Status) -> Status:
    first = _first(pod for _, pod in _failed_pods(states))
    return blame(status, first.failure if first else None)


def _terminal_code(observed: Observed, pod: Pod) -> int | None:
    # We notice a restart at once, unless it came before the rule did, as across an upgrade.
    age = observed.now - (pod.ended_at or observed.now)
    long_ago = age > observed.policy.failure_grace + _RECOVERED_AFTER
    recovered = pod.ready and long_ago and not observed.status.holds(UNHEALTHY)
    codes = (*(() if pod.killed else pod.exit_codes), *(() if recovered else pod.restart_codes))
    return next(filter(observed.policy.is_terminal, codes), None)


def give_up_attempt(
    observed: Observed,
    status: Status,
    states: Sequence[ComponentState],
    cause: Cause,
    at: float,
    retryable: bool = True,
) -> Decision:
    """Reset for free after a disruption, fail if the failure is terminal, and otherwise retry."""
    if disruption := disruption_behind(observed, status, at):
        return disrupt(
            observed, status, Cause(reasons.POD_DISRUPTED, f"{disruption}; {cause.message}")
        )
    if not retryable:
        return fail(observed, status, cause.adding("that is never retried"))
    for _, pod in _failed_pods(states):
        if (code := _terminal_code(observed, pod)) is not None:
            remark = f"exit code {code} of pod {pod.name} is terminal"
            return fail(observed, status, cause.adding(remark))
    return retry(observed, status, cause)


def failed_component(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    """End the attempt if a component has failed. Its verdict is final, so no grace applies."""
    for state in states:
        verdict = state.stored.verdict
        if verdict and not verdict.succeeded and not state.plan.helper:
            words = ": ".join(filter(None, (f"{state.stored.ref} failed", verdict.message)))
            cause = Cause(reasons.FAILED_COMPONENT, words)
            if pod := status.attempts[-1].failed_pod:
                cause = cause.adding(f"it began with {pod}")
            at = parse_time(verdict.time) or observed.now
            return give_up_attempt(
                observed, status, states, cause, at, verdict.retryable is not False
            )
    return None


def _counts_against(observed: Observed, state: ComponentState, pod: Pod) -> bool:
    """Whether the failure ends the attempt. One that is retried does only by the user's policy."""
    # A pod with a container that failed for good is bound to fail, though another may run on.
    failed = not pod.killed and bool(pod.phase == "Failed" or pod.exit_codes)
    if observed.policy.reset_on_pod_failure and (failed or pod.restarted):
        return True
    fatal = state.plan.fails_with_a_pod and not driver_of(state).reports_progress()
    return _terminal_code(observed, pod) is not None or (failed and fatal)


def missing_component(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    for state in states:
        if state.watched and state.missing:
            cause = Cause(reasons.MISSING_COMPONENT, f"{state.stored.ref} was deleted")
            return fail(observed, status, cause)
    return None


def deleted_by_hand(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    """Fail for a missing component, unless that is allowed, or the cluster took it away."""
    excused = not observed.policy.monitor_components or any(disruptions(observed, states, status))
    return None if excused else missing_component(observed, status, states)


def failed_pod(
    observed: Observed, status: Status, states: Sequence[ComponentState], at_once: bool = False
) -> Decision | None:
    first = _first(
        pod for state, pod in _failed_pods(states) if _counts_against(observed, state, pod)
    )
    if first is None:
        return None
    cause = Cause(reasons.FOUND_FAILED_PODS, str(first.failure))
    status = status.report(UNHEALTHY, True, cause, observed.now)
    # Each crash in a crash loop advances `ended_at`, so the stored condition's time caps it.
    began = min(first.ended_at or observed.now, status.since(UNHEALTHY) or observed.now)
    due = deadline(began, observed.policy.failure_grace)
    if observed.now < due and not at_once:
        return Decision(status, wake_at=due)
    return give_up_attempt(observed, status, states, cause, began)


def unless_it_failed(observed: Observed, status: Status, decision: Decision) -> Decision:
    """Return the decision, unless it would start over and so erase a failure that was reached.

    `status` is the one that the decision was made from. A stop that gives way follows at once.
    """
    if decision.status.phase not in (Phase.SUSPENDING, Phase.RESETTING):
        return decision
    states = created_components(observed, status)
    # Trouble with a node is reported late, so it may have caused a failure that seems older.
    if any(problem for s in states if not s.plan.helper for problem in node_problems(observed, s)):
        return decision
    status = record_first_failure(states, status)
    endings = (
        failed_component(observed, status, [_as_it_will_end(state) for state in states]),
        deleted_by_hand(observed, status, states),
        failed_pod(observed, status, states, at_once=True),
    )
    return max((decision, *filter(None, endings)), key=_severity)


def _as_it_will_end(state: ComponentState) -> ComponentState:
    """Give a verdict to a component that only waits for its pods to stop before it fails."""
    kind, live = state.plan.kind, state.live
    if state.watched and live and not live.deleting and isinstance(kind, SuspendsInPlace):
        verdict = Verdict(succeeded=False) if kind.is_failing(live.manifest) else None
        return replace(state, stored=state.stored.but(verdict=verdict))
    return state


def _severity(decision: Decision) -> tuple[bool, int]:
    return decision.status.phase == Phase.FAILED, decision.status.resetting_count
