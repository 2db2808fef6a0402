"""The batch/v1 Job."""

import math
from collections.abc import Iterable, Mapping, Sequence

from kueue_appwrapper.api.keys import JOB_FINALIZER, KUEUE_PREFIX
from kueue_appwrapper.k8s.indexes import count_indexes, format_indexes, index_set
from kueue_appwrapper.k8s.manifest import Manifest, clone, dig, is_true, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.paths import Step, format_path
from kueue_appwrapper.k8s.pods import NODE_RESTARTED, Pod, count_active, count_succeeded
from kueue_appwrapper.kinds.base import (
    Finishes,
    MinCount,
    NameRule,
    PodSet,
    Ranks,
    Stops,
    SuspendsInPlace,
    Traits,
    room_before,
)
from kueue_appwrapper.kinds.fields import (
    MalformedError,
    count,
    optional_count,
)

INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
_PATH = format_path("spec", "template")
_MIN_PARALLELISM = f"{KUEUE_PREFIX}job-min-parallelism"
_ALL_AT_ONCE = f"{KUEUE_PREFIX}job-completions-equal-parallelism"
_ON_DISRUPTION = [{"type": "DisruptionTarget", "status": "True"}]
# Seconds around a failure in which a controller deletes the failed pod's siblings.
_SOON_AFTER = 60.0


def job_size(manifest: Manifest, *spec: Step) -> tuple[int, int]:
    """Return how many pods run at once, and how many must succeed, for the Job spec at `spec`."""
    parallelism = count(manifest, *spec, "parallelism", default=1)
    completions = count(manifest, *spec, "completions", default=parallelism)
    return min(parallelism, completions), completions


def still_needed(size: tuple[int, int], done: int) -> int:
    at_once, completions = size
    return min(at_once, max(completions - done, 0))


def _done(live: Manifest) -> int:
    """Count the completions that will never be run again."""
    status = map_at(live, "status")
    if _is_indexed(live):
        return count_indexes(text_at(status, "completedIndexes"), text_at(status, "failedIndexes"))
    return count(status, "succeeded", default=0)


def _is_indexed(job: Manifest) -> bool:
    return bool(dig(job, "spec", "completionMode") == "Indexed")


def _index(pod: Pod) -> int | None:
    return whole_number(pod.annotations.get(INDEX_LABEL) or pod.labels.get(INDEX_LABEL))


def _indexes(pods: Iterable[Pod]) -> set[int]:
    return {index for pod in pods if (index := _index(pod)) is not None}


def _last_of_each(pods: Iterable[Pod]) -> Iterable[Pod]:
    """Return each index's latest pod, which decides whether the index has failed for good."""
    return {_index(pod): pod for pod in sorted(pods, key=lambda pod: pod.created_at)}.values()


def _meets_success_policy(live: Manifest, done: set[int]) -> bool:
    for rule in maps_at(live, "spec", "successPolicy", "rules"):
        wanted = index_set(text_at(rule, "succeededIndexes"))
        if len(done & wanted if wanted else done) >= (rule.get("succeededCount") or len(wanted)):
            return True
    return False


def counted_by_their_jobs(stops: Stops) -> list[Pod]:
    """Return the pods that a child Job may have counted. We judge by its other pods alone."""
    failures = [p.ended_at for p in stops.pods if p.has_failed and p.deleting and p.ended_at]
    replaced = {(p.controller, _index(p)) for p in stops.pods if p.active or p.succeeded}

    def follows_a_failure(pod: Pod) -> bool:
        end = pod.ended_at or math.inf
        return any(end - pod.termination_grace - _SOON_AFTER <= at <= end for at in failures)

    return [
        pod
        for pod in stops.cut_short
        if pod.controller and pod.controller[:2] == ("batch/v1", "Job")
        if pod.disruption or not follows_a_failure(pod)
        if _index(pod) is None or (pod.controller, _index(pod)) not in replaced
    ]


