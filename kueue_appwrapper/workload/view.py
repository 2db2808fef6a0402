"""A Workload as it is stored in the cluster, without its pod templates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal

import orjson

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    Ref,
    controller_of,
    dig,
    group_of,
    map_at,
    maps_at,
    ref_of,
    text_at,
)
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import (
    Resources,
    parse_quantity,
    parse_resources,
    pod_requests,
    total,
)
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.plan.environment import wrapper_named_by
from kueue_appwrapper.workload.extras import NO_EXTRAS, PodExtras
from kueue_appwrapper.workload.names import wrapper_name_in

_KEPT_STATUS = (
    "accumulatedPastExecutionTimeSeconds",
    "admission",
    "admissionChecks",
    "clusterName",
    "conditions",
    "nominatedClusterNames",
    "reclaimablePods",
    "requeueState",
    "schedulingStats",
    "unhealthyNodes",
)
_KEPT_ANNOTATIONS = (
    keys.PREFIX,
    keys.GATED_BY,
    keys.ELASTIC,
    keys.SLICE_NAME,
    keys.REPLACES,
    keys.WAIT_FOR_PODS_READY,
)
_REFERENCE = ("apiVersion", "kind", "name", "uid")
_ORDERED_BY_EVICTION = ("PodsReadyTimeout", "AdmissionCheck")


@dataclass(frozen=True, slots=True)
class Charge:
    """What one PodSet is charged: its pod count, and the requests of each pod."""

    name: str
    count: int
    requests: Resources
    min_count: int | None = field(default=None, compare=False)
    extras: PodExtras = field(default=NO_EXTRAS, compare=False)
    has_sidecars: bool = field(default=False, compare=False)
    devices: Resources | None = field(default=None, compare=False)
    """What the claims of each pod ask for, if that was known while it waited."""

    @property
    def claim_templates(self) -> list[str]:
        return [template for _, _, template in self.extras.claims if template]

    @property
    def asked(self) -> Resources:
        """The requests of each pod, with its devices."""
        return total([(self.requests, 1), (self.devices, 1)]) if self.devices else self.requests

    @property
    def at_least(self) -> Resources:
        """The total requests of the smallest admission that it accepts."""
        return total([(self.asked, self.min_count or self.count)])


@dataclass(frozen=True, slots=True)
class Workload:
    ref: Ref
    namespace: str
    version: str
    controller: Ref | None
    wrapper: Ref | None
    """The AppWrapper that the Workload belongs to, known even after an orphaning delete."""
    user: str
    origin: str
    """The MultiKueue manager that created it, if it is a worker's copy."""
    finalizers: tuple[str, ...]
    created_at: float
    deleted_at: float | None
    annotations: Mapping[str, str]
    spec: Manifest
    charges: tuple[Charge, ...]
    status: Manifest
    made_for: Ref | None = None
    """Another framework's job that owns it, if its pods' variables name an AppWrapper."""
    names_wrapper: str = ""
    """That AppWrapper, which may pay for these pods already. Anyone can write the name."""

    def condition(self, type_: str) -> Manifest:
        conditions: Sequence[Manifest] = self.status.get("conditions", ())
        for condition in conditions:
            if condition["type"] == type_:
                return condition
        return {}

    def cause(self, type_: str) -> Cause:
        condition = self.condition(type_)
        return Cause(text_at(condition, "reason"), text_at(condition, "message"))

    def holds(self, type_: str) -> bool:
        return self.condition(type_).get("status") == "True"

    def since(self, type_: str) -> float | None:
        return parse_time(self.condition(type_).get("lastTransitionTime"))

    @property
    def local_queue(self) -> str:
        return text_at(self.spec, "queueName")

    @property
    def cluster_queue(self) -> str:
        """The ClusterQueue that has reserved its quota, if any has."""
        return text_at(self.status, "admission", "clusterQueue")

    @property
    def worker(self) -> str:
        """The MultiKueue worker that has taken it, until it is evicted."""
        return text_at(self.status, "clusterName") if self.reserved else ""

    @property
    def offered_to(self) -> list[str]:
        """The MultiKueue workers that may take it now."""
        taken = self.worker or self.evicted or not self.reserved
        return [] if taken else sorted(self.status.get("nominatedClusterNames", ()))

    @property
    def awaited_copy(self) -> str:
        """On a MultiKueue worker, the name of the AppWrapper that has yet to come and adopt it."""
        unclaimed = self.origin and not (self.controller or self.wrapper)
        return self.annotations.get(keys.OWNER_NAME, "") if unclaimed else ""

    @property
    def priority(self) -> int:
        return int(self.spec.get("priority", 0))

    @property
    def ordered_by(self) -> float:
        """The time by which Kueue orders it among waiting Workloads of the same priority."""
        to_the_back = self.cause("Evicted").reason in _ORDERED_BY_EVICTION
        return (self.since("Evicted") if to_the_back else None) or self.created_at

    def time_left(self, now: float) -> float | None:
        """Return what is left of `maximumExecutionTimeSeconds`, if it has one and holds quota."""
        limit = self.spec.get("maximumExecutionTimeSeconds")
        since = self.since("Admitted") if self.holds("Admitted") else self.reserved_at
        used = self.status.get("accumulatedPastExecutionTimeSeconds", 0)
        return limit - used - (now - since) if limit and since else None

    @property
    def deleting(self) -> bool:
        return self.deleted_at is not None

    @property
    def active(self) -> bool:
        return self.spec.get("active") is not False

    @property
    def reactivated(self) -> bool:
        """Whether it is active, and still has the conditions of its deactivation."""
        return self.active and self.cause("Evicted").reason.startswith(reasons.DEACTIVATED)

    @property
    def queued_at(self) -> float:
        """When it last began to wait. A deactivation takes it out of its queue, and not back in."""
        return self.since("Requeued" if self.reactivated else "Evicted") or self.created_at

    @property
    def live(self) -> bool:
        """Whether it waits in its queue or holds quota."""
        return (self.active or self.reserved) and not self.finished

    @property
    def parked(self) -> bool:
        """Whether we have deactivated it, as opposed to Kueue or an admin."""
        return keys.PARKED in self.annotations

    @property
    def deactivated(self) -> bool:
        """Whether it stays out of its queue until a person acts."""
        return self.finished or not (self.active or self.parked)

    @property
    def has_penalties(self) -> bool:
        """Whether its past counts against it: as time used, as a back-off, or for good."""
        counted = self.status.keys() & {"accumulatedPastExecutionTimeSeconds", "requeueState"}
        retried = any(check.get("retryCount") for check in self.checks)
        return bool(counted) or retried or self.deactivated or (self.reserved and self.evicted)

    @property
    def reserved(self) -> bool:
        return self.holds("QuotaReserved")

    @property
    def charged(self) -> bool:
        """Whether Kueue counts it against its queue. A deactivation ends that at once."""
        return self.reserved and self.active and not self.finished

    @property
    def reserved_at(self) -> float | None:
        return self.since("QuotaReserved") if self.reserved else None

    @property
    def evicted(self) -> bool:
        return self.holds("Evicted")

    @property
    def finished(self) -> bool:
        return self.holds("Finished")

    @property
    def admitted(self) -> bool:
        """Whether the Workload's pods may run."""
        ended = self.evicted or self.finished or self.deleting or not self.active
        return self.reserved and self.holds("Admitted") and not ended

    @property
    def assignments(self) -> list[Manifest]:
        return maps_at(self.status, "admission", "podSetAssignments")

    @property
    def granted(self) -> dict[str, int]:
        """How many pods of each PodSet Kueue has admitted."""
        granted = {a["name"]: a["count"] for a in self.assignments if "count" in a}
        # An elastic job shrinks by a lower count in its spec, and its admission stays as it was.
        return granted | {c.name: c.count for c in self.charges if c.count < granted.get(c.name, 0)}

    @property
    def checks(self) -> list[Manifest]:
        return maps_at(self.status, "admissionChecks")

    @property
    def held(self) -> list[Charge]:
        """The charges as Kueue has admitted them: with devices, and after its transformations."""
        granted = self.granted
        return [
            replace(
                charge,
                count=granted.get(charge.name, charge.count),
                requests=self.usage_of_a_pod(charge.name) or charge.asked,
                devices=None,
            )
            for charge in self.charges
        ]

    @property
    def withheld(self) -> dict[str, int]:
        """The pods that a partial admission has left out. `reclaimablePods` counts them too."""
        granted = self.granted
        return {c.name: n for c in self.charges if (n := c.count - granted.get(c.name, c.count))}

    @property
    def reclaimed(self) -> dict[str, int]:
        """How many of the granted pods have been given back."""
        entries = maps_at(self.status, "reclaimablePods")
        withheld = self.withheld if entries else {}
        counts = ((e["name"], e["count"] - withheld.get(e["name"], 0)) for e in entries)
        return {name: count for name, count in counts if count > 0}

    @property
    def usage(self) -> dict[tuple[str, str], Decimal]:
        """What it is charged now, by flavor and resource. Reclaimed pods count 0."""
        granted, reclaimed = {c.name: c.count for c in self.held}, self.reclaimed
        usage: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        for each in self.assignments:
            count = granted.get(text_at(each, "name"), 1)
            left = max(count - reclaimed.get(text_at(each, "name"), 0), 0)
            for resource, amount in map_at(each, "resourceUsage").items():
                with suppress(ValueError):
                    used = parse_quantity(amount) * left / (each.get("count") or count or 1)
                    usage[text_at(each, "flavors", resource), resource] += used
        return dict(usage)

    def usage_of_a_pod(self, pod_set: str) -> Resources:
        for each in self.assignments:
            if each.get("name") == pod_set:
                amounts = parse_resources(map_at(each, "resourceUsage"))
                return {name: amount / (each.get("count") or 1) for name, amount in amounts.items()}
        return {}

    def used_by(self, pod: Pod) -> Resources:
        """Return a pod's requests, with its GPUs and other devices as Kueue charges for them."""

        def extended(requests: Mapping[str, Decimal]) -> Resources:
            return {name: amount for name, amount in requests.items() if "/" in name}

        known = {name for charge in self.charges for name in charge.claim_templates}
        claimed = [name for name in pod.claim_templates if name in known]
        for charge in self.charges:
            alike = extended(charge.requests) == extended(pod.requests)
            if alike and charge.claim_templates == claimed:
                plain = {name: n for name, n in pod.requests.items() if "/" not in name}
                return (self.usage_of_a_pod(charge.name) or extended(pod.requests)) | plain
        return dict(pod.requests)

    @property
    def requests(self) -> Resources:
        """The total that it asks for, or that it holds now."""
        reclaimed = self.reclaimed
        return total((c.requests, c.count - reclaimed.get(c.name, 0)) for c in self.held)


