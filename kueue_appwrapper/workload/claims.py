"""Keeps Kueue's charge for claimed devices true.

Kueue reads a ResourceClaimTemplate only when it looks at a waiting Workload, and a pod gets what
the template of that name says when the pod is created. A template cannot be edited, but can be
replaced at any time between the two. So pods name a copy of what was charged.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import orjson

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.k8s import devices, names
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    Ref,
    controller_of,
    controller_reference,
    dig,
    ref_of,
    text_at,
)
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Create, Write
from kueue_appwrapper.plan.claims import (
    claims_of,
    devices_of,
    made_claim_templates,
    wrapped_claim_templates,
    wrapped_devices,
)
from kueue_appwrapper.plan.model import Place, Plan, PlannedPodSet
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.view import Workload


@dataclass(frozen=True, slots=True)
class ClaimTemplate:
    """A ResourceClaimTemplate as it is stored in the cluster."""

    ref: Ref
    created_at: float
    devices: Mapping[str, int]
    is_exact: bool
    controller: Ref | None
    digest: str
    """Of the spec from which we created it."""
    spec: bytes

    @classmethod
    def of(cls, manifest: Manifest) -> "ClaimTemplate":
        return cls(
            ref_of(manifest),
            parse_time(dig(manifest, "metadata", "creationTimestamp")) or 0.0,
            devices.devices_in(manifest),
            devices.is_exact(manifest),
            controller_of(manifest),
            text_at(manifest, "metadata", "annotations", keys.COMPOSITION),
            orjson.dumps(manifest.get("spec")),
        )


def digest_of(template: Manifest) -> str:
    return names.digest(orjson.dumps(template.get("spec"), option=orjson.OPT_SORT_KEYS), length=16)


def templates_to_read(plan: Plan) -> set[str]:
    named = {name for pod_set in plan.pod_sets() for name in claims_of(pod_set)}
    return named | wrapped_claim_templates(plan).keys() | made_claim_templates(plan.components)


@dataclass(frozen=True)
class Claims:
    plan: Plan
    templates: Mapping[str, ClaimTemplate | None]
    """None for one that does not exist. One that was not read has no entry."""
    mapped: Mapping[str, str]
    """The resource of each DeviceClass. Empty if Kueue charges for no devices."""

    @classmethod
    def of(
        cls, plan: Plan, templates: Mapping[str, ClaimTemplate | None], kueue: KueueSettings
    ) -> "Claims":
        mapped = kueue.config.device_classes
        return cls(plan, templates, mapped if mapped and kueue.has(Feature.DRA) else {})

    @cached_property
    def devices(self) -> dict[str, Mapping[str, int]]:
        """The devices of each template, under the names by which Kueue charges for them."""
        stored = {name: each.devices for name, each in self.templates.items() if each}
        return {n: self._renamed(d) for n, d in (wrapped_devices(self.plan) | stored).items()}

    def _renamed(self, by_class: Mapping[str, int]) -> dict[str, int]:
        renamed: dict[str, int] = {}
        for device_class, count in by_class.items():
            if resource := self.mapped.get(device_class, device_class):
                renamed[resource] = renamed.get(resource, 0) + count
        return renamed

    def missing(self, pod_set: PlannedPodSet) -> list[str]:
        """Return the templates that it names, and that neither exist nor are ours to create."""
        absent = [name for name in claims_of(pod_set) if self.templates.get(name, True) is None]
        # Without DRA in Kueue, nothing keeps an unknown controller from making them later.
        if not (self.mapped or all(c.kind.traits.recognized for c in self.plan.components)):
            return []
        return [name for name in absent if name not in wrapped_claim_templates(self.plan)]

    @cached_property
    def obstacle(self) -> Cause | None:
        """Why a template keeps the pods from starting, or from being charged."""
        for name in sorted(made_claim_templates(self.plan.components)):
            found = self.templates.get(name)
            if found and found.devices.keys() - {devices.CHANNEL_CLASS}:
                problem = f"{found.ref} exists already: give the ComputeDomain's another name"
                return Cause(reasons.INVALID_SPEC, problem)
        if not (absent := sorted({n for p in self.plan.pod_sets() for n in self.missing(p)})):
            return None
        reason, kind = reasons.CLAIM_TEMPLATE_MISSING, devices.CLAIM_TEMPLATE
        blockers = tuple(Blocker(code=reason, kind=kind, name=name[:253]) for name in absent[:3])
        return Cause(reason, f"{kind} {', '.join(absent)} does not exist", blockers)

    def shortfalls(
        self, workload: Workload, pod_set_names: Mapping[Place, str]
    ) -> Iterator[tuple[PlannedPodSet, float, str]]:
        """Yield each pod set whose new pods would get more than is charged, since when, and why."""
        if not (self.mapped and self.templates and workload.assignments):
            return
        wrapped = wrapped_devices(self.plan)
        for pod_set in self.plan.pod_sets():
            charged = workload.usage_of_a_pod(pod_set_names.get(pod_set.place, ""))
            found = [t for name in claims_of(pod_set) if (t := self.templates.get(name))]
            if not (found and pod_set.allocation.granted and pod_set.place in pod_set_names):
                continue
            last = max(found, key=lambda each: each.created_at)
            is_new = last.created_at >= (workload.reserved_at or 0.0)
            replaced = is_new and last.devices != wrapped.get(last.ref.name)
            # A Kueue that has not been restarted may charge for nothing that its config names.
            if not replaced and charged.keys().isdisjoint(self.mapped.values()):
                continue
            asked = devices_of(claims_of(pod_set), self.devices)
            excess = [
                f"{count} {name}, and is charged for {charged.get(name, 0)}"
                for name, count in asked.items()
                if count > charged.get(name, 0)
            ]
            # Kueue admits only exact counts, so it has read another under that name.
            unread = (t for t in found if not t.is_exact and t.created_at >= workload.queued_at)
            if excess or any(unread):
                amount = excess[0] if excess else "devices that Kueue cannot count"
                yield pod_set, last.created_at, f"{last.ref} was replaced: a pod now gets {amount}"

    def notes(self, for_workers: bool) -> dict[str, str]:
        """Return the annotations of a waiting Workload. A change has Kueue read the templates."""
        wrapped = wrapped_claim_templates(self.plan) if for_workers else {}
        named = {name for pod_set in self.plan.pod_sets() for name in claims_of(pod_set)}
        values: dict[str, Manifest] = {
            keys.CLAIMED_DEVICES: {n: self.devices.get(n, {}) for n in named if self.mapped},
            keys.CLAIM_TEMPLATES: {
                name: [each.ref.api_version, each.manifest.get("spec")]
                for name, each in wrapped.items()
            },
        }
        return {
            key: orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
            for key, value in values.items()
            if value
        }


def stand_ins(workload: Workload) -> list[Write]:
    """Create on a MultiKueue worker the templates that an offered Workload's AppWrapper holds.

    The worker's Kueue needs them for an admission, and the copy comes only after that.
    """
    if not workload.awaited_copy or workload.reserved or workload.evicted or workload.deleting:
        return []
    owner = controller_reference(workload.ref) | {"blockOwnerDeletion": False}
    metadata = {"namespace": workload.namespace, "ownerReferences": [owner]}
    with suppress(ValueError, TypeError, AttributeError):
        sent = orjson.loads(workload.annotations.get(keys.CLAIM_TEMPLATES, "{}"))
        return [
            Create(
                {
                    "apiVersion": f"{devices.GROUP}/{api_version.rpartition('/')[2]}",
                    "kind": devices.CLAIM_TEMPLATE,
                    "metadata": metadata | {"name": name},
                    "spec": spec,
                }
            )
            for name, (api_version, spec) in sent.items()
        ]
    return []
