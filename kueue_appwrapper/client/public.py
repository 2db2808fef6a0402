"""The public Python API. Each call blocks, and works inside a running event loop too."""

import asyncio
import os
import threading
import warnings
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import time as current_time
from typing import Any, TypeVar

from kueue_appwrapper.api.findings import errors_in, warnings_in
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.client import ending, submitting
from kueue_appwrapper.client.errors import ClientError, UsageError, plain_errors
from kueue_appwrapper.client.logs import LogLine, LogReader
from kueue_appwrapper.client.targets import Target, find_targets
from kueue_appwrapper.client.waiting import follow_all, is_over
from kueue_appwrapper.diagnosis.arrays import Tally
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import script_text
from kueue_appwrapper.kube import client as kube
from kueue_appwrapper.wrap.build import Request
from kueue_appwrapper.wrap.edits import Edits, OptionError, check_texts
from kueue_appwrapper.wrap.submission import Prepared, Script, Submission, prepare

T = TypeVar("T")


@dataclass(frozen=True)
class Status:
    """The state of an AppWrapper, or of an array as a whole."""

    phase: str
    ended: bool
    succeeded: bool
    reason: str
    """The code that `explain` gives. For an array, that of an element that has not succeeded."""
    message: str
    size: int
    """How many elements an array has. 1 for an AppWrapper."""
    done: int
    failed: int

    @classmethod
    def _of(cls, target: Target) -> "Status":
        summary = summarize(ExplainSnapshot(target.most_telling, current_time()))
        diagnosis, tally = summary.diagnosis, Tally.of(target.wrappers, whole=target.is_array)
        message = " ".join(filter(None, (diagnosis.cause, diagnosis.detail)))
        return cls(
            phase=str(tally.phase if target.is_array else summary.phase),
            ended=all(map(is_over, target.wrappers)),
            succeeded=tally.phase == Phase.SUCCEEDED,
            reason=diagnosis.code,
            message=str(tally) if target.is_array else message,
            size=tally.size,
            done=tally.done,
            failed=tally.failed,
        )


