"""Runs one node's tasks as srun would. This text is the pod's command, so it imports none of ours.

A job's pods cannot signal each other. So they mark each step of a stop with an empty file in the
job's folder, and the first task can write a checkpoint whichever pod was told to stop.
"""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

REQUEUED, TIMED_OUT = 75, 124

if __name__ == "__main__":
    # A container's first process loses a signal that it has no handler for, and imports are slow.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(REQUEUED))

from submitit.core import job_environment, plugins, submission, utils  # noqa: E402
from submitit.slurm.slurm import SlurmJobEnvironment  # noqa: E402


def mark(step: str) -> Path:
    """Return the file for `preempted`, `timeout`, `requeued` or `stopped` in this attempt."""
    paths = utils.JobPaths(os.environ["SUBMITIT_FOLDER"], SlurmJobEnvironment().job_id)
    return paths.folder / f".{paths.job_id}_{os.environ['APPWRAPPER_ATTEMPT']}.{step}"


class AppWrapperJobEnvironment(SlurmJobEnvironment):
    def _handle_signals(self, paths: utils.JobPaths, submission: utils.DelayedSubmission) -> None:
        # submitit guesses from the time that has passed, and takes early preemptions for timeouts.
        job_environment.SignalHandler.has_timed_out = lambda _: mark("timeout").exists()  # type: ignore[method-assign,assignment]
        super()._handle_signals(paths, submission)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [self._usr_sig()])

    def _requeue(self, countdown: int) -> None:
        mark("requeued").touch()


def main(folder: str, name: str, per_node: int, limit: int, delay: int, one_log: bool) -> None:
    nodes, node = int(os.environ.get("NNODES", 1)), int(os.environ.get("NODE_RANK", 0))
    _export_job(folder, name, per_node, nodes, node)
    job_id = SlurmJobEnvironment().job_id
    ranks = range(node * per_node, (node + 1) * per_node)
    paths = [utils.JobPaths(folder, job_id, rank) for rank in ranks]
    if not paths[0].submitted_pickle.exists():
        sys.exit(f"{paths[0].submitted_pickle} is missing: the volume is not the submitter's")
    if nodes == 1:
        # The Job may replace a drained pod within the same attempt.
        for step in ("preempted", "timeout", "requeued", "stopped"):
            mark(step).unlink(missing_ok=True)
    # A task gets the signal only once it has a handler for it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [SlurmJobEnvironment._usr_sig()])
    signal.signal(signal.SIGTERM, lambda *_: mark("preempted").touch())
    tasks = {}
    for local_rank, own in enumerate(paths):
        print(f"Task {own.task_id} writes to {own.stdout}", flush=True)
        if not (pid := os.fork()):
            return _run_task(own, local_rank, one_log)
        tasks[pid] = own.task_id
    failed = _supervise(tasks, limit or float("inf"), delay)
    for own in (each for each in paths if each.task_id in failed):
        with suppress(OSError), (own.stdout if one_log else own.stderr).open("rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - 1000))
            print(log.read().decode(errors="replace"), end="")
        print(f"Task {own.task_id} {failed[own.task_id]}")
    if failed and (mark("requeued").exists() or mark("preempted").exists()):
        sys.exit(REQUEUED)
    sys.exit(0 if not failed else TIMED_OUT if mark("timeout").exists() else 1)


def _export_job(folder: str, name: str, per_node: int, nodes: int, node: int) -> None:
    own = os.environ["APPWRAPPER_NAME"]
    values: dict[str, Any] = {
        "JOB_ID": name,
        "JOB_NUM_NODES": nodes,
        "NNODES": nodes,
        "NODEID": node,
        "NTASKS": nodes * per_node,
        "NTASKS_PER_NODE": per_node,
        "JOB_NODELIST": f"{own}-[0-{nodes - 1}].{own}" if nodes > 1 else socket.gethostname(),
    }
    values["NODELIST"] = values["JOB_NODELIST"]
    if index := os.environ.get("APPWRAPPER_ARRAY_INDEX"):
        values.update(JOB_ID=own, ARRAY_JOB_ID=name, ARRAY_TASK_ID=index)
    os.environ.update({f"SLURM_{key}": str(value) for key, value in values.items()})
    os.environ.update(SUBMITIT_EXECUTOR="slurm", SUBMITIT_FOLDER=folder)
    # TorchDistributedEnvironment.export refuses to replace these.
    for key in ("MASTER_ADDR", "MASTER_PORT") if nodes > 1 else ():
        del os.environ[key]


def _run_task(paths: utils.JobPaths, local_rank: int, one_log: bool) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ.update(SLURM_PROCID=str(paths.task_id), SLURM_LOCALID=str(local_rank))
    paths.folder.mkdir(parents=True, exist_ok=True)
    for descriptor, path in ((1, paths.stdout), (2, paths.stdout if one_log else paths.stderr)):
        with path.open("ab") as log:
            os.dup2(log.fileno(), descriptor)
    # An earlier attempt may have left a result, or have been killed while it wrote a file.
    paths.result_pickle.unlink(missing_ok=True)
    for path in [paths.result_pickle] + [paths.submitted_pickle] * (paths.task_id == 0):
        Path(f"{path}.save_tmp").unlink(missing_ok=True)
    sys.path[0] = sys.path[0] or os.getcwd()
    plugins.get_job_environment = AppWrapperJobEnvironment
    submission.process_job(os.environ["SUBMITIT_FOLDER"])


def _supervise(tasks: "dict[int, int]", limit: float, delay: int) -> "dict[int, str]":
    """Wait for the tasks, given as ranks by process id, and return how each failed one ended."""
    began, warned, failed = time.monotonic(), False, {}
    while tasks:
        # As the container's first process, this also reaps the orphans.
        pid, status = os.waitpid(-1, os.WNOHANG)
        if (rank := tasks.pop(pid, None)) is not None and status:
            failed[rank] = f"exited with code {os.WEXITSTATUS(status)}"
            if os.WIFSIGNALED(status):
                failed[rank] = f"was killed by signal {os.WTERMSIG(status)}"
            if rank == 0 and warned:
                mark("stopped").touch()
        if pid:
            continue
        left = limit - (time.monotonic() - began)
        if not warned and left <= delay:
            mark("timeout").touch()
        if warned and (left <= 0 or mark("stopped").exists()):
            for pid in tasks:
                os.kill(pid, signal.SIGKILL)
        elif not warned and (mark("timeout").exists() or mark("preempted").exists()):
            warned = True
            for pid in tasks:
                os.kill(pid, SlurmJobEnvironment._usr_sig())
        time.sleep(0.5)
    return failed


if __name__ == "__main__":
    main(**json.loads(sys.argv.pop()))
