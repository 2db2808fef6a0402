"""Finds a running pod for kubectl, and keeps a job for as long as a shell in it lasts."""

import asyncio
import os
import re
import secrets
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.client import ending, submitting
from kueue_appwrapper.client.errors import ClientError, UsageError, in_plain_words, refuse_errors
from kueue_appwrapper.client.members import TargetMembers
from kueue_appwrapper.client.pods import RankedPod, pods_of
from kueue_appwrapper.client.status import Status
from kueue_appwrapper.client.targets import Report, Target, ignore
from kueue_appwrapper.k8s.manifest import Manifest, dig, text_at
from kueue_appwrapper.k8s.times import format_duration
from kueue_appwrapper.kube.blocking import in_background, result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.queues import read_queue
from kueue_appwrapper.kube.retrying import despite_outages
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.workload.queues import worker_of
from kueue_appwrapper.wrap.submission import Prepared, Submission

_TIME_LIMIT = 3600
_IDLE = ("sh", "-c", "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done")
_BEST_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_PORT = re.compile(r"([0-9]{0,5}:)?([0-9]{1,5}|[a-z][-a-z0-9]*)")
_POLL_SECONDS = 1.0


def execute(client: ApiClient, target: Target, rank: int, command: Sequence[object]) -> int:
    if not isinstance(command, list | tuple):
        raise UsageError("command: expected a list, such as ['nvidia-smi']")
    with _signals_go_to(_exit):
        return _execute(client, result_of(_running_pod(client, target, rank)), command)


def forward(client: ApiClient, target: Target, rank: int, ports: Sequence[int | str]) -> int:
    words = [str(port) for port in ports]
    for word in words or [""]:
        numbers = (int(part) for part in word.split(":") if part.isdecimal())
        if not _PORT.fullmatch(word) or any(number >= 1 << 16 for number in numbers):
            raise UsageError(f"expected a port such as 8888 or 9000:8888, but found {word!r}")
    pod = result_of(_running_pod(client, target, rank))
    with _signals_go_to(_exit):
        return _kubectl(client, "port-forward", pod, words)


def shell(client: ApiClient, given: Submission, namespace: str, warn: Report, tell: Report) -> int:
    """Queue an idle job, run the command in it, and delete the job however that ends."""
    prepared = _idle_job(given, namespace)
    _find_kubectl()
    if not given.time:
        given = replace(given, time=result_of(_usual_time(client, prepared)))
        prepared = _idle_job(given, namespace)
    for finding in prepared.findings:
        warn(str(finding))
    with _signals_go_to(_exit):
        # An interrupt does not cancel this, or we could not know whether there is a job to delete.
        creation = in_background(submitting.create(client, prepared, warn))
        try:
            target = creation.result()
            tell(f"{target} is queued, with a time limit of {given.time}.")
            pod = result_of(_first_pod(client, TargetMembers(target), tell))
            code = _execute(client, pod, given.command)
        finally:
            with _signals_go_to(signal.SIG_IGN, "SIGINT"):
                if not creation.exception():
                    result_of(_delete(client, creation.result()))
    tell(f"{target} is deleted.")
    return code


async def _usual_time(client: ApiClient, prepared: Prepared) -> str:
    """Return a shell's time limit: an hour, unless its queue allows less."""
    wrapper, seconds = prepared.wrappers[0], float(_TIME_LIMIT)
    namespace = text_at(wrapper, "metadata", "namespace") or client.login.namespace
    with suppress(ApiError):
        queue = outline_of(wrapper).queue or keys.DEFAULT_QUEUE
        limits = (await read_queue(client, namespace, queue)).limits
        seconds = min(seconds, limits.maximum or seconds)
    return format_duration(seconds)


def _idle_job(given: Submission, namespace: str) -> Prepared:
    if given.script or given.manifests:
        raise UsageError("a shell takes a command, but no script or manifests")
    if given.retries:
        raise UsageError("a shell is not retried")
    name = given.name or f"shell-{secrets.token_hex(3)[:5]}"
    idle = replace(given, name=name, command=_IDLE, retries=0)
    prepared = submitting.prepared(idle, namespace)
    refuse_errors(prepared.findings)
    if prepared.is_array:
        raise UsageError("a shell cannot be an array")
    return prepared


async def _delete(client: ApiClient, target: Target) -> None:
    try:
        await ending.cancel(client, [target], False, ignore, ignore)
    except ApiError as problem:
        left = f"{target} stays until its time limit, unless you `cancel {target.name}`"
        raise ClientError(f"{in_plain_words(problem)}; {left}") from problem


