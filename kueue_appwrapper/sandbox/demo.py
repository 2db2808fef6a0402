"""Three AppWrappers and room for one: the first runs, the second waits, the third preempts."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import condition_of, text_at
from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS, PODS
from kueue_appwrapper.sandbox import launch
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.options import Options
from kueue_appwrapper.sandbox.toolchain import Progress
from kueue_appwrapper.wrap.submission import Script, Submission, prepare

_COLOURS = {"Running": "green", "Suspended": "yellow", "Succeeded": "blue", "Failed": "red"}
_READING_SECONDS = 1.5
_TIMEOUT_SECONDS = 90
_RUNNING = "status.phase=Running"
_JOB = Submission(["sleep", "3600"], image="busybox", queue="user-queue", nodes=2, gpus=4)

_Row = tuple[str, str, str]
"""An AppWrapper's phase, its running pods, and why it waits."""


def run(progress: Progress) -> None:
    with tempfile.TemporaryDirectory(prefix="appwrapper-demo-") as folder:
        sandbox = launch.up(Path(folder), Options(kueue_mode="builtin", nodes=1), progress)
        try:
            with Live(console=Console(highlight=False), auto_refresh=False) as live:
                _play(_Board(sandbox, live))
        finally:
            sandbox.down()
    progress("The sandbox is gone. For one that stays: kueue-appwrapper sandbox up")


def _play(board: "_Board") -> None:
    board.say("A stock Kueue runs. The node is simulated, and has 8 GPUs. Each job needs them all.")
    board.say("1. 'train' is admitted, and runs.")
    board.submit("train")
    board.show_until(lambda rows: rows["train"][:2] == ("Running", "2"))
    board.say("2. 'evaluate' has to wait, and says why.")
    board.submit("evaluate")
    board.show_until(lambda rows: "quota" in rows["evaluate"][2])
    board.say("3. 'urgent' has a higher priority, and preempts 'train'.")
    board.submit("urgent", priority=1000)
    board.show_until(lambda rows: rows["urgent"][:2] == ("Running", "2"))
    board.say("4. As the quota comes back, the others take their turns.")
    for _ in range(3):
        board.finish_the_running_job()


class _Board:
    """Shows a live table on a terminal, and otherwise prints a line for each change."""

    def __init__(self, sandbox: Folder, live: Live) -> None:
        self._sandbox, self._live = sandbox, live
        self._rows: dict[str, _Row] = {}

    def say(self, text: str) -> None:
        self._live.console.print(Text(text, style="bold"), soft_wrap=True)

    def submit(self, name: str, *, priority: int = 0) -> None:
        if priority:
            kind = {"apiVersion": keys.KUEUE_API_VERSION, "kind": "WorkloadPriorityClass"}
            self._sandbox.apply(kind | {"metadata": {"name": name}, "value": priority})
        job = replace(_JOB, name=name, priority_class=name if priority else "")
        self._sandbox.apply(prepare(job, "", Script()).wrappers[0])

    def finish_the_running_job(self) -> None:
        """End the running job, so that a slow machine shows the same steps."""
        self.show_until(lambda rows: ("Running", "2", "") in rows.values())
        name = next(name for name, row in self._rows.items() if row[0] == "Running")
        api, ended = self._sandbox.api, {"status": {"phase": "Succeeded"}}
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
        before, rows = self._rows, result_of(_read(self._sandbox.api))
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


async def _read(api: ApiClient) -> dict[str, _Row]:
    running = await api.list(PODS, "default", fields=_RUNNING)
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
