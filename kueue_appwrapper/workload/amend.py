"""Works out what a Workload that Kueue has made must gain, so that its charge is true.

Kueue's integration copies only a part of each pod template, and replaces a Workload whose
containers differ from that copy. It does not compare the rest of a pod spec. So claims, the
RuntimeClass and pod-level resources are put back, and `overhead` makes up for all else: sidecars,
containers and pods that a kind's controller adds, and a limit that a LimitRange's default hides.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import orjson

from kueue_appwrapper.api.findings import Finding, warning
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import pod_template_at
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_resources,
    parse_resources,
    pod_requests,
    requests_of,
    total,
)
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.plan.model import Plan, PlannedComponent, PlannedPodSet
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.extras import PodExtras
from kueue_appwrapper.workload.view import Charge, Workload

# Some security contexts, which Kueue copies, are invalid in a PodTemplate without the last two.
_PUT_BACK = ("affinity", "hostNetwork", "hostUsers")


@dataclass(frozen=True)
class PodDefaults:
    """What the API server adds to the requests of a new pod in one namespace."""

    requests: Resources = field(default_factory=dict)
    """For each container that states neither a request nor a limit."""
    overheads: Mapping[str, Resources] = field(default_factory=dict)
    """By RuntimeClass."""
    largest_pod: Resources = field(default_factory=dict)
    hide_limits: bool = True
    """Kueue takes the default for a container that states only a limit, as it did before 0.20."""

    @classmethod
    def of(
        cls, limit_ranges: Iterable[Manifest], classes: Iterable[Manifest], kueue: Capabilities
    ) -> "PodDefaults":
        """Take the lowest default where LimitRanges disagree, because Kueue may take any."""
        entries = [entry for each in limit_ranges for entry in maps_at(each, "spec", "limits")]

        def lowest(type_: str, key: str) -> Resources:
            found = (parse_resources(map_at(e, key)) for e in entries if e.get("type") == type_)
            return dict(sorted((pair for each in found for pair in each.items()), reverse=True))

        overheads = {
            text_at(each, "metadata", "name"): parse_resources(map_at(each, "overhead", "podFixed"))
            for each in classes
        }
        requests, largest = lowest("Container", "defaultRequest"), lowest("Pod", "max")
        return cls(requests, overheads, largest, not kueue.takes_limits_first)


@dataclass(frozen=True)
class Amendment:
    """What one PodSet should have."""

    extras: PodExtras
    requests: Resources
    """The planned requests of each pod, which the amended template no longer shows."""
    placement: Manifest
    """By path in the PodSet. Kueue lacks our ranks if it is quicker than our first status."""


def runtime_classes(plan: Plan) -> set[str]:
    return {text_at(p.template, "spec", "runtimeClassName") for p in plan.pod_sets()} - {""}


def carrier_of(component: PlannedComponent) -> PlannedPodSet | None:
    """The pod set that is also charged for the component's pods that have no template to copy."""
    return next((p for p in component.pod_sets if p.reported and p.allocation.wanted == 1), None)


def amendments(workload: Workload, plan: Plan, defaults: PodDefaults) -> list[Amendment] | None:
    """One for each PodSet, or None if Kueue has made the Workload from other pod sets."""
    reported = [pod_set for pod_set in plan.pod_sets() if pod_set.reported]
    if any(component.lacks_templates for component in plan.components):
        return None
    if [p.allocation.wanted for p in reported] != [charge.count for charge in workload.charges]:
        return None
    return [
        _amendment(plan.components[pod_set.place[0]], pod_set, charge, defaults)
        for pod_set, charge in zip(reported, workload.charges, strict=True)
    ]


def implied_requests(plan: Plan) -> Iterator[tuple[PlannedPodSet, str, Decimal]]:
    """Yield each request that a container has only through its limit."""
    for pod_set in (each for each in plan.pod_sets() if each.reported):
        spec = map_at(pod_set.template, "spec")
        for container in (*maps_at(spec, "initContainers"), *maps_at(spec, "containers")):
            stated = map_at(container, "resources", "requests")
            implied = (
                each for each in requests_of(container).items() if stated.get(each[0]) is None
            )
            yield from ((pod_set, name, amount) for name, amount in implied)


def depends_on_defaults(plan: Plan) -> bool:
    """Whether a LimitRange can change the amendments. It cannot where Kueue's copy is whole."""
    for component in plan.components:
        for pod_set in (each for each in component.pod_sets if each.template):
            spec = pod_set.template["spec"]
            is_whole = spec == pod_template_at(component.manifest, pod_set.path)["spec"]
            has_sidecars = any(c.get("restartPolicy") for c in maps_at(spec, "initContainers"))
            if has_sidecars or not (is_whole and pod_set.reported):
                return True
    return any(implied_requests(plan))


