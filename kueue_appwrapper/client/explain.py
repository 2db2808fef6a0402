"""Reads the objects related to one AppWrapper, for `explain`."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import asdict, replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.foreign import lacks_room, preemptor_uids
from kueue_appwrapper.api.status import PODS_READY, QUOTA_RESERVED, Phase
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report, Target
from kueue_appwrapper.diagnosis.arrays import Tally
from kueue_appwrapper.diagnosis.explain.cohorts import cohort_of
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import PREEMPTED
from kueue_appwrapper.diagnosis.explain.quota import allowances
from kueue_appwrapper.diagnosis.explain.time_limit import time_limit_in_words
from kueue_appwrapper.diagnosis.explain.tree import gang_ref, tree
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    Ref,
    condition_of,
    ref_of,
    text_at,
)
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.lineage import Lineage
from kueue_appwrapper.kube.resources import (
    APPWRAPPERS,
    CLUSTER_QUEUES,
    COHORTS,
    LOCAL_QUEUES,
    PODS,
    WORKLOAD_PRIORITIES,
    WORKLOADS,
)
from kueue_appwrapper.lifecycle.attribution import End, Family, Outsider, whose_pod
from kueue_appwrapper.workload.queues import local_queue_of, worker_of
from kueue_appwrapper.workload.view import Workload, workload_of


async def explanation(client: ApiClient, target: Target, tell: Report) -> Manifest:
    wrapper = target.representative
    if target.is_array:
        tell(f"{target}: {Tally.of(target.wrappers)}. This is about {wrapper.name}.")
    snapshot = await look_at(client, wrapper)
    summary = summarize(snapshot)
    return summary.data() | {
        "advice": summary.diagnosis.advice,
        "commands": list(summary.diagnosis.commands),
        "start": snapshot.start and snapshot.start.data(snapshot.now),
        "quota": [row.cells() for row in allowances(snapshot)],
        "timeLimit": time_limit_in_words(wrapper, snapshot.now),
        "tree": asdict(tree(snapshot)),
        "attempts": [attempt.dump() for attempt in wrapper.status.attempts],
        "warnings": wrapper.status.warnings,
        "hidden": list(snapshot.hidden),
    }


async def look_at(client: ApiClient, wrapper: AppWrapper) -> ExplainSnapshot:
    reader, namespace = Reader(client), wrapper.metadata.namespace
    workload = await _workload(reader, wrapper)
    (local_queues, cluster_queue), components, pods, preemptor = await asyncio.gather(
        _queues(reader, wrapper, workload),
        _components(reader, wrapper),
        reader.all(PODS, namespace, labels=f"{keys.WRAPPER_LABEL}={wrapper.label}"),
        _preemptor(client, wrapper),
    )
    owners = await _owners(reader, wrapper, components, [salvage(pod_of, p)[0] for p in pods])
    snapshot = ExplainSnapshot(
        wrapper=wrapper,
        now=time.time(),
        workload=workload,
        local_queues=local_queues,
        cluster_queue=cluster_queue,
        components=components,
        pods=[pod for pod, owner in owners if owner is not Outsider.FOREIGN],
        pod_components={pod.uid: owner for pod, owner in owners if isinstance(owner, int)},
        preemptor=preemptor,
    )
    if cluster_queue and cohort_of(cluster_queue):
        snapshot = await _with_its_cohort(reader, snapshot)
    if wrapper.status.phase == Phase.SUSPENDED and snapshot.queue:
        snapshot = await _with_the_queues(reader, snapshot)
    if lacks_room(wrapper.status.message(PODS_READY)):
        snapshot = replace(snapshot, outside_quota=await _outside_quota(client, namespace))
    return replace(snapshot, hidden=sorted(reader.hidden))


async def _outside_quota(client: ApiClient, namespace: str) -> list[str]:
    def name_if_revoked(manifest: Manifest) -> str:
        revoked = condition_of(manifest, QUOTA_RESERVED).get("reason") == reasons.QUOTA_REVOKED
        return "AppWrapper {namespace}/{name}".format_map(manifest["metadata"]) if revoked else ""

    names, _ = await Reader(client).widest(APPWRAPPERS, namespace, name_if_revoked)
    return list(filter(None, names))


async def _with_its_cohort(reader: Reader, snapshot: ExplainSnapshot) -> ExplainSnapshot:
    holders = [*await reader.all(CLUSTER_QUEUES), *await reader.all(COHORTS)]
    known = reader.hidden.isdisjoint((CLUSTER_QUEUES.plural, COHORTS.plural))
    return replace(snapshot, quota_holders=holders) if known else snapshot


async def _with_the_queues(reader: Reader, snapshot: ExplainSnapshot) -> ExplainSnapshot:
    """Add the other jobs in its queue, and when it should start."""
    # These are slow to import, and only a waiting AppWrapper needs them.
    from kueue_appwrapper.client.queue_reading import read_queues
    from kueue_appwrapper.diagnosis.starts.estimate import starts_in

    metadata, name = snapshot.wrapper.metadata, text_at(snapshot.cluster_queue, "metadata", "name")
    seen, classes = await asyncio.gather(
        read_queues(Reader(reader.client), metadata.namespace, lambda _: None),
        (reader if name else Reader(reader.client)).all(WORKLOAD_PRIORITIES),
    )
    own = (each for each in (*seen.entries, *seen.later) if each.owner_uid == metadata.uid)
    waiting = next((each for each in own if not each.running), None)
    others = (each for each in seen.entries if each.owner_uid != metadata.uid)
    highest = max((each["value"] for each in classes), default=0)
    return replace(
        snapshot,
        start=waiting and starts_in(seen)[waiting.uid],
        rivals=[e.workload for e in others if e.workload and seen.cluster_queue_of(e) == name],
        highest_priority=None if WORKLOAD_PRIORITIES.plural in reader.hidden else highest,
    )


async def _owners(
    reader: Reader, wrapper: AppWrapper, components: Mapping[Ref, Manifest | None], pods: list[Pod]
) -> list[tuple[Pod, int | Outsider]]:
    found = {
        index: text_at(live, "metadata", "uid")
        for index, stored in enumerate(wrapper.status.component_status)
        if (live := components.get(stored.ref))
    }
    # A user may lack the right to read any owner, so that tells nothing about a custom kind.
    family, lineage = Family.of(wrapper, (), found), Lineage(reader.client)
    key = wrapper.metadata.namespace, wrapper.label

    async def owner(pod: Pod) -> tuple[Pod, int | Outsider]:
        try:
            ancestor = await lineage.ancestor(key, pod, family.uids)
        except ApiError:
            ancestor = End.UNREADABLE
        if ancestor is End.UNREADABLE:
            reader.hidden.add("owners of pods")
        return pod, whose_pod(pod, ancestor, family)

    # Read each distinct controller once, and all of them at the same time.
    await asyncio.gather(*map(owner, {pod.controller: pod for pod in pods}.values()))
    return [await owner(pod) for pod in pods]


async def _workload(reader: Reader, wrapper: AppWrapper) -> Workload | None:
    namespace = wrapper.metadata.namespace
    if name := wrapper.prebuilt_name:
        found = [await reader.get(WORKLOADS, namespace, name)]
    else:
        labels = f"{keys.JOB_UID_LABEL}={wrapper.metadata.uid}"
        found = [*await reader.all(WORKLOADS, namespace, labels=labels)]
    workloads = (salvage(workload_of, manifest)[0] for manifest in found if manifest)
    return max(workloads, key=lambda w: (w.reserved, not w.deleting), default=None)


async def _queues(
    reader: Reader, wrapper: AppWrapper, workload: Workload | None
) -> tuple[dict[str, Manifest] | None, Manifest | None]:
    if wrapper.status.phase == Phase.RUNNING and workload:
        return None, await Reader(reader.client).get(CLUSTER_QUEUES, "", workload.cluster_queue)
    if wrapper.status.phase != Phase.SUSPENDED:
        return None, None
    listed = await reader.all(LOCAL_QUEUES, wrapper.metadata.namespace)
    if LOCAL_QUEUES.plural in reader.hidden:
        return None, None
    queues = {queue["metadata"]["name"]: queue for queue in listed}
    behind = text_at(queues.get(local_queue_of(wrapper, workload)), "spec", "clusterQueue")
    return queues, await reader.get(CLUSTER_QUEUES, "", behind)


async def _components(reader: Reader, wrapper: AppWrapper) -> dict[Ref, Manifest | None]:
    found: dict[Ref, Manifest | None] = {}

    async def read(ref: Ref) -> None:
        resource = await reader.client.discover(ref.api_version, ref.kind)
        live = (
            await reader.get(resource, wrapper.metadata.namespace, ref.name) if resource else None
        )
        if not (resource and resource.plural in reader.hidden):
            found[ref] = live

    if worker_of(wrapper) is not None:
        return found
    refs = [component.ref for component in wrapper.status.component_status if component.name]
    await asyncio.gather(*map(read, filter(None, (*refs, gang_ref(wrapper.status.pod_group)))))
    return found


async def _preemptor(client: ApiClient, wrapper: AppWrapper) -> str:
    """Name the preemptor, which may be in any namespace or gone. API errors here are ignored."""
    last = wrapper.status.last_attempt
    if not (last and last.reason == PREEMPTED):
        return ""
    workload_uid, job_uid = preemptor_uids(last.message or "")
    own, labels = wrapper.metadata.namespace, f"{keys.JOB_UID_LABEL}={job_uid}" if job_uid else ""
    places = ((WORKLOADS, "", labels), (WORKLOADS, own, labels), (APPWRAPPERS, own, ""))
    for resource, namespace, selector in places if workload_uid else ():
        try:
            candidates = await client.list(resource, namespace, labels=selector)
        except ApiError:
            continue
        for found in (each for each in candidates if ref_of(each).uid in (workload_uid, job_uid)):
            owner = salvage(workload_of, found)[0].controller if resource is WORKLOADS else None
            ref = owner or ref_of(found)
            return f"{ref.kind} {found['metadata']['namespace']}/{ref.name}"
    return ""
