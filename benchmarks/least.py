"""The least that any controller of AppWrappers could cost: its requests, with nothing decided.

This stands in for the operator, for AppWrappers of one Job that succeeds. It has no webhook, checks
nothing and reads nothing live, so it is a lower bound and is not safe to use.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import contextmanager

from benchmarks.measuring import wrapped
from kueue_appwrapper.k8s.manifest import controller_reference, is_true, ref_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.resources import APPWRAPPERS, WORKLOADS, Resource
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE, SERVICE_ACCOUNT
from kueue_appwrapper.sandbox.client import Client, in_background
from tests.builders import prebuilt_workload

REPLAYS = {"the unavoidable requests": False, "those, and the reports of progress": True}
_JOBS = Resource("batch/v1", "Job", "jobs")


def suspended(name, command="sleep 1"):
    """An AppWrapper as the defaulting webhook would leave it."""
    manifest = wrapped(name, command)
    manifest["spec"]["suspend"] = True
    return manifest


@contextmanager
def replaying(sandbox, reports):
    """Needs a sandbox with no operator and no webhooks."""
    client = Client.from_kubeconfig(sandbox.kubeconfig_for(NAMESPACE, SERVICE_ACCOUNT))
    running = in_background(_Replay(client.api, reports).run())
    try:
        yield
    finally:
        if not running.cancel():
            running.result()


class _Replay:
    """With `reports`, it adds the writes by which upstream's API shows an AppWrapper's progress."""

    def __init__(self, api, reports):
        self._api, self._reports = api, reports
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

        async def tell_kueue(condition):
            step = {"op": "add", "path": "/status/conditions/-", "value": _true(condition)}
            await api.patch(WORKLOADS, namespace, name, [step], "status")

        await api.create(WORKLOADS, prebuilt_workload(name, wrapper) | owned)
        await self._until(WORKLOADS, wrapper, lambda found: is_true(found, "Admitted"))
        if self._reports:
            await api.patch(APPWRAPPERS, namespace, name, {"spec": {"suspend": False}})
            await enter("Resuming", "QuotaReserved")
        await api.create(_JOBS, wrapper["spec"]["components"][0]["template"] | owned)
        if self._reports:
            await enter("Running", "QuotaReserved", "ResourcesDeployed")
            await self._until(_JOBS, wrapper, _has_started)
            await enter("Running", "QuotaReserved", "ResourcesDeployed", "PodsReady")
            await tell_kueue("PodsReady")
        await self._until(_JOBS, wrapper, lambda found: is_true(found, "Complete"))
        await enter("Succeeded")
        await tell_kueue("Finished")

    async def _until(self, resource, wrapper, test):
        key = resource, *_place(wrapper)
        while not test(self._latest.get(key, {})):
            self._changed[key].clear()
            await self._changed[key].wait()


def _place(manifest):
    return manifest["metadata"].get("namespace"), manifest["metadata"].get("name")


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
