"""Compares what running pods really take with what Kueue's admission charges for them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.diagnosis.doctor.install import edit_kueue_config
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, error, warning
from kueue_appwrapper.diagnosis.doctor.wrappers import explain_or, key_of, pods_of, with_workloads
from kueue_appwrapper.diagnosis.wording import amounts, counted, some
from kueue_appwrapper.k8s.devices import CHANNEL_CLASS
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.k8s.rollouts import deployment_of
from kueue_appwrapper.workload.device_classes import mapped_classes
from kueue_appwrapper.workload.kueue import CONFIG_KEY
from kueue_appwrapper.workload.view import Workload


class Transformation(NamedTuple):
    outputs: Resources
    multiply_by: str
    replaces: bool


@dataclass(frozen=True)
class ChargingRules:
    """How Kueue's config turns a pod's requests and devices into a charge."""

    excluded: tuple[str, ...] = ()
    transformations: Mapping[str, Transformation] = field(default_factory=dict)
    device_classes: Mapping[str, str] = field(default_factory=dict)
    """The resource as which each DeviceClass is charged."""
    is_complete: bool = False
    """If False, Kueue may leave out any resource: its config is unknown, or tells it to."""

    def charge_for(self, requests: Mapping[str, Decimal]) -> Resources:
        kept = {name: n for name, n in requests.items() if not name.startswith(self.excluded)}
        parts: list[tuple[Resources, int]] = []
        for name, amount in kept.items():
            rule = self.transformations.get(name, Transformation({}, "", replaces=False))
            units = amount * kept.get(rule.multiply_by, 1)
            parts.append(({output: units * each for output, each in rule.outputs.items()}, 1))
            parts.append(({name: amount}, 0 if rule.replaces else 1))
        return total(parts)

    def may_waive(self, requested: Resources, workload: Workload) -> set[str]:
        """Return the resources that an admission may rightly lack.

        With DRA, Kueue can charge a PodSet's extended resource under its DeviceClass's name.
        """
        if not self.is_complete:
            return set(requested)
        seen = {name for charge in workload.charges for name in charge.requests if "/" in name}
        return seen if self.device_classes else set()


def charging_rules(survey: Survey) -> ChargingRules:
    if survey.kueue is None:
        return ChargingRules()
    config = yaml.safe_load(text_at(survey.kueue_config_map, "data", CONFIG_KEY))
    section = map_at(config, "resources")
    with suppress(ValueError, TypeError):
        return ChargingRules(
            excluded=tuple(map(str, section.get("excludeResourcePrefixes") or ())),
            transformations={
                text_at(rule, "input"): Transformation(
                    parse_resources(map_at(rule, "outputs")),
                    text_at(rule, "multiplyBy"),
                    rule.get("strategy") == "Replace",
                )
                for rule in maps_at(section, "transformations")
            },
            device_classes=mapped_classes(config),
            is_complete=section.get("quotaCheckStrategy") != "IgnoreUndeclared",
        )
    return ChargingRules()


class Shortfall(NamedTuple):
    wrapper: AppWrapper
    workload: Workload
    taken: Resources
    """What the pods take of each resource that is undercharged."""
    charged: Resources
    unmapped: Mapping[str, int]
    """The devices, by class, for which Kueue's config has no resource."""


def shortfalls(survey: Survey) -> Iterator[Shortfall]:
    rules = charging_rules(survey)
    for wrapper, workload in with_workloads(survey):
        if not (workload.admitted and workload.assignments):
            continue
        pods = _lasting(pods_of(survey, wrapper))
        requested = total((rules.charge_for(pod.requests), 1) for pod in pods)
        charged = total(({resource: n}, 1) for (_, resource), n in workload.usage.items())
        waived = rules.may_waive(requested, workload) - {name for _, name in workload.usage}
        claims = {name: c for pod in pods for name, c in survey.claims.get(pod.uid, {}).items()}
        devices = sum(map(_devices, claims.values()), Counter[str]())
        mapped = rules.device_classes
        parts = [({name: n for name, n in requested.items() if name not in waived}, 1)]
        parts += (
            ({mapped[name]: Decimal(1)}, n) for name, n in devices.items() if mapped.get(name)
        )
        taken = {name: n for name, n in total(parts).items() if n > charged.get(name, 0)}
        unmapped = {name: n for name, n in devices.items() if name not in mapped and survey.kueue}
        if taken or unmapped:
            charged = {name: charged.get(name, Decimal(0)) for name in taken}
            yield Shortfall(wrapper, workload, taken, charged, unmapped)


def _lasting(pods: Sequence[Pod]) -> list[Pod]:
    """Leave out pods that have ended, stop or wait for quota, and a rolling update's surge."""
    groups: dict[str, dict[str, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for pod in pods:
        if pod.active and keys.ELASTIC not in pod.gates:
            replica_set = pod.controller.name if pod.controller else ""
            groups[deployment_of(pod.controller) or f"pod/{pod.name}"][replica_set].append(pod)
    return [pod for replica_sets in groups.values() for pod in max(replica_sets.values(), key=len)]


def _devices(claim: Manifest) -> Counter[str]:
    """Count a ResourceClaim's allocated devices by class, or else those that it asks for."""
    requests = {}
    for request in maps_at(claim, "spec", "devices", "requests"):
        # Before resource.k8s.io/v1beta2, a request had no `exactly`.
        requests[request["name"]] = map_at(request, "exactly") or request
        for choice in maps_at(request, "firstAvailable"):
            requests[f"{request['name']}/{choice['name']}"] = choice
    results = maps_at(claim, "status", "allocation", "devices", "results")
    asked = {name: request.get("count", 1) for name, request in requests.items() if "/" not in name}
    devices = Counter[str]()
    for name, count in (Counter(result["request"] for result in results) or asked).items():
        request = requests.get(name, {})
        is_free = request.get("deviceClassName") in (None, CHANNEL_CLASS)
        if not (is_free or request.get("adminAccess")):
            devices[request["deviceClassName"]] += count
    return devices


def undercharged(survey: Survey) -> Iterator[Problem]:
    for wrapper, _, taken, charged, unmapped in shortfalls(survey):
        name = key_of(wrapper)
        if taken:
            problem = (
                f"the pods of {name} take {amounts(taken)}, but Kueue charges {amounts(charged)}"
            )
            yield error("Undercharged", problem, *explain_or("suspend", wrapper))
        if unmapped:
            devices = some(f"{counted(n, 'device')} of {c}" for c, n in unmapped.items())
            problem = (
                f"{name} claims {devices} outside any quota: turn on Kueue's support for DRA, "
                "and list the class under resources.deviceClassMappings"
            )
            yield warning("DevicesNotCharged", problem, edit_kueue_config(survey))