class BatchJob(Finishes, SuspendsInPlace):
    traits = Traits(
        passes_on_finalizers=True,
        size_field="parallelism",
        routine_status=("active", "ready", "startTime", "terminating", "uncountedTerminatedPods"),
    )

    def name_rule(self, manifest: Manifest) -> NameRule:
        # The name is a label of each pod, and part of an indexed pod's hostname.
        indexed = _is_indexed(manifest)
        suffixes = [f"-{max(self.completions(manifest) - 1, 0)}"] if indexed else []
        unlabelled = not indexed and dig(manifest, "spec", "manualSelector") is True
        return NameRule(253 if unlabelled else room_before(suffixes), names_a_service=False)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        at_once, _ = job_size(manifest, "spec")
        indexed = _is_indexed(manifest)
        return [PodSet(_PATH, at_once, at_once, Ranks(INDEX_LABEL, in_use=indexed))]

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        # We can see a pod succeed before the Job's status counts it.
        done = max(_done(live), count_succeeded(pods))
        if is_true(live, "FailureTarget"):
            # If no pods were expected, a Job that is about to fail would count as ready.
            return max(count_active(pods), 1)
        draining = done > 0 and optional_count(live, "spec", "completions") is None
        if draining or is_true(live, "SuccessCriteriaMet"):
            return count_active(pods)
        return still_needed(job_size(live, "spec"), done)

    def completions(self, manifest: Manifest) -> int:
        return job_size(manifest, "spec")[1]

    def outlives_a_failed_pod(self, manifest: Manifest) -> bool:
        return bool(dig(manifest, "spec", "backoffLimit") != 0)

    def failures(self, live: Manifest) -> int:
        return count(live, "status", "failed", default=0)

    def replaces_pods_until_success(self, live: Manifest) -> bool:
        return dig(live, "spec", "completions") is None and job_size(live, "spec")[0] > 1

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        status, real = map_at(live, "status"), stops.succeeded
        if self.replaces_pods_until_success(live):
            short = count_active(stops.pods) + len(real) < job_size(live, "spec")[0]
            return [p for p in stops.stopped if short and _done(live) and p.phase != "Pending"]
        tracked = [pod for pod in stops.cut_short if JOB_FINALIZER in pod.finalizers]
        if not _is_indexed(live):
            # The Job says only how many have succeeded, which may be more than we can account for.
            counting = dig(status, "uncountedTerminatedPods", "succeeded") or ()
            counted = sum(p.uid not in counting and JOB_FINALIZER not in p.finalizers for p in real)
            too_many = _done(live) > counted
            return [p for p in stops.cut_short if too_many or p.uid in counting or p in tracked]
        if _meets_success_policy(live, self.progress(live, stops)):
            return []
        done, failed = (index_set(text_at(status, f"{e}Indexes")) for e in ("completed", "failed"))
        wrong = (done | _indexes(tracked)) - _indexes(real)
        # No pod failure policy can tell a reboot from the pod's own failure.
        rebooted = (pod for pod in _last_of_each(stops.pods) if pod.disruption == NODE_RESTARTED)
        return [
            *(pod for pod in stops.cut_short if _index(pod) in wrong),
            *(pod for pod in rebooted if _index(pod) in failed),
        ]

    def progress(self, live: Manifest, stops: Stops) -> set[int]:
        if _is_indexed(live):
            counted = index_set(text_at(live, "status", "completedIndexes"))
            return (counted - _indexes(stops.cut_short)) | _indexes(stops.succeeded)
        doubtful = sum(JOB_FINALIZER not in pod.finalizers for pod in stops.cut_short)
        return set(range(max(_done(live) - doubtful, len(stops.succeeded))))

    def given_up(self, live: Manifest, stops: Stops) -> set[int]:
        failed = index_set(text_at(live, "status", "failedIndexes"))
        return failed - _indexes(pod for pod in _last_of_each(stops.pods) if pod.stopped)

    def restoration(self, live: Manifest, done: set[int], failed: set[int]) -> Manifest | None:
        # A partial admission may have fewer completions than the last.
        done, failed = ({i for i in each if i < self.completions(live)} for each in (done, failed))
        if len(done | failed) <= _done(live):
            return None
        status: Manifest = {"succeeded": len(done)}
        if _is_indexed(live):
            status["completedIndexes"] = format_indexes(done)
        return status | ({"failedIndexes": format_indexes(failed)} if failed else {})

    def ignores_disruptions(self, live: Manifest) -> bool:
        first = next(iter(maps_at(live, "spec", "podFailurePolicy", "rules")), {})
        return (first.get("action"), first.get("onPodConditions")) == ("Ignore", _ON_DISRUPTION)

    def reclaimable(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        size = job_size(manifest, "spec")
        return {_PATH: size[0] - still_needed(size, _done(live))}

    def min_count(self, manifest: Manifest) -> MinCount | None:
        if (given := dig(manifest, "metadata", "annotations", _MIN_PARALLELISM)) is None:
            return None
        at_once, pods = job_size(manifest, "spec")[0], whole_number(str(given))
        if not pods or pods >= at_once:
            problem = f"expected a number above 0, and below the {at_once} that it runs at once"
            raise MalformedError(f"template.metadata.annotations[{_MIN_PARALLELISM}]", problem)
        return MinCount(_PATH, pods, asked=True)

    def resized(self, manifest: Manifest, pods: int) -> Manifest:
        job = clone(manifest)
        annotations = job["metadata"]["annotations"]
        # Kueue's webhook refuses a Job whose minimum is not below its parallelism.
        annotations.pop(_MIN_PARALLELISM, None)
        job["spec"]["parallelism"] = pods
        if str(annotations.get(_ALL_AT_ONCE)).lower() in ("true", "t", "1"):
            job["spec"]["completions"] = pods
        return job

    def has_stopped(self, live: Manifest) -> bool:
        stopped = is_true(live, "Suspended") or is_true(live, "SuccessCriteriaMet")
        return dig(live, "spec", "suspend") is True and stopped

    def is_failing(self, live: Manifest) -> bool:
        # Kubernetes 1.34 cannot end a Job that was suspended before it had a start time.
        return is_true(live, "FailureTarget")

    def resumption(
        self, live: Manifest, rendered: Manifest, templates: Mapping[str, Manifest]
    ) -> tuple[Manifest, str]:
        if dig(live, "status", "startTime"):
            # Kubernetes lets only a Job that has no start time be placed anew.
            return {"status": {"startTime": None}}, "status"
        # A partial admission may have another size than the last.
        size = {
            key: v for key in ("parallelism", "completions") if (v := rendered["spec"].get(key))
        }
        return {"spec": {"suspend": False, "template": templates[_PATH]} | size}, ""

    def outlast_disruptions(self, manifest: Manifest) -> None:
        spec = manifest["spec"]
        restarts = dig(spec, "template", "spec", "restartPolicy") != "Never"
        # Kubernetes refuses a pod failure policy in these two cases.
        if not (restarts or spec.get("podReplacementPolicy") == "TerminatingOrFailed"):
            rule = clone({"action": "Ignore", "onPodConditions": _ON_DISRUPTION})
            spec["podFailurePolicy"] = {
                "rules": [rule, *maps_at(spec, "podFailurePolicy", "rules")]
            }
