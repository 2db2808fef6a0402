"""Checks the operator's promises against a cluster's history.

It is given every change in the order of etcd, so it sees states that last for one write only. It
reads raw objects and shares no logic with the operator.

The rules:
- quota: A PodSet's unfinished pods never exceed its admitted count less its reclaimed count.
- devices: A PodSet is charged for each device that its pods claim.
- reclaim: A reclaimed count fits its PodSet, never falls, and is cleared at the release.
- idle quota: Quota with no pods is held only for a grace period, a retry pause or debugging.
- ceiling: A component that outgrows its template is put back, or removed, within 5 s.
- one Workload, slices: An AppWrapper never has two, but for the slices of a growth. Only one waits,
  and only while it runs.
- growth, shrinking, size: An elastic Job holds quota for its size or says why not, and has that
  size in the next attempt.
- leftovers: Nothing remains after its AppWrapper is gone.
- evidence: Success needs every completion of every component, from pods that were not told to stop.
- once, kept: Nothing is created twice in an attempt, and kept work does not run again in the next.
- healthy: Only its own failure, a deletion by hand or a failed dependency uses a retry or fails an
  AppWrapper.
- verdict: Failure needs a final cause, and only a rerun follows an end.
- erased: A success, a failure or a terminal exit code counts, although a stop or a deletion
  follows.
- explanation: An AppWrapper that waits, resets or has failed says why.
- inherit: A namesake and a rerun start with no retries, time, back-off or progress.
- time limit: It ends a run once pods have run for that long, and no sooner.
- order, met: Each run waits for its dependencies, and for none that was met, even if that is gone.
- array, moving: No element joins its queue beyond the limit, and none waits below it.

Only the simulation tells the time. Elsewhere the 5 s are not checked, and a time limit only for
ending a run too soon. The checker excuses:
- an early release after an orphaning delete;
- pods whose Workload keeps its reservation, although a preemption has dropped `Admitted`;
- a resized Job's extra pods, and a terminating pod that its controller has replaced;
- a pod that a custom kind with no status creates after its success, until the operator removes it;
- a Job's surplus pod for 90 s after the API server is killed, which plain Jobs create too;
- in `builtin` mode, reclaimed counts that our webhook missed, if they are cleared before the next
  pod;
- a Workload that a person reactivates beyond its array's limit, until the operator parks it.
"""

from collections import Counter

from tests.builders import WRAPPER_LABEL, K
from tests.e2e.harness import condition
from tests.faults.checker.lives import Attempt, Life, Run
from tests.faults.checker.objects import (
    ARRAY,
    ENDED,
    ORIGIN,
    PREBUILT,
    allowance,
    controller,
    deleting,
    holds,
    is_taken_back,
    labels_of,
    name_of,
    phase,
    reclaimed,
    reserved,
    seconds,
    status_of,
    uid_of,
)
from tests.faults.checker.quota import Ceiling, Devices, Quota, Reclaim
from tests.faults.checker.runs import Inheritance, TimeLimit
from tests.faults.checker.slices import Slices
from tests.faults.checker.verdicts import Blame, Erasure
from tests.faults.checker.waits import Arrays, Dependencies
from tests.faults.checker.work import Evidence, Repetition

__all__ = [
    "ARRAY",
    "ENDED",
    "EXERCISED",
    "PREBUILT",
    "Checker",
    "allowance",
    "controller",
    "deleting",
    "holds",
    "name_of",
    "phase",
    "reclaimed",
    "reserved",
]

EXERCISED = {
    *("Succeeded", "Failed", "Resetting", "eviction", "reclaim"),
    *("array", "after", "afterAny"),
}
"""What a run must have witnessed, for its lack of violations to mean something."""
_RULES = (
    *(Quota, Devices, Reclaim, Ceiling, Evidence, Repetition, Blame, Erasure),
    *(Inheritance, TimeLimit, Dependencies, Arrays, Slices),
)
# An informer backs off for up to a minute, and the API server takes time to start.
_UNSETTLED_SECONDS = 90


