"""Keeps the quota of an elastic AppWrapper at the size of its components.

A pod is created with a gate, which we lift once its PodSet has room for it. A pod without the gate
counts until it has ended or gone, so quota that is given back is never in use.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import GANG_MIN_MEMBER
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    ENDED_PHASES,
    JUDGED_PHASES,
    PODS_READY,
    RESIZING,
    Phase,
    Size,
    Status,
)
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.kinds import MalformedError
from kueue_appwrapper.lifecycle.drivers import Resizable, driver_of
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.gates import POD_SET_LABEL, admissible, ungate
from kueue_appwrapper.plan.model import Place, PlannedPodSet

# A pod says so until a scheduler has seen it, and while it starts as it should.
_PASSING = ("SchedulingGated", "InitContainerRunning")


@dataclass
class _Demand:
    """One pod set's claim on the quota."""

    pod_set: PlannedPodSet
    wanted: int
    """The pods that its controller wants."""
    paid: list[Pod] = field(default_factory=list)
    gated: list[Pod] = field(default_factory=list)

    @property
    def needed(self) -> int:
        """A rollout's surge counts too. The successor of a terminating pod waits for its place."""
        return max(self.wanted, len(self.paid), count_active(self.paid) + len(self.gated))

    @property
    def admissible(self) -> list[Pod]:
        return admissible([*self.paid, *self.gated], self.pod_set.allocation.granted)


def with_resizing(observed: Observed, decision: Decision) -> Decision:
    """Add to any phase's decision what an elastic AppWrapper needs beyond it."""
    status, queueing = decision.status, observed.queueing
    judged = observed.status.phase in JUDGED_PHASES and status.phase in JUDGED_PHASES
    runs = judged and not (observed.spec_changed or status.holds(DELETING_RESOURCES))
    drivers = list(_drivers(observed, status))
    demands = [each for driver in drivers if runs for each in _demands(observed, driver)]
    queued = queueing.needs_admission
    lifted = [pod for each in demands for pod in (each.admissible if queued else each.gated)]
    lifted += _clean_up_pods(observed, [pod for each in demands for pod in each.gated])
    writes: list[Write] = [ungate(pod, observed.workload, observed.now) for pod in lifted]
    # A second write to a Workload would conflict, and the next step makes it.
    if not any(write.ref.kind == "Workload" for write in decision.writes):
        writes += queueing.resize({d.pod_set.place: d.needed for d in demands} if runs else None)
    decision = decision.also(writes, confirm=bool(writes))
    if observed.wrapper.metadata.deletion_timestamp:
        return decision
    status = _with_start(observed, _with_sizes(observed, status, drivers))
    status = _with_condition(observed, status, demands)
    if status != decision.status or status.usage != observed.status.usage:
        decision = replace(decision, status=status, status_write_delay=0.0)
    return decision


def _drivers(observed: Observed, status: Status) -> Iterator[Resizable]:
    if observed.deployed and not observed.spec_changed:
        drivers = map(driver_of, observed.states(status))
        yield from (driver for driver in drivers if isinstance(driver, Resizable))


def _demands(observed: Observed, driver: Resizable) -> list[_Demand]:
    needed, names = driver.needed(), observed.queueing.pod_set_names
    demands = [
        _Demand(each, each.allocation.granted if needed is None else needed.get(each.path, 0))
        for each in driver.plan.pod_sets
    ]
    by_name = {names.get(each.pod_set.place, ""): each for each in demands}
    strays = (pod for pod in observed.strays if pod.labels.get(POD_SET_LABEL) in by_name)
    for pod in (pod for pod in (*driver.state.pods, *strays) if demands and not pod.finished):
        demand = by_name.get(pod.labels.get(POD_SET_LABEL, ""), demands[-1])
        if keys.ELASTIC not in pod.gates:
            demand.paid.append(pod)
        elif pod.active and needed != {} and pod not in observed.strays:
            demand.gated.append(pod)
    return demands


def _clean_up_pods(observed: Observed, waiting: Sequence[Pod]) -> Iterator[Pod]:
    """Yield the gated pods that a component's removal waits for. Each takes a pod's place."""
    for component, deployed in zip(observed.plan.components, observed.deployed, strict=False):
        for pod in filter(component.kind.is_clean_up_pod, deployed.pods):
            if pod.active and keys.ELASTIC in pod.gates and pod not in waiting:
                yield pod


