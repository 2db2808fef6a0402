"""What an AppWrapper holds, in the resources that Kueue charges, and which of those are GPUs."""

from kueue_appwrapper.api.status import ENDED_PHASES, Status
from kueue_appwrapper.k8s.gpus import with_device_classes
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.claims import devices_of, with_devices


def gpu_resources(observed: Observed) -> dict[str, float]:
    """Return what `gpus_in` must be told: the admin's names, and Kueue's for classes of GPUs."""
    return with_device_classes(observed.config.gpu_resources, observed.kueue.config.device_classes)


def held_resources(observed: Observed, status: Status) -> Resources:
    """Return what an AppWrapper with `QuotaReserved=True` holds, less what it has given back."""
    # The admission may be gone while the pods that it paid for are still stopping.
    is_ending = observed.way.needs_admission or status.phase in ENDED_PHASES
    if (workload := observed.workload) and workload.assignments:
        whole = total((charge.requests, charge.count) for charge in workload.held)
    elif is_ending and status.usage and status.usage.holding:
        return parse_resources(status.usage.holding)
    else:
        devices, pod_sets = observed.claims.devices, observed.plan.pod_sets()
        whole = total((with_devices(p, devices), p.allocation.granted) for p in pod_sets)
    given_back = parse_resources(status.reclaimed.resources if status.reclaimed else {})
    return {name: n for name, n in total([(whole, 1), (given_back, -1)]).items() if n > 0}


def used_by(observed: Observed, pod: Pod) -> Resources:
    """Return a pod's part of what is held."""
    if observed.workload:
        return observed.workload.used_by(pod)
    return total([(pod.requests, 1), (devices_of(pod.claim_templates, observed.claims.devices), 1)])
