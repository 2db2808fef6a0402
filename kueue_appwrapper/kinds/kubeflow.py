"""Kubeflow's v1 training jobs, and the MPIJob."""

from collections.abc import Sequence

from kueue_appwrapper.k8s.manifest import Manifest, clone, dig, map_at
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod, count_running, count_succeeded
from kueue_appwrapper.kinds.base import (
    Finishes,
    MinCount,
    NameRule,
    PodSet,
    Ranks,
    Stops,
    Traits,
    is_brief,
    room_before,
)
from kueue_appwrapper.kinds.fields import check_length, count
from kueue_appwrapper.kinds.job import counted_by_their_jobs

_INDEX_LABEL = "training.kubeflow.org/replica-index"
_ROLE_LABEL = "training.kubeflow.org/job-role"
_TYPE_LABEL = "training.kubeflow.org/replica-type"
_LEADERS = ("master", "launcher")
_ROLE_ORDER = ("launcher", "chief", "master", "ps", "worker", "evaluator")
# The training operator's default. A PyTorchJob's workers run it until their master has an address.
_AWAIT_MASTER = {
    "name": "init-pytorch",
    "resources": {
        "requests": {"cpu": "50m", "memory": "10Mi"},
        "limits": {"cpu": "100m", "memory": "20Mi"},
    },
}


class _KubeflowJob(Finishes):
    success_type = "Succeeded"
    traits = Traits(
        passes_on_finalizers=True,
        priority_field=("spec", "runPolicy", "schedulingPolicy", "priorityClass"),
    )

    def __init__(self, roles_field: str) -> None:
        self._field = roles_field

    def _roles(self, manifest: Manifest) -> list[str]:
        """Return the roles in a fixed order, because the API server sorts map keys."""
        rank = {role: position for position, role in enumerate(_ROLE_ORDER)}
        given = map_at(manifest, "spec", self._field)
        check_length(given, "spec", self._field)
        roles = (role for role, spec in given.items() if spec is not None)
        return sorted(roles, key=lambda role: (rank.get(role.lower(), len(rank)), role))

    def _replicas(self, manifest: Manifest, role: str, default: int) -> int:
        return count(manifest, "spec", self._field, role, "replicas", default=default)

    def _path(self, role: str) -> str:
        return format_path("spec", self._field, role, "template")

    def name_rule(self, manifest: Manifest) -> NameRule:
        # Each pod's hostname or Service is called NAME-ROLE-INDEX.
        roles = zip(self._roles(manifest), self.pod_sets(manifest), strict=True)
        last = {role: max(pods.count - 1, 0) for role, pods in roles if pods.count}
        return NameRule(room_before(self._suffix(role, index) for role, index in last.items()))

    def _suffix(self, role: str, index: int) -> str:
        return f"-{role}-{index}"

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        # An MPIJob's launcher is a Job.
        return [*counted_by_their_jobs(stops), *super().miscounted(live, stops)]

    def stops_on_success(self, live: Manifest, pod: Pod, succeeded: Sequence[Pod]) -> bool:
        cleans = dig(live, "spec", "runPolicy", "cleanPodPolicy") in ("Running", "All")
        # An elastic job succeeds with any of its workers.
        elastic = dig(live, "spec", "elasticPolicy") is not None
        decided = any(elastic or p.labels.get(_ROLE_LABEL) in _LEADERS for p in succeeded)
        return decided and bool(cleans or dig(live, "metadata", "deletionTimestamp"))


