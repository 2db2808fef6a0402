"""The Client, which the commands use too. Each call blocks, also inside a running event loop."""

import builtins
import copy
import functools
import os
import time
import warnings
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from importlib import import_module
from itertools import starmap
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from kueue_appwrapper.api.findings import Finding, warnings_in
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client import waiting
from kueue_appwrapper.client.errors import ClientError, plain_errors, refuse_errors
from kueue_appwrapper.client.logs import LogLine, LogReader
from kueue_appwrapper.client.members import Departed, Submitted, TargetMembers, with_expired
from kueue_appwrapper.client.status import Status
from kueue_appwrapper.client.targets import Report, Target, find_targets, ignore, with_own
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.blocking import Connection, batches_of, in_background, result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.wrap.arguments import checked
from kueue_appwrapper.wrap.flags import OptionError

if TYPE_CHECKING:
    from kueue_appwrapper.api.config import Config
    from kueue_appwrapper.client import (
        doctor,
        ending,
        explain,
        holds,
        interactive,
        mode,
        queues,
        rerunning,
        submitting,
        uninstall,
        usage,
        validate,
        wrappers,
    )
    from kueue_appwrapper.diagnosis.mode import Switch
    from kueue_appwrapper.wrap import fixes, submission
else:

    @dataclass
    class _LazyModule:
        """A module that only some verbs need, and that is imported at its first use."""

        module: str
        package: str = "client"

        def __getattr__(self, name: str) -> Any:
            return getattr(import_module(f"kueue_appwrapper.{self.package}.{self.module}"), name)

    doctor, explain, mode = map(_LazyModule, ("doctor", "explain", "mode"))
    interactive, usage = map(_LazyModule, ("interactive", "usage"))
    queues, uninstall, validate = map(_LazyModule, ("queues", "uninstall", "validate"))
    ending, holds, wrappers = map(_LazyModule, ("ending", "holds", "wrappers"))
    rerunning, submitting = map(_LazyModule, ("rerunning", "submitting"))
    fixes, submission = (_LazyModule(name, "wrap") for name in ("fixes", "submission"))

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
_SECONDS_TO_COMPLETE = 3.0


