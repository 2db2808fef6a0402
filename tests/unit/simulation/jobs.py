"""Kubernetes' Job controller, simulated after its 1.35 source. It has no back-off.

By default a pod counts as failed once it is being deleted, unless the controller first sees it
succeeded. With a pod failure policy it waits for the pod's end, so an exit with 0 always counts.
"""

from functools import partial

from kueue_appwrapper.k8s.indexes import format_indexes, index_set
from kueue_appwrapper.k8s.manifest import controller_reference, ref_of
from tests.faults.checker.objects import (
    ENDED,
    JOB_INDEX,
    controller,
    deleting,
    has_ended,
    holds,
    name_of,
    phase,
    status_of,
    terminations,
    uid_of,
)
from tests.unit.simulation.apiserver import finalizers

_TRACKING = "batch.kubernetes.io/job-tracking"
_UNCOUNTED = "uncountedTerminatedPods"


def job_controller(server):
    pods = {uid_of(job): [] for job in server.all("Job") if not has_ended(job)}
    for pod in server.all("Pod"):
        if (owner := controller(pod).get("uid")) in pods:
            pods[owner].append(pod)
        elif _TRACKING in finalizers(pod):
            yield partial(server.drop_finalizer, pod, _TRACKING)
    for job in server.all("Job"):
        if not has_ended(job):
            yield from _Sync(server, job, pods[uid_of(job)]).writes()
        elif "ttlSecondsAfterFinished" in job["spec"] and not deleting(job):
            yield partial(server.delete, job, "Foreground")


class _Sync:
    def __init__(self, server, job, pods):
        self.server, self.job, self.spec = server, job, job["spec"]
        self.tracked = [pod for pod in pods if _TRACKING in finalizers(pod)]
        self.unfinished = [pod for pod in pods if phase(pod) not in ENDED]
        self.active = [pod for pod in self.unfinished if not deleting(pod)]
        self.is_indexed = self.spec.get("completionMode") == "Indexed"
        self.indexes = index_set(status_of(job, "completedIndexes", ""))
        policy = self.spec.get("podReplacementPolicy")
        self.awaits_ends = "podFailurePolicy" in self.spec or policy == "Failed"

    def writes(self):
        if counting := list(self._count()):
            return counting
        job, spec, succeeded = self.job, self.spec, status_of(self.job, "succeeded")
        if holds(job, "FailureTarget") or holds(job, "SuccessCriteriaMet"):
            return self._end()
        if status_of(job, "failed") > spec.get("backoffLimit", 6):
            return [self._set("FailureTarget", True, "BackoffLimitExceeded")]
        if succeeded >= spec.get("completions", 1) and not self.active:
            return [self._set("SuccessCriteriaMet", True, "CompletionsReached")]
        return [] if deleting(job) else self._manage(succeeded)

    def _count(self):
        """A pod is listed as uncounted, then loses its finalizer, and is only then counted."""
        listed = {"succeeded": [], "failed": []} | status_of(self.job, _UNCOUNTED, {})
        tracked, status = set(map(uid_of, self.tracked)), {}
        uncounted = {tally: [u for u in uids if u in tracked] for tally, uids in listed.items()}
        for tally, uids in listed.items():
            if gone := len(uids) - len(uncounted[tally]):
                status[tally] = status_of(self.job, tally) + gone
        over, indexes = [pod for pod in self.tracked if self._is_over(pod)], set(self.indexes)
        for pod in (p for p in over if not any(uid_of(p) in uids for uids in listed.values())):
            if phase(pod) == "Succeeded" and self.is_indexed:
                indexes.add(_index(pod))
            elif phase(pod) == "Succeeded":
                uncounted["succeeded"].append(uid_of(pod))
            elif self._has_failed(pod) and not self._is_ignored(pod):
                uncounted["failed"].append(uid_of(pod))
        if indexes != self.indexes:
            completed = format_indexes(indexes)
            status |= {"completedIndexes": completed, "succeeded": len(indexes)}
        if status or uncounted != listed:
            yield partial(self.server.change, self.job, status=status | {_UNCOUNTED: uncounted})
        else:
            yield from (partial(self.server.drop_finalizer, pod, _TRACKING) for pod in over)

    def _is_over(self, pod):
        """A Job that is being deleted lets all its pods go, and counts none that still runs."""
        return phase(pod) == "Succeeded" or self._has_failed(pod) or deleting(self.job)

    def _has_failed(self, pod):
        is_failing = holds(self.job, "FailureTarget")
        return phase(pod) == "Failed" or (deleting(pod) and (is_failing or not self.awaits_ends))

    def _is_ignored(self, pod):
        """Only rules that ignore a failure are simulated."""
        codes = {end["exitCode"] for end in terminations(pod)}
        for rule in self.spec.get("podFailurePolicy", {}).get("rules", ()):
            assert rule["action"] == "Ignore"
            if any(holds(pod, each["type"]) for each in rule.get("onPodConditions", ())):
                return True
            if codes.intersection(rule.get("onExitCodes", {}).get("values", ())):
                return True
        return False

    def _end(self):
        if self.unfinished:
            return [partial(self.server.delete, pod) for pod in self.active]
        if holds(self.job, "FailureTarget"):
            return [self._set("Failed", True, "BackoffLimitExceeded")]
        return [self._set("Complete", True, "CompletionsReached")]

    def _manage(self, succeeded):
        job, spec, active = self.job, self.spec, len(self.active)
        if suspended := spec.get("suspend", False):
            wanted = 0
        elif "completions" in spec:
            wanted = min(spec["parallelism"], max(spec["completions"] - succeeded, 0))
        else:
            wanted = active if succeeded else spec["parallelism"]
        if active > wanted:
            return [partial(self._scale_down, self.active[wanted:])]
        if (missing := wanted - len(self.unfinished if self.awaits_ends else self.active)) > 0:
            # It creates them in one sync, which matters only to a work queue.
            return [partial(self._create, 1 if "completions" in spec else missing)]
        if suspended != holds(job, "Suspended"):
            return [
                self._set("Suspended", suspended, "JobSuspended" if suspended else "JobResumed")
            ]
        if not (suspended or status_of(job, "startTime")):
            return [partial(self.server.change, job, status={"startTime": self.server.timestamp()})]
        return []

    def _scale_down(self, pods):
        """A pod that the Job no longer wants is not counted, however it ends."""
        for pod in pods:
            self.server.drop_finalizer(pod, _TRACKING)
            self.server.delete(pod)

    def _create(self, count):
        template = self.spec["template"]
        metadata = template["metadata"] | {
            "generateName": name_of(self.job) + "-",
            "ownerReferences": [controller_reference(ref_of(self.job))],
            "finalizers": [*finalizers(template), _TRACKING],
        }
        if self.is_indexed:
            busy = self.unfinished if self.awaits_ends else self.active
            free = set(range(self.spec["completions"])) - self.indexes - set(map(_index, busy))
            for field in ("labels", "annotations"):
                metadata[field] = metadata.get(field, {}) | {JOB_INDEX: str(min(free))}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        for _ in range(count):
            self.server.create(pod)

    def _set(self, *change):
        return partial(self.server.set_conditions, self.job, change)


def _index(pod):
    return int(pod["metadata"]["annotations"][JOB_INDEX])
