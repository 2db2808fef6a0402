"""Counts the quota that an AppWrapper holds, times the seconds that it holds it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from kueue_appwrapper.api.status import (
    QUOTA_RESERVED,
    WAITING_PHASES,
    Amounts,
    Status,
    Usage,
    UsagePeriod,
)
from kueue_appwrapper.k8s.gpus import gpus_per_unit
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_quantity,
    format_resources,
    parse_resources,
    total,
)
from kueue_appwrapper.k8s.times import format_time, parse_time
from kueue_appwrapper.lifecycle.holdings import gpu_resources, held_resources
from kueue_appwrapper.lifecycle.model import Observed

KEPT_PERIODS = 12
# The ledger may not have read the latest periods yet, so they keep their own times.
_NEVER_MERGED = 4


def with_usage(observed: Observed, status: Status) -> Status:
    """Update the usage, with the admin's names for GPUs, because users may not read the config."""
    status, named = _counted(observed, status), gpu_resources(observed)
    if (usage := status.usage) is None or not (named or usage.gpus_per_unit):
        return status
    shares = {
        name: gpus_per_unit(name, named) for name in (*usage.holding, *usage.resource_seconds)
    }
    own = {name: float(n) for name, n in shares.items() if n != gpus_per_unit(name, {})}
    return status.but(usage=usage.but(gpus_per_unit=own or None))


def with_usage_ended(observed: Observed, status: Status) -> Status:
    """Record that nothing is held from now on."""
    if status.usage is None or not status.usage.holding:
        return status
    workload, ended_at = observed.workload, None
    if workload and not workload.reserved and observed.status.phase in WAITING_PHASES:
        ended_at = workload.since("QuotaReserved")  # Kueue ends a reservation also in an outage.
    usage = _settled(status.usage, observed.wrapper.queue, ended_at or observed.now)
    return status.but(usage=usage)


def _is_being_checked(observed: Observed, status: Status) -> bool:
    """Whether Kueue keeps quota for it while its admission checks run, and then until it starts."""
    # A manager's check is pending for as long as the copy waits in a worker's queue.
    waits = observed.way.runs_here and status.phase in WAITING_PHASES
    if not (waits and (workload := observed.workload) and workload.charged):
        return False
    goes_on = status.usage and status.usage.holding and observed.status.phase in WAITING_PHASES
    return not workload.evicted and bool(goes_on or not workload.holds("Admitted"))


def _counted(observed: Observed, status: Status) -> Status:
    """Bring the usage up to date if what is held has changed, so it needs no write of its own."""
    admitted = status.holds(QUOTA_RESERVED) and not status.quota_revoked
    if not (admitted or _is_being_checked(observed, status)):
        return with_usage_ended(observed, status)
    if observed.fault:
        return status
    usage, workload = status.usage, observed.workload
    flavors = _held_by_flavor(observed, status) or None
    queue = workload.local_queue if workload else (usage and usage.queue) or observed.wrapper.queue
    queue_held = (flavors and queue) or None
    holding = format_resources(_sum((flavors or {}).values()))
    if usage is None:
        began = format_time((admitted and status.since(QUOTA_RESERVED)) or observed.now)
        usage = Usage(began=began, since=began)
    elif (flavors, queue_held) == (usage.flavors, usage.queue):
        return status
    elif usage.flavors or usage.holding != holding:
        usage = _settled(usage, queue, observed.now)
    elif status == observed.status:
        return status  # One that was stored without its flavors gets them with the next write.
    return status.but(usage=usage.but(holding=holding, flavors=flavors, queue=queue_held))


def _held_by_flavor(observed: Observed, status: Status) -> dict[str, Amounts]:
    """Return what Kueue charges. What runs outside any queue has the flavor ""."""
    workload, usage = observed.workload, status.usage
    charged = workload.usage if workload else {}
    if not charged and observed.way.needs_admission and usage and any(usage.flavors or ()):
        # The admission is gone, and the pods that it paid for are still stopping.
        return usage.flavors or {}
    charged = charged or {("", name): n for name, n in held_resources(observed, status).items()}
    flavors: dict[str, Resources] = defaultdict(dict)
    for (flavor, resource), amount in charged.items():
        if amount > 0:
            flavors[flavor][resource] = amount
    return {flavor: format_resources(amounts) for flavor, amounts in flavors.items()}


def _settled(usage: Usage, queue: str, now: float) -> Usage:
    """Turn what is held into a past period."""
    since = parse_time(usage.since) or now
    now, periods = max(now, since), usage.periods or []
    if usage.holding:
        held = (usage.flavors or {"": usage.holding}).items()
        seconds = {
            flavor: _plain({n: a * int(now - since) for n, a in parse_resources(amounts).items()})
            for flavor, amounts in held
        }
        latest = UsagePeriod(
            began=usage.since,
            ended=format_time(now),
            queue=usage.queue or queue,
            resource_seconds=seconds,
        )
        periods = _shortened([*periods, latest])
    return usage.but(
        since=format_time(now),
        resource_seconds=_plain(usage.until(now)),
        holding={},
        flavors=None,
        queue=None,
        periods=periods or None,
    )


def _shortened(periods: list[UsagePeriod]) -> list[UsagePeriod]:
    """Merge the two neighbours that span the least time. The sums by queue and flavor stay."""
    if len(periods) <= KEPT_PERIODS:
        return periods
    pairs = [
        ((parse_time(second.ended) or 0) - (parse_time(first.began) or 0), index)
        for index, (first, second) in enumerate(pairwise(periods[:-_NEVER_MERGED]))
        if first.queue == second.queue
    ]
    if not pairs:
        return periods[-KEPT_PERIODS:]
    _, index = min(pairs)
    first, second = periods[index : index + 2]
    parts = first.resource_seconds, second.resource_seconds
    seconds = {f: _plain(_sum(part.get(f, {}) for part in parts)) for f in parts[0] | parts[1]}
    merged = first.but(ended=second.ended, resource_seconds=seconds)
    return [*periods[:index], merged, *periods[index + 2 :]]


def _sum(parts: Iterable[Amounts]) -> Resources:
    return total((parse_resources(part), 1) for part in parts)


def _plain(resource_seconds: Resources) -> Amounts:
    return {name: format_quantity("", amount) for name, amount in resource_seconds.items()}
