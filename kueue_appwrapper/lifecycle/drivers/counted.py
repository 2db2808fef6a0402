"""The drivers of components whose controller we do not know. It may run in unseen stages."""

from kueue_appwrapper.api.status import DELETING_RESOURCES, ComponentStatus, Status, Verdict
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.pods import count_succeeded
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.lifecycle.drivers.base import Driver
from kueue_appwrapper.lifecycle.model import Deployed, Observed

_BETWEEN_STAGES = 10.0


class Opaque(Driver):
    """It has succeeded when its success condition holds."""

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
    """It has succeeded when all of its pods have, for as long as it starts no further stage."""

    def _expected(self, live: Manifest, unseen: int) -> int:
        return max(self._still_to_run(live) - unseen, 0)

    def judge(self, observed: Observed, status: Status) -> tuple[ComponentStatus, bool]:
        if not (old := self._provisional()) or status.holds(DELETING_RESOURCES):
            return super().judge(observed, status)
        if any(not (pod.succeeded or pod.deleting) for pod in self.state.pods):
            return self.stored.but(verdict=None), False  # Another stage has begun.
        new = old.but(time=self._quiet_since(observed, old.time))
        return self.stored.but(verdict=new), new != old

    def _provisional(self) -> Verdict | None:
        """Return its verdict, if that is a success and it could still make more pods."""
        verdict = self.stored.verdict
        return verdict if verdict and verdict.succeeded and not self.state.missing else None

    def _inferred(self, observed: Observed) -> Verdict | None:
        pods = self.state.pods
        if len(pods) < max(self.plan.size, 1) or not all(pod.succeeded for pod in pods):
            return super()._inferred(observed)
        since = self._quiet_since(observed)
        return Verdict(succeeded=True, message="all its pods succeeded", time=since)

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
        period = min(observed.policy.admission_grace, _BETWEEN_STAGES)
        return deadline(parse_time(verdict.time) or observed.now, period)

    @staticmethod
    def may_be_between_stages(deployed: Deployed) -> bool:
        exists = deployed.live or deployed.unreadable
        return bool(exists and deployed.pods) and all(pod.succeeded for pod in deployed.pods)

    def has_progress(self) -> bool:
        # While it exists, it may have been between two stages.
        return super().has_progress() and not (self.live or self.state.unreadable)

    def must_be_deleted(self) -> bool:
        return self.live is not None or super().must_be_deleted()
