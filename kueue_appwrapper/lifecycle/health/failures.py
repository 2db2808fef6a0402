"""Failed components and failed pods, and whether the AppWrapper is retried after them."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import UNHEALTHY, Status
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.lifecycle.health.disruption import disruption_behind
from kueue_appwrapper.lifecycle.model import Decision, Observed, Part
from kueue_appwrapper.lifecycle.transitions import blame, disrupt, fail, retry

_RECOVERED_AFTER = 60.0


def _failed_pods(parts: Sequence[Part]) -> Iterator[tuple[Part, Pod]]:
    """Yield the pods that failed by themselves, of components that have not succeeded."""
    for part in parts:
        verdict = part.stored.verdict
        if not part.plan.helper and not (verdict and verdict.succeeded):
            pods = (*part.pods, *part.departed)
            yield from ((part, pod) for pod in pods if pod.has_failed)


def _first(pods: Iterator[Pod]) -> Pod | None:
    return min(pods, key=lambda pod: (pod.ended_at or pod.created_at, pod.name), default=None)


def record_first_failure(parts: Sequence[Part], status: Status) -> Status:
    first = _first(pod for _, pod in _failed_pods(parts))
    return blame(status, first.failure if first else None)


def _terminal_code(seen: Observed, pod: Pod) -> int | None:
    # We notice a restart at once, unless it came before the rule did, as across an upgrade.
    long_ago = seen.now - (pod.ended_at or seen.now) > seen.policy.failure_grace + _RECOVERED_AFTER
    recovered = pod.ready and long_ago and not seen.status.holds(UNHEALTHY)
    codes = (*(() if pod.killed else pod.exit_codes), *(() if recovered else pod.restart_codes))
    return next(filter(seen.policy.is_terminal, codes), None)


def give_up_attempt(
    seen: Observed,
    status: Status,
    parts: Sequence[Part],
    cause: Cause,
    at: float,
    retryable: bool = True,
) -> Decision:
    """Reset for free after a disruption, fail if the failure is terminal, and otherwise retry."""
    if disruption := disruption_behind(seen, status, at):
        return disrupt(seen, status, Cause(reasons.POD_DISRUPTED, f"{disruption}; {cause.message}"))
    if not retryable:
        return fail(seen, status, cause.adding("that is never retried"))
    for _, pod in _failed_pods(parts):
        if (code := _terminal_code(seen, pod)) is not None:
            remark = f"exit code {code} of pod {pod.name} is terminal"
            return fail(seen, status, cause.adding(remark))
    return retry(seen, status, cause)


def failed_component(seen: Observed, status: Status, parts: Sequence[Part]) -> Decision | None:
    """End the attempt if a component has failed. Its verdict is final, so no grace applies."""
    for part in parts:
        verdict = part.stored.verdict
        if verdict and not verdict.succeeded and not part.plan.helper:
            pod = status.attempts[-1].failed_pod
            words = ": ".join(filter(None, (f"{part.stored.ref} failed", verdict.message)))
            cause = Cause(
                reasons.FAILED_COMPONENT, f"{words}; it began with {pod}" if pod else words
            )
            at = parse_time(verdict.time) or seen.now
            return give_up_attempt(seen, status, parts, cause, at, verdict.retryable is not False)
    return None


def _counts_against(seen: Observed, part: Part, pod: Pod) -> bool:
    """Whether the failure ends the attempt. One that is retried does only by the user's policy."""
    failed = not pod.killed and (pod.phase == "Failed" or pod.failed_first)
    if seen.policy.reset_on_pod_failure and (failed or pod.restarted):
        return True
    terminal = _terminal_code(seen, pod) is not None
    return (
        (terminal or part.plan.fails_with_a_pod) if failed else terminal and bool(pod.restart_codes)
    )


def failed_pod(seen: Observed, status: Status, parts: Sequence[Part]) -> Decision | None:
    first = _first(pod for part, pod in _failed_pods(parts) if _counts_against(seen, part, pod))
    if first is None:
        return None
    cause = Cause(reasons.FOUND_FAILED_PODS, str(first.failure))
    status = status.report(UNHEALTHY, True, cause, seen.now)
    # Each crash in a crash loop advances `ended_at`, so the stored condition's time caps it.
    began = min(first.ended_at or seen.now, status.since(UNHEALTHY) or seen.now)
    due = deadline(began, seen.policy.failure_grace)
    if seen.now < due:
        return Decision(status, wake_at=due)
    return give_up_attempt(seen, status, parts, cause, began)
