"""The drivers of a component that is resized while it runs. Its pods are gated until paid for."""

from contextlib import suppress
from functools import cached_property

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.pods import Pod, count_running
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.kinds import MalformedError
from kueue_appwrapper.lifecycle.drivers.base import Driver
from kueue_appwrapper.lifecycle.drivers.pausable import Pausable
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.model import Allocation, Place


class Resizable(Driver):
    @cached_property
    def as_run(self) -> list[Manifest]:
        if not (self.live and self.plan.elastic):
            return []
        children = (child.manifest for child in self.state.children if not child.deleting)
        return self.plan.elastic.as_run(self.live.manifest, list(children))

    def ungated_pods(self) -> list[Pod]:
        return [pod for pod in self.state.pods if keys.ELASTIC not in pod.gates]

    def needed(self) -> dict[str, int] | None:
        """Return how many pods of each pod set its controller wants now, if that is known."""
        kind, verdict = self.plan.elastic, self.stored.verdict
        if verdict and (verdict.succeeded or self.plan.helper):
            return {}
        if self.state.missing and self.plan.helper:
            return {}
        # In these cases the attempt may be about to end, and the next needs the quota.
        if not kind or verdict or self.state.missing or self.miscounted or not self.as_run:
            return None
        with suppress(MalformedError):
            each = [kind.needed(manifest) for manifest in self.as_run]
            return {p.path: sum(one.get(p.path, 0) for one in each) for p in self.plan.pod_sets}
        return None

    def _expected(self, live: Manifest, unseen: int) -> int:
        """Expect an added pod only once it runs, so that growth never ends the attempt."""
        leaving = sum(pod.deleting and not pod.finished for pod in self.ungated_pods())
        due = min(self.stored.fewest_pods or 0, self.plan.size - leaving)
        running = count_running(self.state.pods)
        return min(super()._expected(self.as_run[0], unseen), max(due, running))

    def warm_up_began(self, observed: Observed, pod: Pod) -> float:
        if keys.ELASTIC in pod.gates:
            return pod.created_at if observed.is_refused(pod.ref) else observed.now
        ungated_at = parse_time(pod.annotations.get(keys.UNGATED_AT)) or 0.0
        return ungated_at if pod.created_at < ungated_at <= observed.now else pod.created_at

    def _still_to_run(self, live: Manifest) -> int:
        return min(super()._still_to_run(self.as_run[0]), self.plan.size)

    def allocations(self) -> dict[Place, Allocation]:
        """Reclaim nothing, as that is final. Its Workload shrinks instead."""
        return {pod_set.place: pod_set.allocation for pod_set in self.plan.pod_sets}


class ResizablePausable(Resizable, Pausable):
    pass
