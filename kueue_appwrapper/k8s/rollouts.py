"""A Deployment's rollout, as its status and its pods show it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kueue_appwrapper.k8s.manifest import (
    Manifest,
    Ref,
    condition_of,
    controller_of,
    dig,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.k8s.times import parse_time

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_CRASHES = 3
# A pod on a lost node is never reported as stopped. This also allows for our own clock.
_OVERDUE_SECONDS = 30.0


@dataclass(frozen=True)
class Rollout:
    deployment: Manifest
    candidates: Sequence[Manifest]
    """The pods that its selector matches, which may include those of other Deployments."""
    now: float

    def __str__(self) -> str:
        return f"Deployment {self.namespace}/{self.name}"

    @property
    def namespace(self) -> str:
        return text_at(self.deployment, "metadata", "namespace")

    @property
    def name(self) -> str:
        return text_at(self.deployment, "metadata", "name")

    @property
    def done(self) -> bool:
        """Whether every replica is new and available, and the old ones have stopped."""
        wanted, status = dig(self.deployment, "spec", "replicas"), map_at(self.deployment, "status")
        counts = {status.get(n, 0) for n in ("replicas", "updatedReplicas", "availableReplicas")}
        return self._observed and counts == {wanted} and not any(p.deleting for p in self._pods)

    def predates(self, time: float) -> bool:
        """Return whether one of the pods that are to stay was created before `time`."""
        return any(pod.created_at < time for pod in self._pods if not pod.deleting)

    @property
    def failed(self) -> bool:
        """Whether waiting is of no use: the deadline has passed, or a new pod keeps crashing."""
        reason = condition_of(self.deployment, "Progressing").get("reason")
        crashing = any(
            container.get("restartCount", 0) >= _CRASHES and not container.get("ready")
            for pod in self._newest
            for container in maps_at(pod, "status", "containerStatuses")
        )
        return self._observed and (reason == "ProgressDeadlineExceeded" or crashing)

    @property
    def obstacle(self) -> str:
        """Why it is not done."""
        for pod in map(pod_of, self._newest):
            if not pod.ready:
                return str(pod.failure or pod.obstacle or f"pod {pod.name} is not ready")
        refusal = text_at(condition_of(self.deployment, "ReplicaFailure"), "message")
        return refusal or "its old pods have not all been replaced"

    @property
    def _observed(self) -> bool:
        observed = dig(self.deployment, "status", "observedGeneration") or 0
        return bool(observed >= self.deployment["metadata"]["generation"])

    @property
    def _own(self) -> list[Manifest]:
        return [pod for pod in self.candidates if deployment_of(controller_of(pod)) == self.name]

    @property
    def _newest(self) -> list[Manifest]:
        stamp = "metadata", "annotations", RESTARTED_AT
        wanted = dig(self.deployment, "spec", "template", *stamp)
        return [pod for pod in self._own if dig(pod, *stamp) == wanted]

    @property
    def _pods(self) -> list[Pod]:
        overdue = self.now - _OVERDUE_SECONDS
        pods = map(pod_of, self._own)
        return [p for p in pods if not p.finished and (p.delete_at or self.now) > overdue]


def deployment_of(owner: Ref | None) -> str:
    """Return the name of the Deployment behind a pod's controller, if that is a ReplicaSet."""
    return owner.name.rpartition("-")[0] if owner and owner.kind == "ReplicaSet" else ""


def data_written_at(config_map: Manifest) -> float:
    """Return when a ConfigMap's data was last written, by the clock that also dates pods."""
    entries = maps_at(config_map, "metadata", "managedFields")
    times = (parse_time(e.get("time")) for e in entries if "f:data" in map_at(e, "fieldsV1"))
    return max(filter(None, times), default=0.0)