class Client:
    """Logs in as kubectl does. `on_warning` gets each warning, in place of Python's `warnings`."""

    def __init__(
        self,
        namespace: str = "",
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        as_user: str = "",
        as_groups: Sequence[str] = (),
        on_warning: Callable[[str], None] | None = None,
    ) -> None:
        self._namespace, self._warn = namespace, on_warning or warnings.warn
        self._login = os.fspath(kubeconfig) if kubeconfig else None, context, as_user, as_groups

    def job(self, name: str) -> "Job":
        """A handle for an AppWrapper or an array that has been submitted before."""
        return Job(self, self._namespace, name)

    def submit(
        self,
        command: Sequence[str] = (),
        *,
        script: str | os.PathLike[str] | None = None,
        manifests: Sequence[dict[str, Any]] = (),
        name: str = "",
        image: str = "",
        queue: str = "",
        priority_class: str = "",
        nodes: int = 1,
        gpus: int | None = None,
        cpus: float | str | None = None,
        memory: str = "",
        time: str = "",
        grace: str = "",
        env: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        volumes: Sequence[str] = (),
        pod_group: str = "",
        array: str = "",
        after: "Job | str | Sequence[Job | str] | None" = (),
        after_any: "Job | str | Sequence[Job | str] | None" = (),
    ) -> "Job":
        """The arguments are the flags of `submit`. With a `script`, `command` is its arguments."""
        if isinstance(command, str) or isinstance(volumes, str):
            raise UsageError("command and volumes are lists, such as ['python', 'train.py']")
        with _checking_options():
            check_texts(array=array)
            submission = Submission(
                command=[str(word) for word in command],
                script=read_script(Path(script)) if script else None,
                manifests=manifests,
                request=Request(
                    name, self._namespace, queue, priority_class, pod_group, labels=labels or {}
                ),
                edits=Edits(
                    image,
                    gpus,
                    cpus,
                    memory,
                    time,
                    grace,
                    {k: str(v) for k, v in (env or {}).items()},
                    volumes,
                ),
                nodes=nodes,
                array=array or None,
                after=_names(after),
                after_any=_names(after_any),
            )
            prepared = prepare(submission)
        if errors := errors_in(prepared.findings):
            raise UsageError("; ".join(map(str, errors)))
        for finding in warnings_in(prepared.findings):
            self._warn(str(finding))
        return create(self, prepared)

    def _run(self, work: Callable[[kube.ApiClient], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with kube.connect(*self._login) as client:
                return await work(client.variant(tries=2))

        return _blocking(connected())


def create(client: Client, prepared: Prepared) -> "Job":
    """Not public: the command line prepares a submission itself, to show errors by their line."""
    told = set(map(str, prepared.findings))

    def warn(text: str) -> None:
        if text not in told:
            client._warn(text)

    return Job(client, *client._run(lambda api: submitting.submit(api, prepared, warn)))


class Job:
    """A handle for one AppWrapper, or for a whole array."""

    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self._client, self._namespace, self.name = client, namespace, name

    def __repr__(self) -> str:
        return f"Job({self.name!r})"

    def status(self) -> Status:
        return Status._of(self._client._run(self._find))

    def wait(self, timeout: float | None = None) -> Status:
        """Return once it has succeeded or failed. Raises TimeoutError after `timeout` seconds."""

        async def to_the_end(api: kube.ApiClient) -> Target:
            target = await self._find(api)
            async with asyncio.timeout(timeout):
                return await follow_all(api, target, is_over)

        return Status._of(self._client._run(to_the_end))

    def logs(
        self, *, follow: bool = False, rank: int | None = None, attempt: int | None = None
    ) -> Iterator[LogLine]:
        """With `follow`, wait for pods that are yet to start, and go on until it has ended."""

        async def read() -> AsyncGenerator[LogLine]:
            async with kube.connect(*self._client._login) as api:
                reader = LogReader(api, await self._find(api), rank, attempt, self._client._warn)
                async for line in reader.follow() if follow else reader.read():
                    yield line

        async def next_line() -> LogLine | None:
            return await anext(lines, None)

        lines = read()
        try:
            while line := _blocking(next_line()):
                yield line
        finally:
            asyncio.run_coroutine_threadsafe(_close(lines), _loop(os.getpid()))

    def cancel(self, *, delete_claims: bool = False) -> None:
        """Delete it. If volume claims would go with it, this needs `delete_claims`."""

        async def delete(api: kube.ApiClient) -> None:
            target = await self._find(api)
            if (claims := ending.claims_of(target)) and not delete_claims:
                problem = f"these volume claims would be deleted: {', '.join(claims)}"
                raise ClientError(f"{problem}; pass delete_claims=True if you mean that")
            await ending.cancel(api, target)

        self._client._run(delete)

    def rerun(
        self,
        *,
        failed: bool = False,
        image: str = "",
        gpus: int | None = None,
        cpus: float | str | None = None,
        memory: str = "",
        time: str = "",
    ) -> int:
        """Run it again, or only what has `failed`. Returns how many AppWrappers run again."""

        async def again(api: kube.ApiClient) -> int:
            return await ending.rerun(api, await self._find(api), edits, failed)

        with _checking_options():
            edits = Edits(image, gpus, cpus, memory, time)
            return self._client._run(again)

    async def _find(self, api: kube.ApiClient) -> Target:
        (target,) = await find_targets(api, self._namespace, [self.name])
        return target


def read_script(path: Path) -> Script:
    try:
        return Script(path.name, script_text(path))
    except OSError as problem:
        raise OptionError("script", f"cannot read {path}: {problem.strerror}") from None
    except FileError as problem:
        raise OptionError("script", f"{path}:{problem.line}: {problem.message}") from None


def _names(given: Job | str | Sequence[Job | str] | None) -> list[str]:
    listed = [given] if isinstance(given, Job | str) else given or ()
    return [each.name if isinstance(each, Job) else each for each in listed]


@contextmanager
def _checking_options() -> Iterator[None]:
    try:
        yield
    except OptionError as problem:
        raise UsageError(str(problem)) from problem


@cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(work, _loop(os.getpid()))
    try:
        with plain_errors():
            return future.result()
    finally:
        future.cancel()


async def _close(lines: AsyncGenerator[LogLine]) -> None:
    # After an interrupt, the read that was cancelled closes it.
    with suppress(RuntimeError):
        await lines.aclose()
