"""The charge is a ceiling: a component that grows above it is put back, or ends the attempt."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.pods import count_active
from kueue_appwrapper.k8s.quantities import format_quantity, is_accelerator, pod_requests
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.model import Observed, Part, Trouble
from kueue_appwrapper.plan.model import PlannedPodSet


class Excess(NamedTuple):
    message: str
    resized: bool = False
    """Its spec asks for more pods, which can be undone in place."""
    surge: bool = False
    """Its spec asks for no more than the charge, so the extra pods may be a rollout's."""


def excess_of(part: Part) -> Excess | None:
    if part.live is None or part.live.deleting or not part.plan.pod_sets:
        return None
    plan, live, ref = part.plan, part.live.manifest, part.stored.ref
    # A webhook may change an object as it is created, and Kueue does not charge a Job for that.
    if (dig(live, "metadata", "generation") or 1) > 1 and not plan.kind.verdict(live):
        for pod_set in () if plan.has_indexed_pods else plan.pod_sets:
            if more := _larger_request(pod_set, live):
                return Excess(f"{ref} was edited to request {more}")
        if asked := _larger_size(part, live):
            return Excess(f"{ref} was resized to {asked}, and is charged for {plan.size}", True)
    if count_active(part.pods) > plan.size:
        message = f"{ref} runs more pods than the {plan.size} that are charged for it"
        return Excess(message, surge=not plan.kind.traits.declared)
    return None


def _larger_size(part: Part, live: Manifest) -> str:
    charged = {pod_set.path: pod_set.requested for pod_set in part.plan.pod_sets}
    with suppress(ValueError):
        asked = {pod_set.path: pod_set.count for pod_set in part.plan.kind.pod_sets(live)}
        if sum(asked.values()) > part.plan.size:
            return f"{sum(asked.values())} pods"
        for path, count in asked.items():
            if count > charged.get(path, count):
                return f"{count} pods at {path}"
    return ""


def _larger_request(pod_set: PlannedPodSet, live: Manifest) -> str:
    """A container or resource that the user did not name may be a webhook's. No accelerator is."""
    charged = pod_set.requests
    with suppress(ValueError):
        spec = map_at(value_at(live, pod_set.path), "spec")
        own = dict(spec, overhead=None)
        for field in ("initContainers", "containers"):
            named = [each.get("name") for each in maps_at(pod_set.template, "spec", field)]
            own[field] = [each for each in maps_at(spec, field) if each.get("name") in named]
        asked = {name: amount for name, amount in pod_requests(own).items() if name in charged}
        asked |= {name: n for name, n in pod_requests(spec).items() if is_accelerator(name)}
        for name, amount in sorted(asked.items()):
            if amount > (limit := charged.get(name, amount * 0)):
                more, less = format_quantity(name, amount), format_quantity(name, limit)
                return f"{more} {name} for each pod, and is charged for {less}"
    return ""


def _overdrawn(seen: Observed, parts: Sequence[Part]) -> Excess | None:
    """An edit can bring back work that was done, after its quota has gone to others."""
    given_back = sum(seen.workload.reclaimed.values()) if seen.workload else 0
    left = sum(part.plan.size for part in parts) - given_back
    if given_back and sum(count_active(part.pods) for part in parts) > left:
        return Excess(f"more pods run than the {left} that it still has quota for", surge=True)
    return None


class Enforcement(NamedTuple):
    status: Status
    writes: list[Write]
    troubles: list[Trouble]
    """Each ends the attempt when it is due."""
    warnings: list[str]


def enforce_charges(seen: Observed, status: Status, parts: Sequence[Part]) -> Enforcement:
    """A component is put back once in an attempt, or resizing it again and again would pay."""
    writes: list[Write] = []
    troubles, warnings = [], []
    overdrawn = _overdrawn(seen, parts)
    for part in parts:
        stored = part.stored
        excess = excess_of(part) or (overdrawn if count_active(part.pods) else None)
        if excess is None or part.live is None:
            if stored.over_charge_since:
                status = status.with_component(part.plan.index, stored.but(over_charge_since=None))
            if stored.put_back_generation:
                warnings.append(f"{stored.ref} was resized above its charge, and was put back")
            continue
        stored = stored.but(over_charge_since=stored.over_charge_since or format_time(seen.now))
        grace = seen.policy.surge_grace if excess.surge else seen.policy.resize_grace
        due = deadline(parse_time(stored.over_charge_since) or seen.now, grace)
        generation = dig(part.live.manifest, "metadata", "generation")
        patch = _put_back(seen, part) if excess.resized else None
        if patch and seen.now >= due and stored.put_back_generation in (None, generation):
            writes.append(patch)
            stored = stored.but(put_back_generation=generation)
        else:
            troubles.append(Trouble(due, Cause(reasons.OVER_CHARGE, excess.message)))
        status = status.with_component(part.plan.index, stored)
        warnings.append(f"{excess.message}: if that lasts, it is put back or the attempt ends")
    return Enforcement(status, writes, troubles, list(dict.fromkeys(warnings)))


def _put_back(seen: Observed, part: Part) -> Write | None:
    field = part.plan.kind.traits.size_field
    if not (field and part.live) or part.live.ref in seen.failed_writes:
        return None
    # Null has the API server fill in the same default as when the component was created.
    charged, live = {field: dig(part.plan.manifest, "spec", field)}, part.live.manifest
    restored, completions = (
        live | {"spec": map_at(live, "spec") | charged},
        part.plan.kind.completions,
    )
    # With more completions it would come back for quota that we give away.
    if _larger_size(part, restored) or completions(restored) > completions(part.plan.manifest):
        return None
    return Patch(part.live.ref, {"metadata": {"uid": part.live.ref.uid}, "spec": charged})
