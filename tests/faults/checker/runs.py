"""A run starts with nothing, and its clock counts only while its pods run."""

from tests.builders import K
from tests.e2e.harness import condition
from tests.faults.checker.objects import deleting, labels_of, phase, seconds, status_of, uid_of
from tests.faults.checker.rules import Rules

_PENALTIES = ("resettingCount", "secondsRun", "pressureEvictions", "finishedAt")
_PROGRESS = ("kept", "verdict", "members")
# Times are stored in whole seconds, and a status write may wait.
_SLACK_PER_ATTEMPT, _SECONDS_TO_NOTICE = 2, 5
_SECONDS_PER = {"s": 1, "m": 60, "h": 3600}


class Inheritance(Rules):
    """A namesake and a rerun inherit nothing. The other rules, too, start them afresh."""

    def run_began(self, life):
        for field in () if life.is_copy else _PENALTIES:
            self.require(not status_of(life.wrapper, field), "inherit", life, f"it has {field}")

    def wrapper_changed(self, life, old):
        backs_off = condition(life.wrapper, "QuotaReserved").get("reason") == "BackingOff"
        fair = life.run.attempts or life.is_copy or not backs_off
        self.require(fair, "inherit", life, "it backs off before its first attempt")

    def attempt_began(self, life, last):
        entries = status_of(life.wrapper, "componentStatus", ())
        for field in _PROGRESS if life.run.attempts == 1 and not life.is_copy else ():
            blank = not any(entry.get(field) for entry in entries)
            self.require(blank, "inherit", life, f"a component starts with {field}")

    def at_rest(self, life):
        recorded = {entry.get("uid") for entry in status_of(life.wrapper, "componentStatus", ())}
        for uid in recorded - {None}:
            is_its_own = self.checker.life_of(uid) in (life, None)
            self.require(is_its_own, "inherit", life, "it has taken another's component")


class TimeLimit(Rules):
    def object_changed(self, life, change, old, new):
        if change == "ADDED" and new["kind"] in ("Job", "JobSet", "Stager", "Pod"):
            life.run.began_at = life.run.began_at or seconds(new["metadata"]["creationTimestamp"])

    def time_passed(self, life, seconds, watched):
        if not (limit := self._limit(life)):
            return
        run, deciding = life.run, life.deciding()
        pods = (pod for pod in life.live_pods() if life.parts[uid_of(pod)].component in deciding)
        running = [pod for pod in pods if phase(pod) == "Running"]
        run.seconds_run += seconds * bool(running)
        if watched and phase(life.wrapper) == "Running" and not all(map(deleting, running)):
            run.seconds_seen += seconds
            due = limit + _SLACK_PER_ATTEMPT * run.attempts + _SECONDS_TO_NOTICE
            self.require(run.seconds_seen <= due, "time limit", life, f"it outran {limit} s")

    def wrapper_changed(self, life, old):
        reason = condition(life.wrapper, "Unhealthy").get("reason")
        if phase(life.wrapper) == "Failed" != phase(old) and reason == "TimeLimit":
            self.witnessed["time limit"] += 1
            ran, limit = life.run.seconds_run, self._limit(life)
            slack = _SLACK_PER_ATTEMPT * life.run.attempts
            if not self.checker.is_told_the_time:
                ran, slack = _seconds_since_its_start(life), 1
            # A copy may have used its time on another cluster.
            used_up = life.is_copy or (limit and ran >= limit - slack)
            self.require(used_up, "time limit", life, f"it ran {ran:.0f} of {limit} s")

    def _limit(self, life):
        of_its_queue = self.checker.time_limits.get(labels_of(life.wrapper).get(K + "queue-name"))
        given = life.setting("timeLimit", of_its_queue or "0s")
        return int(given[:-1]) * _SECONDS_PER[given[-1]]


def _seconds_since_its_start(life):
    """By the objects' own times, the most that it can have run."""
    now = max(seconds(each["lastTransitionTime"]) for each in life.wrapper["status"]["conditions"])
    return now - (life.run.began_at or now)
