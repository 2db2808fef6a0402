"""The fields of a pod that the operator keeps in memory. Whole pods would take too much."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache

from kueue_appwrapper.k8s.asked import asked_for
from kueue_appwrapper.k8s.containers import (
    SIGNAL_CODES,
    PodFailure,
    failure_of,
    failures_by_cause,
    first_start,
    is_lost,
    obstacle_of,
    terminations,
)
from kueue_appwrapper.k8s.devices import claimed_templates, original_name, unhealthy_device
from kueue_appwrapper.k8s.manifest import (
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
from kueue_appwrapper.k8s.packed import pack
from kueue_appwrapper.k8s.quantities import pod_requests
from kueue_appwrapper.k8s.resizes import Resize, resize_of
from kueue_appwrapper.k8s.times import parse_time

NODE_RESTARTED = "NodeRestarted"
_BY_KUBELET = "TerminationByKubelet"
_BY_DELETION = ("EvictionByEvictionAPI", "PreemptionByScheduler", "DeletionByTaintManager")
_STEPS_OF_A_START = ("PodScheduled", "PodReadyToStartContainers", "Initialized")
_ANNOTATION_LIMIT = 253
_PLACEMENT = ("nodeSelector", "tolerations")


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
    placement: Manifest = field(default_factory=dict)
    """Its `nodeSelector` and `tolerations`, kept only while it has a gate."""
    scheduling_group: str = ""
    resources: frozenset[str] = frozenset()
    """The names of the resources that its regular containers use."""
    requests: Mapping[str, Decimal] = field(default_factory=dict)
    claim_templates: tuple[str, ...] = ()
    unhealthy_device: str = ""
    """One of its devices that was reported as unhealthy, unless it has succeeded."""
    asked: Mapping[str, Decimal] = field(default_factory=dict)
    """The part of `requests` that its creator wrote, and no admission added."""
    resize: Resize | None = None
    created_at: float = 0.0
    progressed_at: float = 0.0
    """When a Pending pod last completed a start-up step, such as being scheduled."""
    started_at: float | None = None
    """When a regular container first ran."""
    exited_at: float | None = None
    """When the last regular container ended, if all have. Its sidecars may still run."""
    ended_at: float | None = None
    """When a container last ended."""
    delete_at: float | None = None
    """The end of its termination grace period, once it is being deleted."""
    delete_grace: int = 0
    termination_grace: int = 0
    """The grace period in its spec, which a plain deletion gives it."""
    interrupted: bool = False
    """Its deletion began before it had ended, so it may have been told to exit."""
    failed_first: bool = False
    """It was seen to fail before its deletion began."""
    exit_codes: tuple[int, ...] = ()
    """The non-zero codes of those regular containers that will not be restarted."""
    restart_codes: tuple[int, ...] = ()
    """The latest non-zero codes of those that the kubelet restarts, before any deletion began."""
    restarted: bool = False
    """A regular container has failed and is being, or has been, restarted."""
    failure: PodFailure | None = None
    obstacle: PodFailure | None = None
    """Why it is still Pending."""
    disruption: str = ""
    """The reason, if the cluster and not the job ended the pod."""
    disrupted_at: float | None = None
    pressure: bool = False
    """Its kubelet evicted it because the node ran short of a resource, such as memory."""
    restarted_by_node_at: float | None = None
    """When a restart of its node ended a container that the kubelet then started again."""
    packed: bytes = b""
    """Its manifest, kept only for a pod that may itself be a component."""

    @property
    def ref(self) -> Ref:
        return Ref("v1", "Pod", self.name, self.uid)

    @property
    def deleting(self) -> bool:
        return self.delete_at is not None

    @property
    def half_deleted(self) -> bool:
        """The API server marked the pod for deletion, but may have been cut off before removal."""
        return self.deleting and not self.delete_grace and not self.finalizers

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def succeeded(self) -> bool:
        return self.phase == "Succeeded" and not (self.disruption or self.interrupted)

    @property
    def stopped(self) -> bool:
        """Whether it was drained, evicted or deleted before it had ended by itself."""
        return bool(self.disruption or self.interrupted) and not self.failed_first

    @property
    def cut_short(self) -> bool:
        """Whether it exited with 0 when it was told to stop, so it only seems to have succeeded."""
        return self.phase == "Succeeded" and not self.succeeded

    @property
    def running(self) -> bool:
        return self.phase == "Running" and not self.deleting

    @property
    def active(self) -> bool:
        return not self.finished and not self.deleting

    @property
    def killed(self) -> bool:
        """Whether the pod was stopped from outside, so that its exit codes are not the job's."""
        signalled = all(code in SIGNAL_CODES for code in self.exit_codes)
        out_of_memory = self.failure is not None and self.failure.reason == "OOMKilled"
        stopped = self.deleting and signalled and not out_of_memory
        return bool(self.disruption) or (not self.failed_first and (self.interrupted or stopped))

    @property
    def has_failed(self) -> bool:
        """Whether a container has failed by itself, even if the kubelet has restarted it."""
        restarted = bool(self.restart_codes) and not self.disruption
        return self.failure is not None and (restarted or not self.killed)

    def following(self, earlier: "Pod | None") -> "Pod":
        """Keep what a deletion erases from `earlier`: when it began, and any prior failure."""
        if earlier is None or earlier.uid != self.uid or not self.deleting:
            return self
        if earlier.succeeded:
            return replace(self, interrupted=False, disruption="", disrupted_at=None)
        if earlier.exit_codes and not earlier.killed:
            failure, codes = earlier.failure, earlier.exit_codes
            return replace(self, failed_first=True, failure=failure, exit_codes=codes)
        pod = replace(self, interrupted=self.interrupted or earlier.interrupted)
        if earlier.restart_codes:
            pod = replace(pod, failure=earlier.failure, restart_codes=earlier.restart_codes)
        if earlier.disruption:
            return replace(pod, disruption=earlier.disruption, disrupted_at=earlier.disrupted_at)
        return pod