def check_limit_ranges(plan: Plan, defaults: PodDefaults) -> Iterator[Finding]:
    """Warn of pods that a LimitRange allows, but whose PodSet Kueue would never admit under it."""
    for pod_set, name, amount in implied_requests(plan):
        if defaults.hide_limits and amount < defaults.requests.get(name, 0):
            problem = f"its {name} limit is below the LimitRange's default request"
            never = "in builtin mode Kueue will not admit this"
            yield warning(pod_set.field, f"{never}, as {problem}: state a request")


def separating_steps(plan: Plan, defaults: PodDefaults) -> Iterator[Manifest]:
    """Yield the patch of the AppWrapper that gives a PodSet to each pod that has no carrier's room.

    Kueue holds a PodSet to a LimitRange's max for one pod, and reads templates only from the spec.
    """
    for component in plan.components if defaults.largest_pod else ():
        carrier, carried = carrier_of(component), [p for p in component.pod_sets if not p.reported]
        if not (carrier and carried):
            continue
        specs = [each.template["spec"] for each in (carrier, *carried)]
        extras = PodExtras.of(specs[0])
        overhead = extras.overhead or defaults.overheads.get(extras.runtime_class, {})
        together = total([(overhead, 1), *((_requests(spec, defaults), 1) for spec in specs)])
        if any(together.get(name, 0) > most for name, most in defaults.largest_pod.items()):
            yield put(f"/spec/components/{component.index}/template", component.manifest)


def amending_steps(workload: Workload, wanted: Sequence[Amendment]) -> list[Manifest]:
    """The JSON patch of the Workload's PodSets."""
    steps = []
    for index, (charge, each) in enumerate(zip(workload.charges, wanted, strict=True)):
        spec, fields = f"/spec/podSets/{index}/template/spec", each.extras.as_fields()
        surplus = (name for name in charge.extras.as_fields() if name not in fields)
        steps += [{"op": "remove", "path": f"{spec}/{name}"} for name in surplus]
        steps += [put(f"{spec}/{name}", value) for name, value in fields.items()]
        stated = ((path, value) for path, value in each.placement.items() if value is not None)
        steps += [put(f"/spec/podSets/{index}/{path}", value) for path, value in stated]
    return steps


def recorded_requests(wanted: Sequence[Amendment]) -> str:
    """The value of the annotation `podRequests`."""
    return orjson.dumps([format_resources(each.requests) for each in wanted]).decode()


def _amendment(
    component: PlannedComponent, pod_set: PlannedPodSet, charge: Charge, defaults: PodDefaults
) -> Amendment:
    spec = map_at(pod_set.template, "spec")
    bare = pod_requests(spec | {"overhead": None})
    own = replace(
        PodExtras.of(spec), pod_level={n: bare[n] for n in requests_of(spec) if n in bare}
    )
    pod_level = {"resources": own.as_fields().get("resources")}
    carried = [p for p in component.pod_sets if not p.reported] * (pod_set is carrier_of(component))
    copy = pod_template_at(component.manifest, pod_set.path)["spec"]
    if not charge.has_sidecars:
        plain = [each | {"restartPolicy": None} for each in maps_at(copy, "initContainers")]
        copy = copy | {"initContainers": plain}
    difference = total(
        [
            (_requests(spec | pod_level, defaults), 1),
            *((_requests(p.template["spec"], defaults), p.allocation.wanted) for p in carried),
            (_requests(copy | pod_level, defaults, defaults_first=defaults.hide_limits), -1),
        ]
    )
    if missing := {name: amount for name, amount in difference.items() if amount > 0}:
        # Kueue adds the RuntimeClass's overhead only to a pod spec that has none.
        stated = own.overhead or defaults.overheads.get(own.runtime_class, {})
        own = replace(own, overhead=total([(stated, 1), (missing, 1)]))
    planned = total([(pod_set.requests, 1), *((p.requests, p.allocation.wanted) for p in carried)])
    request = None if topology.is_for_each_group(pod_set) else topology.request_of([pod_set])
    placement = {f"template/spec/{name}": spec.get(name) for name in _PUT_BACK}
    placement["topologyRequest"] = request or None
    # Read back, so that the amounts are rounded as the stored ones will be.
    requests = parse_resources(format_resources(planned))
    return Amendment(PodExtras.of(own.as_fields()), requests, placement)


def _requests(spec: Manifest, defaults: PodDefaults, defaults_first: bool = False) -> Resources:
    """A pod's requests with no overhead.

    A pod's missing request is its limit, or else the default.
    """

    def defaulted(container: Manifest) -> Manifest:
        stated = requests_of({"resources": {"requests": dig(container, "resources", "requests")}})
        implied = requests_of(container)
        amounts = (
            implied | defaults.requests | stated if defaults_first else defaults.requests | implied
        )
        return container | {"resources": {"requests": format_resources(amounts)}}

    parts = {p: list(map(defaulted, maps_at(spec, p))) for p in ("initContainers", "containers")}
    return pod_requests(parts | {"resources": spec.get("resources")})
