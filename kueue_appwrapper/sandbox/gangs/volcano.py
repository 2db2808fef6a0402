"""Volcano's enqueue and allocate steps, and its PodGroup phases.

A queue limits its groups by `capability` only: there is no sharing by weight. Volcano's webhooks
and controllers are absent, so a pod that names no group stays Pending.
"""

from collections import Counter

from kueue_appwrapper.kube.blocking import Object, Objects
from kueue_appwrapper.sandbox.gangs import room
from kueue_appwrapper.sandbox.gangs.cycle import Cluster, Plan, age
from kueue_appwrapper.sandbox.gangs.room import Amounts, Placement, Room
from kueue_appwrapper.sandbox.mirror import key_of

SCHEDULER = "volcano"
GROUPS = "podgroups.scheduling.volcano.sh"
QUEUES = "queues.scheduling.volcano.sh"
ANNOTATION = "scheduling.k8s.io/group-name"

_ROLE = "volcano.sh/task-spec"
_OVERCOMMIT = 1.2


def decide(cluster: Cluster) -> Plan:
    plan, space = Plan(), Room(cluster.nodes, cluster.pods)
    members = cluster.members("annotations", ANNOTATION)
    queues = {queue["metadata"]["name"]: queue for queue in cluster.queues}
    priorities = {c["metadata"]["name"]: c["value"] for c in cluster.priority_classes}
    groups = [group for group in cluster.groups if _queue(group) in queues]
    allocated: dict[str, Amounts] = {name: Counter() for name in queues}
    enqueued: dict[str, Amounts] = {name: Counter() for name in queues}
    for group in groups:
        running = [p for p in members[key_of(group)] if room.is_bound(p) and room.is_live(p)]
        allocated[_queue(group)] += room.footprint(running)
        if _phase(group) == "Inqueue" and not running:
            enqueued[_queue(group)] += room.amounts(group["spec"].get("minResources"))

    def urgency(group: Object) -> tuple[int, tuple[str, str]]:
        return -priorities.get(group["spec"].get("priorityClassName"), 0), age(group)

    for group in sorted(groups, key=urgency):
        name, pods, phase = _queue(group), members[key_of(group)], _phase(group)
        queue, shortfall = queues[name], ""
        is_open = queue.get("status", {}).get("state") == "Open"
        if phase == "Pending":
            wanted = room.amounts(group["spec"].get("minResources"))
            claimed = sum(enqueued.values(), space.allocatable - space.free) + wanted
            if not wanted or (
                is_open
                and _within(queue, allocated[name] + enqueued[name] + wanted)
                and all(claimed[r] <= _OVERCOMMIT * space.allocatable[r] for r in wanted)
            ):
                phase = "Inqueue"
                enqueued[name] += wanted
        elif waiting := [pod for pod in pods if room.awaits(pod, SCHEDULER)]:
            affordable = _affordable(waiting, queue, allocated[name]) if is_open else []
            placement, shortfall = _allocate(group["spec"], pods, space.plan(affordable))
            space.take(placement)
            allocated[name] += room.footprint(pod for pod, _ in placement)
            plan.settle(waiting, placement, shortfall or "no node has room")
        plan.statuses.append((group, _status(group["spec"], pods, phase, shortfall)))
    return plan


def _queue(group: Object) -> str:
    return str(group["spec"].get("queue") or "default")


def _phase(group: Object) -> str:
    return str(group.get("status", {}).get("phase") or "Pending")


def _within(queue: Object, usage: Amounts) -> bool:
    capability = room.amounts(queue.get("spec", {}).get("capability"))
    return all(usage[name] <= limit for name, limit in capability.items())


def _affordable(waiting: Objects, queue: Object, usage: Amounts) -> Objects:
    affordable = []
    for pod in waiting:
        if _within(queue, grown := usage + room.footprint([pod])):
            usage = grown
            affordable.append(pod)
    return affordable


def _allocate(spec: Object, pods: Objects, placement: Placement) -> tuple[Placement, str]:
    placed = {id(pod) for pod, _ in placement}
    valid = [p for p in pods if room.phase(p) != "Failed" and not _is_leaving(p)]
    # A pending pod that requests nothing counts as ready, wherever it may end up.
    ready = [
        pod
        for pod in valid
        if id(pod) in placed
        or room.is_bound(pod)
        or not room.is_live(pod)
        or not room.requests(pod)
    ]
    minimum, per_role = spec.get("minMember", 0), spec.get("minTaskMember", {})
    if len(ready) < minimum:
        return [], f"{minimum - len(ready)}/{minimum} tasks in gang unschedulable"
    roles = Counter(map(_role, ready))
    if sum(per_role.values()) <= minimum:
        for role, count in per_role.items():
            if roles[role] < count:
                return [], f"{count - roles[role]}/{count} tasks of {role} unschedulable"
    return placement, ""


def _is_leaving(pod: Object) -> bool:
    return room.is_terminating(pod) and room.is_live(pod)


def _role(pod: Object) -> str | None:
    metadata = pod["metadata"]
    role: str | None = (metadata.get("labels", {}) | metadata.get("annotations", {})).get(_ROLE)
    return role


def _status(spec: Object, pods: Objects, phase: str, shortfall: str) -> Object:
    scheduled = [
        p for p in pods if not room.is_live(p) or (room.is_bound(p) and not _is_leaving(p))
    ]
    count = Counter(map(room.phase, scheduled))
    if shortfall and count["Running"]:
        phase = "Unknown"
    elif scheduled and len(scheduled) >= spec.get("minMember", 0):
        phase = "Running" if any(map(room.is_live, scheduled)) else "Completed"
    elif phase != "Inqueue":
        phase = "Pending"
    conditions = []
    if shortfall:
        reason = {"reason": "NotEnoughResources", "message": shortfall}
        conditions = [{"type": "Unschedulable", "status": "True", **reason}]
    elif phase in ("Running", "Completed"):
        conditions = [{"type": "Scheduled", "status": "True"}]
    totals = {name.lower(): count[name] for name in ("Running", "Succeeded", "Failed")}
    return {"phase": phase, "conditions": conditions, **totals}
