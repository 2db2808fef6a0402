"""The ceiling for when there is no plan: what all pods ask for, beside what Kueue has admitted."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ComponentStatus
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.manifest import Manifest, map_at, was_edited
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_quantity,
    parse_resources,
    pod_requests,
    total,
)
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.kinds import Kind, kind_of
from kueue_appwrapper.lifecycle.health.real_requests import SLACK
from kueue_appwrapper.lifecycle.health.surplus import TO_HAND_OVER, TO_SETTLE, surge_pods
from kueue_appwrapper.lifecycle.model import Deployed, Observed, PendingFailure
from kueue_appwrapper.workload.view import Workload

_ONE_POD = {"pods": Decimal(1)}


class _Component(NamedTuple):
    kind: Kind
    given: Manifest
    stored: ComponentStatus
    deployed: Deployed

    @property
    def edited(self) -> Manifest:
        """The live object, if it was edited."""
        live = self.deployed.live
        return live.manifest if live and was_edited(live.manifest) else {}

    def charged_pods(self) -> Iterator[Pod]:
        """Yield the active pods, but not those that wait for quota, or a rollout's usual surge."""
        pods = [pod for pod in self.deployed.pods if pod.active and keys.ELASTIC not in pod.gates]
        if self.kind.traits.surge_field:
            size = sum(each.size for each in self.stored.pod_sets)
            pods.sort(key=lambda pod: pod.created_at)
            del pods[size : size + surge_pods(self.given, size)]
        yield from pods

    def at_creation(self, path: str) -> Resources:
        """Return a template's requests, with what a webhook added to the component."""
        added = parse_resources((self.stored.baseline or {}).get(path, {}))
        return _requests(self.given, path) | added

    def has_a_larger_template(self) -> bool:
        return any(
            amount > self.at_creation(each.path).get(name, Decimal(0)) + SLACK
            for each in self.stored.pod_sets
            if _requests(self.given, each.path)
            for name, amount in _requests(self.edited, each.path).items()
        )

    def beside_the_charge(self) -> Resources:
        """Return what a webhook added, and the pods that builtin mode charges to another pod."""
        parts = [(_ONE_POD, p.count) for p in self.kind.pod_sets(self.given) if p.written_out]
        for each in self.stored.pod_sets:
            parts += [(self.at_creation(each.path), each.size)]
            parts += [(_requests(self.given, each.path), -each.size)]
        return total(parts)


def overdraft(observed: Observed) -> PendingFailure | None:
    """Return when the oldest pod that does not fit in the admission ends the attempt."""
    # What caused the fault may raise here too.
    with suppress(Exception):
        if observed.workload and observed.workload.admitted:
            return _first_beyond(observed, observed.workload)
    return None


def _first_beyond(observed: Observed, workload: Workload) -> PendingFailure | None:
    given, stored = observed.wrapper.spec.components, observed.status.component_status
    components = [
        _Component(kind_of(*entry.ref[:2], observed.config.kinds), each.template, entry, deployed)
        for each, entry, deployed in zip(given, stored, observed.deployed, strict=True)
        if entry.pod_sets
    ]
    pods = sorted((p for c in components for p in c.charged_pods()), key=lambda p: p.created_at)
    grown = any(pod.resize for pod in pods) or any(c.has_a_larger_template() for c in components)
    patience = TO_HAND_OVER if grown or any(c.edited for c in components) else TO_SETTLE
    budget = total([(_held(workload), 1), *((c.beside_the_charge(), 1) for c in components)])
    used = Resources()
    for pod in pods:
        used = total([(used, 1), (pod.asked, 1), (_ONE_POD, 1)])
        for name, amount in used.items():
            # What a controller adds to its pods is free for a bare job too, unless it is a GPU.
            counts = name in _ONE_POD or (grown and name in budget)
            counts = counts or bool(gpus_in({name: amount}, observed.config.gpu_resources))
            if counts and amount > (held := budget.get(name, Decimal(0))) + SLACK * len(pods):
                message = f"it uses more than the {format_quantity(name, held)} {name} it holds"
                cause = Cause(reasons.OVER_CHARGE, message)
                return PendingFailure(deadline(pod.created_at, patience), cause)
    return None


def _held(workload: Workload) -> Resources:
    """Return what it holds, under Kueue's names and ours.

    The fault may be that the PodSets cannot be read, so the admission also counts by itself.
    """
    asked = {charge.name: charge.requests for charge in workload.charges}
    counts = {charge.name: charge.count for charge in workload.charges}
    counts |= {each["name"]: each["count"] for each in workload.assignments if "count" in each}
    reclaimed, parts = workload.reclaimed, []
    for name, count in counts.items():
        held = workload.usage_of_a_pod(name)
        most = {key: max(n, held.get(key, n)) for key, n in asked.get(name, {}).items()}
        parts.append((held | most | _ONE_POD, count - reclaimed.get(name, 0)))
    return total(parts)


def _requests(manifest: Manifest, path: str) -> Resources:
    with suppress(ValueError):
        return pod_requests(map_at(value_at(manifest, path), "spec"))
    return {}
