"""Turns submitit's submissions into AppWrappers."""

import json
import re
import secrets
import shlex
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Annotated, Any
from warnings import warn

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from submitit.core import core, utils
from submitit.slurm.slurm import SlurmExecutor

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.findings import warnings_in
from kueue_appwrapper.client import ClientError, UsageError, submitting
from kueue_appwrapper.client.errors import plain_errors, refuse_errors
from kueue_appwrapper.client.submitit import tasks
from kueue_appwrapper.client.submitit.jobs import LABEL, AppWrapperJob, Cluster, client_for
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, maps_at
from kueue_appwrapper.wrap.arguments import arguments_of, checked
from kueue_appwrapper.wrap.submission import Prepared, Submission

_Amount = Annotated[int, Field(ge=0)]
_Count = Annotated[int, Field(ge=1)]
_RETRIES = 3


class Parameters(BaseModel):
    """submitit's own parameters, and where to submit. Any other is an option of `submit`."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    name: str = "submitit"
    timeout_min: _Amount = 0
    mem_gb: Annotated[float, Field(ge=0)] = 0
    cpus_per_task: _Amount = 0
    gpus_per_node: _Amount | None = None
    tasks_per_node: _Count = 1
    stderr_to_stdout: bool = False
    array_parallelism: _Count = 256
    signal_delay_s: _Count = 90
    max_num_timeout: _Amount = 3
    setup: list[str] = []
    python: str = "python3"
    namespace: str = ""
    kubeconfig: Path | None = None
    context: str | None = None


_SET_HERE = {"command", "script", "manifests", "array", "args_file"}
_OPTIONS = arguments_of(Submission).keys() - _SET_HERE - {"time", "grace"}


class _Names(set[str]):
    """Lists no name that Slurm's executor has too.

    AutoExecutor gives a parameter without a prefix to the last executor that lists it, so
    installing this package would otherwise take such parameters from jobs that run on Slurm.
    """

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self - SlurmExecutor._valid_parameters()))


class AppWrapperExecutor(core.Executor):
    """Runs each job as an AppWrapper. See docs/users/submitit.md."""

    job_class = AppWrapperJob

    def __init__(self, folder: str | Path, **parameters: Any) -> None:
        super().__init__(folder)
        self.update_parameters(**parameters)

    @classmethod
    def affinity(cls) -> int:
        return 0

    @classmethod
    def _valid_parameters(cls) -> set[str]:
        return _Names({*Parameters.model_fields, *_OPTIONS})

    def _internal_update_parameters(self, **kwargs: Any) -> None:
        given = {key: value for key, value in kwargs.items() if value is not None}
        if unknown := [key for key in given if key not in self._valid_parameters()]:
            raise UsageError(f"{unknown[0]}: this is no parameter of the appwrapper executor")
        try:
            merged = Parameters(**self.parameters | given)
        except ValidationError as problem:
            first = problem.errors()[0]
            raise UsageError(f"{first['loc'][0]}: {first['msg']}") from None
        with plain_errors():
            self._submission(merged, "trial", 1)
        self.parameters.update(given)

    def _internal_process_submissions(
        self, delayed_submissions: list[utils.DelayedSubmission]
    ) -> list[core.Job[Any]]:
        given, count = Parameters(**self.parameters), len(delayed_submissions)
        stem = re.sub("[^a-z0-9]+", "-", given.name.lower()).lstrip("-0123456789")[:30].rstrip("-")
        # Code for Slurm often makes a port or a seed from the last digits of the job's id.
        name = f"{stem or 'submitit'}-{secrets.randbelow(10**9):09}"
        prepared = self._prepared(given, name, count)
        cluster = Cluster(given.namespace, given.kubeconfig, given.context)
        client = client_for(cluster)
        job_ids = [f"{name}_{index}" for index in range(count)] if count > 1 else [name]
        pickles = [utils.JobPaths(self.folder, job_id).submitted_pickle for job_id in job_ids]
        try:
            for delayed, path in zip(delayed_submissions, pickles, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                delayed.set_timeout(given.timeout_min, given.max_num_timeout)
                delayed.dump(path)
            try:
                client.create(prepared)
            except (ClientError, KeyboardInterrupt):
                # The caller gets no handle for the part of an array that was created.
                with suppress(ClientError):
                    client.cancel(selector=f"{LABEL}={name}")
                raise
        except BaseException:
            for path in pickles:
                with suppress(OSError):
                    path.unlink()
            raise
        nodes = _job_spec(prepared.wrappers[0]).get("parallelism", 1)
        ranks = range(nodes * given.tasks_per_node)
        return [AppWrapperJob(self.folder, job_id, ranks, cluster) for job_id in job_ids]

    def _submission(self, given: Parameters, name: str, count: int) -> Submission:
        limit, delay = given.timeout_min * 60, given.signal_delay_s
        settings = {
            "folder": str(self.folder),
            "name": name,
            "per_node": given.tasks_per_node,
            "limit": limit,
            "delay": delay if delay < limit else limit // 2,
            "one_log": given.stderr_to_stdout,
        }
        command = ["-u", "-c", Path(tasks.__file__).read_text(), json.dumps(settings)]
        if given.setup or shlex.quote(given.python) != given.python:
            trap = f"trap 'exit {tasks.REQUEUED}' TERM"
            script = "\n".join([trap, *given.setup, f'exec {given.python} "$@"'])
            command = ["bash", "-c", script, "setup", *command]
        else:
            command = [given.python, *command]
        options: dict[str, Any] = {
            "cpus": given.cpus_per_task * given.tasks_per_node or None,
            "memory": f"{ceil(given.mem_gb * 1024)}Mi" if given.mem_gb else "",
            "gpus": given.gpus_per_node,
            "grace": f"{delay}s",
            "array": f"0-{count - 1}%{given.array_parallelism}" if count > 1 else None,
        }
        return checked(
            Submission, {"command": command, "name": name} | options | (given.model_extra or {})
        )

    def _prepared(self, given: Parameters, name: str, count: int) -> Prepared:
        """Return the AppWrappers. Raises UsageError if they could not work."""
        with plain_errors():
            prepared = submitting.prepared(self._submission(given, name, count), given.namespace)
        refuse_errors(prepared.findings)
        for finding in warnings_in(prepared.findings):
            # The script is ours, and does set Slurm's variables.
            if finding.field != "script":
                warn(str(finding), stacklevel=1)
        if "%t" in str(self.folder) or (count == 1 and "%a" in str(self.folder)):
            raise UsageError("folder: it cannot hold %t, or %a for a job that is not in an array")
        for wrapper in prepared.wrappers:
            self._adapt(wrapper, given, name)
        return prepared

    def _adapt(self, wrapper: Manifest, given: Parameters, name: str) -> None:
        """Have it start in the caller's folder, and run again only when it asks to, as on Slurm."""
        container = _job_spec(wrapper)["template"]["spec"]["containers"][0]
        if not ((mount := _claim_with(self.folder, container)) and not mount.get("readOnly")):
            shared = utils.JobPaths.get_first_id_independent_folder(self.folder)
            raise UsageError(
                f"folder: the pods must be able to write to {shared}. Mount its claim at the path "
                f"that it has here, as in appwrapper_volumes=['CLAIM:{shared.parent}']"
            )
        if _claim_with(Path.cwd(), container):
            container.setdefault("workingDir", str(Path.cwd()))
        ensure_map(wrapper, "metadata", "labels")[LABEL] = name
        annotations = ensure_map(wrapper, "metadata", "annotations")
        retries = known.RETRY_LIMIT.read(annotations)
        # A failed function is run again only if the caller has asked for retries.
        if not retries:
            annotations.setdefault(known.RETRYABLE_CODES.key, str(tasks.REQUEUED))
            annotations.setdefault(known.RETRY_PAUSE.key, "2s")
        annotations.setdefault(known.TERMINAL_CODES.key, str(tasks.TIMED_OUT))
        if given.timeout_min:
            annotations[known.STOPS_ITSELF.key] = f"{given.timeout_min}m"
        timeouts = given.max_num_timeout if given.timeout_min else 0
        annotations[known.RETRY_LIMIT.key] = str((retries or _RETRIES) + timeouts)


def _job_spec(wrapper: Manifest) -> Manifest:
    spec: Manifest = wrapper["spec"]["components"][0]["template"]["spec"]
    return spec


def _claim_with(path: Path, container: Manifest) -> Manifest | None:
    """Return the innermost mount of a claim that holds the path."""
    claims = (m for m in maps_at(container, "volumeMounts") if m["name"].startswith("claim-"))
    around = (mount for mount in claims if path.is_relative_to(mount["mountPath"]))
    return max(around, key=lambda mount: len(mount["mountPath"]), default=None)
