"""The status of one simulated container at a given time."""

import math
from dataclasses import dataclass

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.sandbox.kubelet.script import Script, passes

UNPULLABLE_IMAGE = "no-such-image"
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.5, 5.0


@dataclass(frozen=True)
class Stop:
    """When the pod's containers are killed, and the exit code that this gives them."""

    at: float = math.inf
    exit_code: int = 143


@dataclass(frozen=True)
class ContainerState:
    status: Manifest
    next_change: float = math.inf
    ended: float = math.inf
    """When the container exited for the last time, with no restart to follow."""
    exit_code: int | None = None


def pullable(container: Manifest) -> bool:
    return UNPULLABLE_IMAGE not in container.get("image", "")


def replay(
    container: Manifest,
    script: Script,
    policy: str,
    *,
    start: float,
    stop: Stop,
    now: float,
    failure_reason: str,
    waiting_reason: str = "PodInitializing",
    reboot: float = math.inf,
) -> ContainerState:
    """Replay the container's runs and restarts from `start` until `now`, or until it is stopped."""
    if start > min(now, stop.at):
        return ContainerState(_status(container, {"waiting": {"reason": waiting_reason}}))
    if not pullable(container):
        message = f'Back-off pulling image "{container["image"]}"'
        waiting = {"reason": "ImagePullBackOff", "message": message}
        return ContainerState(_status(container, {"waiting": waiting}))
    restarts, back_off = 0, FIRST_BACK_OFF
    previous: tuple[float, float, int, str] | None = None
    while True:
        end = start + script.seconds
        run = (start, end, script.exit_code, failure_reason)
        if start < reboot < end:
            end, run = reboot, (start, reboot, 255, "Unknown")
        restartable = policy == "Always" or (policy == "OnFailure" and run[2] != 0)
        if now < min(end, stop.at):
            running = {"running": {"startedAt": format_time(start)}}
            return ContainerState(_status(container, running, restarts, previous), next_change=end)
        if stop.at < end:
            run = (start, stop.at, stop.exit_code, "Error")
        again = end + back_off
        if not restartable or stop.at <= min(now, again):
            status = _status(container, _terminated(*run), restarts, previous)
            return ContainerState(status, ended=run[1], exit_code=run[2])
        if now < end + back_off / 2:
            # A real kubelet, too, reports the end of a container before its back-off.
            status = _status(container, _terminated(*run), restarts, previous)
            return ContainerState(status, next_change=end + back_off / 2)
        if now < again:
            message = f"back-off {back_off:g}s restarting failed container={container['name']}"
            waiting = {"reason": "CrashLoopBackOff", "message": message}
            return ContainerState(
                _status(container, {"waiting": waiting}, restarts, run), next_change=again
            )
        start, restarts, previous = again, restarts + 1, run
        back_off = min(2 * back_off, LONGEST_BACK_OFF)


def _terminated(start: float, end: float, exit_code: int, failure_reason: str) -> Manifest:
    return {
        "terminated": {
            "exitCode": exit_code,
            "reason": failure_reason if exit_code else "Completed",
            "startedAt": format_time(start),
            "finishedAt": format_time(end),
        }
    }


def _status(
    container: Manifest,
    state: Manifest,
    restarts: int = 0,
    previous: tuple[float, float, int, str] | None = None,
) -> Manifest:
    return {
        "name": container["name"],
        "image": container.get("image", ""),
        "imageID": "",
        "state": state,
        "lastState": _terminated(*previous) if previous else {},
        "restartCount": restarts,
        "ready": "running" in state and passes(container.get("readinessProbe", {})),
        "started": "running" in state,
    }
