"""Compares what each real pod requests with its PodSet, in case a controller has surprised us.

What an admission adds to a pod, such as a sidecar, a LimitRange's default or a RuntimeClass's
overhead, is uncharged for a bare Job too, and so never ends an attempt.
"""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources, format_quantity, parse_resources
from kueue_appwrapper.lifecycle.model import ComponentState, Observed

_POD_SET_LABEL = f"{keys.KUEUE_PREFIX}podset"
# Kueue rounds its figures, and a stored quantity is rounded down to a thousandth.
SLACK = Decimal("0.001")


class Uncharged(NamedTuple):
    message: str
    ends_the_attempt: bool


def uncharged(observed: Observed, state: ComponentState) -> Uncharged | None:
    """Return the worst excess. Only GPUs that the pod's controller asked for end the attempt."""
    if not (state.plan.pod_sets and observed.workload):
        return None
    # The pods of one template share their requests, so a large job costs few comparisons.
    alike = {
        (id(pod.requests), id(pod.asked), pod.labels.get(_POD_SET_LABEL)): pod
        for pod in sorted(state.pods, key=lambda pod: pod.name, reverse=True)
        if pod.active and not pod.resize
    }
    found = (each for pod in alike.values() for each in _excesses(observed, state, pod))
    return max(found, key=lambda each: (each.ends_the_attempt, each.message), default=None)


def _excesses(observed: Observed, state: ComponentState, pod: Pod) -> Iterator[Uncharged]:
    charge, named = _charge(observed, state, pod), observed.config.gpu_resources

    def above(requests: Mapping[str, Decimal]) -> Resources:
        return {n: amount for n, amount in requests.items() if amount > charge.get(n, 0) + SLACK}

    def words(name: str, amount: Decimal) -> str:
        asked, charged = (format_quantity(name, n) for n in (amount, charge.get(name, Decimal(0))))
        return f"{pod.ref} requests {asked} {name}, and is charged for {charged}"

    more_gpus = gpus_in(pod.asked, named) > gpus_in(charge, named)
    for name, amount in above(pod.asked).items():
        is_gpu = bool(gpus_in({name: amount}, named))
        if is_gpu or name in charge:
            yield Uncharged(words(name, amount), is_gpu and more_gpus)
    for name, amount in above(pod.requests).items():
        if gpus_in({name: amount}, named) and name not in above(pod.asked):
            yield Uncharged(f"{words(name, amount)}, because an admission has added it", False)


def _charge(observed: Observed, state: ComponentState, pod: Pod) -> Resources:
    """Return the charge of the pod's PodSet, or the largest of its component if it names none."""
    names, pod_sets, workload = (
        observed.queueing.pod_set_names,
        state.plan.pod_sets,
        observed.workload,
    )
    label = pod.labels.get(_POD_SET_LABEL, "")
    most: Resources = {}
    for pod_set in [each for each in pod_sets if names.get(each.place) == label] or pod_sets:
        by_kueue = workload.usage_of_a_pod(names.get(pod_set.place, "")) if workload else {}
        at_creation = parse_resources((state.stored.baseline or {}).get(pod_set.path, {}))
        for amounts in (pod_set.requests, by_kueue, at_creation):
            most |= {name: max(amount, most.get(name, amount)) for name, amount in amounts.items()}
    return most