async def _first_pod(client: ApiClient, members: TargetMembers, tell: Report) -> Manifest:
    """Wait until rank 0 runs, and say why it does not yet."""
    told = ""
    while True:
        await members.catch_up(client)
        async with aclosing(members.states(client)) as states:
            async for target in states:
                if (status := Status(target)).ended:
                    raise ClientError(f"{target} has ended before a shell began: {status.message}")
                _refuse_if_elsewhere(target)
                if status.phase and status.progress != told:
                    told = status.progress
                    tell(f"{status.phase}: {status.message}")
                if status.phase == Phase.RUNNING:
                    break
        pods = await despite_outages(_running_pods, client, target)
        if pods and pods[0].rank == 0:
            return pods[0].manifest
        await asyncio.sleep(_POLL_SECONDS)


async def _running_pod(client: ApiClient, target: Target, rank: int) -> Manifest:
    if target.is_array:
        example = target.representative.name
        raise UsageError(f"{target.name} is an array: name one element, such as {example}")
    _refuse_if_elsewhere(target)
    if not (pods := await _running_pods(client, target)):
        raise ClientError(f"{target} has no running pod. {Status(target).message}")
    if not (found := [pod.manifest for pod in pods if pod.rank == rank]):
        others = ", ".join(map(str, sorted({pod.rank for pod in pods})[:20]))
        raise ClientError(f"{target} has no running pod of rank {rank!r}. These run: {others}")
    return found[0]


async def _running_pods(client: ApiClient, target: Target) -> list[RankedPod]:
    """Return those of the current attempt by rank, and within a rank a helper's last."""
    wrapper = target.wrappers[0]
    components = reported_plan(wrapper).components
    helpers = {wrapper.component_label(each.index) for each in components if each.helper}
    running = (
        pod
        for pod in await pods_of(client, target)
        if pod.attempt >= wrapper.status.attempts[-1].number
        and text_at(pod.manifest, "status", "phase") == "Running"
        and not dig(pod.manifest, "metadata", "deletionTimestamp")
    )
    label = "metadata", "labels", keys.COMPONENT_LABEL
    return sorted(running, key=lambda pod: (pod.rank, text_at(pod.manifest, *label) in helpers))


def _refuse_if_elsewhere(target: Target) -> None:
    if worker := worker_of(target.wrappers[0]):
        raise ClientError(f"the pods of {target} run on {worker}: use that cluster's kubeconfig")


def _execute(client: ApiClient, pod: Manifest, command: Sequence[object]) -> int:
    container = text_at(pod, "metadata", "annotations", _DEFAULT_CONTAINER)
    flags = [f"--container={container or pod['spec']['containers'][0]['name']}", "--stdin"]
    flags += ["--tty"] if os.isatty(0) and os.isatty(1) else []
    return _kubectl(client, "exec", pod, [*flags, "--", *map(str, command or _BEST_SHELL)])


def _find_kubectl() -> str:
    if not (found := shutil.which("kubectl")):
        raise ClientError("this needs kubectl, and there is none on your PATH")
    return found


def _kubectl(client: ApiClient, verb: str, pod: Manifest, arguments: Sequence[str]) -> int:
    """Run kubectl with our own login, and return its exit code as a shell would."""
    path, context, user, groups = client.login.arguments
    login = [("kubeconfig", os.path.expanduser(path or "")), ("context", context), ("as", user)]
    login += [*(("as-group", each) for each in groups), ("namespace", pod["metadata"]["namespace"])]
    flags = [f"--{flag}={value}" for flag, value in login if value]
    command = [_find_kubectl(), verb, *flags, f"pod/{pod['metadata']['name']}", *arguments]
    with subprocess.Popen(command) as kubectl:
        try:
            code = kubectl.wait()
        finally:
            # SIGKILL would leave the terminal in raw mode.
            kubectl.terminate()
    return code if code >= 0 else 128 - code


def _exit(number: int, frame: object) -> NoReturn:
    # A terminal that closes sends more than one, and the next must not cut the clean-up short.
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


@contextmanager
def _signals_go_to(handler: Any, *others: str) -> Iterator[None]:
    """Handle the signals that end a session. Only the main thread can, and Windows has fewer."""
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGTERM", "SIGHUP", *others) if is_main else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
