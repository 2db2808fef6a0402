"""The charge is a ceiling: a component that grows above it is put back, or ends the attempt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import Phase, Status
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, was_edited
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.quantities import (
    format_quantity,
    is_accelerator,
    parse_quantity,
    parse_resources,
    pod_requests,
)
from kueue_appwrapper.k8s.resizes import CONTAINER_LISTS
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.devices import added_claim
from kueue_appwrapper.lifecycle.health.real_requests import uncharged
from kueue_appwrapper.lifecycle.health.surplus import (
    SURGE_PERCENT,
    TO_HAND_OVER,
    TO_SETTLE,
    limit_surge,
    surges_too_far,
    surplus_due,
)
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed, PendingFailure
from kueue_appwrapper.lifecycle.transitions import retry
from kueue_appwrapper.plan.model import PlannedPodSet

# For this long, a busy API server does not turn a resize that we could undo into a failure.
_TO_RETRY_A_PUT_BACK = 30


class Excess(NamedTuple):
    message: str
    edited: bool = False
    """Its spec asks for too much. Otherwise it only has too many pods, which may pass."""
    resized: bool = False


def excess_of(observed: Observed, state: ComponentState) -> Excess | None:
    plan, ref = state.plan, state.stored.ref
    live = state.live.manifest if state.live and not state.live.deleting else None
    if live and not plan.kind.verdict(live):
        if more := _larger_request(state, live):
            return Excess(f"{ref} was edited to request {more}", edited=True)
        if was_edited(live) and (claim := added_claim(observed, state, live)):
            return Excess(f"{ref} was edited to claim {claim}, which is not charged", edited=True)
        if plan.elastic and (added := _added_pod_set(state, live)):
            return Excess(f"{ref} was given pods at {added}, which has no PodSet", edited=True)
        if not plan.elastic and was_edited(live) and (asked := _larger_size(state, live)):
            return Excess(
                f"{ref} was resized to {asked}, and is charged for {plan.size}", True, True
            )
    if grown := next(_pods_resized_above_charge(observed, state), ""):
        return Excess(grown, edited=True)
    if (beyond := uncharged(observed, state)) and beyond.ends_the_attempt:
        return Excess(beyond.message, edited=True)
    unbounded = plan.elastic and not observed.way.needs_admission
    if plan.pod_sets and len(_charged(state)) > plan.size and not unbounded:
        return Excess(f"{ref} runs more pods than the {plan.size} that are charged for it")
    return None


def _charged(state: ComponentState) -> list[Pod]:
    """Return its active pods, but not those that wait behind a gate for their quota."""
    return [pod for pod in state.pods if pod.active and keys.ELASTIC not in pod.gates]


def _added_pod_set(state: ComponentState, live: Manifest) -> str:
    planned = {pod_set.path for pod_set in state.plan.pod_sets}
    with suppress(ValueError):
        asked = state.plan.kind.pod_sets(live)
        return next((each.path for each in asked if each.count and each.path not in planned), "")
    return ""


def _pods_resized_above_charge(observed: Observed, state: ComponentState) -> Iterator[str]:
    """Describe each. A pod does not name its pod set, so the largest get the largest charges."""
    if not (any(pod.resize for pod in state.pods) and (workload := observed.workload)):
        return
    pod_sets, active = state.plan.pod_sets, _charged(state)
    lists = (maps_at(p.template, "spec", part) for p in pod_sets for part in CONTAINER_LISTS)
    own = {str(container.get("name")) for containers in lists for container in containers}
    resized = {pod.uid: pod.resize.requests(own) for pod in active if pod.resize}
    for name in sorted({name for requests in resized.values() for name in requests}):
        charges: list[Decimal] = []
        for p in pod_sets:
            # Kueue's figure includes a LimitRange's defaults.
            by_kueue = workload.usage_of_a_pod(observed.queueing.pod_set_names.get(p.place, ""))
            at_creation = parse_resources((state.stored.baseline or {}).get(p.path, {}))
            charge = max(r.get(name, Decimal(0)) for r in (p.requests, by_kueue, at_creation))
            charges += [charge] * p.allocation.granted
        charges += [max(charges, default=Decimal(0))] * (len(active) - len(charges))
        # Of equal pods, the resized ones come last.
        ranked = sorted(active, key=lambda p: (-p.requests.get(name, 0), p.uid in resized))
        for pod, charge in zip(ranked, sorted(charges, reverse=True), strict=False):
            if (amount := resized.get(pod.uid, {}).get(name, charge)) > charge:
                asked, charged = (format_quantity(name, each) for each in (amount, charge))
                yield f"{pod.ref} was resized to {asked} {name}, and is charged for {charged}"


def _larger_size(state: ComponentState, live: Manifest) -> str:
    charged = {pod_set.path: pod_set.allocation.granted for pod_set in state.plan.pod_sets}
    with suppress(ValueError):
        asked = {pod_set.path: pod_set.count for pod_set in state.plan.kind.pod_sets(live)}
        if sum(asked.values()) > state.plan.size:
            return f"{sum(asked.values())} pods"
        for path, count in asked.items():
            if count > charged.get(path, count):
                return f"{count} pods at {path}"
    return ""


def _requests_above_charge(
    state: ComponentState, live: Manifest
) -> Iterator[tuple[PlannedPodSet, str, Decimal]]:
    for pod_set in driver_of(state).live_pod_sets():
        with suppress(ValueError):
            for name, amount in pod_requests(map_at(value_at(live, pod_set.path), "spec")).items():
                if amount > pod_set.requests.get(name, 0):
                    yield pod_set, name, amount


def _baseline(state: ComponentState, live: Manifest) -> dict[str, dict[str, str]]:
    """Return the requests that a webhook added at creation. Kueue charges no Job for those."""
    added: dict[str, dict[str, str]] = {}
    for pod_set, name, amount in _requests_above_charge(state, live):
        if not (is_accelerator(name) and was_edited(live)):
            added.setdefault(pod_set.path, {})[name] = format_quantity(name, amount)
    return added


def _larger_request(state: ComponentState, live: Manifest) -> str:
    baseline = _baseline(state, live) if state.stored.baseline is None else state.stored.baseline
    for pod_set, name, amount in _requests_above_charge(state, live):
        # A stored quantity is rounded down to a thousandth.
        if amount - parse_quantity(baseline.get(pod_set.path, {}).get(name, 0)) >= Decimal("0.001"):
            charged = format_quantity(name, pod_set.requests.get(name, Decimal(0)))
            return (
                f"{format_quantity(name, amount)} {name} for each pod, and is charged for {charged}"
            )
    return ""


def _overdrawn(observed: Observed, states: Sequence[ComponentState]) -> Excess | None:
    """Return the excess if an edit has brought back work whose quota has gone to others."""
    given_back = sum(observed.workload.reclaimed.values()) if observed.workload else 0
    if observed.workload and keys.REPLACES in observed.workload.annotations:
        # A slice leaves out what the one before it had reclaimed.
        planned = sum(component.size for component in observed.plan.components)
        given_back += max(planned - sum(charge.count for charge in observed.workload.held), 0)
    left = sum(state.plan.size for state in states) - given_back
    # Pods beyond a component's own size, as in a rollout, have their own rule.
    if given_back and sum(min(len(_charged(s)), s.plan.size) for s in states) > left:
        return Excess(f"more pods run than the {left} that it still has quota for")
    return None


class Enforcement(NamedTuple):
    status: Status
    writes: list[Write]
    deadlines: list[PendingFailure]
    warnings: list[str]


def enforce_charges(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Enforcement:
    """Return the writes that undo a resize. A second resize in the same attempt ends it."""
    writes: list[Write] = []
    deadlines, warnings = [], []
    overdrawn, now = _overdrawn(observed, states), format_time(observed.now)
    for state in (state for state in states if state.plan.pod_sets):
        stored, live = state.stored, state.live.manifest if state.live else {}
        if live and stored.baseline is None:
            stored = stored.but(baseline=_baseline(state, live))
        own_excess, due = excess_of(observed, state), None
        excess = own_excess or (overdrawn if count_active(state.pods) else None)
        if excess and excess.edited:
            stored = stored.but(over_charge_since=stored.over_charge_since or now)
            since = parse_time(stored.over_charge_since) or 0.0
            generation = dig(live, "metadata", "generation")
            patch = _put_back(observed, state, since) if excess.resized else None
            if patch and stored.put_back_generation in (None, generation):
                writes.append(patch)
                stored = stored.but(put_back_generation=generation)
            else:
                # The warning is stored in the rest of this second.
                due = since + 1
        elif excess:
            stored = stored.but(extra_pods_since=stored.extra_pods_since or now)
            since = parse_time(stored.extra_pods_since) or 0.0
            to_stop = TO_HAND_OVER if was_edited(live) else TO_SETTLE
            due = surplus_due(observed, state, since) if own_excess else deadline(since, to_stop)
        else:
            stored = stored.but(extra_pods_since=None)
        if not (excess and excess.edited):
            writes += limit_surge(observed, state)
        if excess and due is not None:
            deadlines.append(PendingFailure(due, Cause(reasons.OVER_CHARGE, excess.message)))
            warnings.append(f"{excess.message}: if that lasts, the attempt ends")
        if stored.put_back_generation:
            warnings.append(f"{stored.ref} was resized above its charge, and was put back")
        if surges_too_far(state, state.plan.manifest):
            limit = f"{SURGE_PERCENT}%, because a surge has no quota"
            warnings.append(f"the maxSurge of {stored.ref} is lowered to {limit}")
        status = status.with_component(state.plan.index, stored)
    return Enforcement(status, writes, deadlines, list(dict.fromkeys(warnings)))


def within_charges(
    observed: Observed, decision: Decision, created: Sequence[ComponentState]
) -> Decision:
    """Add the ceiling to a start that is held up, because the `created` components run already."""
    if decision.status.phase != Phase.RESUMING or decision.writes:
        return decision
    charges = enforce_charges(observed, decision.status, created)
    excess = min(charges.deadlines, key=lambda pending: pending.due, default=None)
    if excess and observed.now >= excess.due:
        return retry(observed, charges.status, excess.cause)
    if charges.status != decision.status:
        decision = replace(decision, status=charges.status, status_write_delay=0.0)
    return decision.also(charges.writes, excess.due if excess else None)


def _put_back(observed: Observed, state: ComponentState, since: float) -> Write | None:
    field = state.plan.kind.traits.size_field
    if not (field and state.live):
        return None
    failure = observed.failed_writes.get(state.live.ref)
    if failure and not (failure.retryable and observed.now < since + _TO_RETRY_A_PUT_BACK):
        return None
    # Null has the API server fill in the same default as when the component was created.
    charged, live = {field: dig(state.plan.manifest, "spec", field)}, state.live.manifest
    restored = live | {"spec": map_at(live, "spec") | charged}
    completions = state.plan.kind.completions
    # With more completions it would come back for quota that we give away.
    if _larger_size(state, restored) or completions(restored) > completions(state.plan.manifest):
        return None
    return Patch(state.live.ref, {"metadata": {"uid": state.live.ref.uid}, "spec": charged})
