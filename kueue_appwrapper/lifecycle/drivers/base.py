"""The driver of a component whose controller runs its pods and reports how it ends.

Each other driver overrides what differs. Stopping uses class methods, as it must need no plan.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ComponentStatus, Status, Verdict
from kueue_appwrapper.k8s.manifest import Live, Manifest, dig
from kueue_appwrapper.k8s.paths import PathError, value_at
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Create, Refusal, Write
from kueue_appwrapper.kinds import Kind, MalformedError, Stops, kind_of
from kueue_appwrapper.lifecycle.model import ComponentState, Deployed, Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import (
    Action,
    PodDeletion,
    force_delete,
    release_verdict_finalizer,
)
from kueue_appwrapper.plan.model import Allocation, Place, PlannedPodSet
from kueue_appwrapper.plan.render import render_component

# Seconds for which a stopped pod is held, so that its controller can say what it makes of its end.
_SETTLES_IN = 3.0


def is_held(pod: Pod) -> bool:
    """Whether the pod has our finalizer, so that how it ends has yet to be judged."""
    return keys.VERDICT_FINALIZER in pod.finalizers


class Owner(Enum):
    """The state of a pod's component during a removal."""

    STAYS = auto()
    """It is not being removed."""
    ACTIVE = auto()
    """It has yet to be deleted, and would replace a pod that we forced out."""
    TERMINATING = auto()
    GONE = auto()


