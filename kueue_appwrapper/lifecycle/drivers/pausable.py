"""The driver of a component that keeps its progress by being suspended in place, as a Job can."""

from collections.abc import Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import ComponentStatus, Members, MiscountedPod, Status
from kueue_appwrapper.k8s.indexes import format_indexes, index_set
from kueue_appwrapper.k8s.manifest import Live, dig
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.pods import NODE_RESTARTED, Pod, count_active
from kueue_appwrapper.k8s.writes import Create, Patch, Refusal, Write, drop_finalizer
from kueue_appwrapper.kinds import JOB_INDEX, Kind, SuspendsInPlace
from kueue_appwrapper.lifecycle.drivers.base import Driver, is_held
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import Action, release_verdict_finalizer
from kueue_appwrapper.plan.inject import reinjection

# Seconds for which a work queue's stopped pod is held, as its replacement may follow a back-off.
_AWAIT_REPLACEMENT = 30.0
_MOST_MISCOUNTED = 20


def _uncount(pod: Pod) -> list[Write]:
    """Take the Job's finalizer from an unfinished pod, as its controller does at a suspension.

    It then counts neither a success nor a failure. Ours goes too, as nothing is left to judge.
    """
    ours_and_its = (keys.VERDICT_FINALIZER, keys.JOB_FINALIZER)
    unchanged = {"op": "test", "path": "/status/phase", "value": pod.phase}
    return drop_finalizer(pod.ref, pod.finalizers, *ours_and_its, provided=[unchanged])


def _note_of(pod: Pod) -> MiscountedPod:
    index = pod.annotations.get(JOB_INDEX) or pod.labels.get(JOB_INDEX)
    return MiscountedPod(name=pod.name, uid=pod.uid, index=index, disruption=pod.disruption or None)


def _pod_of(note: MiscountedPod) -> Pod:
    labels = {JOB_INDEX: note.index} if note.index else {}
    return Pod(
        note.name,
        note.uid,
        phase="Succeeded",
        labels=labels,
        interrupted=True,
        disruption=note.disruption or "",
    )


