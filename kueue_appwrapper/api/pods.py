"""The little that we keep of a pod or a node. A cluster has too many to keep them whole."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.manifest import (
    Manifest,
    Ref,
    condition_of,
    controller_of,
    dig,
    is_true,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.api.status import PodFailure
from kueue_appwrapper.api.times import parse_time

_SIGNAL_CODES = (137, 143)
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_ANNOTATION_LIMIT = 253
_MESSAGE_LIMIT = 512


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str = ""
    namespace: str = ""
    phase: str = "Pending"
    node: str = ""
    ready: bool = False
    controller: Ref | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    finalizers: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    resources: frozenset[str] = frozenset()
    """The names of the resources that its regular containers use."""
    created_at: float = 0.0
    ended_at: float | None = None
    """When a container last ended."""
    delete_at: float | None = None
    """The end of its termination grace period, once it is being deleted."""
    delete_grace: int = 0
    interrupted: bool = False
    """Its deletion began before it had ended, so it may have been told to exit."""
    exit_codes: tuple[int, ...] = ()
    """The non-zero codes of its regular containers, once it has failed."""
    restarted: bool = False
    """A regular container has failed and is being, or has been, restarted."""
    failure: PodFailure | None = None
    obstacle: PodFailure | None = None
    """Why it is still Pending."""
    disruption: str = ""
    """Why the cluster, and not the job, ended it."""
    disrupted_at: float | None = None
    manifest: Manifest | None = None
    """Kept only for a pod that may itself be a component."""

    @property
    def ref(self) -> Ref:
        return Ref("v1", "Pod", self.name, self.uid)

    @property
    def deleting(self) -> bool:
        return self.delete_at is not None

    @property
    def half_deleted(self) -> bool:
        """The API server marks a pod and then removes it, and a request can be cut off between."""
        return self.deleting and not self.delete_grace and not self.finalizers

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def succeeded(self) -> bool:
        return self.phase == "Succeeded" and not (self.disruption or self.interrupted)

    @property
    def running(self) -> bool:
        return self.phase == "Running" and not self.deleting

    @property
    def active(self) -> bool:
        return not self.finished and not self.deleting

    @property
    def killed(self) -> bool:
        """It was stopped from outside, so its exit codes say nothing about the job."""
        signalled = all(code in _SIGNAL_CODES for code in self.exit_codes)
        out_of_memory = self.failure is not None and self.failure.reason == "OOMKilled"
        stopped = self.deleting and signalled and not out_of_memory
        return bool(self.disruption) or self.interrupted or stopped


def pod_of(manifest: Manifest) -> Pod:
    metadata, spec, status = (map_at(manifest, part) for part in ("metadata", "spec", "status"))
    phase = status.get("phase") or "Pending"
    regular = maps_at(status, "containerStatuses")
    containers = [*regular, *maps_at(status, "initContainerStatuses")]
    ends = [parse_time(end.get("finishedAt")) for _, end in _terminations(containers)]
    codes = [end["exitCode"] for c in regular if (end := map_at(c, "state", "terminated"))]
    labels, controller = map_at(metadata, "labels"), controller_of(manifest)
    may_be_component = controller is None or controller.kind == keys.KIND
    target = condition_of(manifest, "DisruptionTarget")
    delete_at = parse_time(metadata.get("deletionTimestamp"))
    grace = metadata.get("deletionGracePeriodSeconds") or 0
    finished, finished_at = phase in ("Succeeded", "Failed"), _finished_at(regular)
    # A failed eviction leaves the condition on a pod that runs on, and a drain also puts it on
    # pods that had finished.
    taken = (
        target.get("status") == "True"
        and (finished or delete_at is not None)
        and finished_at >= (parse_time(target.get("lastTransitionTime")) or 0.0)
    )
    return Pod(
        name=metadata["name"],
        uid=metadata.get("uid", ""),
        namespace=metadata.get("namespace", ""),
        phase=phase,
        node=spec.get("nodeName", ""),
        ready=is_true(manifest, "Ready"),
        controller=controller,
        labels=labels,
        annotations={
            key: value
            for key, value in map_at(metadata, "annotations").items()
            if len(value) <= _ANNOTATION_LIMIT
        },
        finalizers=tuple(metadata.get("finalizers") or ()),
        gates=tuple(gate["name"] for gate in maps_at(spec, "schedulingGates")),
        resources=used_resources(maps_at(spec, "containers")),
        created_at=parse_time(metadata.get("creationTimestamp")) or 0.0,
        ended_at=max(filter(None, ends), default=None),
        delete_at=delete_at,
        delete_grace=grace,
        interrupted=delete_at is not None
        and (not finished or (grace > 0 and finished_at >= delete_at - grace)),
        exit_codes=tuple(filter(None, codes)) if phase == "Failed" else (),
        restarted=phase == "Running"
        and spec.get("restartPolicy") != "Never"
        and any(end.get("exitCode") for _, end in _terminations(regular)),
        failure=_failure(manifest, containers) if phase != "Succeeded" else None,
        obstacle=_obstacle(manifest, containers) if phase == "Pending" else None,
        disruption=(target.get("reason") or "DisruptionTarget") if taken else "",
        disrupted_at=parse_time(target.get("lastTransitionTime")) if taken else None,
        manifest=manifest if may_be_component and keys.MEMBER_INDEX_LABEL not in labels else None,
    )


def used_resources(containers: list[Manifest]) -> frozenset[str]:
    return frozenset(
        name
        for container in containers
        for side in ("requests", "limits")
        for name, amount in map_at(container, "resources", side).items()
        if amount not in (0, "0", None)
    )


def _finished_at(regular: list[Manifest]) -> float:
    """When the last of them ended. Infinity while one has not."""
    ends = (parse_time(dig(c, "state", "terminated", "finishedAt")) or math.inf for c in regular)
    return max(ends, default=math.inf)


def _terminations(containers: list[Manifest]) -> Iterator[tuple[str, Manifest]]:
    for container in containers:
        for state in ("state", "lastState"):
            if end := map_at(container, state, "terminated"):
                yield container.get("name", ""), end


def _describe(pod: Manifest, cause: Manifest, reason: str, container: str | None) -> PodFailure:
    return PodFailure(
        name=text_at(pod, "metadata", "name"),
        node=dig(pod, "spec", "nodeName"),
        container=container,
        exit_code=cause.get("exitCode"),
        reason=cause.get("reason") or reason,
        message=text_at(cause, "message").strip()[:_MESSAGE_LIMIT] or None,
    )


def _failure(pod: Manifest, containers: list[Manifest]) -> PodFailure | None:
    status = map_at(pod, "status")
    failed = status.get("phase") == "Failed"
    if failed and status.get("reason"):
        return _describe(pod, status, "Failed", None)
    ends = [(name, end) for name, end in _terminations(containers) if end.get("exitCode")]
    if ends:
        # A container that we or the kubelet stopped is a consequence, not the cause.
        name, end = min(ends, key=lambda item: item[1]["exitCode"] == 143)
        return _describe(pod, end, "Error", name)
    return _describe(pod, status, "Failed", None) if failed else None


def _obstacle(pod: Manifest, containers: list[Manifest]) -> PodFailure | None:
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return _describe(pod, scheduled, "Unschedulable", None)
    for container in containers:
        if text_at(container, "state", "waiting", "reason") not in _ORDINARY_WAITS:
            return _describe(pod, container["state"]["waiting"], "Waiting", container.get("name"))
    for container in reversed(maps_at(pod, "status", "initContainerStatuses")):
        if dig(container, "state", "running") is not None:
            return _describe(pod, {}, "InitContainerRunning", container.get("name"))
    return None


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    not_ready_since: float | None = None


def node_of(manifest: Manifest, label_keys: frozenset[str]) -> Node:
    """Keeps only the labels that mark a resource's health."""
    ready = condition_of(manifest, "Ready")
    down = bool(ready) and ready.get("status") != "True"
    return Node(
        name=text_at(manifest, "metadata", "name"),
        labels={k: v for k, v in map_at(manifest, "metadata", "labels").items() if k in label_keys},
        not_ready_since=(parse_time(ready.get("lastTransitionTime")) or 0.0) if down else None,
    )
