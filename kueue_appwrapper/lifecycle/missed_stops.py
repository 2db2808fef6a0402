"""Finds the pods that were stopped during an outage, before they could be given our finalizer.

Such a pod may have gone, but its kubelet's Event says when it was told to stop. An Event names no
owner and no cause, so a verdict is doubted only where the rest of the evidence agrees.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from kueue_appwrapper.api import foreign
from kueue_appwrapper.api.status import JUDGED_PHASES, Phase, Verdict
from kueue_appwrapper.k8s.events import PodEvent
from kueue_appwrapper.k8s.manifest import Live, dig
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.drivers import is_held
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.model import PlannedComponent

_STOPS, _SCHEDULED = "Killing", "Scheduled"
_DISRUPTIONS = ("Preempted", "TaintManagerEviction", "Evicted")
REASONS = (_STOPS, _SCHEDULED, *_DISRUPTIONS)
_USUAL_GRACE = 30
# Seconds that a controller takes to act on a pod's end, and that we take to see a verdict.
_TO_REACT, _TO_CATCH_UP = 3.0, 60.0


@dataclass(frozen=True)
class Unwitnessed:
    """A verdict that is yet to be stored, of an attempt that we did not watch from its start."""

    plan: PlannedComponent
    verdict: Verdict
    began: float
    watched_since: float
    now: float

    @classmethod
    def of(
        cls, observed: Observed, index: int, live: Live | None, watched_since: float
    ) -> "Unwitnessed | None":
        status, planned = observed.status, observed.plan.components
        judged = status.attempts and status.phase in (*JUDGED_PHASES, Phase.SUSPENDING)
        if not (judged and live and index < len(planned)) or status.component(index).verdict:
            return None
        plan, began = planned[index], parse_time(status.attempts[-1].started_at) or 0.0
        if began > watched_since or not plan.holds_pods or plan.kind.holds_all_pods():
            return None
        verdict = plan.verdict(live.manifest)
        return cls(plan, verdict, began, watched_since, observed.now) if verdict else None

    def concerns(self, event: PodEvent) -> bool:
        return event.pod.name.startswith(f"{self.plan.ref.name}-") and event.time >= self.began

    def stops(
        self, pods: Sequence[Pod], events: Sequence[PodEvent], drained: Container[str]
    ) -> list[Pod]:
        """Return the stopped pods that can explain the verdict. `drained` has names of nodes."""
        known = {pod.uid for pod in pods}
        gone = [event for event in events if event.pod.uid not in known]
        stops = {e.pod.uid: e for e in gone if e.reason == _STOPS and foreign.is_a_stop(e.message)}
        signs = {uid: "Drained" for uid, stop in stops.items() if stop.node in drained}
        signs |= {e.pod.uid: e.reason for e in gone if e.reason in _DISRUPTIONS}
        lost = [self._pod(stop, signs.get(uid, "Stopped")) for uid, stop in stops.items()]
        if not self.verdict.succeeded:
            # A controller stops the other pods of a job that has failed.
            return [pod for pod in lost if pod.uid in signs and self._led_to_it(pod)]
        # These ended by themselves, and something has cleaned them up.
        ended = [e.time for e in gone if e.reason == _SCHEDULED and e.pod.uid not in stops]

        def excuses(pod: Pod) -> Iterator[bool]:
            at, ends = pod.disrupted_at or 0.0, [p.ended_at or 0.0 for p in pods if p.succeeded]
            yield len(pods) >= self.plan.size
            yield any(time >= at for time in ended)
            yield any(at - _TO_REACT <= end <= at for end in ends)
            # With no sign of the cluster's hand, the job may have stopped a pod that had served.
            yield pod.uid not in signs and bool(ended or any(end > at for end in ends))

        unheld = [pod for pod in pods if pod.cut_short and pod.disruption and not is_held(pod)]
        return [
            pod
            for pod in (*unheld, *(pod for pod in lost if not any(excuses(pod))))
            if self._led_to_it(pod)
            if not any(other.created_at > (pod.disrupted_at or 0.0) for other in pods)
        ]

    @property
    def _grace(self) -> int:
        specs = (
            dig(p.template, "spec", "terminationGracePeriodSeconds") for p in self.plan.pod_sets
        )
        return max((each if isinstance(each, int) else _USUAL_GRACE for each in specs), default=0)

    def _pod(self, stop: PodEvent, why: str) -> Pod:
        return Pod(
            stop.pod.name,
            stop.pod.uid,
            phase="Succeeded" if self.verdict.succeeded else "Failed",
            node=stop.node,
            delete_at=stop.time + self._grace,
            disruption=why,
            disrupted_at=stop.time,
        )

    def _led_to_it(self, pod: Pod) -> bool:
        """Whether it was stopped unseen, and the verdict came within its grace period."""
        at, just_back = pod.disrupted_at or 0.0, self.now < self.watched_since + _TO_CATCH_UP
        ended = parse_time(self.verdict.time) or (at if just_back else self.now)
        return at <= self.watched_since and at <= ended <= at + self._grace + _TO_REACT
