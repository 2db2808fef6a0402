"""The least that any controller of AppWrappers could cost: its requests, with nothing decided.

This stands in for the operator's controller, for AppWrappers of one Job that succeeds. It looks at
no answer, so it is a lower bound and is not safe to use.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.measuring import PATIENCE, fresh_sandbox, wrapped
from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import controller_reference, is_true, ref_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.blocking import in_background
from kueue_appwrapper.kube.lease import LEASES
from kueue_appwrapper.kube.resources import APPWRAPPERS, PODS, WORKLOADS, Resource
from kueue_appwrapper.lifecycle.pacing import PROGRESS_DELAY
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE, SERVICE_ACCOUNT
from tests.builders import prebuilt_workload
from tests.e2e.harness.client import SandboxClient


class Requests(NamedTuple):
    reports: bool = False
    """The writes by which upstream's API shows an AppWrapper's progress."""
    checks: bool = False
    """The webhooks, the finalizers, the reason for a wait, and the reads before quota is freed."""


REPLAYS = {
    "the unavoidable requests": Requests(),
    "those, and the reports of progress": Requests(reports=True),
    "those, and the checks": Requests(reports=True, checks=True),
}
_JOBS = Resource("batch/v1", "Job", "jobs")


def suspended(name, command="sleep 1"):
    """An AppWrapper as the defaulting webhook would leave it."""
    manifest = wrapped(name, command)
    manifest["spec"]["suspend"] = True
    return manifest


@contextmanager
def replaying(requests, **options):
    """Each replay has its own sandbox, or it would take up what the one before left running."""
    with fresh_sandbox(operator=False, webhooks=requests.checks, **options) as sandbox:
        if requests.checks:
            _serve_only_webhooks(sandbox)
        client = SandboxClient.from_kubeconfig(sandbox.kubeconfig_for(NAMESPACE, SERVICE_ACCOUNT))
        running = in_background(_Replay(client.api, requests).run())
        try:
            yield sandbox
        finally:
            if not running.cancel():
                running.result()


def _serve_only_webhooks(sandbox):
    """A replica does nothing else while another holds the Lease."""
    spec = {"holderIdentity": "the replay", "leaseDurationSeconds": PATIENCE}
    lease = {"metadata": {"name": keys.LEASE_NAME, "namespace": NAMESPACE}, "spec": spec}
    sandbox.client.create({"apiVersion": LEASES.api_version, "kind": LEASES.kind} | lease)
    sandbox.start_operator("--leader-elect")


class _Replay:
    def __init__(self, api, requests):
        self._api, (self._reports, self._checks) = api, requests
        self._latest, self._changed = {}, defaultdict(asyncio.Event)

    async def run(self):
        async with asyncio.TaskGroup() as self._tasks:
            for resource in (APPWRAPPERS, WORKLOADS, _JOBS):
                self._tasks.create_task(self._watch(resource))

    async def _watch(self, resource):
        async for change, found in self._api.watch(resource, version="0", seconds=3600):
            key = resource, *_place(found)
            self._latest[key] = found
            self._changed[key].set()
            if (resource, change) == (APPWRAPPERS, "ADDED") and "phase" not in found["status"]:
                self._tasks.create_task(self._live(found))

    async def _live(self, wrapper):
        api, (namespace, name) = self._api, _place(wrapper)
        owners = [controller_reference(ref_of(wrapper))]
        owned = {"metadata": {"name": name, "namespace": namespace, "ownerReferences": owners}}

        async def enter(phase, *conditions):
            status = {"phase": phase, "conditions": [*map(_true, conditions)]}
            await api.patch(APPWRAPPERS, namespace, name, {"status": status}, "status")

        def held_by(finalizer):
            return {"finalizers": [finalizer]} if self._checks else {}

        metadata = owned["metadata"] | held_by(keys.WORKLOAD_FINALIZER)
        await api.create(WORKLOADS, prebuilt_workload(name, wrapper) | {"metadata": metadata})
        admission = self._tasks.create_task(self._until(WORKLOADS, wrapper, _is_admitted))
        if self._checks and not (await asyncio.wait([admission], timeout=PROGRESS_DELAY))[0]:
            await enter("Suspended", "Waiting")
        await admission
        if self._reports:
            started = {"metadata": held_by(keys.WRAPPER_FINALIZER), "spec": {"suspend": False}}
            await api.patch(APPWRAPPERS, namespace, name, started)
            await enter("Resuming", "QuotaReserved")
        await api.create(_JOBS, wrapper["spec"]["components"][0]["template"] | owned)
        if self._reports:
            await enter("Running", "QuotaReserved", "ResourcesDeployed")
            await self._until(_JOBS, wrapper, _has_started)
            await enter("Running", "QuotaReserved", "ResourcesDeployed", "PodsReady")
        await self._until(_JOBS, wrapper, lambda found: is_true(found, "Complete"))
        if self._checks:
            await api.get(_JOBS, namespace, name)
            await api.list(PODS, namespace, labels=f"job-name={name}")
        await enter("Succeeded")
        finished = {"op": "add", "path": "/status/conditions/-", "value": _true("Finished")}
        await api.patch(WORKLOADS, namespace, name, [finished], "status")
        if self._checks:
            await api.patch(WORKLOADS, namespace, name, {"metadata": {"finalizers": None}})

    async def _until(self, resource, wrapper, test):
        key = resource, *_place(wrapper)
        while not test(self._latest.get(key, {})):
            self._changed[key].clear()
            await self._changed[key].wait()


def _place(manifest):
    return manifest["metadata"].get("namespace"), manifest["metadata"].get("name")


def _is_admitted(workload):
    return is_true(workload, "Admitted")


def _has_started(job):
    return any(map(job.get("status", {}).get, ("ready", "succeeded")))


def _true(kind):
    now = format_time(time.time())
    return {
        "type": kind,
        "status": "True",
        "reason": kind,
        "message": "",
        "lastTransitionTime": now,
    }
