"""The permit rule and PodGroup phases of scheduler-plugins' coscheduling.

The real plugin lets members wait on their nodes until a timeout. Here a gang is placed in one
step, so one that cannot bind holds no room, and `scheduleTimeoutSeconds` has no effect.
"""

from collections import Counter

from kueue_appwrapper.kube.blocking import Object, Objects
from kueue_appwrapper.sandbox.gangs import room
from kueue_appwrapper.sandbox.gangs.cycle import Cluster, Plan, age
from kueue_appwrapper.sandbox.gangs.room import Placement, Room
from kueue_appwrapper.sandbox.mirror import key_of

SCHEDULER = "scheduler-plugins-scheduler"
GROUPS = "podgroups.scheduling.x-k8s.io"
LABEL = "scheduling.x-k8s.io/pod-group"


def decide(cluster: Cluster) -> Plan:
    plan, space = Plan(), Room(cluster.nodes, cluster.pods)
    members = cluster.members("labels", LABEL)

    def waiting(pods: Objects) -> Objects:
        return [pod for pod in pods if room.awaits(pod, SCHEDULER)]

    def urgency(group: Object) -> tuple[int, tuple[str, str]]:
        priorities = [pod["spec"].get("priority", 0) for pod in members[key_of(group)]]
        return -max(priorities, default=0), age(group)

    for group in sorted(cluster.groups, key=urgency):
        pods = members.pop(key_of(group))
        if candidates := waiting(pods):
            placement, reason = _permit(group["spec"], pods, candidates, space)
            space.take(placement)
            plan.settle(candidates, placement, reason)
        plan.statuses.append((group, _status(group, pods)))
    for key, pods in members.items():
        plan.settle(waiting(pods), [], f"PodGroup {key} does not exist")
    alone = [p for p in waiting(cluster.pods) if not p["metadata"].get("labels", {}).get(LABEL)]
    plan.settle(alone, space.plan(alone), "no node has room")
    return plan


def _permit(spec: Object, pods: Objects, waiting: Objects, space: Room) -> tuple[Placement, str]:
    # Terminating pods count, and Succeeded ones do not: the reverse of Volcano.
    live, minimum = list(filter(room.is_live, pods)), spec.get("minMember", 1)
    bound = list(filter(room.is_bound, live))
    if (ungated := sum(not room.is_gated(pod) for pod in live)) < minimum:
        return [], f"only {ungated} of the gang's {minimum} pods exist without a gate"
    if wanted := room.amounts(spec.get("minResources")):
        wanted["pods"] = 1000 * minimum
        if not room.covers(space.free + room.footprint(bound), wanted):
            return [], "the cluster lacks the gang's minResources"
    placement = space.plan(waiting)
    if (assigned := len(bound) + len(placement)) < minimum:
        return [], f"only {assigned} of the gang's {minimum} pods fit"
    return placement, "no node has room"


def _status(group: Object, pods: Objects) -> Object:
    old: Object = group.get("status", {})
    if old.get("phase") in ("Finished", "Failed"):
        return old
    minimum, count = group["spec"].get("minMember", 1), Counter(map(room.phase, pods))
    running, succeeded, failed = count["Running"], count["Succeeded"], count["Failed"]
    if succeeded >= minimum:
        phase = "Finished"
    elif failed and running + succeeded + failed >= minimum:
        phase = "Failed"
    elif running + succeeded >= minimum:
        phase = "Running"
    else:
        phase = "Scheduling" if len(pods) >= minimum else "Pending"
    return {"phase": phase, "running": running, "succeeded": succeeded, "failed": failed}