def pod_of(manifest: Manifest, keep_manifest: bool = False) -> Pod:
    metadata, spec, status = (map_at(manifest, part) for part in ("metadata", "spec", "status"))
    phase = status.get("phase") or "Pending"
    regular = maps_at(status, "containerStatuses")
    containers = [*regular, *maps_at(status, "initContainerStatuses")]
    ends = [parse_time(end.get("finishedAt")) for _, end in terminations(containers)]
    final = [end for c in regular if (end := map_at(c, "state", "terminated")).get("exitCode")]
    restarts = phase != "Failed" and spec.get("restartPolicy") != "Never"
    own_failures, lost_at = failures_by_cause(manifest)
    labels, controller = map_at(metadata, "labels"), controller_of(manifest)
    delete_at = parse_time(metadata.get("deletionTimestamp"))
    grace = metadata.get("deletionGracePeriodSeconds") or 0
    finished, finished_at = phase in ("Succeeded", "Failed"), _finished_at(regular)
    interrupted = delete_at is not None and not (
        finished and _ended_first(manifest, finished_at, delete_at, grace)
    )
    evictable = interrupted or (finished and not _ended_by_itself(manifest))
    disruption, disrupted_at = _eviction(manifest, evictable, finished_at)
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
        placement={f: spec[f] for f in _PLACEMENT if spec.get("schedulingGates") and spec.get(f)},
        scheduling_group=text_at(spec, "schedulingGroup", "podGroupName"),
        resources=used_resources(maps_at(spec, "containers")),
        requests=_shared(tuple(pod_requests(spec).items())),
        claim_templates=tuple(map(original_name, claimed_templates(spec))),
        unhealthy_device="" if phase == "Succeeded" else unhealthy_device(containers),
        asked=_shared(tuple(asked_for(manifest).items())),
        resize=resize_of(manifest),
        created_at=parse_time(metadata.get("creationTimestamp")) or 0.0,
        progressed_at=_progressed_at(manifest) if phase == "Pending" else 0.0,
        started_at=first_start(manifest),
        exited_at=finished_at if finished_at < math.inf else None,
        ended_at=max(filter(None, ends), default=None),
        delete_at=delete_at,
        delete_grace=grace,
        termination_grace=spec.get("terminationGracePeriodSeconds") or 0,
        interrupted=interrupted,
        exit_codes=() if restarts else tuple(e["exitCode"] for e in final if not is_lost(e)),
        restart_codes=_restart_codes(regular, delete_at is not None)
        if restarts and phase == "Running"
        else (),
        restarted=phase == "Running"
        and restarts
        and any(end.get("exitCode") and not is_lost(end) for _, end in terminations(regular)),
        failure=failure_of(manifest, own_failures) if phase != "Succeeded" else None,
        obstacle=obstacle_of(manifest, containers) if phase == "Pending" else None,
        disruption=disruption,
        disrupted_at=disrupted_at,
        pressure=(disruption, status.get("reason")) == (_BY_KUBELET, "Evicted"),
        restarted_by_node_at=lost_at if restarts else None,
        packed=pack(manifest) if keep_manifest else b"",
    )