class Driver:
    creates_pods = False
    """We create the component's pods, and no controller does."""

    def __init__(self, state: ComponentState) -> None:
        self.state, self.plan, self.stored, self.live = state, state.plan, state.stored, state.live

    @staticmethod
    def names_its_pod(stored: ComponentStatus, pod: Pod) -> bool:
        """Whether we give this name to one of the component's pods."""
        return False

    # Starting

    def has_started(self) -> bool:
        # One that is terminating without pod sets or our finalizer may be the previous attempt's.
        live = self.live
        is_new = live and (not live.deleting or keys.VERDICT_FINALIZER in live.finalizers)
        return bool(live and (self.plan.pod_sets or is_new))

    def render(self, observed: Observed) -> Manifest:
        """Return its manifest for this attempt, from the spec and the admission alone."""
        return render_component(observed.wrapper, self.plan, observed.config, observed.additions)

    def start(self, observed: Observed) -> Write:
        """Return the write that starts it. Raises ConflictError, as `render` does."""
        return Create(self.render(observed))

    def start_refusal(self, observed: Observed) -> Refusal | None:
        """Return what keeps the write of `start` from being made, or from succeeding."""
        group = observed.pod_group
        if leaving := self.live or (group if group and group.deleting else None):
            return Refusal(f"the last attempt's {leaving.ref} is still terminating", retryable=True)
        # A component deleted before it was recorded leaves stray pods, which must not be doubled.
        if stray := next((pod for pod in observed.strays if not pod.finished), None):
            return Refusal(f"{stray.ref}, whose owner is gone, still uses the quota", True)
        return observed.refusal_to_create(self.plan.ref)

    # What is expected

    def expected(self) -> int:
        """Return how many unfinished pods should exist now, which can be fewer than are charged."""
        if self.stored.verdict or not self.plan.pod_sets or self.live is None:
            return 0
        unseen = sum(pod_set.allocation.granted for pod_set in self.unlabelled_pod_sets())
        # Pods that lacked our label are expected only once they have been found.
        found = unseen and min(self._expected(self.live.manifest, 0), count_active(self.state.pods))
        return max(self._expected(self.live.manifest, unseen), found)

    def _expected(self, live: Manifest, unseen: int) -> int:
        if self.plan.kind.verdict(live):
            # It ended without meeting a condition. Expecting a pod makes it time out.
            return 1
        try:
            pods = self.plan.kind.expected(live, self._without_cut_short())
        except MalformedError:
            pods = max(count_active(self.state.pods), 1)
        return max(min(pods, self.plan.size) - unseen, 0)

    def still_to_run(self) -> int:
        """Return how many pods its gang can still count on. If that is unknown, it is all."""
        if self.state.unreadable:
            return self.plan.size
        if self.stored.verdict or self.live is None:
            return 0
        with suppress(MalformedError):
            return self._still_to_run(self.live.manifest)
        return self.plan.size

    def _still_to_run(self, live: Manifest) -> int:
        return self.plan.kind.still_to_run(live, self._without_cut_short())

    def _without_cut_short(self) -> list[Pod]:
        return [pod for pod in self.state.pods if not pod.cut_short]

    def live_pod_sets(self) -> Sequence[PlannedPodSet]:
        """Return the pod sets whose pods are made from the live object's templates."""
        return self.plan.pod_sets

    def unlabelled_pod_sets(self) -> Iterator[PlannedPodSet]:
        """Yield those whose pods lack our label: upstream created it, or its CRD prunes labels."""
        for pod_set in self.live_pod_sets():
            template = None
            with suppress(PathError):
                template = self.live and value_at(self.live.manifest, pod_set.path)
            if self.live and dig(template, "metadata", "labels", keys.WRAPPER_LABEL) is None:
                yield pod_set

    def handovers(self) -> list[float]:
        """Return when each pod ended that may have a successor, as a Job's pod does."""
        return [pod.ended_at for pod in self.state.pods if pod.succeeded and pod.ended_at]

    def warm_up_began(self, observed: Observed, pod: Pod) -> float:
        """Return since when nothing of ours has kept a Pending pod from starting."""
        return pod.created_at

    def ends_with_a_lost_pod(self) -> bool:
        return self.plan.kind.traits.is_pod or self.plan.fails_with_a_pod

    def controller_replaces_pods(self) -> bool:
        return not self.ends_with_a_lost_pod()

    # The verdict

    def judge(self, observed: Observed, status: Status) -> tuple[ComponentStatus, bool]:
        """Return its entry with any new verdict, and whether that relies on an absence."""
        if self.stored.verdict or self.state.unreadable:
            return self.stored, False
        stored = self.with_reported_verdict(observed)
        if stored.verdict:
            # The pod that its controller saw end may have been stopped, and our cache be behind.
            return stored, any(is_held(pod) and not pod.finished for pod in self.state.pods)
        inferred = None if self.miscounted else self._inferred(observed)
        return (stored.but(verdict=inferred), True) if inferred else (stored, False)

    def with_reported_verdict(self, observed: Observed) -> ComponentStatus:
        # Someone may delete a component just after it ends, before a reconcile has seen that.
        known = self.live or self.state.last_state
        return self._with_verdict_of(known, self.stored, observed.now) if known else self.stored

    def _with_verdict_of(self, live: Live, stored: ComponentStatus, now: float) -> ComponentStatus:
        verdict = stored.verdict or self.plan.verdict(live.manifest)
        if verdict and verdict.succeeded and self.miscounted:
            verdict = None
        if verdict and not stored.verdict and self._failed_by_deletion(live, verdict):
            verdict = None
        if verdict and not verdict.time:
            verdict = verdict.but(time=format_time(now))
        return stored.but(uid=live.ref.uid, verdict=verdict)

    def _failed_by_deletion(self, live: Live, verdict: Verdict) -> bool:
        """Whether it failed only because a foreground deletion stopped its pods.

        Times are whole seconds, and some kinds give none, so the pods must show which came first.
        """
        deleted_at = parse_time(dig(live.manifest, "metadata", "deletionTimestamp"))
        pods = (*self.state.pods, *self.state.departed)
        if verdict.succeeded or not deleted_at or any(p.has_failed or p.disruption for p in pods):
            return False
        # A pod that was stopped before it started has no time of its end.
        ends = (p.ended_at or (0.0 if p.finished else math.inf) for p in pods if p.stopped)
        outlived = any(end > deleted_at for end in ends)
        by_hand = outlived or not self.plan.kind.deletes_itself(self.plan.manifest)
        return by_hand and (parse_time(verdict.time) or math.inf) >= deleted_at

    def _inferred(self, observed: Observed) -> Verdict | None:
        disrupted = any(pod.disruption for pod in self.state.pods)
        if not self.state.missing or observed.policy.monitor_components or disrupted:
            return None
        return Verdict(
            succeeded=True, message="it was deleted by hand", time=format_time(observed.now)
        )

    def reports_progress(self) -> bool:
        """Whether its status says that it runs, and we know no better from its pods."""
        return False

    def awaited_verdict(self) -> Cause | None:
        """Return what it waits for while it needs no pod, if that may take long."""
        return None

    def settled_at(self, observed: Observed) -> float:
        """Return when its success can no longer be withdrawn."""
        return 0.0

    def cautious_until(self, observed: Observed) -> float | None:
        """Return until when a success should wait if it can, because it could not be taken back."""
        return None

    def awaits_a_late_stage(self, observed: Observed) -> bool:
        """Whether its success is still so far from settled that it is treated as running."""
        return False

    def with_success_taken_back(self) -> ComponentStatus | None:
        """Return its entry for another attempt, if it has gone on after we took it to be done."""
        return None

    @staticmethod
    def may_be_between_stages(deployed: Deployed) -> bool:
        return False

    # Pods that were told to stop

    @cached_property
    def _reported(self) -> Verdict | None:
        known = self.live or self.state.last_state
        return self.plan.verdict(known.manifest) if known else None

    @cached_property
    def _stops(self) -> Stops:
        stopped, verdict = [p for p in self.state.pods if p.stopped and is_held(p)], self._reported
        success_at = (
            (parse_time(verdict.time) or math.inf) if verdict and verdict.succeeded else None
        )
        held = {pod.uid for pod in stopped}
        stopped += (pod for pod in self._let_go() if pod.uid not in held)
        return Stops(stopped, [*self.state.pods, *self.state.departed], success_at)

    def _let_go(self) -> Sequence[Pod]:
        """Return the stopped pods that we know of although we do not hold them."""
        return self.state.missed

    @cached_property
    def miscounted(self) -> list[Pod]:
        """The stopped pods that its controller takes for finished work. They void a success."""
        known = self.live or self.state.last_state
        stopped = self._let_go() or any(pod.stopped for pod in self.state.pods)
        if known and stopped and not self.stored.verdict:
            with suppress(MalformedError):
                return self.plan.kind.miscounted(known.manifest, self._stops)
        return []

    def starts_again_at(self) -> float | None:
        """Return when it must start again, because its controller will not redo a stopped pod."""
        if not self.miscounted or self.plan.kind.traits.is_pod:
            return None
        if self._stops.success_at is not None:
            return 0.0
        if self._reported or self.state.missing or self._is_failing():
            return None
        # A controller deletes pods too, as it fails or restarts. It says so once they have ended.
        return 0.0 if any(pod.disruption for pod in self.miscounted) else self._settles_at()

    def _is_failing(self) -> bool:
        return False

    def _settles_at(self) -> float:
        ends = ((p.finished and p.ended_at) or p.delete_at or 0.0 for p in self._stops.stopped)
        return deadline(max(ends, default=0.0), _SETTLES_IN)

    def held_until(self, pod: Pod) -> float:
        """Return how long a pod must keep our finalizer, given what is known now."""
        if self.stored.verdict or not self.plan.holds_pods:
            return 0.0
        if pod in self.miscounted or (pod.cut_short and self.state.unreadable):
            return math.inf
        if not (pod.stopped or pod.deleting):
            return math.inf
        if pod.finished:
            return self._settles_at() if pod.cut_short else 0.0
        # A Job no longer counts a pod that it has let go. Others cannot count one that has gone.
        of_a_job = pod.controller and pod.controller[:2] == ("batch/v1", "Job")
        tracked = keys.JOB_FINALIZER in pod.finalizers
        return math.inf if tracked or (pod.delete_grace and not of_a_job) else 0.0

    def forgets(self, pod: Pod) -> list[Write]:
        """Return the write that has its controller replace a terminating pod, however that ends."""
        return []

    # What can be given back

    def allocations(self) -> dict[Place, Allocation]:
        """Return each pod set's allocation, with the pods that are over and get no replacement."""
        busy = sum(not pod.finished for pod in self.state.pods) + len(self.state.children)
        room, done = max(self.plan.size - busy, 0), self._done()
        if not busy and self._is_over():
            done = {pod_set.path: room for pod_set in self.plan.pod_sets}
        elif len(done) > 1 and sum(done.values()) > room:
            done = {}  # We cannot tell which pod set the unfinished pods belong to.
        return {
            p.place: replace(
                p.allocation, given_back=min(done.get(p.path, 0), p.allocation.granted, room)
            )
            for p in self.plan.pod_sets
        }

    def _done(self) -> dict[str, int]:
        with suppress(MalformedError):
            if self.live and not (self._stops.cut_short or self.miscounted):
                return self.plan.kind.reclaimable(self.plan.manifest, self.live.manifest)
        return {}

    def _is_over(self) -> bool:
        """Whether it has a verdict, and is certain to create no further pod."""
        return bool(self.stored.verdict) and (not self.live or self._has_ended(self.live.manifest))

    def _has_ended(self, live: Manifest) -> bool:
        return self.plan.kind.verdict(live) is not None

    # Upkeep

    def upkeep(self, observed: Observed, disruptions_noted: bool) -> list[Write]:
        """Return its routine writes. They let objects go, so the state must be the stored one."""
        deleted = self.plan.helper and self.live and self.live.deleting
        no_verdict_to_come = deleted or not self.plan.keeps_finalizer
        done = self.stored.verdict or (self.stored.uid and no_verdict_to_come)
        return release_verdict_finalizer(self.live) if self.live and done else []

    def pod_refusal(self, observed: Observed) -> Refusal | None:
        """Return why we cannot create a pod that is ours to create."""
        return None

    def awaits_our_create(self, observed: Observed) -> bool:
        """Whether its missing pods are ones that we have yet to create, as after an outage."""
        return False

    def first_pods_created_at(self, observed: Observed, short: bool) -> float:
        """Return when we had created all of its pods, unless any has been replaced since."""
        return 0.0

    # Stopping

    def has_progress(self) -> bool:
        """Whether the next attempt could take over what it has done."""
        return bool(self.stored.verdict and self.stored.verdict.succeeded)

    def kept(self) -> ComponentStatus:
        """Return its entry, with what the next attempt takes over."""
        return self.stored.but(kept=True)

    def must_be_deleted(self) -> bool:
        """Whether only its deletion stops its pods, now that the AppWrapper has succeeded."""
        if self.live:
            return not self._is_over()
        ended = self.stored.verdict and not self.plan.success
        return bool(self.state.unreadable and not ended) or self.state.has_unfinished_pods

    @classmethod
    def pause(cls, observed: Observed, index: int) -> list[Action] | None:
        """Return what remains until the component creates no pod, or None if it must be deleted."""
        deployed, kept = observed.deployed[index], observed.status.component(index).kept
        if (live := deployed.live) is None or live.deleting or not kept:
            return None
        kind = kind_of(*live.ref[:2], observed.config.kinds)
        if (verdict := kind.verdict(live.manifest)) is None:
            return cls._suspend(observed, kind, live)
        idle = not (deployed.children or deployed.has_unfinished_pods)
        return [] if verdict.succeeded and idle else None

    @staticmethod
    def lets_its_pods_go(observed: Observed, index: int) -> bool:
        """Whether, between two attempts, `pause` decides when its pods lose our finalizer."""
        return False

    @staticmethod
    def _suspend(observed: Observed, kind: Kind, live: Live) -> list[Action] | None:
        return None

    @staticmethod
    def held_for_verdict(deployed: Deployed) -> list[Live | Pod]:
        """Return the objects that may have our verdict finalizer."""
        return [deployed.live] if deployed.live else []

    @classmethod
    def stop_pods(
        cls, deletion: PodDeletion, pods: Iterable[Pod], owner: Owner
    ) -> Iterator[Action]:
        for pod in pods:
            if pod.half_deleted:
                yield force_delete(pod)
            if not (pod.finished and deletion.observed.is_refused(pod.ref)):
                yield from cls._stop_pod(deletion, pod, owner)

    @staticmethod
    def _stop_pod(deletion: PodDeletion, pod: Pod, owner: Owner) -> Iterator[Action]:
        if not pod.finished:
            yield pod
            force = owner is not Owner.STAYS and not (owner is Owner.ACTIVE and pod.active)
            yield from deletion.end(pod, delete=owner is Owner.GONE, force=force)
            return
        if pod.finalizers and owner in (Owner.ACTIVE, Owner.TERMINATING):
            yield pod  # It uses no quota, but its owner's deletion waits for it.
        # The garbage collector takes neither an orphan nor a pod that we have kept.
        unowned = pod.controller is None or keys.OWNER_UID in pod.annotations
        left = owner is Owner.GONE and unowned and keys.COMPONENT_LABEL in pod.labels
        spared = deletion.keep_logs or pod.ref in deletion.observed.failed_writes
        yield from deletion.end(pod, delete=left and not spared)
