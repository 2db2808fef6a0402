"""The little that we keep of a pod or a node. A cluster has too many to keep them whole."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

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
NODE_RESTARTED = "NodeRestarted"
CRASH_LOOP = "CrashLoopBackOff"
_STEPS_OF_A_START = ("PodScheduled", "PodReadyToStartContainers", "Initialized")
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
    progressed_at: float = 0.0
    """When it last completed a step of its start, while it is Pending."""
    ended_at: float | None = None
    """When a container last ended."""
    delete_at: float | None = None
    """The end of its termination grace period, once it is being deleted."""
    delete_grace: int = 0
    interrupted: bool = False
    """Its deletion began before it had ended, so it may have been told to exit."""
    failed_first: bool = False
    """It was seen to fail before its deletion began."""
    exit_codes: tuple[int, ...] = ()
    """The non-zero codes of those regular containers that will not be restarted."""
    restarted: bool = False
    """A regular container has failed and is being, or has been, restarted."""
    failure: PodFailure | None = None
    obstacle: PodFailure | None = None
    """Why it is still Pending."""
    disruption: str = ""
    """Why the cluster, and not the job, ended it."""
    disrupted_at: float | None = None
    restarted_by_node_at: float | None = None
    """When a restart of its node ended a container that the kubelet then started again."""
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
        return bool(self.disruption) or (not self.failed_first and (self.interrupted or stopped))

    def following(self, earlier: "Pod | None") -> "Pod":
        """Adds what a deletion erases: when it began, and which container had failed by then."""
        if earlier is None or earlier.uid != self.uid or not self.deleting:
            return self
        if earlier.exit_codes and not earlier.killed:
            failure, codes = earlier.failure, earlier.exit_codes
            return replace(self, failed_first=True, failure=failure, exit_codes=codes)
        if earlier.disruption:
            return replace(self, disruption=earlier.disruption, disrupted_at=earlier.disrupted_at)
        return replace(self, interrupted=True) if earlier.interrupted else self


def pod_of(manifest: Manifest) -> Pod:
    metadata, spec, status = (map_at(manifest, part) for part in ("metadata", "spec", "status"))
    phase = status.get("phase") or "Pending"
    regular = maps_at(status, "containerStatuses")
    containers = [*regular, *maps_at(status, "initContainerStatuses")]
    ends = [parse_time(end.get("finishedAt")) for _, end in _terminations(containers)]
    final = [end for c in regular if (end := map_at(c, "state", "terminated")).get("exitCode")]
    restarts = phase != "Failed" and spec.get("restartPolicy") != "Never"
    own_failures, lost_at = _failures_by_cause(manifest)
    labels, controller = map_at(metadata, "labels"), controller_of(manifest)
    may_be_component = controller is None or controller.kind == keys.KIND
    delete_at = parse_time(metadata.get("deletionTimestamp"))
    grace = metadata.get("deletionGracePeriodSeconds") or 0
    finished, finished_at = phase in ("Succeeded", "Failed"), _finished_at(regular)
    disruption, disrupted_at = _eviction(manifest, finished or delete_at is not None, finished_at)
    if not (disruption or restarts or own_failures) and lost_at is not None:
        disruption, disrupted_at = NODE_RESTARTED, lost_at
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
        progressed_at=_progressed_at(manifest) if phase == "Pending" else 0.0,
        ended_at=max(filter(None, ends), default=None),
        delete_at=delete_at,
        delete_grace=grace,
        interrupted=delete_at is not None
        and (not finished or (grace > 0 and finished_at >= delete_at - grace)),
        exit_codes=() if restarts else tuple(e["exitCode"] for e in final if not _is_lost(e)),
        restarted=phase == "Running"
        and restarts
        and any(end.get("exitCode") and not _is_lost(end) for _, end in _terminations(regular)),
        failure=_failure(manifest, own_failures) if phase != "Succeeded" else None,
        obstacle=_obstacle(manifest, containers) if phase == "Pending" else None,
        disruption=disruption,
        disrupted_at=disrupted_at,
        restarted_by_node_at=lost_at if restarts else None,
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


def _eviction(pod: Manifest, ending: bool, finished_at: float) -> tuple[str, float | None]:
    """The reason and the time of a DisruptionTarget that took effect.

    A failed eviction leaves the condition on a pod that runs on, and a drain also puts it on pods
    that had finished.
    """
    target = condition_of(pod, "DisruptionTarget")
    time = parse_time(target.get("lastTransitionTime"))
    if target.get("status") == "True" and ending and finished_at >= (time or 0.0):
        return target.get("reason") or "DisruptionTarget", time
    return "", None


def _is_lost(end: Manifest) -> bool:
    """After a reboot, the runtime finds a container dead or gone, and makes up its exit code."""
    return (end.get("reason"), end.get("exitCode")) in (
        ("Unknown", 255),
        ("ContainerStatusUnknown", 137),
    )


def _failures_by_cause(pod: Manifest) -> tuple[list[tuple[str, Manifest]], float | None]:
    """The containers that failed by themselves, and when the node last lost one.

    A sidecar is left out. The kubelet kills it when the others end, and it never fails its pod.
    """
    status = map_at(pod, "status")
    init_specs = maps_at(pod, "spec", "initContainers")
    sidecars = {c.get("name") for c in init_specs if c.get("restartPolicy") == "Always"}
    inits = [c for c in maps_at(status, "initContainerStatuses") if c.get("name") not in sidecars]
    ends = _terminations([*maps_at(status, "containerStatuses"), *inits])
    # The kubelet also loses track of the containers that it evicts, or that it is told to delete.
    on_purpose = status.get("reason") or dig(pod, "metadata", "deletionTimestamp")
    unready_at = condition_of(pod, "Ready").get("lastTransitionTime")
    own: list[tuple[str, Manifest]] = []
    lost_at = []
    for name, end in ends:
        if _is_lost(end) and (end["reason"] == "Unknown" or not on_purpose):
            lost_at.append(parse_time(end.get("finishedAt") or unready_at) or 0.0)
        elif end.get("exitCode"):
            own.append((name, end))
    return own, max(lost_at, default=None)


def _failure(pod: Manifest, own_failures: list[tuple[str, Manifest]]) -> PodFailure | None:
    status = map_at(pod, "status")
    failed = status.get("phase") == "Failed"
    if failed and status.get("reason"):
        return _describe(pod, status, "Failed", None)
    if own_failures:
        # A container that we or the kubelet stopped is a consequence, not the cause.
        name, end = min(own_failures, key=lambda item: _was_signalled(item[1]))
        return _describe(pod, end, "Error", name)
    return _describe(pod, status, "Failed", None) if failed else None


def _was_signalled(end: Manifest) -> bool:
    return end["exitCode"] in _SIGNAL_CODES and end.get("reason") != "OOMKilled"


def _progressed_at(pod: Manifest) -> float:
    done = (condition_of(pod, step) for step in _STEPS_OF_A_START if is_true(pod, step))
    return max((parse_time(step.get("lastTransitionTime")) or 0.0 for step in done), default=0.0)


def _obstacle(pod: Manifest, containers: list[Manifest]) -> PodFailure | None:
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        # Volcano says this of a pod that would fit, and that only waits for the rest of its gang.
        waits_for_others = scheduled.get("reason") == "Schedulable"
        return None if waits_for_others else _describe(pod, scheduled, "Unschedulable", None)
    inits = maps_at(pod, "status", "initContainerStatuses")
    if crash := next(filter(None, (_crash_loop(pod, container) for container in inits)), None):
        return crash
    for container in containers:
        if text_at(container, "state", "waiting", "reason") not in _ORDINARY_WAITS:
            return _describe(pod, container["state"]["waiting"], "Waiting", container.get("name"))
    for container in reversed(inits):
        if dig(container, "state", "running") is not None:
            return _describe(pod, {}, "InitContainerRunning", container.get("name"))
    return None


def _crash_loop(pod: Manifest, init: Manifest) -> PodFailure | None:
    """It is in turn running, terminated and waiting, and all three get the same description."""
    name, end = next(_terminations([init]), ("", {}))
    if not end.get("exitCode") or _is_lost(end) or init.get("ready"):
        return None
    if dig(pod, "spec", "restartPolicy") == "Never" and not init.get("lastState"):
        return _describe(pod, end, "Error", name)
    why = end.get("message") or (end.get("reason") if end.get("reason") != "Error" else None)
    return _describe(pod, {"exitCode": end["exitCode"], "message": why}, CRASH_LOOP, name)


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
