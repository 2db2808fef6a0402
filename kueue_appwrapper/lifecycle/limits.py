"""Applies the admin's limits: which ones an AppWrapper is under, and what it has used.

The time limit counts the time in which pods run. A user can hide work from that clock, in a helper,
an init container or a grace period. So a queue's maximum also has a clock of its own, which runs
for as long as the components exist.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import TIME_LIMIT
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.queue_limits import slack
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, RESOURCES_DEPLOYED, Status
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.k8s.numbers import INT32_MAX, lowest
from kueue_appwrapper.k8s.times import deadline, format_duration, format_time, parse_time
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.carried import carried_by
from kueue_appwrapper.lifecycle.model import Decision, Observed, PendingFailure
from kueue_appwrapper.validation.admins_limits import (
    allowed_priorities,
    check_grace_under,
    check_priority_label,
)

_LONGEST_PAUSE_WITH_QUOTA = 120.0
_KUEUES_LIMITS = (reasons.EXECUTION_TIME_EXCEEDED, reasons.REQUEUING_LIMIT_EXCEEDED)
# Such an attempt's start and stop are free. A user can disrupt a pod, and keep the quota that way.
_NOT_ITS_DOING = {
    *(reasons.THE_CLUSTERS_FAULT - {reasons.POD_DISRUPTED}),
    *reasons.EVICTED_FOR_OTHERS,
    reasons.NO_ROOM,
    reasons.RESOURCE_QUOTA_FULL,
}


def under_limits(observed: Observed) -> Observed:
    """Return the snapshot with the time limit and the maximum that apply now in its policy."""
    status, queue, own = observed.status, observed.lookups.time_limits, observed.wrapper.metadata
    asked = TIME_LIMIT.read(own.annotations)
    limit: float | None = status.time_limit_seconds
    maximum: float | None = status.max_time_limit_seconds
    if observed.wrapper.is_dispatched and observed.queueing.on_a_worker:
        sent = carried_by(own.annotations)  # Kueue never updates a copy.
        limit, maximum = lowest(asked, sent.time_limit_seconds), sent.max_time_limit_seconds
    elif status.phase not in ENDED_PHASES and not own.deletion_timestamp:
        granted = _following(observed, queue.granted(own.annotations), limit, status.seconds_run)
        limit = lowest(asked, granted)
        maximum = _following(observed, queue.maximum, maximum, status.seconds_deployed)
    if (limit, maximum) == (observed.policy.time_limit, observed.policy.max_time_limit):
        return observed
    policy = policy_of(own.annotations, observed.config, maximum)
    return replace(observed, policy=replace(policy, time_limit=limit))


def _following(
    observed: Observed, wanted: float | None, stored: float | None, used: int | None
) -> float | None:
    """Return a limit that was `stored`, now that its queue says `wanted`.

    A higher one applies at once. A lower one applies from the next admission, and counts from then.
    If it comes back to a queue, what it used there before counts too.
    """
    admitted = observed.status.holds(QUOTA_RESERVED)
    if wanted is None:
        # A typing mistake in an edit of the limit must not free all that runs.
        limit = stored if admitted and observed.lookups.time_limits.problems else None
    else:
        free = 0 if admitted else max((used or 0) - _held_before_it_left(observed), 0)
        kept = stored if admitted else lowest(stored, wanted + free)
        limit = kept and (wanted if kept <= math.ceil(wanted) else kept)
    # A copy comes with its manager's limit.
    return limit if observed.way.submitted_here else lowest(limit, stored)


def _held_before_it_left(observed: Observed) -> float:
    """Return for how long this run has held quota in its queue, if it last did so in another."""
    status, queue = observed.status, observed.wrapper.queue
    periods = (status.usage and status.usage.periods) or []
    if not (periods and periods[-1].queue != queue and (attempts := status.attempts_of_run)):
        return 0.0
    began = parse_time(attempts[0].started_at) or 0.0
    spans = ((parse_time(p.began), parse_time(p.ended)) for p in periods if p.queue == queue)
    return sum(max((end or 0.0) - max(start or 0.0, began), 0.0) for start, end in spans)


def with_limits(observed: Observed, status: Status) -> Status:
    """Record the limits, and count the time for which the components have existed."""
    policy, changed_at = observed.policy, status.since(RESOURCES_DEPLOYED) or observed.now
    admitted = status.holds(QUOTA_RESERVED)
    deployed = admitted and status.holds(RESOURCES_DEPLOYED)
    start = _clock_start(observed, status) if deployed and policy.max_time_limit else None
    since, used = parse_time(status.deployed_since), status.seconds_deployed or 0
    if since and (since < changed_at or not deployed):
        used += max(int(_counted(observed, status, since, changed_at)), 0)
    maximum = policy.max_time_limit
    if used and not admitted and observed.way.runs_here:
        # A higher one is stored only at an admission. Otherwise, after a visit to another queue,
        # the old maximum would pass for a lowered one, and count from the start.
        maximum = lowest(maximum, status.max_time_limit_seconds)
    changes = {
        "time_limit_seconds": whole_seconds(policy.time_limit),
        "max_time_limit_seconds": whole_seconds(maximum),
        "deployed_since": format_time(start) if start else None,
        "seconds_deployed": used or None,
        "priority_class": _allowed_priority(observed, status) if admitted else None,
    }
    if used and not observed.way.runs_here and observed.way.kueue_reads_status:
        changes["seconds_run"] = used  # Kueue's own integration copies no clock from the worker.
    same = all(getattr(status, name) == value for name, value in changes.items())
    return status if same else status.but(**changes)


def _clock_start(observed: Observed, status: Status) -> float | None:
    """Return from when this attempt uses up the maximum. An outage may delay its first create."""
    began = status.since(RESOURCES_DEPLOYED) or observed.now
    if (stored := parse_time(status.deployed_since)) and stored >= began:
        return stored
    if not observed.way.runs_here:
        return began
    times = [pod.created_at for pod in observed.pods()]
    for component, deployed in zip(status.component_status, observed.deployed, strict=False):
        if component.pod_sets and (deployed.live or component.holds(RESOURCES_DEPLOYED)):
            manifest = deployed.live.manifest if deployed.live else {}
            times.append(parse_time(text_at(manifest, "metadata", "creationTimestamp")) or began)
    if not all(refusal.outage for refusal in observed.refusals.values()):
        times.append(observed.now)  # A user could otherwise hold quota with a refused component.
    return max(began, min(observed.now, *times)) if times else None


def _counted(observed: Observed, status: Status, since: float, until: float) -> float:
    """Return what an attempt has used of the maximum, if its components existed for this time."""
    attempt = next(reversed(status.attempts), None)
    if not attempt or (ended_at := parse_time(attempt.ended_at) or 0) < since:
        return until - since
    if attempt.reason not in _NOT_ITS_DOING:
        # Its pods were gone by then, even if an outage kept us from seeing that.
        return min(until, ended_at + observed.policy.longest_stop) - since
    free = slack(observed.policy.max_time_limit or 0)
    if attempt.back_off_seconds:
        free += observed.config.fault_tolerance.warmup_grace_period
    return ended_at - min(parse_time(attempt.running_at) or ended_at, since + free)


def _allowed_priority(observed: Observed, status: Status) -> str | None:
    """Return the label, unless it was changed to a forbidden class. None if all are allowed."""
    own = observed.wrapper.metadata
    if allowed_priorities(own.namespace, observed.config) is None:
        return None
    label = own.labels.get(keys.PRIORITY_LABEL)
    forbidden = any(check_priority_label(label or "", own.namespace, observed.config))
    return (status.priority_class if forbidden else None) or label


def _undo_priority(observed: Observed) -> list[Write]:
    """Undo an edit that no webhook has refused, because Kueue's own integration follows it."""
    own, status = observed.wrapper.metadata, observed.status
    label = own.labels.get(keys.PRIORITY_LABEL)
    kept = status.priority_class and _allowed_priority(observed, status)
    if not (label and kept) or kept == label:
        return []
    metadata = {"resourceVersion": own.resource_version, "labels": {keys.PRIORITY_LABEL: kept}}
    return [Patch(observed.wrapper.ref, {"metadata": metadata})]


