"""Starts a process as PID 1 under bubblewrap, where it sees the machine's files read-only."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import orjson

from kueue_appwrapper.sandbox import toolchain
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.runner.logs import Log

_VERSION = "0.11"
_ROOT = Path("/")
_PRIVATE = tuple(map(Path, ("/dev", "/proc", "/run", "/tmp", "/var/tmp")))
_NEW_NETWORK = ("--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/")
_ISOLATED = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1"),
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)
_ADVICE = (
    "It needs nsenter, from util-linux, and the right to create user namespaces. On Ubuntu, run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In a container, use a virtual "
    "machine or the host instead."
)


class UnusableError(SandboxError):
    """This machine does not let bubblewrap run."""


class Mount(NamedTuple):
    path: str
    options: tuple[str, ...]
    """bubblewrap's arguments, up to the path."""


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    variables: Mapping[str, str]
    root: Path
    """An empty folder, which takes what the process writes outside its volumes."""
    mounts: Sequence[Mount] = ()
    hostname: str = "pod"
    working_dir: str = "/"
    user: int | None = None
    group: int | None = None
    read_only: bool = False


class Network:
    """A network that has only loopback, so that whatever listens in it is out of others' reach."""

    def __init__(self, bwrap: str) -> None:
        self.bwrap = bwrap
        self._holder: asyncio.subprocess.Process | None = None
        self._pid, self._opening = 0, asyncio.Lock()

    async def entry(self) -> list[str]:
        """Return the words that start a command in this network."""
        async with self._opening:
            if not self._holder or self._holder.returncode is not None:
                # The holder ends with its input, and so with this process.
                self._holder = await asyncio.create_subprocess_exec(
                    *(self.bwrap, *_NEW_NETWORK, "sh", "-c", "echo $$; read _"),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
                assert self._holder.stdout
                if not (line := (await self._holder.stdout.readline()).strip()).isdigit():
                    await self.close()
                    raise OSError(line.decode(errors="replace"))
                self._pid = int(line)
        return ["nsenter", f"--target={self._pid}", "--user", "--net", "--preserve-credentials"]

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            await holder.communicate(b"\n")


class Process:
    """A container's first process. The others end when it does."""

    def __init__(
        self, monitor: asyncio.subprocess.Process, reports: asyncio.StreamReader, pid: int, log: Log
    ) -> None:
        self._monitor, self._pid = monitor, pid
        self.ended = asyncio.create_task(self._watch(reports, log))
        """Gives the exit code, or None if the command could not start. Then the log says why."""

    def send(self, number: signal.Signals) -> None:
        if self._pid and self._monitor.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    async def _watch(self, reports: asyncio.StreamReader, log: Log) -> int | None:
        assert self._monitor.stdout
        while output := await self._monitor.stdout.read(1 << 16):
            log.write(output)
        log.close()
        code, started = await self._monitor.wait(), b"exit-code" in await reports.read()
        return 128 - code if code < 0 else code if started else None


async def start(launch: Launch, network: Network, log: Log) -> Process:
    """Start the command, with its output going to `log`. Raises OSError or ValueError."""
    options = [os.fsencode(option) for option in _options(launch)]
    if any(b"\0" in option for option in options):
        raise ValueError("a variable or a path holds a NUL character")
    entry, reports = await network.entry(), asyncio.StreamReader()
    reading, writing = os.pipe()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reports), os.fdopen(reading, "rb")
    )
    # In a file, the variables stay out of the machine's list of processes.
    with os.fdopen(writing, "wb"), tempfile.TemporaryFile() as file:
        file.write(b"\0".join(options) + b"\0")
        file.seek(0)
        monitor = await asyncio.create_subprocess_exec(
            *(*entry, network.bwrap, "--args", str(file.fileno())),
            *("--json-status-fd", str(writing), "--", *launch.command),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=(file.fileno(), writing),
        )
    first = orjson.loads(await reports.readline() or b"{}")
    return Process(monitor, reports, first.get("child-pid", 0), log)


def find(progress: toolchain.Progress) -> str:
    """Return the machine's bubblewrap if it works, else conda-forge's. Raises UnusableError."""
    if (found := shutil.which("bwrap")) and not asyncio.run(_problem_with(found)):
        return found
    programs = toolchain.conda_bin(f"bubblewrap-{_VERSION}", [f"bubblewrap={_VERSION}"], progress)
    if problem := asyncio.run(_problem_with(found := str(programs / "bwrap"))):
        raise UnusableError(f"bubblewrap cannot run commands here ({problem}). {_ADVICE}")
    return found


async def _problem_with(bwrap: str) -> str:
    network, log = Network(bwrap), Log()
    with tempfile.TemporaryDirectory() as root:
        variables = {"PATH": os.environ.get("PATH", os.defpath)}
        trial = Launch(["true"], variables, Path(root), [memory("/dev/shm", 1 << 20)])
        try:
            code = await (await start(trial, network, log)).ended
        except OSError as error:
            return str(error)
        finally:
            await network.close()
    return "" if code == 0 else log.ending().strip() or f"exit code {code}"


def bind(path: str, source: Path, *, read_only: bool = False) -> Mount:
    return Mount(path, ("--ro-bind" if read_only else "--bind", str(source)))


def memory(path: str, size: int) -> Mount:
    return Mount(path, (*(("--size", str(size)) if size else ()), "--tmpfs"))


def _options(launch: Launch) -> Iterator[str]:
    # bubblewrap does not follow a link on the way to a mount point, such as /var/run.
    mounts = {_resolved(mount.path): mount.options for mount in launch.mounts}
    working_dir = _resolved(launch.working_dir)
    yield from (*_ISOLATED, "--hostname", launch.hostname, "--bind", str(launch.root), "/")
    yield from _machine(_ROOT, [*_PRIVATE, *mounts, working_dir])
    yield from ("--proc", "/proc", "--dev", "/dev")
    for folder in _PRIVATE[2:]:
        yield from ("--dir", str(folder.resolve()))
    for folder in _hidden_programs():
        yield from ("--ro-bind-try", str(folder), str(folder))
    for path in sorted(mounts):
        yield from (*mounts[path], str(path))
    yield from ("--dir", str(working_dir), "--chdir", str(working_dir), "--clearenv")
    for name, value in launch.variables.items():
        yield from ("--setenv", name, value)
    for flag, number in (("--uid", launch.user), ("--gid", launch.group)):
        yield from () if number is None else (flag, str(number))
    yield from ("--remount-ro", "/") if launch.read_only else ()


def _machine(folder: Path, places: Sequence[Path]) -> Iterator[str]:
    """Yield the options that show a folder read-only, with room to mount something at `places`."""
    for entry in sorted(folder.iterdir()):
        below = [place for place in places if entry in place.parents]
        if entry.is_symlink():
            yield from ("--symlink", os.readlink(entry), str(entry))
        elif entry in _PRIVATE:
            continue
        elif any(place in _PRIVATE or not os.path.exists(place) for place in below):
            yield from _machine(entry, below) if os.access(entry, os.R_OK | os.X_OK) else ()
        else:
            yield from ("--ro-bind-try", str(entry), str(entry))


def _hidden_programs() -> Iterator[Path]:
    """Yield the folders on PATH that a private /tmp or /run would hide, with their libraries."""
    for folder in map(Path, os.get_exec_path()):
        if os.path.isdir(folder.parent / "lib") and folder.parent not in _PRIVATE:
            folder = folder.parent
        if any(private in folder.parents for private in _PRIVATE):
            yield folder


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(_ROOT / path))
