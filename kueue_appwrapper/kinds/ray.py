"""RayCluster, RayJob and RayService."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    clone,
    condition_of,
    dig,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.paths import PathError, format_path, pod_template_at
from kueue_appwrapper.k8s.pods import Pod, count_active, count_running
from kueue_appwrapper.kinds.base import Finishes, Kind, NameRule, PodSet, Stops, Traits
from kueue_appwrapper.kinds.fields import count, entries, verdict_in, verdict_of

_NODE_TYPE_LABEL = "ray.io/node-type"
_SUBMITTER_PATH = format_path("spec", "submitterPodTemplate")
_SUBMITTER_RESOURCES = {
    "requests": {"cpu": "500m", "memory": "200Mi"},
    "limits": {"cpu": "1", "memory": "1Gi"},
}
_SIDES = ("requests", "limits")
_AUTOSCALER_RESOURCES = {side: {"cpu": "500m", "memory": "512Mi"} for side in _SIDES}
_SMALL = {side: {"cpu": "200m", "memory": "256Mi"} for side in _SIDES}
_CLUSTERS = (("ray.io/v1", "RayCluster"),)


@dataclass(frozen=True)
class _Group:
    """A worker group. Its sizes count pods, not replicas."""

    path: str
    least: int
    current: int
    most: int | None
    upstream_count: int


class RayCluster(Kind):
    """A Ray cluster. The other two kinds hold the spec of one at `cluster`."""

    cluster: tuple[str, ...] = ("spec",)

    def name_rule(self, manifest: Manifest) -> NameRule:
        # KubeRay's own limits. It names a child RayCluster with a suffix of 6 characters.
        return NameRule(47 if self.child_kinds else 53)

    def _autoscales(self, manifest: Manifest) -> bool:
        return dig(manifest, *self.cluster, "enableInTreeAutoscaling") is True

    def _uses_redis(self, manifest: Manifest) -> bool:
        annotated = text_at(manifest, "metadata", "annotations", "ray.io/ft-enabled").lower()
        options = dig(manifest, *self.cluster, "gcsFaultToleranceOptions")
        return annotated == "true" or options is not None

    def deletes_in_foreground(self, live: Manifest) -> bool:
        # In a foreground deletion, the garbage collector would delete the Job that cleans Redis.
        return not self._uses_redis(live)

    def _groups(self, manifest: Manifest) -> list[_Group]:
        groups = []
        for steps, entry in entries(manifest, *self.cluster, "workerGroupSpecs"):
            hosts = 0 if entry.get("suspend") else count(manifest, *steps, "numOfHosts", default=1)
            least = count(manifest, *steps, "minReplicas", default=0)
            most = count(manifest, *steps, "maxReplicas", default=INT32_MAX)
            current = min(max(count(manifest, *steps, "replicas", default=0), least), most)
            peak = most if self._autoscales(manifest) else current
            groups.append(
                _Group(
                    path=format_path(*steps, "template"),
                    least=least * hosts,
                    current=current * hosts,
                    most=None if hosts and peak == INT32_MAX else peak * hosts,
                    upstream_count=count(manifest, *steps, "replicas", default=1),
                )
            )
        return groups

    def _head_sidecars(self, manifest: Manifest) -> tuple[Manifest, ...]:
        if not self._autoscales(manifest):
            return ()
        options = map_at(manifest, *self.cluster, "autoscalerOptions")
        resources = map_at(options, "resources") or _AUTOSCALER_RESOURCES
        return (_added("autoscaler", resources, like=options),)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        head_path = format_path(*self.cluster, "headGroupSpec", "template")
        # The clean-up pod runs only after the head is gone, so it is charged as its init container.
        clean_up = _added("redis-cleanup", _SMALL, like=_ray_container(manifest, head_path))
        head = PodSet(
            head_path,
            count=1,
            at_start=1,
            added_containers=self._head_sidecars(manifest),
            added_init_containers=(clean_up,) if self._uses_redis(manifest) else (),
        )
        workers = [
            PodSet(
                group.path,
                count=max(group.current, group.upstream_count)
                if group.most is None
                else group.most,
                at_start=group.current,
                exact=group.most is not None,
                added_init_containers=(
                    _added("wait-gcs-ready", _SMALL, like=_ray_container(manifest, group.path)),
                ),
            )
            for group in self._groups(manifest)
        ]
        return [head, *workers]

    def uncountable(self, manifest: Manifest) -> str | None:
        if any(group.most is None for group in self._groups(manifest)):
            return "its autoscaler has no bound: set maxReplicas on every worker group"
        return None

    def is_clean_up_pod(self, pod: Pod) -> bool:
        return pod.labels.get(_NODE_TYPE_LABEL) == "redis-cleanup"

    def upstream_infers(self, manifest: Manifest) -> bool:
        return manifest.get("apiVersion") == "ray.io/v1" and bool(dig(manifest, *self.cluster))

    def _follows_autoscaler(self, live: Manifest, pods: Sequence[Pod]) -> bool:
        """Whether only the pods show the size, as the autoscaler may edit a child RayCluster."""
        return self._autoscales(live) and any(pod.running for pod in pods)

    def _cluster_size(
        self, live: Manifest, pods: Sequence[Pod], counter: Callable[[Sequence[Pod]], int]
    ) -> int:
        groups = self._groups(live)
        if not self._follows_autoscaler(live, pods):
            return 1 + sum(group.current for group in groups)
        workers = [pod for pod in pods if pod.labels.get(_NODE_TYPE_LABEL) == "worker"]
        return 1 + max(sum(group.least for group in groups), counter(workers))

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        # Workers above the autoscaler's minimum may stay Pending without counting as missing.
        return self._cluster_size(live, pods, count_running)

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return self._cluster_size(live, pods, count_active)


class RayService(RayCluster):
    cluster = ("spec", "rayClusterConfig")
    traits = Traits(suspend_fields=(("spec", "suspend"), (*cluster, "suspend")))
    child_kinds = _CLUSTERS

    def deletes_in_foreground(self, live: Manifest) -> bool:
        return False

    def upstream_infers(self, manifest: Manifest) -> bool:
        return False

    def verdict(self, live: Manifest) -> Verdict | None:
        ready = condition_of(live, "Ready")
        reason = ready.get("reason")
        if ready.get("status") == "False" and reason in ("InitializingTimeout", "ValidationFailed"):
            return verdict_in(ready, succeeded=False)
        return None


class RayJob(RayCluster, Finishes):
    cluster = ("spec", "rayClusterSpec")
    traits = Traits(suspend_fields=(("spec", "suspend"), (*cluster, "suspend")))
    child_kinds = _CLUSTERS

    def completed(self, manifest: Manifest) -> Manifest:
        head = map_at(manifest, *self.cluster, "headGroupSpec", "template", "spec")
        containers = maps_at(head, "containers")
        given = dig(manifest, "spec", "submitterPodTemplate")
        if _mode(manifest) != "K8sJobMode" or given or not containers:
            return manifest
        submitter = {
            "name": "ray-job-submitter",
            "image": containers[0].get("image"),
            "resources": _SUBMITTER_RESOURCES,
        }
        spec = {"restartPolicy": "Never", "containers": [submitter]}
        if secrets := head.get("imagePullSecrets"):
            spec["imagePullSecrets"] = secrets
        return clone(
            manifest | {"spec": manifest["spec"] | {"submitterPodTemplate": {"spec": spec}}}
        )

    def _head_sidecars(self, manifest: Manifest) -> tuple[Manifest, ...]:
        submitter = {"name": "ray-job-submitter", "resources": _SUBMITTER_RESOURCES}
        own = (submitter,) if _mode(manifest) == "SidecarMode" else ()
        return (*super()._head_sidecars(manifest), *own)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        borrows = bool(dig(manifest, "spec", "clusterSelector"))
        given = bool(dig(manifest, "spec", "submitterPodTemplate"))
        has_cluster = not borrows or bool(dig(manifest, *self.cluster))
        pod_sets = super().pod_sets(manifest) if has_cluster else []
        if borrows:
            pod_sets = [replace(pod_set, at_start=0) for pod_set in pod_sets]
        if _mode(manifest) == "K8sJobMode" and (given or has_cluster):
            pod_sets.append(PodSet(_SUBMITTER_PATH, 1, at_start=0, written_out=not given))
        return pod_sets

    def uncountable(self, manifest: Manifest) -> str | None:
        if dig(manifest, "spec", "clusterSelector"):
            return "clusterSelector runs it on a cluster outside this AppWrapper"
        return super().uncountable(manifest)

    def deletes_itself(self, manifest: Manifest) -> bool:
        # KubeRay itself can be configured to delete ended RayJobs, which no manifest shows.
        return True

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        return []  # Ray itself says how the job ended, whatever its pods exit with.

    def verdict(self, live: Manifest) -> Verdict | None:
        status = map_at(live, "status")
        deployment, job = status.get("jobDeploymentStatus"), text_at(status, "jobStatus")
        if deployment not in ("Complete", "Failed", "ValidationFailed"):
            return None
        words = (text_at(status, "reason") or job or deployment, text_at(status, "message"))
        succeeded = (deployment, job) == ("Complete", "SUCCEEDED")
        # No retry if someone stopped the job, or if KubeRay would refuse it again.
        final = job == "STOPPED" or deployment == "ValidationFailed"
        return verdict_of(succeeded, *words, time=status.get("endTime"), final=final)

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        deployment = dig(live, "status", "jobDeploymentStatus")
        ended = dig(live, "status", "jobStatus") in ("SUCCEEDED", "FAILED", "STOPPED")
        if ended or deployment == "Retrying" or dig(live, "spec", "clusterSelector"):
            return count_active(pods)
        started = deployment == "Running"
        submitted = any(p.succeeded and _NODE_TYPE_LABEL not in p.labels for p in pods)
        submitter = started and _mode(live) == "K8sJobMode" and not submitted
        return super().expected(live, pods) + submitter

    def _follows_autoscaler(self, live: Manifest, pods: Sequence[Pod]) -> bool:
        # A retry starts a whole new cluster.
        retrying = dig(live, "status", "jobDeploymentStatus") == "Retrying"
        return super()._follows_autoscaler(live, pods) and not retrying


def _ray_container(manifest: Manifest, path: str) -> Manifest:
    with suppress(PathError):
        return next(iter(maps_at(pod_template_at(manifest, path), "spec", "containers")), {})
    return {}


def _added(name: str, resources: Manifest, like: Manifest) -> Manifest:
    """Return a container that KubeRay adds, with the security context that it copies."""
    context = map_at(like, "securityContext")
    return {"name": name, "resources": resources} | (
        {"securityContext": context} if context else {}
    )


def _mode(manifest: Manifest) -> str:
    return text_at(manifest, "spec", "submissionMode") or "K8sJobMode"
