"""The ResourceClaimTemplates that an AppWrapper holds, makes, or names in its pods."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal

from kueue_appwrapper.k8s.devices import claimed_templates, copy_name, devices_in, without_claims
from kueue_appwrapper.k8s.manifest import map_at, text_at
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.plan.model import Plan, PlannedComponent, PlannedPodSet


def claims_of(pod_set: PlannedPodSet) -> tuple[str, ...]:
    return claimed_templates(map_at(pod_set.template, "spec"))


def copy_names(plan: Plan, wrapper_uid: str) -> dict[str, str]:
    """Return the name of the copy of each template that is charged."""
    named = (name for pod_set in plan.pod_sets() for name in claims_of(pod_set))
    return {name: copy_name(name, wrapper_uid) for name in named}


def wrapped_claim_templates(plan: Plan) -> dict[str, PlannedComponent]:
    return {c.ref.name: c for c in plan.components if c.kind.traits.needed_for_admission}


def made_claim_templates(components: Iterable[PlannedComponent]) -> set[str]:
    """Return the names of those that a component's controller makes."""
    fields = ((c.manifest, c.kind.traits.claim_template_field) for c in components)
    return {text_at(manifest, *field) for manifest, field in fields if field} - {""}


def without_made_claims(components: tuple[PlannedComponent, ...]) -> tuple[PlannedComponent, ...]:
    """Leave such claims out of the charge: Kueue would wait for what only follows its admission."""
    if not (made := made_claim_templates(components)):
        return components

    def charged(pod_set: PlannedPodSet) -> PlannedPodSet:
        if made.isdisjoint(claims_of(pod_set)):
            return pod_set
        spec = without_claims(pod_set.template["spec"], made)
        return replace(pod_set, template=pod_set.template | {"spec": spec})

    return tuple(replace(c, pod_sets=tuple(map(charged, c.pod_sets))) for c in components)


def wrapped_devices(plan: Plan) -> dict[str, Mapping[str, int]]:
    """Return the devices of each template that it holds, by class."""
    return {name: devices_in(c.manifest) for name, c in wrapped_claim_templates(plan).items()}


def devices_of(claims: Iterable[str], templates: Mapping[str, Mapping[str, int]]) -> Resources:
    """Return what one pod gets from these templates, as far as they are known."""
    known = (templates.get(name, {}) for name in claims)
    return total(({name: Decimal(n) for name, n in each.items()}, 1) for each in known)


def with_devices(pod_set: PlannedPodSet, templates: Mapping[str, Mapping[str, int]]) -> Resources:
    """Return the requests of one pod, and its devices."""
    return total([(pod_set.requests, 1), (devices_of(claims_of(pod_set), templates), 1)])
