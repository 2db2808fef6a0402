"""Success needs finished work, and finished work is not done again."""

from tests.faults.checker.lives import completions
from tests.faults.checker.objects import (
    POD_INDEX,
    controller,
    deleting,
    identity,
    labels_of,
    name_of,
    phase,
    uid_of,
)
from tests.faults.checker.rules import Rules


class Evidence(Rules):
    """A pod that was told to stop has finished nothing, whatever its exit code."""

    def attempt_began(self, life, last):
        if last.retried or life.setting("keepProgress") == "false":
            life.run.done.clear()

    def object_changed(self, life, change, old, new):
        run = life.run
        if change != "ADDED":
            return
        if new["kind"] == "Pod":
            part = life.parts[uid_of(new)]
            run.unreplaced[part.component] = max(run.unreplaced[part.component] - 1, 0)
        elif new["kind"] in ("Job", "JobSet", "Stager") and not new["spec"].get("suspend"):
            # Only a Job that is created suspended can be given an earlier one's completions.
            run.done.pop(name_of(new), None)
            run.unreplaced.pop(name_of(new), None)

    def removal_began(self, life, obj):
        if uid_of(obj) in life.stop_times:
            life.run.unreplaced[life.parts[uid_of(obj)].component] += 1

    def pod_ended(self, life, pod):
        part = life.parts[uid_of(pod)]
        if phase(pod) != "Succeeded":
            return
        if life.ended_by_itself(pod):
            life.run.done[part.component].add(part.work)
            life.run.unreplaced[part.component] -= uid_of(pod) in life.stop_times
        else:
            self.witnessed["exit 0 when told to stop"] += 1

    def wrapper_changed(self, life, old):
        if phase(life.wrapper) == "Succeeded" != phase(old) and not life.attempt.cut_short:
            for name in life.deciding():
                lack = lack_of_evidence(life, name)
                self.require(not lack, "evidence", life, f"{name} succeeded {lack}")


def lack_of_evidence(life, name):
    component = life.deciding()[name]
    manifest, done, due = component["template"], len(life.run.done[name]), completions(component)
    if done < due:
        return f"on {done} of {due} pods"
    lacks_a_worker = _is_a_work_queue(manifest) and life.run.unreplaced[name] > 0
    return "without a worker that was stopped" if lacks_a_worker else ""


def _is_a_work_queue(manifest):
    return manifest["kind"] == "Job" and "completions" not in manifest["spec"]


class Repetition(Rules):
    """The rules once and kept."""

    def attempt_began(self, life, last):
        if life.run.attempts > 1 and not last.may_retry:
            life.attempt.kept = last.kept | last.finished_work

    def object_changed(self, life, change, old, new):
        attempt, what = life.attempt, identity(new)
        if change != "ADDED":
            return
        if new["kind"] == "Pod" and attempt.kept and not self.checker.is_around_a_kill(new):
            again = _repeats_kept_work(life, life.parts[uid_of(new)])
            self.require(not again, "kept", life, f"{what} ran again in a later attempt")
            self.witnessed["kept progress"] += 1
        if controller(new).get("kind") != "AppWrapper":
            return
        if POD_INDEX in labels_of(new):
            again = name_of(new) in attempt.finished_pods
            self.require(not again, "once", life, f"{what} ran again after it succeeded")
        elif new["kind"] != "PodGroup":
            self.require(what not in attempt.created, "once", life, f"{what} came twice")
            attempt.created.add(what)

    def removal_began(self, life, obj):
        if deleting(life.wrapper):
            # A foreground deletion can overtake the creation, and then removes the second one too.
            life.attempt.created.discard(identity(obj))

    def pod_ended(self, life, pod):
        if phase(pod) == "Succeeded" and uid_of(pod) not in life.stop_times:
            life.attempt.finished_pods.add(name_of(pod))
            part = life.parts[uid_of(pod)]
            if life.is_undisturbed() and _keeps_progress(life, part.component):
                life.attempt.finished_work.add(part)


def _keeps_progress(life, name):
    """By default, only a Job does that has more completions than pods."""
    manifest = life.deciding().get(name, {}).get("template", {"kind": None})
    if manifest["kind"] not in ("Pod", "PodTemplate", "Job") or _is_a_work_queue(manifest):
        return False
    spec = manifest.get("spec", {})
    in_waves = spec.get("completions", 0) > spec.get("parallelism", 1)
    return life.setting("keepProgress", str(in_waves).lower()) == "true"


def _repeats_kept_work(life, part):
    """A Job's pods that have no index repeat work if there are more of them than are left to do."""
    kept = [each for each in life.attempt.kept if each.component == part.component]
    if not kept or life.attempt.may_retry:
        return False
    active = (life.parts[uid_of(pod)] for pod in life.live_pods() if not deleting(pod))
    busy = {each for each in active if each.component == part.component}
    return part in kept or len(kept) + len(busy) > completions(life.deciding()[part.component])
