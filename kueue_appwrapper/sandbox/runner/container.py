"""Runs one container, restarts it as its policy says, and stops it within a grace period."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.sandbox.kubelet.containers import FIRST_BACK_OFF, LONGEST_BACK_OFF, pullable
from kueue_appwrapper.sandbox.runner import bubblewrap
from kueue_appwrapper.sandbox.runner.bubblewrap import Launch, Network, Process
from kueue_appwrapper.sandbox.runner.environment import NotReadyError
from kueue_appwrapper.sandbox.runner.logs import Log

Prepare = Callable[[Manifest, Path], Awaitable[Launch]]
"""Returns how to start a container, given the file for its termination message."""

# These are a kubelet's.
_LEAST_GRACE, _MESSAGE_BYTES, _START_ERROR, _REBOOTED = 2, 4096, 128, 255


class Container:
    def __init__(self, spec: Manifest, folder: Path, changed: Callable[[], None]) -> None:
        self.spec = spec
        self.state: Manifest = {}
        self.exit_code: int | None = None
        """That of the last run."""
        self.log: Log | None = None
        self.previous_log: Log | None = None
        self.started = asyncio.Event()
        """Set when the first run starts, or when it never will."""
        self._message = folder / f"{spec['name']}.message"
        self._changed = changed
        self._last_state: Manifest = {}
        self._restarts = 0
        self._process: Process | None = None
        self._stopping, self._rebooted = asyncio.Event(), False

    @property
    def status(self) -> Manifest:
        return {
            "name": self.spec["name"],
            "image": self.spec.get("image", ""),
            "imageID": "",
            "state": self.state,
            "lastState": self._last_state,
            "restartCount": self._restarts,
            "ready": "running" in self.state,
            "started": "running" in self.state,
        }

    def stop(self, grace: float) -> None:
        """Send SIGTERM, and SIGKILL after the grace period. A later call can only shorten it."""
        if not self._stopping.is_set():
            self._send(signal.SIGTERM)
        self._stopping.set()
        asyncio.get_running_loop().call_later(max(grace, _LEAST_GRACE), self._send, signal.SIGKILL)

    def reboot(self) -> None:
        self._rebooted = self._process is not None
        self._send(signal.SIGKILL)

    async def run(self, policy: str, prepare: Prepare, network: Network) -> None:
        """Return once the container has ended for good, or was stopped before it could start."""
        back_off = FIRST_BACK_OFF
        while not self._stopping.is_set():
            if launch := await self._prepared(prepare):
                await self._run_once(launch, network)
                if policy == "Never" or (policy == "OnFailure" and self.exit_code == 0):
                    break
            if await is_set_within(self._stopping, back_off / 2):
                break
            if launch:
                self._wait(
                    "CrashLoopBackOff", f"back-off {back_off:g}s restarting failed container"
                )
            await is_set_within(self._stopping, back_off / 2)
            back_off = min(2 * back_off, LONGEST_BACK_OFF)
        if "waiting" in self.state and self._last_state:
            self.state, self._last_state = self._last_state, {}
        self.started.set()

    async def _prepared(self, prepare: Prepare) -> Launch | None:
        if not pullable(self.spec):
            self._wait("ImagePullBackOff", f'Back-off pulling image "{self.spec["image"]}"')
        elif not (self.spec.get("command") or self.spec.get("args")):
            self._wait(
                "CreateContainerError", "no command specified, and the sandbox has no images"
            )
        else:
            try:
                launch = await prepare(self.spec, self._message)
                return None if self._stopping.is_set() else launch
            except (NotReadyError, ApiError, OSError) as problem:
                self._wait("CreateContainerConfigError", str(problem))
        return None

    async def _run_once(self, launch: Launch, network: Network) -> None:
        log, began = Log(), format_time(time.time())
        try:
            self._process = await bubblewrap.start(launch, network, log)
        except (OSError, ValueError) as problem:
            log.write(f"{problem}\n".encode(errors="replace"))
            log.close()
        self._restarts += self.log is not None
        self.previous_log, self.log = self.log, log
        self._enter({"running": {"startedAt": began}})
        self.started.set()
        if self._stopping.is_set():
            self._send(signal.SIGKILL)
        code = await self._process.ended if self._process else None
        ending = self._ending(code, log)
        self.exit_code, self._process, self._rebooted = ending["exitCode"], None, False
        times = {"startedAt": began, "finishedAt": format_time(time.time())}
        self._enter({"terminated": ending | times})

    def _ending(self, code: int | None, log: Log) -> Manifest:
        if self._rebooted:
            return {"exitCode": _REBOOTED, "reason": "Unknown"}
        if code is None:
            return {"exitCode": _START_ERROR, "reason": "StartError", "message": log.ending()}
        message = ""
        with suppress(OSError):
            message = self._message.read_bytes()[-_MESSAGE_BYTES:].decode(errors="replace")
        if code and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            message = message or log.ending()
        return {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}

    def _wait(self, reason: str, message: str) -> None:
        self._enter({"waiting": {"reason": reason, "message": message}})

    def _enter(self, state: Manifest) -> None:
        if "terminated" in self.state:
            self._last_state = self.state
            if "waiting" in state:
                self.previous_log = self.log
        self.state = state
        self._changed()

    def _send(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send(number)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
