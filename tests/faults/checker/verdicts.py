"""A failure has a cause, a verdict is never erased, and the status says why."""

from tests.e2e.harness import condition
from tests.faults.checker.objects import (
    ENDED,
    POD_INDEX,
    controller,
    deleting,
    has_ended,
    holds,
    is_silent,
    is_taken_back,
    labels_of,
    name_of,
    phase,
    status_of,
    terminations,
    uid_of,
)
from tests.faults.checker.rules import Rules
from tests.faults.checker.work import lack_of_evidence

_SIGNALS = {137, 143}
_JUDGED_ELSEWHERE = ("DependencyFailed", "TimeLimit")
_EXPLAINED_BY = {"Suspended": "QuotaReserved", "Failed": "Unhealthy", "Resetting": "Unhealthy"}


class Blame(Rules):
    """The rules healthy, verdict and explanation."""

    def removal_began(self, life, obj):
        """Note deletions by others. The operator stores its intent before it deletes anything."""
        ours = deleting(life.wrapper) or holds(life.wrapper, "DeletingResources")
        if not (ours or has_ended(obj) or holds(obj, "DisruptionTarget")):
            life.attempt.may_retry |= obj["kind"] != "PodGroup"
            life.attempt.may_fail |= _is_a_component(obj)
            life.attempt.cut_short |= is_silent(obj)

    def pod_ended(self, life, pod):
        if life.ended_by_itself(pod) and _exit_codes(pod) - _SIGNALS:
            life.attempt.may_retry = True
            life.attempt.may_fail |= _is_terminal(life, pod)

    def wrapper_changed(self, life, old):
        new, attempt = life.wrapper, life.attempt
        if status_of(new, "rerun") > status_of(old, "rerun"):
            return
        entered = phase(new) if phase(new) != phase(old) else None
        used = life.retries
        before = used if life.is_copy and not phase(old) else status_of(old, "resettingCount")
        limit, cause = int(life.setting("retryLimit", 3)), condition(new, "Unhealthy")
        if entered:
            self.witnessed[entered] += 1
            final = phase(old) in ENDED and entered != "Terminating" and not is_taken_back(new)
            self.require(not final, "verdict", life, f"it went from {phase(old)} to {entered}")
        attempt.retried |= used != before
        failed = entered == "Failed" and cause.get("reason") not in _JUDGED_ELSEWHERE
        why = cause.get("message")
        if used != before or failed:
            self.require(attempt.may_retry, "healthy", life, f"it was blamed for nothing: {why}")
            self.require(before <= used <= limit, "verdict", life, f"it has used {used} retries")
        if failed:
            earned = used == limit or attempt.may_fail
            self.require(earned, "verdict", life, f"it failed with retries to spare: {why}")

    def at_rest(self, life):
        if life.gone:
            return
        self.require(phase(life.wrapper), "explanation", life, "it has no phase")
        if kind := _EXPLAINED_BY.get(phase(life.wrapper)):
            message = condition(life.wrapper, kind).get("message")
            self.require(message, "explanation", life, f"{kind} says nothing")


class Erasure(Rules):
    """What components had reached before anything disturbed the attempt decides how it ends."""

    def object_changed(self, life, change, old, new):
        name = name_of(new)
        if new["kind"] == "Job" and has_ended(new) and not has_ended(old):
            self._note(life, name, "Succeeded" if holds(new, "Complete") else "Failed")
        if new["kind"] == "Job" and holds(new, "SuccessCriteriaMet"):
            # The Job has outlived the pod with the terminal code.
            self._forget(life, name, "Terminal")

    def pod_ended(self, life, pod):
        name, is_ours = life.parts[uid_of(pod)].component, _is_ours(pod)
        if uid_of(pod) in life.stop_times:
            return
        if _is_terminal(life, pod):
            self._note(life, name, "Terminal")
        elif is_ours and phase(pod) == "Succeeded":
            self._note(life, name, "Succeeded")
        elif _is_a_component(pod) and _exit_codes(pod) - _SIGNALS:
            self._note(life, name, "Failed")

    def removal_began(self, life, obj):
        if obj["kind"] == "Pod" and not _is_ours(obj) and phase(life.wrapper) == "Running":
            # Its exit code goes with it, perhaps before the operator could read it.
            name = life.parts[uid_of(obj)].component
            self._forget(life, name, "Terminal")

    def _note(self, life, name, verdict):
        if not (life.is_undisturbed() and name in life.deciding()):
            return
        if verdict != "Succeeded" or not lack_of_evidence(life, name):
            life.attempt.verdicts.setdefault(name, verdict)

    def _forget(self, life, name, verdict):
        if life.attempt.verdicts.get(name) == verdict:
            del life.attempt.verdicts[name]

    def wrapper_changed(self, life, old):
        if phase(life.wrapper) == "Failed" != phase(old) and _has_succeeded(life, life.attempt):
            self.require(False, "erased", life, "it had succeeded, and was failed")

    def attempt_began(self, life, last):
        if life.run.attempts == 1:
            return
        self.require(not _has_succeeded(life, last), "erased", life, "it succeeded and ran again")
        # A failure that comes with a disruption is taken to follow from it.
        reached = () if last.disrupted else last.verdicts.values()
        self.require("Terminal" not in reached, "erased", life, "it ran after a terminal exit code")
        free = "Failed" in reached and not last.retried
        self.require(not free, "erased", life, "it failed, and ran again without using a retry")


def _has_succeeded(life, attempt):
    verdicts = {attempt.verdicts.get(name) for name in life.deciding()}
    return verdicts == {"Succeeded"} and not attempt.may_retry


def _is_ours(obj):
    return controller(obj).get("kind") == "AppWrapper"


def _is_a_component(obj):
    return _is_ours(obj) and obj["kind"] != "PodGroup" and POD_INDEX not in labels_of(obj)


def _exit_codes(pod):
    return {end["exitCode"] for end in terminations(pod)} - {0}


def _is_terminal(life, pod):
    return life.setting("terminalExitCodes") in map(str, _exit_codes(pod))
