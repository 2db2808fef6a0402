"""The batch/v1 Job."""

from collections.abc import Mapping, Sequence

from kueue_appwrapper.api.keys import KUEUE_PREFIX
from kueue_appwrapper.k8s.indexes import count_indexes
from kueue_appwrapper.k8s.manifest import Manifest, clone, dig, is_true, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.paths import Step, format_path
from kueue_appwrapper.k8s.pods import Pod, count_active, count_succeeded
from kueue_appwrapper.kinds.base import (
    Finishes,
    MinCount,
    NameRule,
    PodSet,
    Ranks,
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
    if dig(live, "spec", "completionMode") == "Indexed":
        return count_indexes(text_at(status, "completedIndexes"), text_at(status, "failedIndexes"))
    return count(status, "succeeded", default=0)


class BatchJob(Finishes, SuspendsInPlace):
    traits = Traits(
        size_field="parallelism",
        routine_status=("active", "ready", "startTime", "terminating", "uncountedTerminatedPods"),
    )

    def name_rule(self, manifest: Manifest) -> NameRule:
        # The name is a label of each pod, and part of an indexed pod's hostname.
        indexed = dig(manifest, "spec", "completionMode") == "Indexed"
        suffixes = [f"-{max(self.completions(manifest) - 1, 0)}"] if indexed else []
        unlabelled = not indexed and dig(manifest, "spec", "manualSelector") is True
        return NameRule(253 if unlabelled else room_before(suffixes), names_a_service=False)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        at_once, _ = job_size(manifest, "spec")
        indexed = dig(manifest, "spec", "completionMode") == "Indexed"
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
            rule = {
                "action": "Ignore",
                "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
            }
            spec["podFailurePolicy"] = {
                "rules": [rule, *maps_at(spec, "podFailurePolicy", "rules")]
            }
