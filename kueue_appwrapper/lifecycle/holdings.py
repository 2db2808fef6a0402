"""What an AppWrapper holds, in the resources that Kueue charges, and which of those are GPUs."""

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.gpus import with_device_classes
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.lifecycle.model import Observed


def gpu_resources(observed: Observed) -> dict[str, float]:
    """Return what `gpus_in` must be told: the admin's names, and Kueue's for classes of GPUs."""
    return with_device_classes(observed.config.gpu_resources, observed.kueue.config.device_classes)


def held_resources(observed: Observed, status: Status) -> Resources:
    """Return what an AppWrapper with `QuotaReserved=True` holds, less what it has given back."""
    if (workload := observed.workload) and workload.assignments:
        whole = total((charge.requests, charge.count) for charge in workload.held)
    elif observed.way.needs_admission and status.usage and status.usage.holding:
        # The admission is gone, and the pods that it paid for are still stopping.
        return parse_resources(status.usage.holding)
    else:
        whole = observed.plan.requests()
    given_back = parse_resources(status.reclaimed.resources if status.reclaimed else {})
    return {name: n for name, n in total([(whole, 1), (given_back, -1)]).items() if n > 0}
