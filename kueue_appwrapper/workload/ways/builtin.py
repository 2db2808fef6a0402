"""Builtin mode: Kueue's own integration makes the Workload, and sets `spec.suspend`."""

from collections.abc import Iterator

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import POD_TEMPLATE_REF
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error, refusal, warning
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.manifest import map_at, maps_at
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.plan.model import Plan, PlannedPodSet
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.admitted import PodSetNames, counts_match
from kueue_appwrapper.workload.kueue import DEFAULT_MAX_POD_SETS, KueueSettings
from kueue_appwrapper.workload.protocol import NOT_YET_CONSIDERED, SUSPENDED
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.queued import Queued

_LONGEST_DISPATCHED_NAME = 46


def _check_what_kueue_lacks(pod_set: PlannedPodSet, fix: str) -> Iterator[Finding]:
    if pod_set.fewest:
        yield warning(pod_set.field, "in builtin mode Kueue admits all of these pods or none")
    if topology.is_for_each_group(pod_set):
        problem = "in builtin mode Kueue applies a topology request to all groups together"
        report = refusal if "group-name" in topology.annotations_of(pod_set) else warning
        yield report(pod_set.field, f"{problem}: {fix}")


class Builtin(Queued):
    kueue_reads_status = True
    suspend_on_create = False
    operator_verbs = ("watch", "patch")
    kueue_verbs = ("get", "list", "watch", "update", "patch")
    caveat = (
        "in builtin mode Kueue undercharges sidecars and a RayJob's submitter, and frees quota "
        "early on a foreground delete"
    )

    @staticmethod
    def check(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> Iterator[Finding]:
        fix = "ask your admin for external mode"
        reported = [pod_set.reported for pod_set in plan.pod_sets() if pod_set.reported]
        if len(reported) > DEFAULT_MAX_POD_SETS:
            problem = f"{len(reported)} pod sets are more than the {DEFAULT_MAX_POD_SETS} that"
            yield error("spec.components", f"{problem} builtin mode takes: split it, or {fix}")
        if len(wrapper.name) > 61 or "." in wrapper.name:
            problem = "in builtin mode Kueue cannot queue a name with a dot or over 61 characters"
            yield warning("metadata.name", f"{problem}: rename it, or {fix}")
        if wrapper.is_dispatched and len(wrapper.name) > _LONGEST_DISPATCHED_NAME:
            problem = f"Kueue 0.17 dispatches names of up to {_LONGEST_DISPATCHED_NAME} characters"
            yield warning("metadata.name", f"{problem}: rename it, or {fix}")
        for component in (each for each in plan.components if each.kind.shaped):
            problem = f"in builtin mode Kueue cannot count the pods of a {component.ref.kind}"
            yield refusal(component.field, f"{problem}: {fix}")
        for pod_set in plan.pod_sets():
            yield from _check_what_kueue_lacks(pod_set, fix)
            spec = map_at(pod_set.template, "spec")
            sidecars = any(
                c.get("restartPolicy") == "Always" for c in maps_at(spec, "initContainers")
            )
            if pod_set.reported and POD_TEMPLATE_REF.read(pod_set.reported.annotations):
                problem = f"Kueue cannot see a {POD_TEMPLATE_REF.name} in builtin mode"
                yield error(pod_set.field, f"{problem}: write the template here, or {fix}")
            elif pod_set.reported is None:
                yield warning(pod_set.field, "in builtin mode Kueue does not charge for this pod")
            elif sidecars:
                yield warning(
                    pod_set.field, "in builtin mode Kueue undercharges sidecar containers"
                )

    def _fits(self, workload: Workload, names: PodSetNames) -> bool:
        """Kueue charges for the pod sets in the status, and works out their requests itself."""
        return counts_match(workload, [p for p in self.plan.pod_sets() if p.reported], names)

    def reason_to_wait(self) -> Cause | None:
        pending = Cause(reasons.PENDING, NOT_YET_CONSIDERED) if self.wrapper.spec.suspend else None
        return super().reason_to_wait() or pending

    def reason_to_stop(self) -> Cause | None:
        return super().reason_to_stop() or (SUSPENDED if self.wrapper.spec.suspend else None)

    def workload_writes(self) -> list[Write]:
        if self.workload is None:
            return []
        return self._free_quota(self.workload) if self.paused else self._park(self.workload)