def _with_sizes(observed: Observed, status: Status, drivers: Sequence[Resizable]) -> Status:
    """Record each component's size, so that the next attempt has it too.

    It queues for no more than it has held at one time, because a larger request may never fit.
    """
    if observed.wrapper.awaits_rerun or status.phase in ENDED_PHASES:
        return status
    stored = {size.component: size for size in status.sizes}
    fields, had, asked = {}, {}, dict[Place, int]()
    for each in observed.review.plan.pod_sets():
        size = stored.get(each.place[0])
        had[each.place] = (size.pods if size else {}).get(each.path, each.allocation.wanted)
    for driver in drivers:
        plan, live = driver.plan, driver.live
        if plan.elastic and live and live.ref.uid == driver.stored.uid and not live.deleting:
            with suppress(MalformedError):
                counts = {p.path: p.count for p in plan.elastic.pod_sets(driver.as_run[0])}
                asked |= {p.place: counts.get(p.path, 0) for p in plan.pod_sets}
                fields[plan.index] = plan.elastic.size(driver.as_run[0])
    held = {each.place: each.allocation.granted for each in observed.plan.pod_sets()}
    pods = had | {place: min(n, max(had[place], held[place])) for place, n in asked.items()}
    if not observed.way.needs_admission:
        pods |= asked
    elif _has_given_back(observed) or any(n > held[place] for place, n in pods.items()):
        pods = {place: min(n, had[place]) for place, n in pods.items()}
    for index, values in fields.items():
        own = {path: n for (component, path), n in pods.items() if component == index}
        stored[index] = Size(component=index, fields=values, pods=own)
    return status.but(sizes=[stored[index] for index in sorted(stored)])


def _has_given_back(observed: Observed) -> bool:
    if not (workload := observed.workload):
        return True
    left = sum(charge.count for charge in workload.held) - sum(workload.reclaimed.values())
    return left < sum(component.size for component in observed.plan.components)


def _with_start(observed: Observed, status: Status) -> Status:
    """Record the fewest pods that each has had quota for, and size a new attempt's gang."""
    begins = observed.status.phase not in JUDGED_PHASES
    if status.phase not in JUDGED_PHASES or (observed.spec_changed and not begins):
        return status
    for component in (each for each in observed.plan.components if each.elastic):
        entry = status.component(component.index)
        if entry.fewest_pods is None or entry.fewest_pods > component.size:
            status = status.with_component(component.index, entry.but(fewest_pods=component.size))
    gang, chosen = observed.next_gang, GANG_MIN_MEMBER.read(observed.wrapper.metadata.annotations)
    if begins and gang and status.pod_group:
        members = (observed.plan.components[member.index] for member in gang.members)
        at_start = sum(each.at_start for member in members for each in member.pod_sets)
        size = max(min(at_start, chosen or at_start), 1)
        status = status.but(pod_group=status.pod_group.but(min_member=size))
    return status


def _with_condition(observed: Observed, status: Status, demands: Sequence[_Demand]) -> Status:
    if cause := _why_it_has_not_grown(observed, status, demands):
        return status.report(RESIZING, True, cause, observed.now)
    return status.but(conditions=[each for each in status.conditions if each.type != RESIZING])


def _why_it_has_not_grown(
    observed: Observed, status: Status, demands: Sequence[_Demand]
) -> Cause | None:
    if status.phase != Phase.RUNNING or not demands:
        return None
    lacking = sum(max(each.needed - each.pod_set.allocation.granted, 0) for each in demands)
    if lacking and (cause := observed.queueing.reason_not_to_grow()):
        pods = "1 more pod waits" if lacking == 1 else f"{lacking} more pods wait"
        return cause._replace(message=f"{pods} for quota: {cause.message}")
    obstacles = (pod.obstacle for each in demands for pod in each.paid if pod.active)
    stuck = min(filter(None, obstacles), key=lambda obstacle: obstacle.name, default=None)
    if stuck and status.holds(PODS_READY) and stuck.reason not in _PASSING:
        blocker = Blocker(code=stuck.reason, kind="Pod", name=stuck.name)
        return Cause(reasons.INSUFFICIENT_PODS, f"an added pod cannot start: {stuck}", (blocker,))
    return None
