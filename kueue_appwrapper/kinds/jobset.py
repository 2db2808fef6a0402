"""The JobSet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.kinds.base import (
    Finishes,
    NameRule,
    PodSet,
    Ranks,
    Stops,
    Traits,
    room_before,
)
from kueue_appwrapper.kinds.fields import count, entries
from kueue_appwrapper.kinds.job import INDEX_LABEL, counted_by_their_jobs, job_size, still_needed

_JOB_INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
_STAGE_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
_RESTART_LABEL = "jobset.sigs.k8s.io/restart-attempt"
_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"


@dataclass(frozen=True)
class _Stage:
    """One entry of `replicatedJobs`."""

    name: str
    path: str
    jobs: int
    size: tuple[int, int]
    waits_for: tuple[tuple[str, str], ...]
    leaders_first: bool


def _stages(manifest: Manifest) -> list[_Stage]:
    in_order = dig(manifest, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder"
    stages: list[_Stage] = []
    for steps, entry in entries(manifest, "spec", "replicatedJobs"):
        waits = [(text_at(d, "name"), text_at(d, "status")) for d in maps_at(entry, "dependsOn")]
        if in_order and stages:
            waits.append((stages[-1].name, "Ready"))
        annotations = map_at(manifest, "metadata", "annotations") | map_at(
            entry, "template", "metadata", "annotations"
        )
        stages.append(
            _Stage(
                name=text_at(entry, "name"),
                path=format_path(*steps, "template", "spec", "template"),
                jobs=count(manifest, *steps, "replicas", default=1),
                size=job_size(manifest, *steps, "template", "spec"),
                waits_for=tuple(waits),
                leaders_first=_EXCLUSIVE in annotations and _NODE_SELECTOR not in annotations,
            )
        )
    return stages


def _jobs_in(live: Manifest, stage: str, *states: str) -> int:
    reports = (r for r in maps_at(live, "status", "replicatedJobsStatus") if r.get("name") == stage)
    return sum(count(report, state, default=0) for report in reports for state in states)


def _can_restart(manifest: Manifest) -> bool:
    rules = maps_at(manifest, "spec", "failurePolicy", "rules")
    unlimited = any(text_at(rule, "action").endswith("IgnoreMaxRestarts") for rule in rules)
    return unlimited or count(manifest, "spec", "failurePolicy", "maxRestarts", default=0) > 0


def _name_suffixes(manifest: Manifest) -> Iterator[str]:
    """Yield the longest that the names of each entry's Jobs and pods can end with."""
    for steps, entry in entries(manifest, "spec", "replicatedJobs"):
        jobs = count(manifest, *steps, "replicas", default=1)
        suffix = f"-{text_at(entry, 'name')}-{max(jobs - 1, 0)}"
        completions = count(manifest, *steps, "template", "spec", "completions", default=0)
        indexed = dig(entry, "template", "spec", "completionMode") in (None, "Indexed")
        yield f"{suffix}-{completions - 1}-abcde" if indexed and completions else suffix


class JobSet(Finishes):
    success_type = "Completed"
    traits = Traits(passes_on_finalizers=True)

    def name_rule(self, manifest: Manifest) -> NameRule:
        return NameRule(room_before(_name_suffixes(manifest)))

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        pod_sets = []
        for stage in _stages(manifest):
            per_job = stage.size[0]
            first = min(per_job, 1) if stage.leaders_first else per_job
            ranks = Ranks(INDEX_LABEL, _JOB_INDEX_LABEL, stage.jobs)
            at_start = 0 if stage.waits_for else stage.jobs * first
            pod_sets.append(PodSet(stage.path, stage.jobs * per_job, at_start, ranks))
        return pod_sets

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return self._due(live, pods, trust_readiness=True)

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return self._due(live, pods, trust_readiness=False)

    def _due(self, live: Manifest, pods: Sequence[Pod], trust_readiness: bool) -> int:
        # A Job's readiness accounts for deleted succeeded pods, but lags when a pod dies.
        stages = _stages(live)
        jobs = {stage.name: stage.jobs for stage in stages}
        total = 0
        for stage in stages:
            own = [pod for pod in pods if pod.labels.get(_STAGE_LABEL) == stage.name]
            waiting = any(
                _jobs_in(live, name, "succeeded", *(["ready"] if state == "Ready" else []))
                < jobs.get(name, 0)
                for name, state in stage.waits_for
            )
            ready = _jobs_in(live, stage.name, "ready", "succeeded") >= stage.jobs
            if waiting or (ready and trust_readiness):
                total += count_active(own)
            else:
                total += _unfinished(stage, own, _jobs_in(live, stage.name, "succeeded"))
        return total

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        restarts = count(live, "status", "restarts", default=0)
        return [
            pod
            for pod in counted_by_their_jobs(stops)
            if (whole_number(pod.labels.get(_RESTART_LABEL)) or 0) >= restarts
            if pod.disruption or not _done_without(live, pod, stops)
        ]

    def reclaimable(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        # A restart runs finished Jobs again.
        if _can_restart(manifest):
            return {}
        return {s.path: _jobs_in(live, s.name, "succeeded") * s.size[0] for s in _stages(manifest)}


def _done_without(live: Manifest, pod: Pod, stops: Stops) -> bool:
    """Whether a success policy, its Job's or the JobSet's, may have had the pod deleted."""
    stage, policy = pod.labels.get(_STAGE_LABEL), map_at(live, "spec", "successPolicy")
    entry = next((e for e in maps_at(live, "spec", "replicatedJobs") if e.get("name") == stage), {})
    same_job = [p.controller == pod.controller for p in stops.succeeded]
    if dig(entry, "template", "spec", "successPolicy") and any(same_job):
        return True
    if stops.success_at is None:
        return False
    is_target = stage in (policy.get("targetReplicatedJobs") or [stage])
    return not is_target or (policy.get("operator") == "Any" and not all(same_job))


def _unfinished(stage: _Stage, pods: Sequence[Pod], finished_jobs: int) -> int:
    done = Counter(pod.labels.get(_JOB_INDEX_LABEL) for pod in pods if pod.phase == "Succeeded")
    untouched = max(stage.jobs - len(done), 0) * stage.size[0]
    by_pods = untouched + sum(still_needed(stage.size, n) for n in done.values())
    return min(by_pods, (stage.jobs - finished_jobs) * stage.size[0])