def are_deactivated(workloads: Sequence[Workload]) -> bool:
    return bool(workloads) and all(each.deactivated and not each.deleting for each in workloads)


def workload_of(manifest: Manifest, any_framework: bool = False) -> Workload:
    """Return the view. Of another framework's Workload it has only the metadata, unless asked."""
    metadata, controller = manifest["metadata"], controller_of(manifest)
    wrapper = _wrapper_of(manifest, controller)
    owners = [] if wrapper else maps_at(metadata, "ownerReferences")
    pods = (map_at(each, "template") for each in maps_at(manifest, "spec", "podSets") if owners)
    named = next(filter(None, map(wrapper_named_by, pods)), "")
    of_interest = manifest if any_framework or wrapper or named or not controller else {}
    spec, status = map_at(of_interest, "spec"), map_at(of_interest, "status")
    annotations = map_at(of_interest, "metadata", "annotations")
    return Workload(
        ref=ref_of(manifest),
        namespace=metadata.get("namespace", ""),
        version=metadata.get("resourceVersion", ""),
        controller=controller,
        wrapper=wrapper,
        user=text_at(metadata, "labels", keys.USER_LABEL),
        origin=text_at(metadata, "labels", keys.ORIGIN_LABEL),
        finalizers=tuple(metadata.get("finalizers") or ()),
        created_at=parse_time(metadata.get("creationTimestamp")) or 0.0,
        deleted_at=parse_time(metadata.get("deletionTimestamp")),
        annotations={k: v for k, v in annotations.items() if k.startswith(_KEPT_ANNOTATIONS)},
        spec={key: value for key, value in spec.items() if key != "podSets"},
        charges=tuple(_with_devices(each, of_interest) for each in _charges(of_interest)),
        status={key: status[key] for key in _KEPT_STATUS if status.get(key)},
        # A StatefulSet owns its Workload, but is not its controller.
        made_for=controller or Ref(*(text_at(owners[0], f) for f in _REFERENCE)) if named else None,
        names_wrapper=named,
    )


