"""Whether an AppWrapper asks for more than its queue could ever give, before Kueue has said so."""

from collections.abc import Mapping, Sequence

from kueue_appwrapper.diagnosis.explain.cohorts import quotas
from kueue_appwrapper.diagnosis.explain.quota import allowances_in, excess
from kueue_appwrapper.k8s.gpus import NVIDIA, gpus_per_unit, resources_for_claims
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.plan.claims import claims_of, devices_of
from kueue_appwrapper.plan.model import Plan


def why_it_never_fits(
    plan: Plan,
    devices: Mapping[str, Mapping[str, int]],
    mapped: Mapping[str, str] | None,
    queue: Manifest,
    others: Sequence[Manifest] | None,
) -> str | None:
    """`devices` are each claim template's, by class. `mapped` is None if it could not be read."""
    covered = list(dict.fromkeys(resource for _, resource in quotas(queue)))
    classes = sorted({name for p in plan.pod_sets() for name in devices_of(claims_of(p), devices)})
    if mapped and (unmapped := [name for name in classes if name not in mapped]):
        return f"it claims DeviceClass {unmapped[0]}, and Kueue has no quota for that"

    def why(resources: Mapping[str, str]) -> str | None:
        needed = _needed(plan, devices, resources)
        # Kueue's config may leave out or rename other resources.
        for resource in sorted({"cpu", "memory", NVIDIA, *resources.values()} - {*covered}):
            if any(each.get(resource) for each in needed):
                return f"it asks for {resource}, and the queue has no quota for that"
        return excess(allowances_in(queue, others, needed), needed)

    if mapped is not None:
        return why(mapped)
    # Without Kueue's config, a class of GPUs must exceed each resource that it may stand behind.
    for name in (each for each in classes if gpus_per_unit(each, {}) == 1):
        guesses = [why({name: resource}) for resource in resources_for_claims(covered)]
        if guesses and all(guesses):
            return guesses[0]
    return why({})


def _needed(
    plan: Plan, devices: Mapping[str, Mapping[str, int]], mapped: Mapping[str, str]
) -> list[Resources]:
    """Return the least that each pod set can be admitted with."""
    needed = []
    for each in plan.pod_sets():
        claimed = devices_of(claims_of(each), devices).items()
        parts = [each.requests, *({mapped[name]: n} for name, n in claimed if mapped.get(name))]
        pods = each.allocation.min_count or each.allocation.wanted
        needed.append(total((part, pods) for part in parts))
    return needed
