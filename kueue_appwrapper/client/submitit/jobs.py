"""submitit's handles for AppWrappers, and the one watcher that they share."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from submitit.core import core, logger, utils

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.reasons import TIME_LIMIT
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.client import Client, ClientError, Status
from kueue_appwrapper.client.submitit.tasks import TIMED_OUT

LABEL = f"{keys.PREFIX}submitit"
_NAMES_IN_A_SELECTOR = 100
_GONE = {"State": "CANCELLED", "Reason": "Deleted", "Message": "It was deleted."}
_STATES: dict[str, str] = {
    Phase.RUNNING: "RUNNING",
    Phase.RESETTING: "REQUEUED",
    Phase.SUSPENDING: "REQUEUED",
    Phase.SUCCEEDED: "COMPLETED",
    Phase.FAILED: "FAILED",
    Phase.TERMINATING: "CANCELLED",
}


class Cluster(NamedTuple):
    """Where jobs are. Unlike a Client, it can be pickled with them."""

    namespace: str = ""
    kubeconfig: Path | None = None
    context: str | None = None


@cache
def client_for(cluster: Cluster) -> Client:
    return Client(cluster.namespace, kubeconfig=cluster.kubeconfig, context=cluster.context)


def _wrapper_name(job_id: str) -> str:
    return job_id.replace("_", "-")


class Watcher(core.InfoWatcher):
    """Asks each cluster about all of its unfinished jobs in one request."""

    def __init__(self) -> None:
        super().__init__(delay_s=10)
        self.clusters: dict[str, Cluster] = {}

    def get_state(self, job_id: str, mode: str = "standard") -> str:
        return self.get_info(job_id, mode).get("State", "UNKNOWN")

    def update(self) -> None:
        unfinished = self._registered - self._finished
        for cluster in {self.clusters[job_id] for job_id in unfinished}:
            self._num_calls += 1
            try:
                self._read(cluster, [each for each in unfinished if self.clusters[each] == cluster])
            except ClientError as problem:
                logger.warning(f"The jobs' states may be out of date: {problem}")
        self._last_status_check = time.time()

    def _read(self, cluster: Cluster, job_ids: list[str]) -> None:
        names = {job_id.partition("_")[0] for job_id in job_ids}
        few = len(names) <= _NAMES_IN_A_SELECTOR
        selector = f"{LABEL} in ({','.join(names)})" if few else LABEL
        found = {each.name: each for each in client_for(cluster).list(selector=selector)}
        for job_id in job_ids:
            status = found.get(_wrapper_name(job_id))
            self._info_dict[job_id] = {"JobID": job_id} | (_info(status) if status else _GONE)
            if self.is_done(job_id, mode="cache"):
                self._finished.add(job_id)


def _info(status: Status) -> dict[str, str]:
    state = _STATES.get(status.phase, "PENDING")
    attempts = status.target.representative.status.attempts
    pod = attempts[-1].failed_pod if attempts else None
    timed_out = status.reason == TIME_LIMIT or (pod and pod.exit_code == TIMED_OUT)
    if state == "FAILED" and timed_out:
        state = "TIMEOUT"
    elif state == "PENDING" and status.ended:
        state = "FAILED"
    return {"State": state, "Reason": status.reason, "Message": status.message}


class AppWrapperJob(core.Job[core.R]):
    """Its `job_id` is the AppWrapper's name, with `_` before an array's index."""

    watcher: Watcher = Watcher()

    def __init__(
        self,
        folder: Path | str,
        job_id: str,
        tasks: Sequence[int] = (0,),
        cluster: Cluster | None = None,
    ) -> None:
        # submitit makes the tasks' handles without our argument, so they find it in the watcher.
        self._cluster = self.watcher.clusters.setdefault(job_id, cluster or Cluster())
        super().__init__(folder, job_id, tasks)

    def _register_in_watcher(self) -> None:
        self.watcher.clusters.setdefault(self.job_id, self._cluster)
        super()._register_in_watcher()

    def cancel(self, check: bool = True) -> None:
        try:
            client_for(self._cluster).cancel(_wrapper_name(self.job_id))
        except ClientError:
            if check and not self.watcher.is_done(self.job_id, mode="force"):
                raise
        self.watcher.register_job(self.job_id)

    def done(self, force_check: bool = False) -> bool:
        """Return whether the AppWrapper has ended, or by the results if the cluster is unknown.

        A result alone proves nothing: a task that loses its peer writes one, and then runs again.
        """
        if self.watcher.is_done(self.job_id, mode="force" if force_check else "standard"):
            return True
        return self.state == "UNKNOWN" and super().done()

    @property
    def state(self) -> str:
        state = super().state
        # An AppWrapper may be deleted between its end and our next look at it.
        if state == "CANCELLED" and all(job.paths.result_pickle.exists() for job in self._parts):
            outcomes = {utils.pickle_load(job.paths.result_pickle)[0] for job in self._parts}
            return "COMPLETED" if outcomes == {"success"} else "FAILED"
        return state

    def results(self) -> list[core.R]:
        self.wait()
        if self._sub_jobs and self.state != "COMPLETED" and (problem := self.exception()):
            raise problem
        return super().results()

    def exception(self) -> utils.UncompletedJobError | None:
        """Prefer a task's own exception to the missing result of one that was stopped for it."""
        self.wait()
        parts = sorted(self._sub_jobs, key=lambda job: not job.paths.result_pickle.exists())
        if not parts:
            return super().exception()
        return next(filter(None, (job.exception() for job in parts)), None)

    def _get_outcome_and_result(self) -> tuple[str, Any]:
        info = self.get_info(mode="cache")
        # The wait for a slow file system is only worth it if a task has run to its end.
        state = info.get("State")
        if state == "CANCELLED" or (state == "FAILED" and not self.paths.stdout.exists()):
            self._results_timeout_s = 0
        try:
            return super()._get_outcome_and_result()
        except utils.UncompletedJobError as problem:
            why = f"AppWrapper {_wrapper_name(self.job_id)}: {info.get('Message')}"
            raise utils.UncompletedJobError(f"{why}\n{problem}") from None

    @property
    def _parts(self) -> Sequence[core.Job[core.R]]:
        return self._sub_jobs or [self]