def _charges(workload: Manifest) -> tuple[Charge, ...]:
    """Return each PodSet's charge. An amended one's requests are recorded in an annotation."""
    charges = tuple(map(_charge, maps_at(workload, "spec", "podSets")))
    if recorded := text_at(workload, "metadata", "annotations", keys.POD_REQUESTS):
        with suppress(ValueError, TypeError, AttributeError):
            pairs = zip(charges, orjson.loads(recorded), strict=True)
            return tuple(replace(c, requests=parse_resources(amounts)) for c, amounts in pairs)
    return charges


def _with_devices(charge: Charge, workload: Manifest) -> Charge:
    """Add the devices that we have noted, or else those that Kueue found when it last tried."""
    if not charge.extras.claims:
        return charge
    with suppress(ValueError, TypeError, AttributeError):
        if noted := text_at(workload, "metadata", "annotations", keys.CLAIMED_DEVICES):
            known = orjson.loads(noted)
            claimed = (parse_resources(known.get(name, {})) for name in charge.claim_templates)
            return replace(charge, devices=total((each, 1) for each in claimed))
        for entry in maps_at(workload, "status", "resourceRequests"):
            if entry.get("name") == charge.name and charge.count:
                found = parse_resources(map_at(entry, "resources"))
                others = found.keys() - charge.requests.keys()
                return replace(charge, devices={n: found[n] / charge.count for n in others})
    return charge


def _charge(pod_set: Manifest) -> Charge:
    spec, extras = map_at(pod_set, "template", "spec"), NO_EXTRAS
    requests: Resources = {}
    with suppress(ValueError):
        requests, extras = pod_requests(spec), PodExtras.of(spec)
    count, least = pod_set.get("count", 1), pod_set.get("minCount")
    sidecars = any(c.get("restartPolicy") == "Always" for c in maps_at(spec, "initContainers"))
    return Charge(text_at(pod_set, "name"), count, requests, least, extras, sidecars)


def _wrapper_of(manifest: Manifest, controller: Ref | None) -> Ref | None:
    if controller:
        ours = (group_of(controller.api_version), controller.kind) == (keys.GROUP, keys.KIND)
        return controller if ours else None
    metadata = manifest["metadata"]
    uid = text_at(metadata, "labels", keys.JOB_UID_LABEL)
    name = dig(metadata, "annotations", keys.OWNER_NAME) or wrapper_name_in(metadata["name"], uid)
    return Ref(keys.API_VERSION, keys.KIND, name, uid) if name and uid else None
