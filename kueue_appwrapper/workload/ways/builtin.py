"""Builtin mode: Kueue's own integration makes the Workload, and sets `spec.suspend`.

Our webhook amends that Workload as it is created. This class repairs one that the webhook did not
see or that is out of date, always in the same way: park it, let Kueue release its quota, correct
it, and activate it again. Kueue could admit an active one from an older version of its PodSets.
"""

from collections.abc import Iterator
from functools import cached_property

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import POD_TEMPLATE_REF, RECLAIM
from kueue_appwrapper.api.appwrapper import AppWrapper, PodSetInfo
from kueue_appwrapper.api.findings import Finding, error, policy_error, warning
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import WAITING_PHASES
from kueue_appwrapper.k8s.writes import Write, put
from kueue_appwrapper.kinds import UsesRuntime
from kueue_appwrapper.plan.model import Place, Plan, PlannedPodSet
from kueue_appwrapper.workload import topology, writes
from kueue_appwrapper.workload.admitted import PodSetNames, counts_match
from kueue_appwrapper.workload.amend import Amendment, amendments, carrier_of, separating_steps
from kueue_appwrapper.workload.capabilities import DEFAULT_MAX_POD_SETS
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.protocol import NOT_YET_CONSIDERED
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.queued import Queued

_FIX = "ask your admin for external mode"
_OTHER_POD_SETS = Cause(
    reasons.PENDING,
    "waiting for Kueue to put all of its pods into its Workload; if this lasts, Kueue cannot read "
    f"a field of a pod template: remove that field, or {_FIX}",
)


def _check_what_kueue_lacks(pod_set: PlannedPodSet) -> Iterator[Finding]:
    if pod_set.allocation.min_count:
        yield warning(pod_set.field, "in builtin mode Kueue admits all of these pods or none")
    if topology.is_for_each_group(pod_set):
        problem = "in builtin mode Kueue applies a topology request to all groups together"
        report = policy_error if "group-name" in topology.annotations_of(pod_set) else warning
        yield report(pod_set.field, f"{problem}: {_FIX}")
    if pod_set.reported and POD_TEMPLATE_REF.read(pod_set.reported.annotations):
        problem = f"Kueue cannot see a {POD_TEMPLATE_REF.name} in builtin mode"
        yield error(pod_set.field, f"{problem}: write the template here, or {_FIX}")