def _with_fields_of(
    find_options: Callable[[], Callable[P, T]],
) -> Callable[[Callable[["Client", T], R]], Callable[Concatenate["Client", P], R]]:
    """Let a method take the fields of a dataclass as its own arguments."""

    @functools.cache
    def expand(method: Callable[["Client", T], R]) -> Any:
        options = find_options()

        def expanded(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
            with plain_errors():
                if args[1:] or (args and "command" in kwargs):
                    raise OptionError("command", "give it once, as one list")
                given = dict(zip(["command"], args, strict=False)) | kwargs
                return method(self, checked(options, given))

        functools.update_wrapper(expanded, method)
        expanded.__wrapped__ = options.__init__  # type: ignore[attr-defined]
        return expanded

    class Deferred:
        """Looks the dataclass up only with the method, because that imports all of validation."""

        def __init__(self, method: Callable[["Client", T], R]) -> None:
            self._method = method

        def __get__(self, client: object, owner: type | None = None) -> Any:
            return expand(self._method).__get__(client, owner)

    return Deferred  # type: ignore[return-value]


class Client:
    """Logs in as kubectl does, once, at the first call. Threads may share it.

    `on_warning` gets each warning, in place of Python's `warnings`, and `on_progress` each line
    that a command would print to standard error meanwhile. A verb's `report` gets the command's
    results as they come. None of these may call a Client.
    """

    def __init__(
        self,
        namespace: str = "",
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        as_user: str = "",
        as_groups: Sequence[str] = (),
        on_warning: Report | None = None,
        on_progress: Report = ignore,
    ) -> None:
        self._namespace = namespace
        self._warn, self._progress = on_warning or warnings.warn, on_progress
        path = os.fspath(kubeconfig) if kubeconfig else None
        self._connection = Connection(path, context, as_user, as_groups)
        self._submitted: dict[tuple[int, str], Submitted] = {}
        """By process and namespace. A forked child does not inherit a watch."""
        self._own: TargetMembers | None = None
        """In a submitted Job's copy of the Client, what the Job's name stands for."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. A later call logs in again."""
        while self._submitted:
            self._submitted.popitem()[1].watching.cancel()
        self._connection.close()

    @property
    def namespace(self) -> str:
        """The namespace that was given, or else that of the kubeconfig's context."""
        return self._namespace or self._api.login.namespace

    def job(self, name: str) -> "Job":
        """Return a handle for an AppWrapper or an array that has been submitted before."""
        return Job(self, self._namespace, name)

    @_with_fields_of(lambda: submission.Submission)
    def submit(self, given: "submission.Submission") -> "Job":
        """Create an AppWrapper or an array. The arguments are the flags of `submit`."""
        given = replace(given, array=None if given.array == "" else given.array)
        prepared = submitting.prepared(given, self._namespace)
        refuse_errors(prepared.findings)
        for finding in warnings_in(prepared.findings):
            self._warn(str(finding))
        members = TargetMembers(made := self._run(submitting.create, prepared, self._warn))
        api, key = self._api, (os.getpid(), made.namespace)
        if (submitted := self._submitted.get(key)) is None or submitted.watching.done():
            submitted = self._submitted[key] = Submitted(api, made.namespace)
        in_background(submitted.add(api, members))
        return Job(self, made.namespace, made.name, members)

    def create(self, prepared: "submission.Prepared") -> "Job":
        """Not public: the command prepares a submission itself, to show errors by their line."""
        made = self._run(submitting.create, prepared, self._warn)
        return Job(self, made.namespace, made.name, TargetMembers(made))

    def validate(self, manifest: Manifest) -> builtins.list[Finding]:
        """Return the cluster's errors and warnings for an AppWrapper, by a dry run."""
        return self._run(validate.dry_run, manifest, self.namespace)

    def list(self, *, selector: str = "", all_namespaces: bool = False) -> builtins.list[Status]:
        """Return the status of each AppWrapper, and so of each element of an array."""
        scope = "" if all_namespaces else self.namespace
        return [*self._run(lambda api: api.survey(APPWRAPPERS, _status_of, scope, labels=selector))]

    def mine(self, selector: str = "") -> str:
        """Return a selector for what you have submitted, among what `selector` selects."""
        return self._run(with_own, selector)

    def names(self) -> builtins.list[str]:
        """Not public: return the AppWrappers' names for the shell, which cannot wait long."""
        api, namespace = self._api.variant(tries=1, timeout=_SECONDS_TO_COMPLETE), self.namespace
        found = self._run(lambda _: api.list(APPWRAPPERS, namespace))
        return [wrapper["metadata"]["name"] for wrapper in found]

    def watch(self, *, selector: str = "", all_namespaces: bool = False) -> Iterator[Status]:
        """Yield each AppWrapper's status, now and at every change, until it is deleted."""
        for batch in self.watch_in_batches(selector, all_namespaces):
            yield from batch

    def watch_in_batches(self, selector: str, all_namespaces: bool) -> Iterator[Iterator[Status]]:
        """Not public: like `watch`, with the changes that have come since the last batch."""

        def status(manifest: Manifest, exists: bool) -> Status:
            return _status_of(manifest, "" if exists else self._run(wrappers.departure, manifest))

        api, scope = self._api, "" if all_namespaces else self.namespace
        for batch in self._batches(wrappers.changes(api, scope, labels=selector)):
            yield starmap(status, batch)

    def explain(self, name: str) -> Manifest:
        """Return why it waits or has failed, as `explain -o json` prints it."""
        return self._run(explain.explanation, self._find(name), self._progress)

    def wait(
        self, *names: str, selector: str = "", timeout: float | None = None
    ) -> builtins.list[Status]:
        """Return once all have ended. Raises TimeoutError after `timeout` seconds."""
        targets, told = self._members(names, selector), dict[str, str]()

        def tell(target: Target) -> None:
            if self._progress is not ignore and not (status := Status(target)).ended:
                line = f"{target.name}: {status.progress}" if targets[1:] else status.progress
                if told.get(target.name) != line:
                    told[target.name] = line
                    self._progress(f"{time.strftime('%H:%M:%S')} {line}")

        return [*map(Status, self._run(waiting.until_over, targets, timeout, tell))]

    def suspend(
        self,
        *names: str,
        selector: str = "",
        wait: bool = True,
        timeout: float | None = 300,
        report: Report = ignore,
    ) -> None:
        """Stop their pods and give their quota back. Raises TimeoutError if that takes too long."""
        self._run(holds.suspend, self._targets(names, selector), wait, timeout, report)

    def resume(
        self, *names: str, selector: str = "", timeout: float | None = 60, report: Report = ignore
    ) -> None:
        """Queue them again. Raises TimeoutError if the operator does not answer."""
        self._run(holds.resume, self._targets(names, selector), timeout, report)

    def cancel(
        self, *names: str, selector: str = "", delete_claims: bool = False, report: Report = ignore
    ) -> None:
        """Delete them. If volume claims would go with them, this needs `delete_claims`."""
        targets = self._targets(names, selector)
        self._run(ending.cancel, targets, delete_claims, self._progress, report)

    def logs(
        self,
        name: str,
        *,
        follow: bool = False,
        rank: int | None = None,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Generator[LogLine]:
        """Yield its pods' lines. With `follow`, wait for further pods until it has ended."""
        reader = LogReader(self._api, self._members([name])[0], rank, attempt, self._warn, tail)
        for batch in self._batches(reader.follow() if follow else reader.read()):
            yield from batch

    @_with_fields_of(lambda: submission.Submission)
    def shell(self, given: "submission.Submission") -> int:
        """Queue a job, run a shell or `command` in it, and delete it. Returns the exit code."""
        return interactive.shell(self._api, given, self._namespace, self._warn, self._progress)

    def exec(self, name: str, command: Sequence[object] = (), *, rank: int = 0) -> int:
        """Run a shell or `command` in its pod, on this process's streams. Returns the exit code."""
        with plain_errors():
            return interactive.execute(self._api, self._find(name), rank, command)

    def port_forward(self, name: str, *ports: int | str, rank: int = 0) -> int:
        """Forward local ports to its pod, until an interrupt. Returns kubectl's exit code."""
        with plain_errors():
            return interactive.forward(self._api, self._find(name), rank, ports)

    def rerun(
        self, name: str, *more: str, failed: bool = False, downstream: bool = False, **edits: Any
    ) -> int:
        """Run them again, or only what has `failed`. Returns how many AppWrappers run again.

        `edits` are the other flags of `rerun`, such as code, script, env and memory.
        """
        with plain_errors():
            fix = rerunning.with_local_files(checked(fixes.Fix, edits), self._warn)
        targets = self._targets([name, *more])
        return self._run(rerunning.rerun, targets, fix, failed, downstream, self._progress)

    def queue(self, name: str = "") -> builtins.list[Manifest]:
        """Return who waits and who runs in each LocalQueue, as `queue -o json` prints it."""
        return self._run(queues.look_at_queues, self.namespace, name, self._warn)

    def usage(
        self,
        *,
        since: float | datetime | None = None,
        until: float | datetime | None = None,
        month: str = "",
        by: str | Sequence[str] = "user",
        all_namespaces: bool = False,
        prometheus: str = "",
    ) -> builtins.list[Manifest]:
        """Return hours as `usage -o json` prints them. A time may be given as seconds ago."""
        groups, period = usage.groups_of(by), usage.period_of(since, until, month)
        if prometheus:
            scope = "" if all_namespaces else self._namespace
            return usage.billed_hours(prometheus, scope, groups, period, self._warn)
        scope = "" if all_namespaces else self.namespace
        return self._run(usage.hours, scope, groups, period, self._warn)

    def doctor(
        self, *, idle: float = 600, operator_namespace: str = "", config: "Config | None" = None
    ) -> Manifest:
        """Check the install, and return the results as `doctor -o json` prints them."""
        return self._run(doctor.check_install, operator_namespace, config, idle)

    def takeover(
        self,
        *,
        operator_namespace: str = "",
        config: "Config | None" = None,
        report: Report = ignore,
    ) -> builtins.list[Manifest]:
        """Return what a takeover would change, as `doctor --takeover -o json` prints it."""
        return self._run(doctor.check_takeover, operator_namespace, config, self._warn, report)

    def mode(
        self,
        *,
        operator_namespace: str = "",
        config: "Config | None" = None,
        report: Report = ignore,
    ) -> str:
        """Return `builtin` or `external`. Raises ClientError if Kueue's config contradicts it."""
        return self._run(mode.current, operator_namespace, config, self._warn, report)

    def switch_mode(
        self,
        wanted: str,
        *,
        dry_run: bool = False,
        timeout: float | None = 300,
        operator_namespace: str = "",
        config: "Config | None" = None,
        show: Callable[["Switch", int | None], None] = ignore,
        confirm: Callable[["Switch"], None] = ignore,
    ) -> bool:
        """Switch Kueue and the operator to a mode. Returns False if they are in it already.

        `show` gets the plan and the number of running AppWrappers. `confirm` may raise to stop.
        """
        switch, running = self._run(mode.plan_switch, wanted, operator_namespace, config)
        show(switch, running)
        self._run(mode.check, switch)
        if not (switch.done or dry_run):
            confirm(switch)
            self._run(lambda api: mode.Switcher(api, timeout, self._progress).carry_out(switch))
        return not switch.done

    def uninstall(
        self,
        *,
        dry_run: bool = False,
        hand_over: bool = False,
        timeout: float | None = None,
        operator_namespace: str = "",
        report: Report = ignore,
    ) -> int:
        """Remove our finalizers and gates, once the operator is gone. Returns how many.

        Then free the quota of each AppWrapper that has ended, unless another operator will. With a
        `timeout`, which may be `math.inf`, wait for those that run. Without one, they are an error.
        """
        removed = self._run(uninstall.remove_all, operator_namespace, dry_run, report)
        if not hand_over:
            options = operator_namespace, dry_run, timeout, self._progress, report
            self._run(uninstall.free_all_quota, *options)
        return removed

    @property
    def _api(self) -> ApiClient:
        with plain_errors():
            return self._connection.api.variant(tries=2)

    def _run(
        self,
        work: Callable[Concatenate[ApiClient, P], Coroutine[Any, Any, T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        with plain_errors():
            return result_of(work(self._api, *args, **kwargs))

    def _batches(self, items: AsyncGenerator[T]) -> Iterator[Sequence[T]]:
        with plain_errors():
            yield from batches_of(items)

    def _targets(self, names: Sequence[str], selector: str = "") -> builtins.list[Target]:
        """Return the AppWrappers that exist now."""
        if self._own is None:
            return self._run(find_targets, self.namespace, names, selector)
        target = self._as_last_seen(names[0])
        if existing := [each for each in target.wrappers if not isinstance(each, Departed)]:
            return [target._replace(wrappers=existing)]
        raise ClientError(f"{target} was deleted")

    def _as_last_seen(self, name: str) -> Target:
        """Like `_find`, but a submitted Job includes its deleted AppWrappers."""
        if self._own is None:
            return self._run(with_expired, self._find(name))
        self._run(self._own.refresh)
        return self._own.target

    def _members(self, names: Sequence[str], selector: str = "") -> builtins.list[TargetMembers]:
        if self._own is None:
            targets = self._targets(names, selector)
            return [TargetMembers(self._run(with_expired, target)) for target in targets]
        self._run(self._own.catch_up)
        return [self._own]

    def _find(self, name: str) -> Target:
        return self._targets([name])[0]


def _status_of(manifest: Manifest, departed: str = "") -> Status:
    wrapper = read_wrapper(manifest)
    return Status(Target(wrapper.name, [wrapper]), departed)


class Job:
    """A handle for one AppWrapper, or for a whole array. Its verbs are those of the Client.

    One from `submit` stands for what was created, and never for a later namesake.
    """

    def __init__(
        self, client: Client, namespace: str, name: str, own: TargetMembers | None = None
    ) -> None:
        # A manifest may name another namespace than the Client's. The copy shares the connection.
        self._client, self.name = copy.copy(client), name
        self._client._namespace, self._client._own = namespace, own
        self._cancelled = False

    def __repr__(self) -> str:
        return f"Job({self.name!r})"

    def status(self) -> Status:
        target = self._client._as_last_seen(self.name)
        is_gone = all(isinstance(each, Departed) for each in target.wrappers)
        if is_gone and (self._cancelled or not any(each.has_ended for each in target.wrappers)):
            raise ClientError(f"there is no AppWrapper {self.name} any more")
        return Status(target)

    def explain(self) -> Manifest:
        return self._client.explain(self.name)

    def wait(self, timeout: float | None = None) -> Status:
        return self._client.wait(self.name, timeout=timeout)[0]

    def logs(
        self,
        *,
        follow: bool = False,
        rank: int | None = None,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Generator[LogLine]:
        return self._client.logs(self.name, follow=follow, rank=rank, attempt=attempt, tail=tail)

    def exec(self, command: Sequence[object] = (), *, rank: int = 0) -> int:
        return self._client.exec(self.name, command, rank=rank)

    def port_forward(self, *ports: int | str, rank: int = 0) -> int:
        return self._client.port_forward(self.name, *ports, rank=rank)

    def suspend(self, *, wait: bool = True, timeout: float | None = 300) -> None:
        self._client.suspend(self.name, wait=wait, timeout=timeout)

    def resume(self, *, timeout: float | None = 60) -> None:
        self._client.resume(self.name, timeout=timeout)

    def cancel(self, *, delete_claims: bool = False) -> None:
        self._client.cancel(self.name, delete_claims=delete_claims)
        self._cancelled = True

    def rerun(self, *, failed: bool = False, **edits: Any) -> int:
        return self._client.rerun(self.name, failed=failed, **edits)
