"""An AppWrapper's own copies of the ResourceClaimTemplates that it is charged for.

Its pods name the copies, which exist while it holds quota. A copy follows its original only as far
as the charge covers that, so a replacement gives no pod more, also while the operator is down.

Some pods cannot be made to name a copy: a TrainJob's, and those of a component that an earlier
release created. The copy then pins its original: an admission policy refuses any other spec.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import JUDGED_PHASES, QUOTA_RESERVED, Phase
from kueue_appwrapper.k8s.devices import CLAIM_TEMPLATE, claimed_templates
from kueue_appwrapper.k8s.manifest import Manifest, controller_reference, map_at
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.writes import Create, Delete, Write
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.plan.claims import claims_of, copy_names, wrapped_claim_templates
from kueue_appwrapper.plan.model import PlannedPodSet
from kueue_appwrapper.workload.claims import Claims, ClaimTemplate, digest_of


def with_claim_copies(observed: Observed, decision: Decision) -> Decision:
    """Add the writes that keep the copies of a running attempt, or remove them after it."""
    status, metadata, found = observed.status, observed.wrapper.metadata, observed.lookups
    if not found.claim_templates:
        return decision
    if metadata.deletion_timestamp:
        needed = any(not pod.finished for pod in observed.pods())
    elif status.phase == decision.status.phase == Phase.RUNNING:
        return decision.also(copy_writes(observed))
    else:
        needed = status.holds(QUOTA_RESERVED) or status.phase in JUDGED_PHASES
    names = () if needed else copy_names(observed.plan, metadata.uid).values()
    deletes = [Delete(copy.ref) for copy in map(found.claim_templates.get, names) if copy]
    # These go first, because an orphaning delete would leave them once our finalizer has gone.
    return replace(decision, writes=[*deletes, *decision.writes])


def copy_writes(observed: Observed) -> list[Write]:
    """Create each copy that is absent or differs from its original, if the charge covers them."""
    claims, copies = observed.claims, observed.claim_copies
    if not copies or observed.spec_changed or any(_short(observed, claims)):
        return []
    pinned = {name for each in observed.plan.pod_sets() for name in _originals(observed, each)}
    deletes, creates = list[Write](), list[Write]()
    for name, copy in copies.items():
        if original := _original(claims, name):
            made, found = (
                _copy(observed, original, copy, name in pinned),
                claims.templates.get(copy),
            )
            if not (found and _is_alike(found, ClaimTemplate.of(made))):
                deletes += [Delete(found.ref)] if found else []
                creates.append(Create(made))
    # No pod may get an old copy with a new one, as their sum could exceed the charge.
    return deletes + creates


def runs_on_copies(observed: Observed, pod_set: PlannedPodSet) -> bool:
    """Whether its new pods get what is charged, whatever has become of the originals."""
    claims, index = observed.claims, pod_set.place[0]
    stored = {name: claims.templates.get(copy) for name, copy in observed.claim_copies.items()}
    # A copy is younger than the admission, and yet no replacement.
    copies = {name: replace(each, created_at=0.0) for name, each in stored.items() if each}
    if not (observed.deployed[index].live and copies.keys() >= set(claims_of(pod_set))):
        return False
    short = _short(observed, replace(claims, templates=copies))
    return not _originals(observed, pod_set) and pod_set not in short


def _short(observed: Observed, claims: Claims) -> Iterator[PlannedPodSet]:
    if workload := observed.workload:
        yield from (
            each[0] for each in claims.shortfalls(workload, observed.queueing.pod_set_names)
        )


def _originals(observed: Observed, pod_set: PlannedPodSet) -> set[str]:
    """Return the templates that its pods name themselves."""
    index, named = pod_set.place[0], set(claims_of(pod_set))
    component, live = observed.plan.components[index], observed.deployed[index].live
    if component.runtime is not None:
        return named
    with suppress(ValueError):
        template = value_at(live.manifest, pod_set.path) if live else None
        return named.intersection(claimed_templates(map_at(template, "spec")))
    return set()


def _original(claims: Claims, name: str) -> ClaimTemplate | None:
    # A MultiKueue worker creates a wrapped one only with the other components.
    component, stored = wrapped_claim_templates(claims.plan).get(name), claims.templates.get(name)
    wrapped = component and ClaimTemplate.of(component.manifest)
    return wrapped if wrapped and (not stored or stored.devices == wrapped.devices) else stored


def _copy(observed: Observed, original: ClaimTemplate, name: str, pins: bool) -> Manifest:
    wrapper, spec = observed.wrapper, orjson.loads(original.spec)
    notes = {keys.COMPOSITION: digest_of({"spec": [spec, pins]}), keys.COPY_OF: original.ref.name}
    metadata = {
        "name": name,
        "namespace": wrapper.metadata.namespace,
        "labels": {keys.PINS_LABEL: "true"} if pins else {},
        "annotations": notes,
        "ownerReferences": [controller_reference(wrapper.ref)],
    }
    kind = {"apiVersion": original.ref.api_version, "kind": CLAIM_TEMPLATE}
    return kind | {"metadata": metadata, "spec": spec}


def _is_alike(one: ClaimTemplate, other: ClaimTemplate) -> bool:
    return (one.digest, one.devices, one.is_exact) == (other.digest, other.devices, other.is_exact)