class Builtin(Queued):
    kueue_reads_status = True
    suspend_on_create = False
    operator_verbs = ("watch", "patch")
    kueue_verbs = ("get", "list", "watch", "update", "patch")
    lacks = (
        "partial admission",
        "elastic jobs",
        "TrainJob",
        "podTemplateRef",
        f"more than {DEFAULT_MAX_POD_SETS} pod sets",
        "a topology request for each group",
        "a limit below a LimitRange's default request",
        "reclaim on a MultiKueue manager",
    )

    @staticmethod
    def check(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> Iterator[Finding]:
        reported = [pod_set for pod_set in plan.pod_sets() if pod_set.reported]
        if len(reported) > DEFAULT_MAX_POD_SETS:
            problem = f"{len(reported)} pod sets are more than the {DEFAULT_MAX_POD_SETS} that"
            yield error("spec.components", f"{problem} builtin mode takes: split it, or {_FIX}")
        if wrapper.is_dispatched and RECLAIM.read(wrapper.metadata.annotations) == "true":
            yield warning(RECLAIM.field, "in builtin mode only the worker gets quota back early")
        for component in plan.components:
            if isinstance(component.kind, UsesRuntime):
                problem = f"in builtin mode Kueue cannot count the pods of a {component.ref.kind}"
                yield policy_error(component.field, f"{problem}: {_FIX}")
            for pod_set in component.pod_sets:
                yield from _check_what_kueue_lacks(pod_set)
                if not (pod_set.reported or carrier_of(component)):
                    problem = "in builtin mode Kueue cannot charge for this pod"
                    yield error(pod_set.field, f"{problem}: write its template here, or {_FIX}")

    @cached_property
    def _amendments(self) -> list[Amendment] | None:
        if self.workload is None or self.spec_obstacle:
            return None
        return amendments(self.workload, self.plan, self.references.pod_defaults)

    def _fits(self, workload: Workload, names: PodSetNames) -> bool:
        """Whether it has the pod sets of the status, from which Kueue copies the containers."""
        reported = [pod_set for pod_set in self.plan.pod_sets() if pod_set.reported]
        requests = {charge.name: charge.requests for charge in workload.charges}
        # Kueue replaces a Workload that it made before the templates were written out.
        derived = (c for c in self.plan.components if c.kind.traits.derives_templates)
        current = all(
            requests.get(names.get(p.place, "")) == p.requests for c in derived for p in c.pod_sets
        )
        return current and counts_match(workload, reported, names) and not workload.withheld

    @cached_property
    def workload_fits(self) -> bool:
        return super().workload_fits and not self._needs_amending

    @property
    def _needs_amending(self) -> bool:
        if not (self.workload and self._amendments) or self.wrapper.prebuilt_name:
            return False
        recorded = keys.POD_REQUESTS in self.workload.annotations
        return any(
            charge.extras != wanted.extras or (recorded and charge.requests != wanted.requests)
            for charge, wanted in zip(self.workload.charges, self._amendments, strict=True)
        )

    def reason_to_fail(self) -> Cause | None:
        """We never change what a prebuilt Workload asks for, so one that asks too little fails."""
        workload, name = self.workload, self.wrapper.prebuilt_name
        if not (workload and self._amendments and workload.ref.name == name) or self.paused:
            return None
        for charge, wanted in zip(workload.charges, self._amendments, strict=True):
            if lacking := charge.extras.lacks(wanted.extras):
                fields = {key: wanted.extras.as_fields()[key] for key in lacking}
                fix = (
                    "state a request beside each limit, as this worker's defaults differ"
                    if self.wrapper.is_copy
                    else f"give its PodSet {charge.name} the fields {fields}"
                )
                problem = f"prebuilt Workload {name} charges for less than the pods request"
                return Cause(reasons.FAILED_TO_START, f"{problem}: {fix}")
        return None

    def reason_to_wait(self) -> Cause | None:
        workload = self.workload
        if workload and self._amendments is None and not (workload.deleting or workload.finished):
            return _OTHER_POD_SETS
        unprotected = workload and keys.WRAPPER_FINALIZER not in workload.finalizers
        pending = self.wrapper.spec.suspend or unprotected
        return super().reason_to_wait() or (NOT_YET_CONSIDERED if pending else None)

    def granted_infos(self) -> dict[Place, PodSetInfo]:
        """A pod with no PodSet goes to the nodes of the pod set that is charged for it."""
        infos = super().granted_infos()
        for component in self.plan.components:
            if (carrier := carrier_of(component)) and (info := infos.get(carrier.place)):
                placement = info.but(labels=None, annotations=None, scheduling_gates=None)
                infos |= {p.place: placement for p in component.pod_sets if not p.reported}
        return infos

    def workload_writes(self) -> list[Write]:
        workload = self.workload
        if workload is None:
            return self._write_out_derived_templates()
        # Kueue deletes any second Workload, and our finalizer must not keep that one.
        spares = (each for each in self.workloads if each is not workload and each.deleting)
        return [
            *(w for each in spares for w in writes.drop_finalizers(each)),
            *self._advance(workload),
            *(self._write_out_derived_templates() or self._write_out_added_pods(workload)),
        ]

    def _write_out_derived_templates(self) -> list[Write]:
        """Put them into the spec, which is the only place where Kueue looks for templates."""
        if self.spec_obstacle or self.paused or self.wrapper.status.phase not in WAITING_PHASES:
            return []
        lacking = (component for component in self.plan.components if component.lacks_templates)
        return self._patch_wrapper(
            [put(f"/spec/components/{c.index}/template", c.manifest) for c in lacking]
        )

    def _write_out_added_pods(self, workload: Workload) -> list[Write]:
        if workload.reserved or self.spec_obstacle or self.paused or self.wrapper.prebuilt_name:
            return []
        return self._patch_wrapper(list(separating_steps(self.plan, self.references.pod_defaults)))

    def _advance(self, workload: Workload) -> list[Write]:
        if self.paused or workload.deleting:
            return self._free_quota(workload)
        # Kueue admits a Workload that is being deleted, so one that waits must go without our help.
        holds_quota = workload.reserved and not workload.finished
        return (
            self._correct(workload)
            or self._park(workload)
            or writes.protect(workload, self.wrapper, holds_quota)
        )

    @property
    def _must_leave_the_queue(self) -> bool:
        return super()._must_leave_the_queue or self.reason_to_requeue() is not None

    def _correct(self, workload: Workload) -> list[Write]:
        """The next write that a Workload needs before Kueue may admit it."""
        if workload.reserved or workload.finished:
            return []
        if workload.reclaimed:
            return [writes.forget_reclaimed(workload)]
        if self._needs_amending and not workload.active:
            return [writes.amend(workload, self._amendments or ())]
        # Kueue follows the label only until the first eviction, which parking is too.
        queue = "" if self.wrapper.prebuilt_name else self.wrapper.queue
        moved = workload.evicted and queue not in ("", workload.spec.get("queueName"))
        return [writes.move_to_queue(workload, queue)] if moved else []
