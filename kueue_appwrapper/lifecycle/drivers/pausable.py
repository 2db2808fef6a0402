"""The driver of a component that keeps its progress by being suspended in place, as a Job can."""

from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.writes import Patch, Refusal, Write
from kueue_appwrapper.kinds import Kind, SuspendsInPlace
from kueue_appwrapper.lifecycle.drivers.base import Driver
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import Action
from kueue_appwrapper.plan.inject import reinjection


class Pausable(Driver):
    def _paused(self) -> Live | None:
        """Return the object, if it is the last attempt's and waits for us to resume it."""
        live, kind = self.live, self.plan.kind
        if not (self.stored.kept and live) or live.deleting or kind.verdict(live.manifest):
            return None
        return live if kind.is_suspended(live.manifest) else None

    def has_started(self) -> bool:
        return super().has_started() and not self._paused()

    def start(self, observed: Observed) -> Write:
        if not ((live := self._paused()) and isinstance(kind := self.plan.kind, SuspendsInPlace)):
            return super().start(observed)
        rendered, paths = self.render(observed), (pod_set.path for pod_set in self.plan.pod_sets)
        pods = {p: reinjection(value_at(live.manifest, p), value_at(rendered, p)) for p in paths}
        patch, subresource = kind.resumption(live.manifest, rendered, pods)
        return Patch(live.ref, patch | {"metadata": {"uid": live.ref.uid}}, subresource)

    def start_refusal(self, observed: Observed) -> Refusal | None:
        if not (live := self._paused()):
            return super().start_refusal(observed)
        failure = observed.failed_writes.get(live.ref)
        return failure and Refusal(
            f"cannot resume {live.ref}: {failure.message}", True, failure.retryable
        )

    def has_progress(self) -> bool:
        return super().has_progress() if self.stored.verdict else bool(self.stored.uid)

    @staticmethod
    def _suspend(observed: Observed, kind: Kind, live: Live) -> list[Action] | None:
        assert isinstance(kind, SuspendsInPlace)
        if kind.is_failing(live.manifest) or observed.is_refused(live.ref):
            return None
        if kind.is_suspended(live.manifest):
            return [] if kind.has_stopped(live.manifest) else [live]
        return [live, Patch(live.ref, {"metadata": {"uid": live.ref.uid}} | kind.suspension)]