@lru_cache(maxsize=256)
def _shared(requests: tuple[tuple[str, Decimal], ...]) -> Mapping[str, Decimal]:
    """Return one copy of these requests for all the pods of a template."""
    return dict(requests)


def used_resources(containers: list[Manifest]) -> frozenset[str]:
    return frozenset(
        name
        for container in containers
        for side in ("requests", "limits")
        for name, amount in map_at(container, "resources", side).items()
        if amount not in (0, "0", None)
    )


def _restart_codes(regular: list[Manifest], deleting: bool) -> tuple[int, ...]:
    """Return each container's last failing code, but not of an exit that a deletion caused."""
    states = ("lastState",) if deleting else ("state", "lastState")
    latest = (
        next(filter(None, (map_at(container, state, "terminated") for state in states)), {})
        for container in regular
    )
    return tuple(end["exitCode"] for end in latest if end.get("exitCode") and not is_lost(end))


def _finished_at(regular: list[Manifest]) -> float:
    """Return when the last regular container ended, or infinity if one has not ended."""
    ends = (parse_time(dig(c, "state", "terminated", "finishedAt")) or math.inf for c in regular)
    return max(ends, default=math.inf)


def _ended_first(pod: Manifest, finished_at: float, delete_at: float, grace: int) -> bool:
    """Whether a finished pod had ended before its deletion began.

    The kubelet's own last deletion erases the grace period, and since Kubernetes 1.33 the time too.
    But a deletion raises the generation, and a kubelet observes none after the pod's end.
    """
    if grace:
        return finished_at < delete_at - grace
    if observed := dig(pod, "status", "observedGeneration"):
        return bool(observed < (dig(pod, "metadata", "generation") or 0))
    return dig(pod, "status", "phase") == "Failed" or not delete_at <= finished_at < math.inf


def _ended_by_itself(pod: Manifest) -> bool:
    """Whether a pod that ended before any deletion owes nothing to its DisruptionTarget.

    A drain marks a pod before it deletes it, also one that has ended, and the mark stops nothing.
    Once the pod is being deleted, only an observed generation proves the order within a second.
    """
    status, reason = map_at(pod, "status"), condition_of(pod, "DisruptionTarget").get("reason")
    only_marks = reason != _BY_KUBELET if status["phase"] == "Succeeded" else reason in _BY_DELETION
    is_proved = "observedGeneration" in status or not dig(pod, "metadata", "deletionTimestamp")
    return only_marks and is_proved and not status.get("reason")


def _eviction(pod: Manifest, ending: bool, finished_at: float) -> tuple[str, float | None]:
    """Return the reason and the time of a DisruptionTarget that took effect.

    A failed eviction leaves the condition on a pod that runs on, and a drain also puts it on pods
    that had finished.
    """
    # Kueue fails a Pending pod that its topology assignment ties to a node that it replaces.
    target = condition_of(pod, "DisruptionTarget") or condition_of(pod, "TerminatedByKueue")
    time = parse_time(target.get("lastTransitionTime"))
    if target.get("status") == "True" and ending and finished_at >= (time or 0.0):
        return target.get("reason") or "DisruptionTarget", time
    return "", None


def _progressed_at(pod: Manifest) -> float:
    done = (condition_of(pod, step) for step in _STEPS_OF_A_START if is_true(pod, step))
    return max((parse_time(step.get("lastTransitionTime")) or 0.0 for step in done), default=0.0)


def count_active(pods: Sequence[Pod]) -> int:
    return sum(pod.active for pod in pods)


def count_running(pods: Sequence[Pod]) -> int:
    return sum(pod.running for pod in pods)


def count_succeeded(pods: Sequence[Pod]) -> int:
    return sum(pod.phase == "Succeeded" for pod in pods)
