"""Disruptions: problems that the cluster causes, such as a drain. They never use up a retry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import UNHEALTHY, PressureEviction, Status
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.pods import NODE_RESTARTED, Pod, count_active
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.devices import unhealthy_devices
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed, PendingFailure
from kueue_appwrapper.lifecycle.objects.leftovers import has_ended, stop_pods
from kueue_appwrapper.lifecycle.transitions import blame, with_attempt

# When one pod of a distributed job is disrupted, the others fail with their own errors soon after.
_FOLLOW_ON_FAILURE_SECONDS = 60.0
_CLOCK_SLACK = 5.0
# Kubernetes reports a silent node after 50 s, and a rebooted node's pods only once it is back.
_NODE_MONITOR_GRACE, _REPORTED_LATE = 60.0, 15 * 60.0
_OF_A_LOST_NODE = (NODE_RESTARTED, "DeletionByPodGC", "DeletionByTaintManager")
FREE_EVICTIONS = 3
MOST_DISRUPTED_PODS = 7
"""As many failures take a Job to its longest back-off."""


def _disruption_message(pod: Pod) -> str:
    node = f" on node {pod.node}" if pod.node else ""
    return f"pod {pod.name}{node} was disrupted ({pod.disruption})"


def record_disruption(states: Sequence[ComponentState], status: Status) -> Status:
    """Store the latest disruption, because the pod may be gone by the time that its Job fails."""
    pods = [p for state in states if not state.plan.helper for p in (*state.pods, *state.departed)]
    for pod in sorted((p for p in pods if p.pressure), key=lambda p: (_disrupted_at(p), p.name)):
        if _is_free_eviction(pod, status):
            continue
        if len(status.pressure_evictions) < FREE_EVICTIONS:
            entry = PressureEviction(uid=pod.uid, time=format_time(_disrupted_at(pod)))
            status = status.but(pressure_evictions=[*status.pressure_evictions, entry])
        else:
            status = blame(status, pod.failure)
    disrupted = _disrupted(pods, status)
    known = status.attempts[-1].disrupted_pods or []
    uids = list(dict.fromkeys([*known, *(pod.uid for pod in disrupted)]))[:MOST_DISRUPTED_PODS]
    status = with_attempt(status, disrupted_pods=uids) if len(uids) > len(known) else status
    latest = max(disrupted, key=lambda p: p.disrupted_at or 0, default=None)
    if latest is None or is_noted(latest, status):
        return status
    return with_attempt(
        status,
        disrupted_at=format_time(_disrupted_at(latest)),
        disrupted_until=format_time(_disrupted_until(latest)),
        disruption=_disruption_message(latest),
    )


def _disrupted(pods: Sequence[Pod], status: Status) -> list[Pod]:
    """Return the pods that the cluster has disrupted, at no cost to the job."""
    free = [pod for pod in pods if not pod.pressure or _is_free_eviction(pod, status)]
    # A pod that its node restarted keeps running, but the job's other pods may fail meanwhile.
    restarted = (
        replace(pod, disruption=NODE_RESTARTED, disrupted_at=pod.restarted_by_node_at)
        for pod in free
        if pod.restarted_by_node_at
    )
    return [pod for pod in (*free, *restarted) if pod.disruption]


def _disrupted_until(pod: Pod) -> float:
    # The pod may use its whole termination grace period, and then so may those that its Job stops.
    time = _disrupted_at(pod)
    return (
        max(time, pod.delete_at + (pod.delete_grace or pod.termination_grace))
        if pod.delete_at
        else time
    )


def _disrupted_at(pod: Pod) -> float:
    return pod.disrupted_at or pod.created_at


def _is_free_eviction(pod: Pod, status: Status) -> bool:
    """Whether a free eviction covers the pod. Each covers all the pods that existed before it."""
    return any(
        entry.uid == pod.uid or pod.created_at < (parse_time(entry.time) or 0.0)
        for entry in status.pressure_evictions
    )


def own_pressure(
    observed: Observed, states: Sequence[ComponentState], status: Status
) -> PendingFailure | None:
    """Return the failure of a job that is evicted for pressure so often that it must cause it.

    A component that replaces its own failed pods counts these against its own limit.
    """
    for state in (state for state in states if state.watched):
        driver = driver_of(state)
        replaces = driver.controller_replaces_pods() and not driver.miscounted
        counts = observed.policy.reset_on_pod_failure or not replaces
        for pod in (*state.pods, *state.departed):
            if counts and pod.pressure and not _is_free_eviction(pod, status):
                message = (
                    f"{pod.failure or pod.ref}; its pods were evicted to relieve their node "
                    f"{FREE_EVICTIONS} times before, so check that it requests what it uses"
                )
                return PendingFailure(0.0, Cause(reasons.NODE_PRESSURE, message), pod.failure)
    return None


def is_noted(pod: Pod, status: Status) -> bool:
    noted_at = parse_time(status.attempts[-1].disrupted_at) if status.attempts else None
    return noted_at is not None and noted_at >= _disrupted_at(pod)


def disruption_behind(observed: Observed, status: Status, failed_at: float) -> str | None:
    """Return the message of a disruption that explains a failure at `failed_at`."""
    window = max(observed.policy.failure_grace, _FOLLOW_ON_FAILURE_SECONDS)
    spans = _disruption_spans(observed, status)
    return next((why for since, until, why in spans if since <= failed_at <= until + window), None)


def _disruption_spans(observed: Observed, status: Status) -> Iterator[tuple[float, float, str]]:
    """Yield the earliest start, the end and the message of each disruption that is known."""
    attempt = status.attempts[-1]
    if attempt.disruption and (noted_at := parse_time(attempt.disrupted_at)):
        until = parse_time(attempt.disrupted_until) or noted_at
        yield noted_at - _CLOCK_SLACK, until, attempt.disruption
    gang, group = observed.gang, observed.pod_group
    if gang and group and (at := gang.scheduler.preempted_at(group.manifest)):
        known = (pod for each in observed.deployed for pod in (*each.pods, *each.departed))
        # As after a drain, the pods may take their grace period, and then so may the others.
        until = at + 2 * max((pod.termination_grace for pod in known), default=0)
        yield at - _CLOCK_SLACK, until, f"{gang.scheduler.name} preempted gang {gang.name}"
    for problem in unhealthy_devices(observed.states(status)):
        yield 0.0, observed.now, problem.cause.message
    for state in (state for state in observed.states(status) if not state.plan.helper):
        # After an outage, the one that is noted may not be the one that ended the job.
        for pod in _disrupted([*state.pods, *state.departed], status):
            early = _REPORTED_LATE if pod.disruption in _OF_A_LOST_NODE else _CLOCK_SLACK
            yield _disrupted_at(pod) - early, _disrupted_until(pod), _disruption_message(pod)
        for pod in (pod for pod in state.pods if not pod.finished and pod.node in observed.nodes):
            node = observed.nodes[pod.node]
            if since := node.not_ready_since if node else observed.now:
                why = f"node {pod.node}, which runs pod {pod.name}, is down"
                yield since - _REPORTED_LATE, observed.now, why


def awaiting_nodes(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    """Stop the other ranks of a failed component, and wait to see if their nodes still answer.

    A rank fails within seconds of losing its peer, long before the peer's node is reported down.
    """
    first = status.attempts[-1].failed_pod
    if not (first and first.node) or observed.policy.failure_hold:
        return None
    for state in (state for state in states if has_ended(state) and not state.plan.helper):
        verdict = state.stored.verdict
        elsewhere = any(p.node not in ("", first.node) and not p.finished for p in state.pods)
        if verdict and not verdict.succeeded and elsewhere:
            failed_at = parse_time(verdict.time) or 0.0
            due = deadline(failed_at, min(observed.policy.failure_grace, _NODE_MONITOR_GRACE))
            if observed.now < due and not disruption_behind(observed, status, failed_at):
                cause = Cause(reasons.FAILED_COMPONENT, f"{state.stored.ref} failed: {first}")
                status = status.report(UNHEALTHY, True, cause, observed.now)
                return Decision(status, stop_pods([state]), due, confirm=True)
    return None


def disruptions(
    observed: Observed, states: Sequence[ComponentState], status: Status
) -> Iterator[PendingFailure]:
    """Yield the disruptions that need a reset. A pod that will be replaced needs none."""
    if observed.policy.reset_on_pod_failure and (noted := status.attempts[-1].disruption):
        yield PendingFailure(0.0, Cause(reasons.POD_DISRUPTED, noted))
    yield from unhealthy_devices(states)
    for state in (state for state in states if state.watched):
        driver = driver_of(state)
        fatal = driver.ends_with_a_lost_pod()
        if (due := driver.starts_again_at()) is not None:
            yield _miscount(state, driver.miscounted[0], due)
        for pod in (*state.pods, *state.departed):
            if fatal and pod.disruption:
                cause = Cause(reasons.POD_DISRUPTED, _disruption_message(pod))
                failure = PodFailure(name=pod.name, node=pod.node or None, reason=pod.disruption)
                yield PendingFailure(0.0, cause, failure)
        yield from node_problems(observed, state)


def _miscount(state: ComponentState, pod: Pod, due: float) -> PendingFailure:
    stop = _disruption_message(pod) if pod.disruption else f"pod {pod.name} was deleted"
    end = " and exited with 0" if pod.cut_short else ""
    message = f"{stop}{end}, and {state.stored.ref} would not have run its work again"
    failure = PodFailure(name=pod.name, node=pod.node or None, reason=pod.disruption or "Deleted")
    return PendingFailure(due, Cause(reasons.POD_DISRUPTED, message), failure)


def _replaced(state: ComponentState) -> set[str]:
    """Return the UIDs of the terminating pods that the component no longer waits for."""
    deleting, driver = [pod for pod in state.pods if pod.deleting], driver_of(state)
    if deleting and driver.reports_progress():
        # We do not know how many pods it needs now, so only a newer pod shows that it has gone on.
        newest = max((pod.created_at for pod in state.pods if pod.active), default=0.0)
        return {pod.uid for pod in deleting if newest >= (pod.delete_at or 0.0) - pod.delete_grace}
    enough = deleting and count_active(state.pods) >= driver.expected()
    return {pod.uid for pod in deleting} if enough else set()


def node_problems(observed: Observed, state: ComponentState) -> Iterator[PendingFailure]:
    replaced = _replaced(state)
    for pod in state.pods:
        if pod.finished or pod.node not in observed.nodes or pod.uid in replaced:
            continue
        node = observed.nodes[pod.node]
        if node is None:
            due, reason, problem = 0.0, reasons.NODE_FAILURE, "was deleted"
        elif pod.running and (mark := _no_execute_mark(observed, pod, node)):
            due, reason, problem = 0.0, reasons.AUTOPILOT_NO_EXECUTE, f"is marked {mark}"
        elif node.not_ready_since is not None:
            due = deadline(max(node.not_ready_since, pod.created_at), observed.policy.failure_grace)
            reason, problem = reasons.NODE_FAILURE, "is not ready"
        else:
            continue
        cause = Cause(reason, f"node {pod.node}, which runs pod {pod.name}, {problem}")
        yield PendingFailure(due, cause, PodFailure(name=pod.name, node=pod.node, reason=reason))


def _no_execute_mark(observed: Observed, pod: Pod, node: Node) -> str | None:
    autopilot = observed.config.autopilot
    for resource in pod.resources if autopilot.monitor_nodes and node.labels else ():
        for taint in autopilot.resource_taints.get(resource, ()):
            if taint.effect == "NoExecute" and node.labels.get(taint.key) == taint.value:
                return f"{taint.key}={taint.value}"
    return None


def unusable_hosts(
    observed: Observed, hosts: Iterable[str], nodes: Iterable[Node]
) -> dict[str, bool]:
    """Return the hosts that could run none of its pods, each with whether Kueue replaces it."""
    autopilot, used = observed.config.autopilot, observed.plan.requests()
    taints = (taint for name in used for taint in autopilot.resource_taints.get(name, ()))
    marks = {(t.key, t.value) for t in taints if t.effect != "PreferNoSchedule"}
    by_host, unusable = {node.other_hostname or node.name: node for node in nodes}, {}
    for host in hosts:
        if (node := by_host.get(host)) is None or node.not_ready_since is not None:
            unusable[host] = True
        elif node.cordoned or (autopilot.inject_anti_affinities and marks & node.labels.items()):
            unusable[host] = False
    return unusable
