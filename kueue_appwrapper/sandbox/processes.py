"""Background programs, recorded on disk so that any later process can stop or restart them."""

import http.client
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.sandbox.errors import SandboxError

_POLL_SECONDS = 0.05


class Process:
    """One named program of a sandbox. Its output is appended to `log`."""

    def __init__(self, sandbox: Path, name: str) -> None:
        self.name = name
        self.log = sandbox / "logs" / f"{name}.log"
        self._record = sandbox / "processes" / f"{name}.json"

    def define(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str | Path] | None = None,
        health_port: int | None = None,
    ) -> "Process":
        """Set what `start` runs. With a `health_port`, readiness is read from `/readyz`."""
        if self.pid:
            raise SandboxError(f"{self.name} is running: stop it first")
        variables = {key: str(value) for key, value in (environment or {}).items()}
        self._save({"command": [*map(str, command)], "env": variables, "health": health_port})
        return self

    @property
    def command(self) -> list[str]:
        return list(self._load()["command"])

    @property
    def pid(self) -> int | None:
        """The PID, or None if the program is not running, even if its PID has been reused."""
        record = self._load() if self._record.exists() else {}
        pid: int | None = record.get("pid")
        return pid if pid and record["birth"] and _start_id(pid) == record["birth"] else None

    def start(self, *, wait: bool = True) -> "Process":
        if not self.pid:
            record = self._load()
            pid = _spawn(record["command"], _without_proxies() | record["env"], self.log)
            self._save(record | {"pid": pid, "birth": _start_id(pid)})
        if wait:
            self.wait_ready()
        return self

    def stop(self, sig: signal.Signals = signal.SIGTERM, *, grace: float = 20) -> int | None:
        """Signal the program and wait for it to exit. Kill it after `grace` seconds.

        Returns the exit code, if the calling process was the one that started the program.
        """
        deadline = time.monotonic() + grace
        self.send(sig)
        while self.pid:
            if time.monotonic() > deadline:
                self.send(signal.SIGKILL)
            time.sleep(0.005)
        return self._reap()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def kill_with_descendants(self) -> None:
        """Kill the program and all that it has started, and wait until they are gone."""
        family = {pid: _start_id(pid) for pid in _frozen(self.pid)} if self.pid else {}
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        while any(birth and _start_id(pid) == birth for pid, birth in family.items()):
            time.sleep(0.005)

    def restart(self, sig: signal.Signals = signal.SIGTERM, *, wait: bool = True) -> None:
        self.stop(sig)
        self.start(wait=wait)

    def send(self, sig: signal.Signals) -> None:
        """Signal the program without waiting, for signals such as SIGSTOP and SIGCONT."""
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, sig)

    def wait_ready(self) -> None:
        port = self._load()["health"]
        self.wait_until(lambda: port is None or _is_ready(port), "become ready")

    def wait_until(self, check: Callable[[], object], goal: str, timeout: float = 180) -> None:
        """Wait until `check` passes, and fail at once if this program exits."""
        deadline = time.monotonic() + timeout
        refusal = ""
        while self.pid and time.monotonic() < deadline:
            try:
                if check():
                    return
            except (ApiError, OSError) as error:
                refusal = f" ({error})"
            time.sleep(_POLL_SECONDS)
        what = f"did not {goal} in {timeout:.0f} s" if self.pid else f"exited, and did not {goal}"
        raise SandboxError(f"{self.name} {what}{refusal}. The end of {self.log}:\n{self.tail()}")

    def tail(self, lines: int = 15) -> str:
        text = self.log.read_bytes()[-65536:].decode(errors="replace") if self.log.exists() else ""
        return "\n".join(line[:500] for line in text.splitlines()[-lines:])

    def _reap(self) -> int | None:
        record = self._load() if self._record.exists() else {}
        if not (pid := record.pop("pid", None)):
            return None
        self._save(record)
        with suppress(ChildProcessError):
            if _start_id(pid) is None and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                return os.waitstatus_to_exitcode(ended[1])
        return None

    def _load(self) -> dict[str, Any]:
        try:
            return dict(orjson.loads(self._record.read_bytes()))
        except FileNotFoundError:
            raise SandboxError(f"this sandbox has no program named {self.name}") from None

    def _save(self, record: dict[str, Any]) -> None:
        draft = self._record.with_suffix(".tmp")
        draft.write_bytes(orjson.dumps(record))
        draft.replace(self._record)


def _spawn(command: Sequence[str], environment: Mapping[str, str], log: Path) -> int:
    """Start the program in a new session, which `os.posix_spawn` cannot in conda's Python."""
    log.touch(0o600)
    with log.open("ab") as output:
        child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    # The program outlives this object, which must neither warn of that nor take its exit code.
    child.returncode = 0
    return child.pid


def _frozen(pid: int) -> list[int]:
    """Stop a process and its descendants, so that they start no more, and return their PIDs."""
    children: list[str] = []
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += listing.read_text().split()
    return [pid, *(each for child in children for each in _frozen(int(child)))]


def _start_id(pid: int) -> str | None:
    """Return a live process's boot ID and start time, which tell it from a reuse of its PID."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    # A zombie's ports stay bound until its last thread has ended.
    if state in "ZX" and int(threads) <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


def _without_proxies() -> dict[str, str]:
    """Return our environment without the variables that could point a program elsewhere."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("KUBE", "ETCD"))
    }


def _is_ready(port: int) -> bool:
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        link.request("GET", "/readyz")
        return link.getresponse().status == 200
    finally:
        link.close()