class Checker:
    """For one namespace. `violations` has a line for each broken rule, as `rule: wrapper: what`."""

    def __init__(self, server_kills=(), builtin=False, webhook_may_miss=False, time_limits=()):
        """`server_kills` has each time at which the API server was killed."""
        self.is_told_the_time = False
        self.time_limits = dict(time_limits)
        """By LocalQueue, the limit of an AppWrapper that names none."""
        self._server_kills, self.builtin = server_kills, builtin
        self.webhook_may_miss = webhook_may_miss
        """Kueue may release quota without our webhook, and so leave the reclaimed counts behind."""
        self.violations = []
        self.witnessed = Counter()
        """Counts of what happened, so that a test can assert that the run exercised it."""
        self._rules = [rules(self) for rules in _RULES]
        self._lives, self._by_name, self._owners = {}, {}, {}

    def see(self, change, obj):
        by_kind = {"AppWrapper": self._wrapper, "Workload": self._workload, "Node": self._node}
        if life := by_kind.get(obj["kind"], self._object)(change, obj):
            life.attempt.asked_to_stop |= not life.is_wanted()
            self._tell("anything_changed", life)

    def let_time_pass(self, seconds, watched):
        """Nothing has changed for so long. If `watched`, no fault kept the operator from acting."""
        self.is_told_the_time = True
        for life in self._lives.values():
            if not life.gone:
                self._tell("time_passed", life, seconds, watched)

    def check_at_rest(self):
        """Run the checks that only hold once every controller has done all that it can."""
        for life in self._lives.values():
            self._tell("at_rest", life)

    def note_refused_create(self, manifest):
        """The operator may not create this object, so its AppWrapper may rightly fail."""
        if life := self._by_name.get(labels_of(manifest).get(WRAPPER_LABEL)):
            life.attempt.may_retry = life.attempt.may_fail = True

    def wrappers(self):
        return [life.wrapper for life in self._lives.values() if not life.gone]

    def life_of(self, uid):
        return self._lives.get(uid) or self._owners.get(uid)

    def is_around_a_kill(self, obj):
        created = seconds(obj["metadata"]["creationTimestamp"]) if self._server_kills else None
        return any(-1 <= created - kill <= _UNSETTLED_SECONDS for kill in self._server_kills)

    def _tell(self, event, *arguments):
        for rules in self._rules:
            getattr(rules, event)(*arguments)

    def _wrapper(self, change, new):
        if is_new := uid_of(new) not in self._lives:
            self.witnessed["namesake"] += name_of(new) in self._by_name
            self._lives[uid_of(new)] = self._by_name[name_of(new)] = Life(new)
        life = self._lives[uid_of(new)]
        old, life.wrapper, life.gone = life.wrapper, new, change == "DELETED"
        if reruns := status_of(new, "rerun") > status_of(old, "rerun"):
            self.witnessed["rerun"] += bool(life.outcome)
            life.run, life.outcome = life.next_run or Run(), ""
            life.next_run, life.attempt = None, Attempt(life.attempt.number)
        if int(life.setting("rerun", 0)) > status_of(new, "rerun"):
            life.next_run = life.next_run or Run()
        life.outcome = phase(new) if phase(new) in ENDED else life.outcome
        if is_taken_back(new):
            life.outcome, life.attempt.verdicts = "", {}
        if is_new or reruns:
            self._tell("run_began", life)
        last, attempts = life.attempt, status_of(new, "attempts")
        begins = attempts and attempts[-1]["number"] != last.number
        life.run.attempts += bool(begins)
        self._tell("wrapper_changed", life, old)
        if begins:
            life.attempt = Attempt(attempts[-1]["number"])
            self._tell("attempt_began", life, last)
        return life

    def _workload(self, change, new):
        life = self._lives.get(labels_of(new).get(K + "job-uid"))
        if life is None:
            # A prebuilt Workload, or one that MultiKueue has copied, is adopted after its creation.
            if not (name_of(new).startswith(PREBUILT) or ORIGIN in labels_of(new)):
                self.violations.append(f"one Workload: {name_of(new)} is no wrapper's")
            return None
        old = _replace(life.workloads, change, new)
        self._tell("workload_changed", life, change, old, new)
        return life

    def _object(self, change, new):
        uid, is_a_pod = uid_of(new), new["kind"] == "Pod"
        if uid not in self._owners:
            by_label = self._by_name.get(labels_of(new).get(WRAPPER_LABEL))
            self._owners[uid] = self.life_of(controller(new).get("uid")) or by_label
        if (life := self._owners[uid]) is None:
            return None
        old = _replace(life.objects, change, new)
        if is_a_pod and uid not in life.parts:
            life.parts[uid] = life.part_of(new)
        if is_a_pod and phase(old) not in ENDED and (told := _stop_time(change, new)):
            life.stop_times.setdefault(uid, told)
            life.attempt.disrupted |= holds(new, "DisruptionTarget")
        self._tell("object_changed", life, change, old, new)
        if not deleting(old) and (deleting(new) or change == "DELETED"):
            self._tell("removal_began", life, new)
        if is_a_pod and phase(new) in ENDED and phase(old) not in ENDED:
            self._tell("pod_ended", life, new)
        return life

    def _node(self, change, node):
        if change == "DELETED" or condition(node, "Ready").get("status", "True") != "True":
            for life in self._lives.values():
                pods = life.live_pods()
                life.attempt.disrupted |= name_of(node) in (p["spec"].get("nodeName") for p in pods)


def _replace(objects, change, new):
    """Record the change, and return the object as it was."""
    old = objects.pop(uid_of(new), new)
    if change != "DELETED":
        objects[uid_of(new)] = new
    return old


def _stop_time(change, pod):
    metadata = pod["metadata"]
    if deleting(pod):
        return seconds(metadata["deletionTimestamp"]) - metadata["deletionGracePeriodSeconds"]
    if holds(pod, "DisruptionTarget"):
        return seconds(condition(pod, "DisruptionTarget")["lastTransitionTime"])
    return change == "DELETED" and seconds(metadata["creationTimestamp"])