def recording_limits(observed: Observed, decision: Decision) -> Decision:
    """Add the limits to the status. Those of an admitted AppWrapper are stored at once."""
    if undoing := _undo_priority(observed):
        decision = decision.also(undoing)
    status, stored = with_limits(observed, decision.status), observed.status
    # A time limit that only repeats the annotation is not worth a write of its own.
    repeats = not (observed.lookups.time_limits.default or stored.time_limit_seconds)
    if status is decision.status or (repeats and status.but(time_limit_seconds=None) == stored):
        return decision
    delay = 0.0 if status.holds(QUOTA_RESERVED) else decision.status_write_delay
    return replace(decision, status=status, status_write_delay=delay)


def whole_seconds(limit: float | None) -> int | None:
    return min(math.ceil(limit), INT32_MAX // 2) if limit else None


def maximum_reached(observed: Observed, status: Status) -> PendingFailure | None:
    """Return when the components must go under the queue's maximum, whatever their pods do."""
    maximum = observed.policy.max_time_limit
    if not (maximum and (start := _clock_start(observed, status))):
        return None
    left = maximum + slack(maximum) - (status.seconds_deployed or 0)
    message = f"it has held quota for its queue's maxTimeLimit of {format_duration(maximum)}"
    return PendingFailure(deadline(start, left), Cause(reasons.TIME_LIMIT, message))


def gives_way(observed: Observed, retry_at: float) -> bool:
    """Whether to leave the queue for the rest of a retry pause, so that others get the quota."""
    short = min(observed.config.fault_tolerance.reset_pause, _LONGEST_PAUSE_WITH_QUOTA)
    is_long = min(observed.policy.retry_pause, retry_at - observed.now) > short
    # A worker cannot see who waits on its manager.
    wanted = observed.lookups.others_wait or not observed.way.submitted_here
    return is_long and wanted


def expires_at(observed: Observed, why: Cause) -> float | None:
    """Return when to delete a waiting AppWrapper that a limit of Kueue's has stopped."""
    ttl, workload = observed.policy.delete_after_failure, observed.workload
    stopped = any(blocker.code in _KUEUES_LIMITS for blocker in why.blocked_by)
    if ttl is None or not (stopped and workload and observed.way.submitted_here):
        return None
    times = (workload.since("Evicted"), observed.status.since(QUOTA_RESERVED))
    stopped_at = max(filter(None, times), default=observed.now)
    return max(deadline(stopped_at, ttl), stopped_at)


def limit_notices(observed: Observed) -> Iterator[str]:
    queue, policy = observed.lookups.time_limits, observed.policy
    asked = observed.wrapper.metadata.annotations
    granted, admitted = queue.granted(asked), observed.status.holds(QUOTA_RESERVED)
    if granted and admitted and (policy.time_limit or math.inf) > math.ceil(granted):
        yield (
            f"its queue now gives it a time limit of {format_duration(granted)}: it keeps the one "
            "that it was admitted with, and gets at most that much more if it queues again"
        )
    elif policy.time_limit and queue.refusal(asked) and not observed.time_obstacle:
        yield f"its time limit is {format_duration(policy.time_limit)}, as {queue.refusal(asked)}"
    forbidden = (each for each in observed.errors if each.code == reasons.PRIORITY_NOT_ALLOWED)
    yield from (f"it runs on, but will not start again: {each}" for each in forbidden if admitted)
    if policy.max_time_limit == queue.maximum:
        findings = check_grace_under(observed.wrapper, observed.plan, observed.config, queue)
        yield from map(str, findings)
