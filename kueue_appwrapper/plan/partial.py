"""Partial admission: which pod set may be granted fewer pods, and the plan once it has been."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kueue_appwrapper.api.findings import Finding, error, policy_error
from kueue_appwrapper.kinds import MalformedError
from kueue_appwrapper.plan.model import Place, Plan, PlannedComponent


def with_min_count(
    components: Sequence[PlannedComponent], findings: list[Finding]
) -> tuple[PlannedComponent, ...]:
    """Give one pod set a minimum, as Kueue allows. One that asks goes before one that could."""
    candidates = []
    for component in components:
        try:
            if fewest := component.kind.min_count(component.manifest):
                candidates.append((fewest, component))
        except MalformedError as bad:
            findings.append(error(f"{component.field}.{bad.path}", str(bad)))
    if not candidates:
        return tuple(components)
    candidates.sort(key=lambda each: not each[0].asked)
    for fewest, component in candidates[1:]:
        if fewest.asked:
            problem = f"Kueue lets only one pod set shrink, and {candidates[0][1].ref} asks first"
            findings.append(policy_error(component.field, problem))
    fewest, chosen = candidates[0]
    return tuple(_changed(components, (chosen.index, fewest.path), min_count=fewest.pods))


def shrunk(plan: Plan, place: Place, pods: int) -> Plan:
    return replace(plan, components=tuple(_changed(plan.components, place, granted=pods)))


def _changed(
    components: Sequence[PlannedComponent], place: Place, **counts: int
) -> Iterator[PlannedComponent]:
    for component in components:
        old = next((each for each in component.pod_sets if each.place == place), None)
        if old is None:
            yield component
            continue
        allocation = replace(old.allocation, **counts)
        new = replace(old, allocation=allocation, at_start=min(old.at_start, allocation.granted))
        yield replace(
            component,
            manifest=component.kind.resized(component.manifest, allocation.granted),
            pod_sets=tuple(new if each is old else each for each in component.pod_sets),
        )
