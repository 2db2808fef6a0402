"""The driver of a PodTemplate component, whose indexed pods we create and replace ourselves.

Each pod keeps our finalizer until the status records how it ended. So if a pod is absent and is not
recorded as succeeded, it still has to be created.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import ComponentStatus, Members, Verdict
from kueue_appwrapper.k8s.indexes import format_indexes, index_set
from kueue_appwrapper.k8s.manifest import Live, Manifest
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Create, Delete, Refusal, Write
from kueue_appwrapper.lifecycle.drivers.base import Driver, Owner
from kueue_appwrapper.lifecycle.model import Deployed, Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import (
    Action,
    PodDeletion,
    release_verdict_finalizer,
)
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.model import PlannedPodSet
from kueue_appwrapper.plan.render import indexed_pod_name, render_indexed_pod

# Pods are created in batches, so that an eviction is noticed between two of them.
_CREATES_AT_ONCE = 200


def _replacement(pod: Pod) -> int:
    return whole_number(pod.annotations.get(keys.POD_REPLACEMENT)) or 0


def _index(pod: Pod) -> int | None:
    """Return the pod's index from its name, because its labels can be edited."""
    return whole_number(pod.name.rpartition("-")[2])


class Indexed(Driver):
    creates_pods = True

    @staticmethod
    def names_its_pod(stored: ComponentStatus, pod: Pod) -> bool:
        index, size = _index(pod), sum(pod_set.replicas or 0 for pod_set in stored.pod_sets)
        if index is None or index >= size:
            return False
        return pod.name == indexed_pod_name(stored.name, index)

    @cached_property
    def _members(self) -> Members:
        return self.stored.members or Members()

    @cached_property
    def _succeeded(self) -> set[int]:
        return index_set(self._members.succeeded)

    @cached_property
    def _pods(self) -> dict[int, Pod]:
        return {index: pod for pod in self.state.pods if (index := _index(pod)) is not None}

    @cached_property
    def _absent(self) -> list[int]:
        accounted_for = self._succeeded.union(self._pods)
        return [index for index in range(self.plan.size) if index not in accounted_for]

    def _is_replaced(self, index: int, pod: Pod) -> bool:
        return self._members.replaced.get(str(index), 0) > _replacement(pod)

    def _expected(self, live: Manifest, unseen: int) -> int:
        return self._still_to_run(live)

    def _still_to_run(self, live: Manifest) -> int:
        return self.plan.size - len(self._succeeded)

    def live_pod_sets(self) -> Sequence[PlannedPodSet]:
        return ()

    def handovers(self) -> list[float]:
        return []

    def controller_replaces_pods(self) -> bool:
        return False

    def with_reported_verdict(self, observed: Observed) -> ComponentStatus:
        if self.live is None:
            return self.stored
        succeeded, replaced, verdict = set(self._succeeded), dict(self._members.replaced), None
        for index, pod in self._pods.items():
            if self._is_replaced(index, pod):
                continue
            if pod.succeeded:
                succeeded.add(index)
            elif index in succeeded or not self._needs_replacing(observed, pod):
                continue
            elif _replacement(pod) < observed.policy.retry_limit:
                replaced[str(index)] = _replacement(pod) + 1
            else:
                ending = "was deleted" if pod.killed or not pod.finished else "failed"
                message = f"pod {pod.name} {ending} after {_replacement(pod)} replacements"
                verdict = Verdict(succeeded=False, message=message)
        if len(succeeded) >= self.plan.size:
            verdict = Verdict(succeeded=True)
        members = Members(succeeded=format_indexes(succeeded), replaced=replaced)
        stored = self.stored.but(
            members=members if succeeded or replaced else None, verdict=verdict
        )
        return self._with_verdict_of(self.live, stored, observed.now)

    def _needs_replacing(self, observed: Observed, pod: Pod) -> bool:
        """Whether the pod is lost and uses a replacement. One that ends the attempt stays."""
        if pod.disruption or not (pod.finished or pod.deleting):
            return False
        terminal = any(map(observed.policy.is_terminal, pod.exit_codes))
        resets = pod.phase == "Failed" and observed.policy.reset_on_pod_failure
        return self.plan.helper or pod.killed or not (terminal or resets)

    def _done(self) -> dict[str, int]:
        return {self.plan.pod_sets[0].path: len(self._succeeded)}

    def _has_ended(self, live: Manifest) -> bool:
        return True

    def upkeep(self, observed: Observed, disruptions_noted: bool) -> list[Write]:
        releases: list[Write] = []
        deletes: list[Write] = []
        for index, pod in self._pods.items():
            disrupted = pod.disruption and (disruptions_noted or self.plan.helper)
            to_replace = self._is_replaced(index, pod) or disrupted
            if index in self._succeeded or to_replace or self.stored.verdict:
                releases += release_verdict_finalizer(pod)
            if to_replace and (pod.half_deleted or not pod.deleting):
                deletes.append(Delete(pod.ref))
        own = super().upkeep(observed, disruptions_noted)
        return [*releases, *deletes, *self._creates(observed), *own]

    def _creates(self, observed: Observed) -> Iterator[Write]:
        runs = self.live and not (self.stored.verdict or observed.queueing.paused)
        if runs and self._absent and not self.pod_refusal(observed):
            # Render from the spec, because the live PodTemplate may have grown since the admission.
            template = self.render(observed)
            for index in self._absent[:_CREATES_AT_ONCE]:
                replacement = self._members.replaced.get(str(index), 0)
                yield Create(render_indexed_pod(observed.wrapper, template, index, replacement))

    def pod_refusal(self, observed: Observed) -> Refusal | None:
        if not self._absent:
            return None
        if cause := observed.queueing.missing_flavor():
            return Refusal(cause.message, retryable=True)
        try:
            self.render(observed)
        except ConflictError as conflict:
            # A flavor was edited after the admission.
            return Refusal(str(conflict), retryable=True)
        names = {indexed_pod_name(self.stored.name, i) for i in self._absent if observed.refusals}
        refused = (ref for ref in observed.refusals if ref.kind == "Pod" and ref.name in names)
        return next(map(observed.refusal_to_create, refused), None)

    def awaits_our_create(self, observed: Observed) -> bool:
        going = (p.deleting and keys.VERDICT_FINALIZER not in p.finalizers for p in self.state.pods)
        return not (self.pod_refusal(observed) or any(going))

    def first_pods_created_at(self, observed: Observed, short: bool) -> float:
        if self._members.replaced:
            return 0.0
        if short and self.awaits_our_create(observed):
            return observed.now
        return max((pod.created_at for pod in self.state.pods), default=0.0)

    def has_progress(self) -> bool:
        return self.stored.verdict is None or super().has_progress()

    @staticmethod
    def held_for_verdict(deployed: Deployed) -> list[Live | Pod]:
        return [*Driver.held_for_verdict(deployed), *deployed.pods]

    @staticmethod
    def _stop_pod(deletion: PodDeletion, pod: Pod, owner: Owner) -> Iterator[Action]:
        removed = owner is not Owner.STAYS
        goes = removed and not (pod.finished and deletion.keep_logs)
        if removed or not pod.finished:
            yield from release_verdict_finalizer(pod)
        if goes or not pod.finished:
            yield pod
        yield from deletion.end(pod, delete=goes, force=goes)
