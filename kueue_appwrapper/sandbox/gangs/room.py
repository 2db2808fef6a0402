"""Free room on the nodes, and first-fit placement.

Placement honours requests, node selectors, required node affinity, taints and cordons. It knows
nothing of pod affinity, topology spread, volumes or preemption.
"""

from collections import Counter
from collections.abc import Iterable

from kueue_appwrapper.api.quantities import parse_quantity
from kueue_appwrapper.kube.blocking import Object, Objects

Amounts = Counter[str]
"""Thousandths of each resource."""

Placement = list[tuple[Object, str]]


def amounts(quantities: Object | None) -> Amounts:
    return Counter({k: int(parse_quantity(v) * 1000) for k, v in (quantities or {}).items()})


def covers(available: Amounts, wanted: Amounts) -> bool:
    return all(available[name] >= amount for name, amount in wanted.items())


def requests(pod: Object) -> Amounts:
    def of(holder: Object) -> Amounts:
        return amounts(holder.get("resources", {}).get("requests"))

    spec = pod["spec"]
    sidecars: Amounts = Counter()
    peak: Amounts = Counter()
    for container in spec.get("initContainers", []):
        peak |= sidecars + of(container)
        if container.get("restartPolicy") == "Always":
            sidecars += of(container)
    running = sum(map(of, spec["containers"]), sidecars)
    return (running | peak | of(spec)) + amounts(spec.get("overhead"))


def phase(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def is_live(pod: Object) -> bool:
    return phase(pod) not in ("Succeeded", "Failed")


def is_bound(pod: Object) -> bool:
    return bool(pod["spec"].get("nodeName"))


def is_gated(pod: Object) -> bool:
    return bool(pod["spec"].get("schedulingGates"))


def is_terminating(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def awaits(pod: Object, scheduler: str) -> bool:
    """Whether this scheduler may bind the pod now."""
    idle = is_bound(pod) or is_gated(pod) or is_terminating(pod) or not is_live(pod)
    return pod["spec"].get("schedulerName") == scheduler and not idle


def footprint(pods: Iterable[Object]) -> Amounts:
    """What these pods take on their nodes."""
    total: Amounts = Counter()
    for pod in pods:
        total.update(requests(pod), pods=1000)
    return total


class Room:
    def __init__(self, nodes: Objects, pods: Objects) -> None:
        self._nodes = {node["metadata"]["name"]: node for node in nodes}
        self._free = {n: amounts(o["status"].get("allocatable")) for n, o in self._nodes.items()}
        self.allocatable: Amounts = sum(self._free.values(), Counter())
        self.take([(p, p["spec"]["nodeName"]) for p in pods if is_bound(p) and is_live(p)])

    @property
    def free(self) -> Amounts:
        return sum(self._free.values(), Counter())

    def plan(self, pods: Objects) -> Placement:
        """A node for each pod that fits beside those before it. Nothing is taken yet."""
        free = {name: left.copy() for name, left in self._free.items()}
        placement = []
        for pod in pods:
            needs = footprint([pod])
            for name, node in self._nodes.items():
                if covers(free[name], needs) and _suits(node, pod["spec"]):
                    free[name].subtract(needs)
                    placement.append((pod, name))
                    break
        return placement

    def take(self, placement: Placement) -> None:
        for pod, name in placement:
            if name in self._free:
                self._free[name].subtract(footprint([pod]))


def _suits(node: Object, spec: Object) -> bool:
    labels, settings = node["metadata"].get("labels", {}), node.get("spec", {})
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    fields = {"metadata.name": node["metadata"]["name"]}
    return (
        not settings.get("unschedulable")
        and spec.get("nodeSelector", {}).items() <= labels.items()
        and all(
            any(_tolerates(toleration, taint) for toleration in spec.get("tolerations", []))
            for taint in settings.get("taints", [])
            if taint["effect"] != "PreferNoSchedule"
        )
        and (
            not required
            or any(
                all(_matches(rule, labels) for rule in term.get("matchExpressions", []))
                and all(_matches(rule, fields) for rule in term.get("matchFields", []))
                for term in required["nodeSelectorTerms"]
            )
        )
    )


def _tolerates(toleration: Object, taint: Object) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (any_value or toleration.get("value", "") == taint.get("value", ""))
    )


def _matches(rule: Object, labels: dict[str, str]) -> bool:
    value, values = labels.get(rule["key"]), rule.get("values", [])
    match rule["operator"]:
        case "In" | "NotIn" as operator:
            return (value in values) == bool(operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == bool(operator == "Exists")
        case operator:
            try:
                number, bound = int(value or ""), int(values[0])
            except ValueError:
                return False
            return number > bound if operator == "Gt" else number < bound