class TrainingJob(_KubeflowJob):
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        pod_sets, roles = [], self._roles(manifest)
        awaited = manifest.get("kind") == "PyTorchJob" and "master" in map(str.lower, roles)
        for role in roles:
            replicas, works = self._replicas(manifest, role, default=1), role.lower() == "worker"
            pod_sets.append(
                PodSet(
                    self._path(role),
                    count=_elastic_peak(manifest, replicas) if works else replicas,
                    at_start=replicas,
                    ranks=Ranks(_INDEX_LABEL),
                    added_init_containers=(_AWAIT_MASTER,) if works and awaited else (),
                )
            )
        return pod_sets

    def _worker_role(self, manifest: Manifest) -> str:
        return next((role for role in self._roles(manifest) if role.lower() == "worker"), "")

    def min_count(self, manifest: Manifest) -> MinCount | None:
        if not (role := self._worker_role(manifest)):
            return None
        replicas = self._replicas(manifest, role, default=1)
        least = _elastic_floor(manifest, replicas)
        elastic = 0 < least < _elastic_peak(manifest, replicas)
        return MinCount(self._path(role), least, asked=False) if elastic else None

    def resized(self, manifest: Manifest, pods: int) -> Manifest:
        job, role = clone(manifest), self._worker_role(manifest)
        replicas = self._replicas(job, role, default=1)
        if pods < _elastic_peak(job, replicas):
            limits = {"minReplicas": _elastic_floor(job, replicas), "maxReplicas": pods}
            job["spec"]["elasticPolicy"] |= limits
            job["spec"][self._field][role]["replicas"] = min(replicas, pods)
        return job

    def deletes_itself(self, manifest: Manifest) -> bool:
        return is_brief(dig(manifest, "spec", "runPolicy", "ttlSecondsAfterFinished"))

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        # An elastic job runs with the workers that were scheduled, down to its minimum.
        spare = 0
        if role := self._worker_role(live):
            replicas = self._replicas(live, role, default=1)
            enough = max(_elastic_floor(live, replicas), count_running(_workers(pods)))
            spare = max(replicas - enough, 0)
        left = self.still_to_run(live, pods)
        return max(left - spare, min(left, 1))

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        left = max(self.pods_at_start(live) - count_succeeded(pods), 0)
        if dig(live, "spec", "enableDynamicWorker") is not True:
            return left
        # A TFJob continues without failed dynamic workers, but never ends if it has no other pod.
        lost = sum(pod.phase == "Failed" and not pod.deleting for pod in _workers(pods))
        return max(left - lost, min(left, 1))


def _workers(pods: Sequence[Pod]) -> list[Pod]:
    return [pod for pod in pods if pod.labels.get(_TYPE_LABEL) == "worker"]


def _elastic_floor(manifest: Manifest, replicas: int) -> int:
    most = count(manifest, "spec", "elasticPolicy", "maxReplicas", default=replicas)
    return count(manifest, "spec", "elasticPolicy", "minReplicas", default=most)


def _elastic_peak(manifest: Manifest, replicas: int) -> int:
    """Return the most workers at once. Only a policy with `metrics` gets an autoscaler."""
    if not dig(manifest, "spec", "elasticPolicy", "metrics"):
        return replicas
    least = count(manifest, "spec", "elasticPolicy", "minReplicas", default=replicas)
    return max(replicas, count(manifest, "spec", "elasticPolicy", "maxReplicas", default=least))


class MPIJob(_KubeflowJob):
    def holds_all_pods(self) -> bool:
        return False  # Only its launcher gets the finalizers of its template.

    def _suffix(self, role: str, index: int) -> str:
        return "-launcher" if role.lower() == "launcher" else super()._suffix(role, index)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        pod_sets = []
        for role in self._roles(manifest):
            if role.lower() == "launcher":
                pod_sets.append(PodSet(self._path(role), 1, 0 if _launcher_waits(manifest) else 1))
            else:
                n = self._replicas(manifest, role, default=0)
                first = int(dig(manifest, "spec", "runLauncherAsWorker") is True)
                ranks = Ranks(_INDEX_LABEL, first_index=first)
                pod_sets.append(PodSet(self._path(role), n, n, ranks))
        return pod_sets

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        workers = [pod for pod in pods if pod.labels.get(_ROLE_LABEL) == "worker"]
        launchers = [pod for pod in pods if pod.labels.get(_ROLE_LABEL) == "launcher"]
        size = self._replicas(live, "Worker", default=0)
        due = not _launcher_waits(live) or bool(launchers) or sum(p.ready for p in workers) >= size
        # A worker that ends is not replaced, whether it succeeded or failed.
        left = max(size - sum(pod.finished and not pod.deleting for pod in workers), 0)
        return left + (due and not count_succeeded(launchers))


def _launcher_waits(manifest: Manifest) -> bool:
    return bool(dig(manifest, "spec", "launcherCreationPolicy") == "WaitForWorkersReady")
