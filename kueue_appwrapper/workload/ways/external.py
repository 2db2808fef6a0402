"""External mode: the operator creates the Workload and keeps its status up to date.

Every write follows from the AppWrapper's stored status, so a crash between writes is safe.
"""

from collections.abc import Iterator, Mapping

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.appwrapper import AppWrapper, PodSetInfo
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import PODS_READY, WAITING_PHASES, Phase
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.quantities import pod_requests
from kueue_appwrapper.k8s.writes import Create, Write, put
from kueue_appwrapper.plan.model import Place, Plan
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.admitted import PodSetNames, counts_match
from kueue_appwrapper.workload.compose import (
    charged_template,
    check_unlike_pods,
    compose_pod_sets,
    compose_workload,
    shared_pod_sets,
)
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.prebuilt import why_unavailable
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.queued import Queued


class External(Queued):
    suspend_on_create = True
    operator_verbs = ("watch", "patch", "create")
    kueue_verbs = ("get", "list", "watch")

    @staticmethod
    def check(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> Iterator[Finding]:
        shapes = 0 if plan.missing_templates else len(shared_pod_sets(plan))
        yield from check_unlike_pods(plan) if shapes else ()
        if shapes > (limit := kueue.capabilities.max_pod_sets):
            yield error(
                "spec.components",
                f"these pods have {shapes} different shapes, and Kueue takes {limit} "
                "PodSets: give more of them the same resources and placement, or split the "
                "AppWrapper",
            )

    def _fits(self, workload: Workload, names: PodSetNames) -> bool:
        requests = {charge.name: charge.requests for charge in workload.charges}
        pod_sets = list(self.plan.pod_sets())
        wanted = {pod_set.place: pod_set.requests for pod_set in pod_sets}
        for shared in shared_pod_sets(self.plan) if any(p.groups for p in pod_sets) else ():
            largest = pod_requests(map_at(charged_template(shared), "spec")) if shared[1:] else None
            wanted |= {pod_set.place: largest or pod_set.requests for pod_set in shared}
        same = all(requests.get(names.get(place, "")) == each for place, each in wanted.items())
        return same and counts_match(workload, pod_sets, names)

    def reason_to_wait(self) -> Cause | None:
        if (name := self._multikueue_check) and self.runs_here:
            message = f"admission check {name} is MultiKueue's, and its spec.managedBy is not"
            outlook = "it will not run on this cluster"
            return Cause(reasons.MULTIKUEUE_UNSUPPORTED, f"{message}; {outlook}")
        return super().reason_to_wait()

    def mark_suspended(self) -> list[Write]:
        spec = self.wrapper.spec
        steps = [] if spec.suspend else [put("/spec/suspend", True)]
        steps += (
            {"op": "remove", "path": f"/spec/components/{index}/podSetInfos"}
            for index, component in enumerate(spec.components)
            if component.pod_set_infos is not None
        )
        return [] if self.paused else self._patch_wrapper(steps)

    def _admission_steps(self, infos: Mapping[Place, PodSetInfo] | None) -> list[Manifest]:
        """Write the admission into the spec. That also reverts a user's edit of `suspend`."""
        spec = self.wrapper.spec
        steps = [put("/spec/suspend", False)] if spec.suspend else []
        for planned, given in zip(self.plan.components, spec.components, strict=True):
            if infos is not None:
                wanted = [infos.get(p.place, PodSetInfo()) for p in planned.pod_sets if p.reported]
                if wanted != (given.pod_set_infos or []):
                    path = f"/spec/components/{planned.index}/podSetInfos"
                    steps.append(put(path, [info.dump() for info in wanted]))
        return [] if self.paused else steps

    def workload_writes(self) -> list[Write]:
        if self.paused:
            return self._free_quota(self.workload) if self.workload else []
        if self.workload:
            return [*self._discard_duplicates(), *self._advance(self.workload)]
        waiting = self.wrapper.status.phase in WAITING_PHASES and self._pods_are_gone
        return (
            self._obtain()
            if waiting and not (self.held or self.ineligible or self.spec_obstacle)
            else []
        )

    def reclaim(self, counts: Mapping[str, int]) -> list[Write]:
        report = super().reclaim(counts)
        return [*self._discard_duplicates(), *report] if report else []

    def _discard_duplicates(self) -> list[Write]:
        others = (workload for workload in self.workloads if workload is not self.workload)
        return [write for other in others for write in writes.discard(other)]

    def _obtain(self) -> list[Write]:
        wrapper, references = self.wrapper, self.references
        # Charge only for PodTemplates that are stored in the status, because those will run.
        stored = references.pod_templates == (wrapper.status.pod_templates or {})
        if not (wrapper.queue and stored) or references.missing_priority or self.refusals:
            return []
        labels = self.kueue.config.labels_to_copy
        manifest = compose_workload(wrapper, self.plan, references.priority, labels)
        manifest["metadata"]["annotations"] |= self.claims.notes(for_workers=not self.runs_here)
        return [Create(manifest)]

    def _advance(self, workload: Workload) -> list[Write]:
        status, now = self.wrapper.status, self.now
        if workload.finished:
            return writes.drop_finalizers(workload) or self._park(workload)
        if not self._pods_are_gone:
            ready = status.phase == Phase.RUNNING and status.holds(PODS_READY)
            running = workload.admitted and status.phase in (Phase.RUNNING, Phase.RESETTING)
            report = writes.report_readiness(workload, ready, now) if running else None
            unprotected = writes.protect(workload, self.wrapper)
            return [report] if report else unprotected or self._follow(workload)
        if (freeing := self._free_quota(workload)) or workload.deleting:
            return freeing
        if parking := self._park(workload):
            return parking
        if workload.reserved and self._gains_by_requeueing and (cause := self.reason_to_requeue()):
            return [writes.evict(workload, cause.message, now)]
        return self._follow(workload)

    @property
    def _gains_by_requeueing(self) -> bool:
        return not self.spec_obstacle

    def _follow(self, workload: Workload) -> list[Write]:
        """Copy changed labels and PodSets to the Workload, as far as Kueue allows that now."""
        if workload.deleting or self.spec_obstacle:
            return []
        references, change = self.references, None
        if not references.missing_priority:
            change = writes.follow_priority(workload, references.priority)
        change = change or writes.follow_gates(workload, self.wrapper)
        if change is None and not workload.reserved:
            composition = compose_pod_sets(self.wrapper, self.plan)
            change = writes.follow_wrapper(workload, self.wrapper, composition)
        return [change] if change else []


class ExternalPrebuilt(External):
    """Someone else has made the Workload. We adopt it, and never change what it asks for."""

    def reason_to_fail(self) -> Cause | None:
        name = self.wrapper.prebuilt_name
        comparable = self.workload and self.workload.ref.name == name and not self.spec_obstacle
        if comparable and not (self.paused or self.workload_fits):
            return Cause(reasons.OUT_OF_SYNC, f"prebuilt Workload {name} has other pod sets")
        return None

    def _obtain(self) -> list[Write]:
        found = self.references.workload_to_adopt
        if found is None or why_unavailable(self.wrapper, found):
            return []
        return [writes.adopt(found, self.wrapper)]

    @property
    def _gains_by_requeueing(self) -> bool:
        return self.workload_fits and not self.spec_obstacle

    def _follow(self, workload: Workload) -> list[Write]:
        return []
