"""Whether the pods that should exist now are running, and how long we wait for the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kueue_appwrapper.api import foreign, keys, reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import PODS_READY, RESOURCES_DEPLOYED, PodCounts, Status
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import dig
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.times import deadline, format_duration, format_time, parse_time
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.disruption import MOST_DISRUPTED_PODS
from kueue_appwrapper.lifecycle.model import ComponentState, Observed, PendingFailure
from kueue_appwrapper.podgroup import GANG_KINDS

# A Job waits 10 s after its first failed pod, doubling up to 10 minutes.
_FIRST_BACK_OFF, _MAX_BACK_OFF = 10.0, 600.0


@dataclass(frozen=True)
class PodCensus:
    state: ComponentState
    expected: int
    running: int
    handovers: list[float]
    """For each pod that just succeeded, the time until which its successor is not yet missing."""

    @classmethod
    def of_each(cls, observed: Observed, states: Sequence[ComponentState]) -> Iterator["PodCensus"]:
        for state in (state for state in states if state.watched):
            # A Job that starts its next pod after each success is making progress, so stays ready.
            driver, running = driver_of(state), sum(pod.running for pod in state.pods)
            ends = (ended_at + observed.policy.admission_grace for ended_at in driver.handovers())
            yield cls(state, driver.expected(), running, [e for e in ends if e > observed.now])

    @property
    def ready(self) -> bool:
        return self.running + len(self.handovers) >= self.expected

    @property
    def short(self) -> bool:
        return not self.ready and count_active(self.state.pods) < self.expected

    @property
    def preparation(self) -> str:
        live = self.state.live
        return self.state.plan.kind.preparation(live.manifest) if live else ""

    @property
    def look_again_at(self) -> float | None:
        return min(self.handovers, default=None) if self.running < self.expected else None

    def oldest_pending(self) -> Pod | None:
        pending = (pod for pod in self.state.pods if pod.active and not pod.running)
        # One that waits for more quota must not hide one that is stuck.
        return min(
            pending, key=lambda p: (keys.ELASTIC in p.gates, p.created_at, p.name), default=None
        )

    def obstacle(self) -> PodFailure | None:
        """Return why a pod cannot start. Of a gang's errors, prefer the one about nodes."""
        free = (pod for pod in self.state.pods if pod.active and keys.ELASTIC not in pod.gates)
        obstacles = (pod.obstacle for pod in free if pod.obstacle)
        return min(
            obstacles,
            key=lambda o: (not foreign.is_about_nodes(o.message or ""), o.name),
            default=None,
        )


def record_readiness(observed: Observed, status: Status, censuses: Sequence[PodCensus]) -> Status:
    expected = sum(census.expected for census in censuses)
    running = sum(min(census.running, census.expected) for census in censuses)
    ready = sum(min(sum(p.running and p.ready for p in c.state.pods), c.expected) for c in censuses)
    missing_since = status.pods_missing_since or format_time(observed.now)
    # A controller creates no pods until its own PodGroup is accepted, so none is missing yet.
    missing = any(census.short and not census.state.unaccepted_group for census in censuses)
    status = status.but(
        pods=PodCounts(running=running, expected=expected, ready=ready),
        pods_missing_since=missing_since if missing else None,
    )
    lagging = [census for census in censuses if not census.ready]
    if not lagging:
        idle = (driver_of(c.state).awaited_verdict() for c in censuses if not c.expected)
        note = next(filter(None, idle), Cause("", ""))._replace(reason=reasons.SUFFICIENT_PODS)
        return status.report(PODS_READY, True, note, observed.now)
    # Skip components whose pods only wait for the rest of their gang: they give no reason.
    why = next(filter(None, (_why(observed, census) for census in lagging)), None)
    warning = _warning(status, explained=any(census.obstacle() for census in lagging))
    causes = [cause for cause in (_gang(observed, status), why) if cause]
    facts = (f"{running} of {expected} pods are running", *(c.message for c in causes), warning)
    blockers = (blocker for cause in causes for blocker in cause.blocked_by)
    return status.report(
        PODS_READY, False, _unready("; ".join(filter(None, facts)), *blockers), observed.now
    )


def _unready(message: str, *blockers: Blocker) -> Cause:
    return Cause(reasons.INSUFFICIENT_PODS, message, blockers)


def _gang(observed: Observed, status: Status) -> Cause | None:
    if not ((gang := observed.gang) and status.pod_group):
        return None
    pods = (pod for member in gang.members for pod in observed.deployed[member.index].pods)
    bound = sum(pod.active and bool(pod.node) and gang.has_joined(pod) for pod in pods)
    if bound >= (needed := status.pod_group.min_member):
        return None
    because = f", because {why}" if (why := observed.lookups.gang_objection) else ""
    codes = [reasons.GANG_UNBOUND, *[reasons.GANG_QUEUE_UNAVAILABLE] * bool(why)]
    blockers = (Blocker(code=code, kind=gang.ref.kind, name=gang.name) for code in codes)
    return _unready(f"gang {gang.name} has {bound} of {needed} pods bound{because}", *blockers)


def _why(observed: Observed, census: PodCensus) -> Cause | None:
    state = census.state
    if group := state.unaccepted_group:
        return _unready(f"{state.stored.ref} waits for its own {group.message}", *group.blocked_by)
    if obstacle := census.obstacle():
        blocker = Blocker(code=obstacle.reason, kind="Pod", name=obstacle.name)
        return _unready(str(obstacle), blocker)
    if refusal := driver_of(state).pod_refusal(observed):
        return _unready(refusal.message)
    if state.live and state.plan.kind.verdict(state.live.manifest):
        return _unready(f"{state.stored.ref} has ended, but none of its conditions holds")
    if not census.short:
        return None
    if census.preparation:
        return _unready(f"{state.stored.ref} waits for {census.preparation}")
    return _unready(
        f"{state.stored.ref} has {count_active(state.pods)} of its {census.expected} pods"
    )


