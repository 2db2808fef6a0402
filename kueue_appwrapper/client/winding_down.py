"""Stands in for an uninstalled operator, until no AppWrapper can strand its quota."""

import time
from collections import defaultdict
from collections.abc import Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.targets import Report, for_each
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.k8s.writes import Delete, Patch, Write
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS, PODS, WORKLOADS, Resource
from kueue_appwrapper.lifecycle.unattended import wind_down
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.workload.view import Workload, workload_of


async def listed(client: ApiClient, resource: Resource, labels: str = "") -> list[Manifest]:
    """List every namespace. A kind that is not installed has no objects."""
    try:
        return await client.list(resource, labels=labels)
    except ApiError as refusal:
        if refusal.not_found and not refusal.premature:
            return []
        raise


async def release_what_has_ended(
    client: ApiClient, dry_run: bool, report: Report
) -> dict[str, bool]:
    """Take one step for each AppWrapper. Returns those that need another, and whether each runs."""
    stored = await listed(client, WORKLOADS, keys.JOB_UID_LABEL)
    wrappers = {w.metadata.uid: w for w in map(read_wrapper, await listed(client, APPWRAPPERS))}
    pairs: list[tuple[AppWrapper, Workload | None]] = [
        (wrapper, workload)
        for workload in (salvage(workload_of, each)[0] for each in stored)
        if workload.wrapper and workload.active and not workload.finished
        # MultiKueue itself finishes the Workload of one that runs on a worker.
        if (wrapper := wrappers.get(workload.wrapper.uid)) and wrapper.is_ours
    ]
    queued = {wrapper.metadata.uid for wrapper, _ in pairs}
    pairs += (
        (wrapper, None)
        for uid, wrapper in wrappers.items()
        if uid not in queued and wrapper.is_ours and wrapper.status.holds(QUOTA_RESERVED)
    )
    # Components are read before pods, so that a pod which comes before a verdict is seen.
    lives = await for_each(pairs, lambda pair: _components(client, pair[0]))
    pods = defaultdict[tuple[str, str], list[Pod]](list)
    for manifest in await listed(client, PODS, keys.WRAPPER_LABEL):
        pod = salvage(pod_of, manifest)[0]
        pods[pod.namespace, pod.labels[keys.WRAPPER_LABEL]].append(pod)

    left: dict[str, bool] = {}

    async def advance(item: tuple[tuple[AppWrapper, Workload | None], dict[int, Manifest]]) -> None:
        (wrapper, workload), existing = item
        namespace, plan = wrapper.metadata.namespace, reported_plan(wrapper)
        own_pods, name = pods[namespace, wrapper.label], f"{namespace}/{wrapper.name}"
        step = wind_down(wrapper, plan, workload, existing, own_pods, time.time())
        done = dry_run or await _send(client, namespace, step.writes)
        if done and step.outcome:
            report(f"{'Would free' if dry_run else 'Freed'} {step.outcome} AppWrapper {name}")
        if step.pending or not done:
            left[name] = left.get(name) or step.runs

    await for_each(zip(pairs, lives, strict=True), advance)
    return left


async def _components(client: ApiClient, wrapper: AppWrapper) -> dict[int, Manifest]:
    found = {}
    for index, stored in enumerate(wrapper.status.component_status):
        resource = await client.discover(stored.api_version, stored.kind)
        live = resource and await client.get(resource, wrapper.metadata.namespace, stored.name)
        if live and _belongs_to(wrapper, live, stored.uid):
            found[index] = live
    return found


def _belongs_to(wrapper: AppWrapper, live: Manifest, stored_uid: str | None) -> bool:
    owners = {owner.get("uid") for owner in live["metadata"].get("ownerReferences", ())}
    return live["metadata"]["uid"] == stored_uid or wrapper.metadata.uid in owners


async def _send(client: ApiClient, namespace: str, writes: Sequence[Write]) -> bool:
    """Return False if an object has changed meanwhile."""
    try:
        for write in writes:
            if resource := await client.discover(*write.ref[:2]):
                name = write.ref.name
                if isinstance(write, Patch):
                    await client.patch(resource, namespace, name, write.patch, write.subresource)
                elif isinstance(write, Delete):
                    await client.delete(resource, namespace, name, uid=write.ref.uid)
    except ApiError as refusal:
        if not (refusal.conflict or refusal.not_found):
            raise
        return False
    return True
