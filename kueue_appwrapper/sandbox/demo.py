"""Three AppWrappers and room for one: the first runs, the second waits, the third preempts."""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, text_at
from kueue_appwrapper.kube.blocking import in_background, result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS, PODS
from kueue_appwrapper.sandbox import demo_job, launch
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.options import Options
from kueue_appwrapper.sandbox.runner.bubblewrap import UnusableError
from kueue_appwrapper.sandbox.toolchain import Progress
from kueue_appwrapper.wrap.submission import Script, Submission, prepare

_COLOURS = {"Running": "green", "Suspended": "yellow", "Succeeded": "blue", "Failed": "red"}
_READING_SECONDS = 1.5
_TIMEOUT_SECONDS = 90
_RUNNING = "status.phase=Running"
_CLAIM = "checkpoints"
_JOB = Submission(
    script="train.py",
    image="python",
    queue="user-queue",
    nodes=2,
    gpus=4,
    volumes=[f"{_CLAIM}:/ckpt"],
)

_Row = tuple[str, str, str]
"""An AppWrapper's phase, its running pods, and why it waits."""


def run(progress: Progress) -> None:
    with tempfile.TemporaryDirectory(prefix="appwrapper-demo-") as folder:
        options = Options(kueue_mode="builtin", nodes=1, programs=(Path(sys.executable).parent,))
        try:
            sandbox = launch.up(Path(folder), replace(options, run_commands=True), progress)
        except UnusableError as error:
            progress(f"{error}\nFor now, the demo's pods are simulated, and print nothing.")
            sandbox = launch.up(Path(folder), options, progress)
        try:
            with Live(console=Console(highlight=False), auto_refresh=False) as live:
                _play(_Board(sandbox, live))
        finally:
            sandbox.down()
    progress("The sandbox is gone. For one that stays: kueue-appwrapper sandbox up --run-commands")


def _play(board: "_Board") -> None:
    board.say("A stock Kueue runs. The node is simulated, and has 8 GPUs. Each job needs them all.")
    if board.runs_commands:
        board.say(
            "The jobs are real Python processes of this machine. '|' marks what rank 0 prints."
        )
    board.say("1. 'train' is admitted, and runs.")
    board.submit("train")
    board.show_until(lambda rows: board.is_training("train"))
    board.say("2. 'evaluate' has to wait, and says why.")
    board.submit("evaluate")
    board.show_until(lambda rows: "quota" in rows["evaluate"][2])
    board.say("3. 'urgent' has a higher priority, and preempts 'train'.")
    board.submit("urgent", priority=1000)
    board.show_until(lambda rows: board.is_training("urgent"))
    board.say("4. As the quota comes back, the others take their turns.")
    for _ in range(3):
        board.finish_the_running_job()


class _Board:
    """Shows a live table on a terminal, and otherwise prints a line for each change."""

    def __init__(self, sandbox: Folder, live: Live) -> None:
        self._sandbox, self._live = sandbox, live
        self._rows: dict[str, _Row] = {}
        self._followed: dict[str, Future[None]] = {}
        self._last_lines: dict[str, str] = {}
        self.runs_commands = bool(sandbox.setting("runner"))
        size = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": _CLAIM}}
        sandbox.apply(claim | {"spec": size})

    def is_training(self, name: str) -> bool:
        has_printed = "loss" in self._last_lines.get(name, "") or not self.runs_commands
        return has_printed and self._rows[name][:2] == ("Running", "2")

    def say(self, text: str) -> None:
        self._live.console.print(Text(text, style="bold"), soft_wrap=True)

    def submit(self, name: str, *, priority: int = 0) -> None:
        if priority:
            kind = {"apiVersion": keys.KUEUE_API_VERSION, "kind": "WorkloadPriorityClass"}
            self._sandbox.apply(kind | {"metadata": {"name": name}, "value": priority})
        job = replace(_JOB, name=name, priority_class=name if priority else "")
        job = job if self.runs_commands else replace(job, volumes=())
        script = Script(Path(demo_job.__file__).read_text())
        self._sandbox.apply(prepare(job, "", script).wrappers[0])

    def finish_the_running_job(self) -> None:
        """End the running job, so that a slow machine shows the same steps."""
        self.show_until(lambda rows: any(map(self.is_training, rows)))
        name = next(name for name, row in self._rows.items() if row[0] == "Running")
        api, ended = self._sandbox.api, {"status": {"phase": "Succeeded"}}
        if self.runs_commands:
            (self._sandbox.claims / "default" / _CLAIM / f"{name}.enough").touch()
        else:
            for pod in result_of(api.list(PODS, "default", fields=_RUNNING)):
                result_of(api.patch(PODS, "default", pod["metadata"]["name"], ended, "status"))
        self.show_until(lambda rows: rows[name][0] == "Succeeded")

    def show_until(self, reached: Callable[[dict[str, _Row]], bool]) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not reached(self._refresh()):
            if time.monotonic() > deadline:
                log = self._sandbox.process("operator").tail()
                raise SandboxError(f"the demo is stuck. The end of the operator's log:\n{log}")
        read = time.monotonic() + _READING_SECONDS
        while time.monotonic() < read:
            self._refresh()

    def _refresh(self) -> dict[str, _Row]:
        time.sleep(0.1)
        api = self._sandbox.api
        running = result_of(api.list(PODS, "default", fields=_RUNNING))
        for pod in running if self.runs_commands else ():
            if text_at(pod, "spec", "hostname").endswith("-0"):
                own = pod["metadata"]
                if own["uid"] not in self._followed:
                    following = self._follow(api, own["name"], own["labels"][keys.WRAPPER_LABEL])
                    self._followed[own["uid"]] = in_background(following)
        before, rows = self._rows, result_of(_read(api, running))
        self._rows = dict.fromkeys(before, ("", "", "")) | rows  # In order of arrival.
        if not self._live.console.is_terminal:
            for name, (phase, pods, why) in rows.items():
                if rows[name] != before.get(name):
                    line = f"   {name:<9} {phase:<11} pods: {pods}  {why}".rstrip()
                    self._live.console.print(Text(line), soft_wrap=True)
        elif rows != before:
            table = Table("AppWrapper", "Phase", "Pods", "Waiting because")
            for name, (phase, pods, why) in self._rows.items():
                table.add_row(name, Text(phase, style=_COLOURS.get(phase, "")), pods, Text(why))
            self._live.update(table, refresh=True)
        return self._rows

    async def _follow(self, api: ApiClient, pod: str, name: str) -> None:
        with suppress(ApiError):
            async for line in api.lines(PODS.url("default", pod, "log"), {"follow": "true"}):
                text = self._last_lines[name] = line.decode().rstrip()
                self._live.console.print(Text(f"   {name:<9} | {text}", "cyan"), soft_wrap=True)


async def _read(api: ApiClient, running: list[Manifest]) -> dict[str, _Row]:
    owners = [pod["metadata"]["labels"].get(keys.WRAPPER_LABEL) for pod in running]
    rows = {}
    for wrapper in await api.list(APPWRAPPERS):
        name, status = wrapper["metadata"]["name"], wrapper.get("status", {})
        phase = status.get("phase", "New")
        why = (
            text_at(condition_of(wrapper, "QuotaReserved"), "message")
            if phase == "Suspended"
            else ""
        )
        rows[name] = (phase, str(owners.count(name)), why)
    return rows
