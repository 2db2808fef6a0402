"""How long a component may run more pods than it is charged for, if its spec asks for no more."""

from contextlib import suppress
from math import ceil

from kueue_appwrapper.k8s.manifest import Manifest, dig, ensure_map
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.kinds import count
from kueue_appwrapper.lifecycle.model import ComponentState, Observed

SURGE_PERCENT = 25
"""The default `maxSurge` of a Deployment."""
# Seconds for which a pod may overlap with the one that it replaces.
TO_HAND_OVER = 10.0
# Seconds for a controller to remove pods that it does not want. After a restart of the API server
# it creates some twice, and notices only once its watch is back.
TO_SETTLE = 90.0


def surplus_due(observed: Observed, state: ComponentState, since: float) -> float:
    """Return when the surplus, which was first seen at `since`, ends the attempt."""
    traits, size = state.plan.kind.traits, state.plan.size
    if traits.declared:
        return deadline(since, min(observed.policy.resize_grace, TO_HAND_OVER))
    active = sorted((pod for pod in state.pods if pod.active), key=lambda pod: pod.created_at)
    surge = surge_pods(state.plan.manifest, size) if traits.surge_field else _largest_surge(size)
    if beyond := active[size + surge :]:
        owners = {pod.controller and pod.controller.uid for pod in active}
        trims = traits.size_field and owners == {state.stored.uid}
        due = deadline(max(since, beyond[0].created_at), TO_SETTLE if trims else TO_HAND_OVER)
    elif traits.surge_field:
        # A rollout goes on while it replaces pods, which it does once for each.
        grace = observed.policy.surge_grace
        due = deadline(min(max(since, active[-1].created_at), since + size * grace), grace)
    else:
        due = deadline(since, TO_SETTLE)
    put_back_at = state.stored.put_back_generation and parse_time(state.stored.over_charge_since)
    return max(due, deadline(put_back_at or 0.0, TO_SETTLE))


def surges_too_far(state: ComponentState, manifest: Manifest) -> bool:
    if not (field := state.plan.kind.traits.surge_field):
        return False
    given, replicas = dig(manifest, *field), _replicas(state.plan.manifest)
    with suppress(ValueError, TypeError):
        surge = ceil(int(given[:-1]) * replicas / 100) if isinstance(given, str) else int(given)
        return surge > _largest_surge(replicas)
    return False


def limit_surge(observed: Observed, state: ComponentState) -> list[Write]:
    """Return the patch that lowers `maxSurge`, so that a rollout fits and need not be stopped."""
    live = state.live
    if not live or live.deleting or live.ref in observed.failed_writes:
        return []
    if not surges_too_far(state, live.manifest):
        return []
    *parents, name = state.plan.kind.traits.surge_field
    patch: Manifest = {"metadata": {"uid": live.ref.uid}}
    ensure_map(patch, *parents)[name] = f"{SURGE_PERCENT}%"
    return [Patch(live.ref, patch)]


def surge_pods(manifest: Manifest, size: int) -> int:
    """Return how many pods a rollout may add to `size`. Each replica may be a group of pods."""
    replicas = _replicas(manifest)
    return _largest_surge(replicas) * size // max(replicas, 1)


def _replicas(manifest: Manifest) -> int:
    return count(manifest, "spec", "replicas", default=1)


def _largest_surge(replicas: int) -> int:
    return ceil(replicas * SURGE_PERCENT / 100)