def _warning(status: Status, explained: bool) -> str:
    """Return the first blocking Event, but no gang's, which keep changing, nor a repetition."""
    skipped = GANG_KINDS | {"Pod"} if explained else GANG_KINDS
    warnings = status.attempts[-1].blocking_warnings
    return next((str(warning) for warning in warnings if warning.kind not in skipped), "")


def shortfalls(
    observed: Observed, status: Status, censuses: Sequence[PodCensus]
) -> Iterator[PendingFailure]:
    """Yield a deadline for each unready component. Call `record_readiness` on `status` first."""
    policy, unready_since = observed.policy, status.since(PODS_READY) or observed.now
    _, message, blockers = status.cause(PODS_READY)
    warm_up = f"after the warm-up grace period of {format_duration(policy.warmup_grace)}, {message}"
    for census in censuses:
        if not census.ready and (pod := census.oldest_pending()):
            ours = _completed_at(observed, status, censuses), _gang_repaired_at(observed, status)
            since = max(driver_of(census.state).warm_up_began(observed, pod), unready_since, *ours)
            due = deadline(since, policy.warmup_grace)
            stuck = census.obstacle() or _stuck(pod, status)
            yield PendingFailure(due, _unready(warm_up, *blockers), stuck)
        if not census.ready and census.state.unaccepted_group:
            # The gang is waiting for capacity before its pods exist, so the warm-up applies.
            since = max(unready_since, _completed_at(observed, status, censuses))
            due = deadline(since, policy.warmup_grace)
            yield PendingFailure(due, _unready(warm_up, *blockers))
        elif census.short and not _has_time(observed, status, census):
            missing_since = parse_time(status.pods_missing_since) or observed.now
            drained_until = _backs_off_until(census.state, status)
            since = max(missing_since, _last_event(census.state), drained_until)
            if census.preparation and policy.warmup_grace > policy.admission_grace:
                due = deadline(since, policy.warmup_grace)
                yield PendingFailure(due, _unready(warm_up, *blockers))
                continue
            due = deadline(since, policy.admission_grace + _back_off(census.state))
            period = f"the admission grace period of {format_duration(policy.admission_grace)}"
            yield PendingFailure(due, _unready(f"after {period}, {message}", *blockers))


def _has_time(observed: Observed, status: Status, census: PodCensus) -> bool:
    """Whether its missing pods have no deadline: nobody has tried to create them yet."""
    driver, refused = driver_of(census.state), status.attempts[-1].blocking_warnings
    return driver.awaits_our_create(observed) or (driver.reports_progress() and not refused)


def _stuck(pod: Pod, status: Status) -> PodFailure:
    stuck = PodFailure(name=pod.name, node=pod.node or None, reason=pod.phase)
    for warning in status.attempts[-1].blocking_warnings:
        if (warning.kind, warning.name) == ("Pod", pod.name):
            return stuck.but(reason=warning.reason, message=warning.message)
    return stuck


def _completed_at(observed: Observed, status: Status, censuses: Sequence[PodCensus]) -> float:
    """Return when we created the last thing that a pod may wait for, as an outage can delay it."""
    times = [entry.since(RESOURCES_DEPLOYED) or 0.0 for entry in status.component_status]
    # Replacements can go on for ever, and must not keep a stuck pod's deadline away.
    if observed.gang and not status.attempts[-1].disrupted_until:
        times += (driver_of(c.state).first_pods_created_at(observed, c.short) for c in censuses)
    return max(times, default=0.0)


def _gang_repaired_at(observed: Observed, status: Status) -> float:
    """Return when we last recreated or shrank the gang. Until then, no pod could be bound."""
    if not (observed.gang and status.pod_group) or observed.gang.ref in observed.refusals:
        return 0.0
    if observed.pod_group is None:
        return observed.now
    made_at = dig(observed.pod_group.manifest, "metadata", "creationTimestamp")
    return max(parse_time(made_at) or 0.0, parse_time(status.pod_group.lowered_at) or 0.0)


def _last_event(state: ComponentState) -> float:
    """Return when a pod was last created, ended or due to go, as a sign of life."""
    times = (
        time
        for pod in state.pods
        for time in (pod.created_at, pod.delete_at, pod.ended_at if pod.finished else None)
    )
    return max(filter(None, times), default=0.0)


def _backs_off_until(state: ComponentState, status: Status) -> float:
    """Return when a Job's back-off after drained pods ends. Its status may not count those."""
    attempt = status.attempts[-1]
    if not (disrupted_until := parse_time(attempt.disrupted_until)):
        return 0.0
    drained = len(attempt.disrupted_pods or ()) or MOST_DISRUPTED_PODS
    return disrupted_until + _back_off(state, drained)


def _back_off(state: ComponentState, drained: int = 0) -> float:
    if state.live is None:
        return 0.0
    failed = sum(pod.phase == "Failed" for pod in state.pods)
    failures = max(state.plan.kind.failures(state.live.manifest), failed) + drained
    return min(_FIRST_BACK_OFF * 2.0 ** (min(failures, 10) - 1), _MAX_BACK_OFF) if failures else 0.0
