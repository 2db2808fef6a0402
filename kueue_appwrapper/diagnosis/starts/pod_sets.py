"""What a replay needs of pod templates, in little memory."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import orjson

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import FORCED_DELETION
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.diagnosis.starts.model import Amounts
from kueue_appwrapper.k8s.fitting import room_on
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import PathError, value_at
from kueue_appwrapper.k8s.quantities import Resources, parse_resources
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.workload.view import Workload

USUAL_GRACE = 30.0
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class PodSet(NamedTuple):
    pods: int
    fewest: int
    requests: Amounts
    """Those of one pod, by its template."""
    placement: bytes
    """Its node selector, required node affinity and tolerations, as JSON."""
    charged: Amounts | None = None
    """What Kueue has made of the requests, once it has looked at them."""
    grace: float = USUAL_GRACE
    claims: tuple[str, ...] = ()
    """Its claim templates, whose devices are only in `charged`."""


def pod_sets_of(workload: Workload, manifest: Manifest) -> tuple[PodSet, ...]:
    told = {e["name"]: e.get("resources") for e in maps_at(manifest, "status", "resourceRequests")}
    found = []
    for charge, stored in zip(workload.charges, maps_at(manifest, "spec", "podSets"), strict=True):
        charged = workload.usage_of_a_pod(charge.name)
        if not charged and charge.count and (amounts := told.get(charge.name)):
            charged = {name: all_ / charge.count for name, all_ in parse_resources(amounts).items()}
        charged = charged or ({} if charge.devices is None else charge.asked)
        spec = map_at(stored, "template", "spec")
        found.append(_pod_set(spec, charge.count, charge.min_count, charge.requests, charged))
    return tuple(found)


def _pod_set(
    spec: Manifest, pods: int, fewest: int | None, requests: Resources, charged: Resources
) -> PodSet:
    terms = maps_at(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    placement = orjson.dumps([map_at(spec, "nodeSelector"), terms, maps_at(spec, "tolerations")])
    own, kueues = (
        tuple(sorted(item for item in each.items() if item[1] and item[0] != "pods"))
        for each in (requests, charged)
    )
    claims = (text_at(c, "resourceClaimTemplateName") for c in maps_at(spec, "resourceClaims"))
    known, templates = kueues if charged else None, tuple(filter(None, claims))
    return PodSet(pods, fewest or pods, own, placement, known, _grace(spec), templates)


def _grace(spec: object) -> float:
    given = dig(spec, "terminationGracePeriodSeconds")
    return given if isinstance(given, int) else USUAL_GRACE


def flavors_for(placement: bytes, flavors: Mapping[str, Manifest]) -> Iterator[str]:
    """Yield the flavors that Kueue may assign. It ignores each label that a flavor lacks."""
    selector, terms, tolerations = orjson.loads(placement)
    for name, flavor in flavors.items():
        labels = map_at(flavor, "spec", "nodeLabels")
        kept = (
            [e for e in maps_at(t, "matchExpressions") if e.get("key") in labels] for t in terms
        )
        required = {"nodeSelectorTerms": [{"matchExpressions": each} for each in kept]}
        pod = {
            "nodeSelector": {key: value for key, value in selector.items() if key in labels},
            "affinity": {"nodeAffinity": {_REQUIRED: required}},
            "tolerations": [*tolerations, *maps_at(flavor, "spec", "tolerations")],
        }
        node = {
            "metadata": {"labels": labels},
            "spec": {"taints": maps_at(flavor, "spec", "nodeTaints")},
            "status": {"allocatable": {"pods": 1}},
        }
        if room_on(node, pod):
            yield name


class Owner(NamedTuple):
    wrapper: AppWrapper
    """Without its components."""
    grace: float
    """The longest that its pods take to stop."""
    pod_sets: tuple[PodSet, ...]
    """Only if it waits for other AppWrappers, and so may have no Workload."""


def waits_for_others(wrapper: AppWrapper) -> bool:
    reason = wrapper.status.reason(QUOTA_RESERVED)
    return reason in (reasons.AWAITING_DEPENDENCY, reasons.ARRAY_LIMIT)


def owner_of(wrapper: AppWrapper, arrays: dict[object, tuple[PodSet, ...]]) -> Owner:
    """`arrays` remembers each array's pod sets, because to plan every element would be slow."""
    metadata, pod_sets = wrapper.metadata, tuple[PodSet, ...]()
    if waits_for_others(wrapper):
        rerun = wrapper.status.rerun
        alike = metadata.namespace, metadata.labels.get(keys.ARRAY_LABEL, metadata.uid), rerun
        pod_sets = arrays.get(alike) or arrays.setdefault(alike, tuple(_planned(wrapper)))
    grace = max(_graces(wrapper), default=USUAL_GRACE)
    forced = FORCED_DELETION.read(metadata.annotations)
    slim = wrapper.but(spec=wrapper.spec.but(components=[]))
    return Owner(slim, grace if forced is None else max(min(grace, forced), 0), pod_sets)


def _planned(wrapper: AppWrapper) -> Iterator[PodSet]:
    for each in reported_plan(wrapper).pod_sets():
        wanted, spec = each.allocation, map_at(each.template, "spec")
        yield _pod_set(spec, wanted.wanted, wanted.min_count, each.requests, {})


def _graces(wrapper: AppWrapper) -> Iterator[float]:
    """Read them from the spec, because Kueue's own integration leaves them out of a Workload."""
    for index, component in enumerate(wrapper.spec.components):
        for pod_set in wrapper.status.component(index).pod_sets:
            with suppress(PathError):
                yield _grace(dig(value_at(component.template, pod_set.path), "spec"))
    for stored in (wrapper.status.pod_templates or {}).values():
        yield _grace(dig(stored, "spec"))
