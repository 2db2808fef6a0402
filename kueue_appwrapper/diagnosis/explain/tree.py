"""An AppWrapper's Workload, PodGroup, components and pods, as a tree."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from kueue_appwrapper.api.status import ComponentStatus, GangStatus
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.wording import counted
from kueue_appwrapper.k8s.devices import CLAIM_TEMPLATE
from kueue_appwrapper.k8s.manifest import Ref, dig, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.workload.view import Workload

_PODS_SHOWN = 10


@dataclass(frozen=True)
class Branch:
    kind: str
    name: str
    state: str
    children: list["Branch"] = field(default_factory=list)

    def lines(self, indent: str = "") -> Iterator[str]:
        label = " ".join(filter(None, (self.kind, self.name)))
        yield f"{label}: {self.state}" if self.state else label
        for child in self.children:
            last = child is self.children[-1]
            first, *rest = child.lines(indent + ("   " if last else "|  "))
            yield f"{indent}{'`- ' if last else '|- '}{first}"
            yield from rest


def gang_ref(gang: GangStatus | None) -> Ref | None:
    scheduler = SCHEDULERS.get(gang.scheduler) if gang else None
    return scheduler.ref(gang.name) if gang and scheduler else None


def tree(snapshot: ExplainSnapshot) -> Branch:
    wrapper, status = snapshot.wrapper, snapshot.status
    children = [_workload(snapshot.workload)] if snapshot.workload else []
    if (gang := status.pod_group) and (ref := gang_ref(gang)):
        live = snapshot.components.get(ref) or {}
        facts = (*SCHEDULERS[gang.scheduler].describe(live, gang.min_member), gang.scheduler)
        children.append(Branch(ref.kind, ref.name, ", ".join(filter(None, facts))))
    stored = status.component_status
    homes = [snapshot.pod_components.get(pod.uid) for pod in snapshot.pods]
    for index, component in enumerate(wrapper.spec.components):
        if index < len(stored) and stored[index].name:
            pods = [pod for pod, home in zip(snapshot.pods, homes, strict=True) if home == index]
            children.append(_component(snapshot, stored[index], pods))
        else:
            metadata = dig(component.template, "metadata")
            name = text_at(metadata, "name") or text_at(metadata, "generateName")
            kind = text_at(component.template, "kind")
            state = "created before it queues" if kind == CLAIM_TEMPLATE else "not created yet"
            children.append(Branch(kind, name, state))
    children += _pods([pod for pod, home in zip(snapshot.pods, homes, strict=True) if home is None])
    return Branch("AppWrapper", wrapper.name, status.phase, children)


def _workload(workload: Workload) -> Branch:
    queue = workload.cluster_queue
    states = (
        (workload.finished, "finished"),
        (workload.parked, "kept out of its queue"),
        (not workload.active, "deactivated"),
        (workload.admitted, f"admitted by {queue}"),
        (workload.reserved and workload.evicted and not workload.reactivated, "evicted"),
        (workload.reserved, f"quota reserved in {queue}"),
        (True, "pending"),
    )
    state = next(words for holds, words in states if holds)
    checks = [Branch("AdmissionCheck", c["name"], c["state"]) for c in workload.checks]
    return Branch("Workload", workload.ref.name, f"{state}, priority {workload.priority}", checks)


def _component(snapshot: ExplainSnapshot, stored: ComponentStatus, pods: list[Pod]) -> Branch:
    if stored.kind == "Pod" and pods:
        return _pod(pods[0])
    facts = []
    if verdict := stored.verdict:
        facts.append("succeeded" if verdict.succeeded else "failed")
    if stored.ref in snapshot.components:
        live = snapshot.components[stored.ref]
        ending = "being deleted" if dig(live, "metadata", "deletionTimestamp") else ""
        facts.append("absent" if live is None else ending or ("" if verdict else "created"))
    return Branch(stored.kind, stored.name, ", ".join(filter(None, facts)), _pods(pods))


def _pods(pods: list[Pod]) -> list[Branch]:
    """Return the first few pods: those with a problem, then those that have not finished."""
    ordered = sorted(
        pods, key=lambda p: (not (p.failure or p.obstacle), p.finished, len(p.name), p.name)
    )
    rest = Counter(pod.phase for pod in ordered[_PODS_SHOWN:])
    phases = ", ".join(f"{number} {phase}" for phase, number in rest.items())
    more = [Branch("", f"and {counted(rest.total(), 'more pod')}", phases)] if rest else []
    return [*map(_pod, ordered[:_PODS_SHOWN]), *more]


def _pod(pod: Pod) -> Branch:
    problem = pod.obstacle or pod.failure
    code = f" (exit code {problem.exit_code})" if problem and problem.exit_code is not None else ""
    phase = "Terminating" if pod.deleting else pod.phase
    state = phase + (f" on {pod.node}" if pod.node else "")
    return Branch("Pod", pod.name, state + (f", {problem.reason}{code}" if problem else ""))
