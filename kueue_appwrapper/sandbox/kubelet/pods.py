"""The status of a simulated pod, as a pure function of its spec and the time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.sandbox.kubelet import containers, script
from kueue_appwrapper.sandbox.kubelet.containers import ContainerState, Stop
from kueue_appwrapper.sandbox.kubelet.script import FOREVER, Script

TERMINATION_SECONDS = "sandbox.workload.codeflare.dev/termination-seconds"
TERMINATION_EXIT_CODE = "sandbox.workload.codeflare.dev/termination-exit-code"
TERMINATION_REASON = "sandbox.workload.codeflare.dev/termination-reason"
TERMINAL = ("Succeeded", "Failed")
EXPIRED = {"reason": "DeadlineExceeded", "message": "Pod was active past its deadline"}

_SIGTERM, _SIGKILL = 143, 137
_SIDECAR_SECONDS = 0.5


@dataclass(frozen=True)
class PodState:
    status: Manifest
    """The conditions have no timestamps yet, so that equal states compare equal."""
    next_change: float


def hangs(pod: Manifest) -> bool:
    """Whether this pod is annotated never to terminate once it is deleted."""
    return bool(pod["metadata"].get("annotations", {}).get(TERMINATION_SECONDS) == "never")


def required_sources(pod: Manifest) -> Iterator[tuple[str, str, str]]:
    """Yield the volume, kind and name of each ConfigMap and Secret that the pod needs to start."""
    for volume in pod["spec"].get("volumes", []):
        for field, key in (("configMap", "name"), ("secret", "secretName")):
            if field in volume and not volume[field].get("optional"):
                yield volume["name"], field.lower(), volume[field].get(key, "")


def report(
    pod: Manifest,
    *,
    started: float,
    now: float,
    deleted: float | None = None,
    mounted: float = 0.0,
    reboot: float = math.inf,
) -> PodState:
    """`mounted` is when the pod's volumes were ready, and `reboot` is when its node restarted."""
    spec, metadata = pod["spec"], pod["metadata"]
    deadline = started + spec.get("activeDeadlineSeconds", math.inf)
    stop_after = partial(_stop, metadata, deadline, deleted)
    stops = [stop_after(_on_sigterm(c, metadata)) for c in spec["containers"]]
    stop = Stop(max(s.at for s in stops))
    policy = spec.get("restartPolicy", "Always")
    replay = partial(
        containers.replay,
        now=now,
        failure_reason=metadata.get("annotations", {}).get(TERMINATION_REASON, "Error"),
        waiting_reason="PodInitializing" if spec.get("initContainers") else "ContainerCreating",
        reboot=reboot,
    )

    # Each init container starts when the one before it has succeeded, or is a running sidecar.
    start, inits, sidecars = max(started, mounted), {}, []
    for container in spec.get("initContainers", []):
        steps = script.read(container, metadata)
        if container.get("restartPolicy") == "Always":
            sidecars.append((container, steps or FOREVER, start))
            start = start if containers.pullable(container) else math.inf
        else:
            retry = "Never" if policy == "Never" else "OnFailure"
            killed = stop_after(_on_sigterm(container, metadata)._replace(exit_code=_SIGTERM))
            init = replay(container, steps or Script(0, 0), retry, start=start, stop=killed)
            inits[container["name"]] = init
            start = init.ended if init.exit_code == 0 else math.inf
    mains = [
        replay(c, script.read(c, metadata) or FOREVER, policy, start=start, stop=its_stop)
        for c, its_stop in zip(spec["containers"], stops, strict=True)
    ]
    failed_inits = [init.ended for init in inits.values() if init.exit_code]
    ended = min(stop.at, max(main.ended for main in mains), *failed_inits)
    # A shell ignores SIGTERM as PID 1, so a sidecar is killed, and the pod ends a moment later.
    helpers = {
        c["name"]: replay(c, steps, "Always", start=since, stop=Stop(ended, _SIGKILL))
        for c, steps, since in sidecars
    }
    over_at = ended + (_SIDECAR_SECONDS if sidecars else 0.0)

    expired = ended == deadline <= now
    phase = _phase(mains, over=over_at <= now, expired=expired)
    ready = phase == "Running" and all(c.status["ready"] for c in [*mains, *helpers.values()])
    status = {
        "phase": phase,
        "startTime": format_time(started),
        "conditions": conditions_of(phase, initialized=start <= now, ready=ready),
        "containerStatuses": [main.status for main in mains],
    }
    if every_init := inits | helpers:
        in_order = [every_init[c["name"]] for c in spec["initContainers"]]
        status["initContainerStatuses"] = [init.status for init in in_order]
    if expired:
        status |= EXPIRED
    changes = [over_at, *(s.at for s in stops)]
    changes += [c.next_change for c in [*mains, *every_init.values()]]
    upcoming = min((change for change in changes if change > now), default=math.inf)
    return PodState(status, math.inf if phase in TERMINAL else upcoming)


def dated(conditions: list[Manifest], existing: list[Manifest], now: float) -> list[Manifest]:
    """Merge our conditions into the pod's. A transition time changes only if the status does."""
    merged = {condition["type"]: condition for condition in existing}
    for condition in conditions:
        old = merged.get(condition["type"], {})
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        merged[condition["type"]] = condition | {"lastTransitionTime": since or format_time(now)}
    return list(merged.values())


def _on_sigterm(container: Manifest, metadata: Manifest) -> Script:
    """Return what a container does when it is told to stop. The annotations override its trap."""
    seconds, code = script.on_sigterm(container, metadata) or Script(0, _SIGTERM)
    annotations = metadata.get("annotations", {})
    with suppress(ValueError):
        seconds = max(0.0, float(annotations.get(TERMINATION_SECONDS, seconds)))
    with suppress(ValueError):
        code = int(annotations.get(TERMINATION_EXIT_CODE, code)) % 256
    return Script(seconds, code)


def _stop(metadata: Manifest, deadline: float, deleted: float | None, handler: Script) -> Stop:
    """Return when and how a container is ended by its pod's deadline or deletion."""
    grace = metadata.get("deletionGracePeriodSeconds", 30)
    if deleted is None or deadline <= deleted + min(handler.seconds, grace):
        return Stop(deadline)
    if handler.seconds > grace:
        return Stop(deleted + grace, _SIGKILL)
    return Stop(deleted + handler.seconds, handler.exit_code)


def _phase(mains: list[ContainerState], *, over: bool, expired: bool) -> str:
    if over:
        return "Failed" if expired or any(main.exit_code != 0 for main in mains) else "Succeeded"
    unstarted = any("waiting" in m.status["state"] and not m.status["lastState"] for m in mains)
    return "Pending" if unstarted else "Running"


def conditions_of(phase: str, *, initialized: bool, ready: bool) -> list[Manifest]:
    def condition(name: str, holds: bool, otherwise: str) -> Manifest:
        return {"type": name, "status": str(holds)} | ({} if holds else {"reason": otherwise})

    unready = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    return [
        condition("Initialized", initialized, "ContainersNotInitialized"),
        condition("ContainersReady", ready, unready),
        condition("Ready", ready, unready),
    ]