class Pausable(Driver):
    @property
    def _kind(self) -> SuspendsInPlace:
        assert isinstance(self.plan.kind, SuspendsInPlace)
        return self.plan.kind

    @property
    def _inherited(self) -> tuple[set[int], set[int]]:
        """The completions of earlier attempts, and the indexes that failed in them for good."""
        members = self.stored.members or Members()
        return index_set(members.succeeded), index_set(members.failed or "")

    def _paused(self) -> Live | None:
        """Return the object, if it is the last attempt's and waits for us to resume it."""
        live, kind = self.live, self.plan.kind
        if not (self.stored.kept and live) or live.deleting or kind.verdict(live.manifest):
            return None
        return live if kind.is_suspended(live.manifest) else None

    def has_started(self) -> bool:
        return super().has_started() and not self._paused()

    def start(self, observed: Observed) -> Write:
        kind = self._kind
        if not (live := self._paused()):
            # One that takes over completions must start no pod before it has been given them.
            manifest = self.render(observed)
            held_back = kind.suspension["spec"] if any(self._inherited) else {}
            return Create(manifest | {"spec": manifest["spec"] | held_back})
        is_new = live.ref.uid != self.stored.uid
        if is_new and (status := kind.restoration(live.manifest, *self._inherited)):
            return Patch(live.ref, {"metadata": {"uid": live.ref.uid}, "status": status}, "status")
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

    def _is_failing(self) -> bool:
        return bool(self.live and self._kind.is_failing(self.live.manifest))

    def judge(self, observed: Observed, status: Status) -> tuple[ComponentStatus, bool]:
        """Also note a batch's miscounted pods, so that they can go while its others run on."""
        stored, unproven = super().judge(observed, status)
        new = [pod for pod in self.miscounted if pod.cut_short and not self._is_noted(pod)]
        # Pods that all run at once may be ranks of one program, which would wait for this one.
        is_batch = new and not self.plan.elastic and self.plan.keeps_progress(None)
        is_busy = is_batch and not self._reported and count_active(self.state.pods)
        if not is_busy or observed.policy.keep_progress is False:
            return stored, unproven
        noted = [*(stored.miscounted or ()), *map(_note_of, new)]
        return stored.but(miscounted=noted[:_MOST_MISCOUNTED]), True

    def _is_noted(self, pod: Pod) -> bool:
        return any(each.uid == pod.uid for each in self.stored.miscounted or ())

    def _let_go(self) -> Sequence[Pod]:
        return [*super()._let_go(), *map(_pod_of, self.stored.miscounted or ())]

    def starts_again_at(self) -> float | None:
        can_wait = self.stored.miscounted and all(map(self._is_noted, self.miscounted))
        return None if can_wait and not self._reported else super().starts_again_at()

    def held_until(self, pod: Pod) -> float:
        if self._is_noted(pod) and keys.JOB_FINALIZER not in pod.finalizers:
            return 0.0
        if pod.succeeded:
            return 0.0  # The Job's count stands for it, and a long batch need not pile them up.
        is_queue = self.live and self._kind.replaces_pods_until_success(self.live.manifest)
        awaited = is_queue and pod.stopped and not self.stored.verdict
        if awaited and count_active(self.state.pods) < self.expected():
            return max(super().held_until(pod), self._settles_at() + _AWAIT_REPLACEMENT)
        return super().held_until(pod)

    def forgets(self, pod: Pod) -> list[Write]:
        live, kind = self.live, self._kind
        if not (live and kind.ignores_disruptions(live.manifest)) or self._is_failing():
            return []
        is_queue = kind.replaces_pods_until_success(live.manifest)
        return _uncount(pod) if pod.stopped and not (pod.finished or is_queue) else []

    def has_progress(self) -> bool:
        if super().has_progress():
            return True
        is_queue = self._kind.replaces_pods_until_success(self.plan.manifest)
        return bool(self.stored.uid) and not is_queue

    def kept(self) -> ComponentStatus:
        known, (done, failed) = self.live or self.state.last_state, self._inherited
        if known and not super().has_progress():
            done |= self._kind.progress(known.manifest, self._stops)
            failed |= self._kind.given_up(known.manifest, self._stops)
        members = Members(succeeded=format_indexes(done), failed=format_indexes(failed) or None)
        return super().kept().but(members=members if done or failed else None)

    @staticmethod
    def lets_its_pods_go(observed: Observed, index: int) -> bool:
        live, stored = observed.deployed[index].live, observed.status.component(index)
        return bool(live and not live.deleting and stored.kept and not stored.verdict)

    @classmethod
    def pause(cls, observed: Observed, index: int) -> list[Action] | None:
        steps, held = super().pause(observed, index), filter(is_held, observed.deployed[index].pods)
        if (verdict := observed.status.component(index).verdict) and not verdict.succeeded:
            return None
        if steps is None or not cls.lets_its_pods_go(observed, index):
            return steps
        if observed.status.component(index).miscounted:
            return None
        releases: list[Action] = []
        for pod in held:
            if pod.cut_short or pod.disruption == NODE_RESTARTED:
                return None  # It may have counted the pod, and a count cannot be taken back.
            if not observed.is_refused(pod.ref):
                releases += release_verdict_finalizer(pod) if pod.finished else _uncount(pod)
        return [*releases, *steps]

    @staticmethod
    def _suspend(observed: Observed, kind: Kind, live: Live) -> list[Action] | None:
        assert isinstance(kind, SuspendsInPlace)
        if kind.is_failing(live.manifest) or observed.is_refused(live.ref):
            return None
        if kind.is_suspended(live.manifest):
            return [] if kind.has_stopped(live.manifest) else [live]
        if not dig(
            live.manifest, "spec", "template", "metadata", "annotations", keys.INJECTED_KEYS
        ):
            return None  # It was not made to be resumed, so what its admission added would stay.
        return [live, Patch(live.ref, {"metadata": {"uid": live.ref.uid}} | kind.suspension)]
