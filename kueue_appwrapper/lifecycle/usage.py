"""Counts the quota that an AppWrapper holds, times the seconds that it holds it."""

from kueue_appwrapper.api.status import QUOTA_RESERVED, Status, Usage
from kueue_appwrapper.k8s.gpus import gpus_per_unit
from kueue_appwrapper.k8s.quantities import format_quantity, format_resources
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.holdings import gpu_resources, held_resources
from kueue_appwrapper.lifecycle.model import Observed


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


def _counted(observed: Observed, status: Status) -> Status:
    """Bring the usage up to date if what is held has changed, so it needs no write of its own."""
    old, reserved = status.usage, status.holds(QUOTA_RESERVED) and not status.quota_revoked
    if not (old or reserved) or (reserved and observed.fault):
        return status
    holding = format_resources(held_resources(observed, status) if reserved else {})
    if old is None:
        began = format_time(status.since(QUOTA_RESERVED) or observed.now)
        return status.but(usage=Usage(began=began, since=began, holding=holding))
    if holding == old.holding:
        return status
    counted = {
        name: format_quantity("", amount) for name, amount in old.until(observed.now).items()
    }
    usage = old.but(since=format_time(observed.now), resource_seconds=counted, holding=holding)
    return status.but(usage=usage)
