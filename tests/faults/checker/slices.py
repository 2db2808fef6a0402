"""The quota of an elastic Job follows its size, and its size outlasts an attempt."""

from tests.builders import K
from tests.faults.checker.objects import (
    allowance,
    controller,
    deleting,
    has_ended,
    holds,
    is_elastic,
    is_gated,
    labels_of,
    name_of,
    phase,
    replaces,
    reserved,
    status_of,
    uid_of,
)
from tests.faults.checker.rules import Rules


class Slices(Rules):
    """The rules slices, growth, shrinking and size."""

    def __init__(self, checker):
        super().__init__(checker)
        self._sizes = {}
        """By life and name, the run and the parallelism that the operator must have seen."""

    def workload_changed(self, life, change, old, new):
        self.witnessed["growth"] += bool(replaces(new)) and reserved(new) and not reserved(old)
        if reserved(old) and reserved(new) and is_elastic(new):
            self.witnessed["shrinking"] += old["spec"]["podSets"] != new["spec"]["podSets"]
            evicted = holds(new, "Evicted") and not holds(old, "Evicted")
            self.witnessed["eviction between slices"] += evicted and bool(_pending(life))
        self.require(len(_pending(life)) <= 1, "slices", life, "two wait to replace its Workload")

    def object_changed(self, life, change, old, new):
        if new["kind"] != "Job" or not is_elastic(new):
            return
        key, size = (life, name_of(new)), new["spec"]["parallelism"]
        run, seen = self._sizes.get(key, (None, size))
        if change == "ADDED" and run is life.run:
            self.require(size == seen, "size", life, f"{key[1]} came back with {size}, not {seen}")
        elif size != old["spec"]["parallelism"]:
            self._sizes.pop(key, None)

    def at_rest(self, life):
        if life.gone:
            return
        holding, runs = list(filter(reserved, life.workloads.values())), _runs(life)
        self.require(len(holding) <= 1, "slices", life, "it is charged twice")
        self.require(runs or not _pending(life), "slices", life, "it grows, and does not run")
        for job in life.objects.values() if runs and holding else ():
            if job["kind"] == "Job" and is_elastic(job) and not (has_ended(job) or deleting(job)):
                self._sizes[life, name_of(job)] = life.run, job["spec"]["parallelism"]
                self._check_size(life, job, holding[0])

    def _check_size(self, life, job, workload):
        pods = [pod for pod in life.live_pods() if controller(pod).get("uid") == uid_of(job)]
        paid = allowance(workload).get(labels_of(job["spec"]["template"])[K + "podset"], 0)
        using = sum(not is_gated(pod) for pod in pods)
        left = job["spec"]["completions"] - status_of(job, "succeeded")
        needed = max(min(job["spec"]["parallelism"], left), using)
        self.require(paid <= needed, "shrinking", life, f"it holds {paid} pods for {needed}")
        if any(is_gated(pod) and not deleting(pod) for pod in pods):
            self.require(using >= paid, "growth", life, "a pod that has quota stays gated")
        if paid < needed:
            self.witnessed["waiting growth"] += 1
            waits = _pending(life) and holds(life.wrapper, "Resizing")
            self.require(waits, "growth", life, f"it has {paid} of {needed}, and does not say so")


def _runs(life):
    return phase(life.wrapper) == "Running" and not holds(life.wrapper, "DeletingResources")


def _pending(life):
    """The slices that wait to take over the quota of another."""
    unfinished = {name_of(w): w for w in life.workloads.values() if not holds(w, "Finished")}
    return [w for w in unfinished.values() if replaces(w) in unfinished and not reserved(w)]
