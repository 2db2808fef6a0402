"""The drivers of components whose controller we do not know. It may run in unseen stages."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import SUCCESS_CONDITION
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import DELETING_RESOURCES, ComponentStatus, Status, Verdict
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.pods import count_active, count_succeeded
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.kinds import is_silent, says_it_runs
from kueue_appwrapper.lifecycle.drivers.base import Driver
from kueue_appwrapper.lifecycle.model import Deployed, Observed

_BETWEEN_STAGES, _BEFORE_A_FINAL_GUESS = 10.0, 300.0
# A longer wait holds idle quota, so it takes more than one late stage to earn it.
_LONGEST_FIRST_WAIT = 3600.0
_BY_ITS_PODS = "all its pods succeeded, and its status says nothing"


class Opaque(Driver):
    """It has succeeded when its success condition holds, and runs while its status says so."""

    def reports_progress(self) -> bool:
        return self.live is not None and says_it_runs(self.live.manifest)

    def _expected(self, live: Manifest, unseen: int) -> int:
        if self.reports_progress() and self.state.pods:
            return count_active(self.state.pods)
        return super()._expected(live, unseen)

    def awaited_verdict(self) -> Cause | None:
        return self._between_stages() if self.reports_progress() else None

    def _between_stages(self) -> Cause:
        ref, code = self.stored.ref, reasons.BETWEEN_STAGES
        message = (
            f"{ref} has no pod to run now, but its status does not say that it has ended; "
            f"if its kind has other words for that, it needs a {SUCCESS_CONDITION.name}"
        )
        return Cause(code, message, (Blocker(code=code, kind=ref.kind, name=ref.name),))

    def ends_with_a_lost_pod(self) -> bool:
        return super().ends_with_a_lost_pod() and not self.reports_progress()

    def _still_to_run(self, live: Manifest) -> int:
        # The pods that exist do not tell how many more will be created.
        return max(self.plan.size - count_succeeded(self.state.pods), 0)

    def _has_ended(self, live: Manifest) -> bool:
        # Others get its quota on this, so only an admin's condition counts, and not the user's.
        described = self.plan.kind.traits.success_condition
        return bool(described and described.holds(live))

    def must_be_deleted(self) -> bool:
        if self.live is None:
            return bool(self.state.unreadable) or self.state.has_unfinished_pods
        if self.stored.verdict is None:
            return True
        ended_at, uid = parse_time(self.stored.verdict.time) or 0.0, self.live.ref.uid
        return any(
            pod.created_at >= ended_at or (pod.controller and pod.controller.uid != uid)
            for pod in self.state.pods
            if not pod.finished
        )


class Counted(Opaque):
    """Its status decides. If that is silent, it succeeds with its pods, unless a stage follows."""

    def _reports(self) -> bool:
        return self.live is not None and not is_silent(self.live.manifest)

    def _expected(self, live: Manifest, unseen: int) -> int:
        pods = self.state.pods
        if pods and (
            self.reports_progress() or (self._reports() and all(p.succeeded for p in pods))
        ):
            return count_active(pods)
        return max(self._still_to_run(live) - unseen, 0)

    def awaited_verdict(self) -> Cause | None:
        return self._between_stages() if self._reports() else None

    def judge(self, observed: Observed, status: Status) -> tuple[ComponentStatus, bool]:
        if not (old := self._provisional()) or status.holds(DELETING_RESOURCES):
            return super().judge(observed, status)
        if self._reports() or any(not (pod.succeeded or pod.deleting) for pod in self.state.pods):
            return self.stored.but(verdict=None), False  # It has not ended after all.
        new = old.but(time=self._quiet_since(observed, old.time))
        return self.stored.but(verdict=new), new != old

    def _provisional(self) -> Verdict | None:
        """Return its verdict, if that is a success which only its pods vouch for."""
        verdict = self.stored.verdict
        own = self.live and self.plan.verdict(self.live.manifest)
        final = self.state.missing or (own and own.succeeded)
        return verdict if verdict and verdict.succeeded and not final else None

    def _inferred(self, observed: Observed) -> Verdict | None:
        pods = self.state.pods
        done = len(pods) >= max(self.plan.size, 1) and all(pod.succeeded for pod in pods)
        if self._reports() or not done:
            return super()._inferred(observed)
        return Verdict(succeeded=True, message=_BY_ITS_PODS, time=self._quiet_since(observed))

    def _quiet_since(self, observed: Observed, known: str | None = None) -> str | None:
        """Return since when a next stage could have begun, or None while no pod can be created."""
        last_end = max((pod.ended_at or 0.0 for pod in self.state.pods), default=0.0)
        # The wait is bounded, because it holds quota.
        may_wait = observed.now < last_end + observed.policy.warmup_grace
        if observed.lookups.pods_are_blocked and may_wait:
            return None
        return known or format_time(observed.now)

    def settled_at(self, observed: Observed) -> float:
        if not (verdict := self._provisional()):
            return 0.0
        usual = min(observed.policy.admission_grace, _BETWEEN_STAGES)
        period = self.stored.stage_wait_seconds or usual
        return deadline(parse_time(verdict.time) or observed.now, period)

    def awaits_a_late_stage(self, observed: Observed) -> bool:
        return bool(self.stored.stage_wait_seconds) and observed.now < self.settled_at(observed)

    def cautious_until(self, observed: Observed) -> float | None:
        # Kueue never admits a prebuilt Workload again, and a dependent that has started runs on.
        is_final = observed.wrapper.prebuilt_name or observed.relations.is_awaited
        if not (is_final and (verdict := self._provisional())):
            return None
        period = min(observed.policy.warmup_grace, _BEFORE_A_FINAL_GUESS)
        due = deadline(parse_time(verdict.time) or observed.now, period)
        return due if observed.now < due else None

    def with_success_taken_back(self) -> ComponentStatus | None:
        verdict, pods = self._provisional(), self.state.pods
        if not (verdict and verdict.message == _BY_ITS_PODS):
            return None
        since = parse_time(verdict.time) or 0.0
        gaps = [pod.created_at - since for pod in pods if not (pod.succeeded or pod.deleting)]
        if not (gaps := [gap for gap in gaps if gap >= 0]):
            return None
        # If a finished pod was deleted, the new one may only replace it, and the gap says nothing.
        follows = count_succeeded(pods) >= self.plan.size
        wait = min(2 * min(gaps), _LONGEST_FIRST_WAIT) if follows else 0.0
        wait = max(wait, 2 * (self.stored.stage_wait_seconds or _BETWEEN_STAGES))
        return self.stored.but(verdict=None, stage_wait_seconds=min(int(wait), INT32_MAX))

    @staticmethod
    def may_be_between_stages(deployed: Deployed) -> bool:
        exists = deployed.live or deployed.unreadable
        return bool(exists and deployed.pods) and all(pod.succeeded for pod in deployed.pods)

    def has_progress(self) -> bool:
        # While it exists, it may have been between two stages.
        return super().has_progress() and not self._provisional()
