"""What a pod's container statuses say: which container failed, and what keeps the pod Pending."""

from collections.abc import Iterator

from pydantic import Field

from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.model import Int32, Model
from kueue_appwrapper.k8s.text import printable
from kueue_appwrapper.k8s.times import parse_time

SIGNAL_CODES = (137, 143)
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
CRASH_LOOP = "CrashLoopBackOff"
LOGS_ON_ERROR = "FallbackToLogsOnError"
_MESSAGE_LIMIT, _LOG_LIMIT = 512, 2048


class PodFailure(Model):
    """What went wrong with a pod."""

    name: str
    node: str | None = None
    container: str | None = None
    exit_code: Int32 | None = None
    reason: str = ""
    message: str | None = None
    log: str | None = Field(None, description="The last lines that the container wrote.")

    def __str__(self) -> str:
        place = f"pod {self.name}" + (f" on node {self.node}" if self.node else "")
        place += f", container {self.container}" if self.container else ""
        code = f" with exit code {self.exit_code}" if self.exit_code is not None else ""
        return f"{place}: {self.reason}{code}" + (f" ({self.message})" if self.message else "")


def terminations(containers: list[Manifest]) -> Iterator[tuple[str, Manifest]]:
    for container in containers:
        for state in ("state", "lastState"):
            if end := map_at(container, state, "terminated"):
                yield container.get("name", ""), end


def first_start(pod: Manifest) -> float | None:
    """Return when a regular container first ran. A status has only a container's last two runs."""
    regular = maps_at(pod, "status", "containerStatuses")
    times = [run.get("startedAt") for _, run in terminations(regular)]
    times += (dig(container, "state", "running", "startedAt") for container in regular)
    if any(container.get("restartCount", 0) > 1 for container in regular):
        times.append(condition_of(pod, "Initialized").get("lastTransitionTime"))
    return min(filter(None, map(parse_time, times)), default=None)


def _describe(pod: Manifest, cause: Manifest, reason: str, container: str | None) -> PodFailure:
    message = printable(text_at(cause, "message").strip().replace("\r\n", "\n"), kept="\n\t")
    # With FallbackToLogsOnError, the message of a container that has ended is the end of its log.
    log = message[-_LOG_LIMIT:] if "exitCode" in cause and container else ""
    return PodFailure(
        name=text_at(pod, "metadata", "name"),
        node=dig(pod, "spec", "nodeName"),
        container=container,
        exit_code=cause.get("exitCode"),
        reason=cause.get("reason") or reason,
        message=printable(log.rpartition("\n")[2] or message)[:_MESSAGE_LIMIT] or None,
        log=log or None,
    )


def logged_container(pod: Manifest | None) -> str:
    """Return the first container whose last lines may be shown in a status, if there is one."""
    containers = maps_at(pod, "spec", "containers")
    shown = (c["name"] for c in containers if c.get("terminationMessagePolicy") == LOGS_ON_ERROR)
    return next(shown, "")


def stopped_with(pod: Manifest, log: str) -> PodFailure:
    """Describe a pod that was stopped, and whose exit code is not known."""
    return _describe(pod, {"message": log, "exitCode": None}, "Stopped", logged_container(pod))


def is_lost(end: Manifest) -> bool:
    """Return whether the runtime made up this exit code, as it does after a node's reboot."""
    return (end.get("reason"), end.get("exitCode")) in (
        ("Unknown", 255),
        ("ContainerStatusUnknown", 137),
    )


def failures_by_cause(pod: Manifest) -> tuple[list[tuple[str, Manifest]], float | None]:
    """Return the containers that failed by themselves, and when the node last lost one.

    Sidecars are left out: the kubelet kills them at the end, and they never fail their pod.
    """
    status = map_at(pod, "status")
    init_specs = maps_at(pod, "spec", "initContainers")
    sidecars = {c.get("name") for c in init_specs if c.get("restartPolicy") == "Always"}
    inits = [c for c in maps_at(status, "initContainerStatuses") if c.get("name") not in sidecars]
    ends = terminations([*maps_at(status, "containerStatuses"), *inits])
    # The kubelet also loses track of the containers that it evicts, or that it is told to delete.
    on_purpose = status.get("reason") or dig(pod, "metadata", "deletionTimestamp")
    unready_at = condition_of(pod, "Ready").get("lastTransitionTime")
    own: list[tuple[str, Manifest]] = []
    lost_at = []
    for name, end in ends:
        if is_lost(end) and (end["reason"] == "Unknown" or not on_purpose):
            lost_at.append(parse_time(end.get("finishedAt") or unready_at) or 0.0)
        elif end.get("exitCode"):
            own.append((name, end))
    return own, max(lost_at, default=None)


def failure_of(pod: Manifest, own_failures: list[tuple[str, Manifest]]) -> PodFailure | None:
    status = map_at(pod, "status")
    failed = status.get("phase") == "Failed"
    if own_failures and not (failed and status.get("reason")):
        # A container that we or the kubelet stopped is a consequence, not the cause.
        name, end = min(own_failures, key=lambda item: _was_signalled(item[1]))
        return _describe(pod, end, "Error", name)
    return _describe(pod, status, "Failed", None) if failed else None


def _was_signalled(end: Manifest) -> bool:
    return end["exitCode"] in SIGNAL_CODES and end.get("reason") != "OOMKilled"


def obstacle_of(pod: Manifest, containers: list[Manifest]) -> PodFailure | None:
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        # Volcano gives this reason for a pod that fits, and only waits for the rest of its gang.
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
    """Describe a crash-looping init container alike when it is running, terminated or waiting."""
    name, end = next(terminations([init]), ("", {}))
    if not end.get("exitCode") or is_lost(end) or init.get("ready"):
        return None
    if dig(pod, "spec", "restartPolicy") == "Never" and not init.get("lastState"):
        return _describe(pod, end, "Error", name)
    why = end.get("message") or (end.get("reason") if end.get("reason") != "Error" else None)
    return _describe(pod, {"exitCode": end["exitCode"], "message": why}, CRASH_LOOP, name)
