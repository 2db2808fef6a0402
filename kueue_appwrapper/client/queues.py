"""Reads a namespace's queues, as far as the user's rights go."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.diagnosis.queue import (
    Entry,
    Listed,
    from_workload,
    from_wrapper,
    in_order,
    with_borrowers,
    with_its_wrapper,
)
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.kube.client import Client, as_it_is
from kueue_appwrapper.kube.resources import (
    APPWRAPPERS,
    CLUSTER_QUEUES,
    LOCAL_QUEUES,
    WORKLOAD_PRIORITIES,
    WORKLOADS,
)


class QueueView(NamedTuple):
    name: str
    cluster_queue: str
    waiting: list[Entry]
    running: list[Entry]


async def look_at_queues(
    client: Client, namespace: str, name: str
) -> tuple[list[QueueView], list[str]]:
    """Each LocalQueue with all that shares its ClusterQueue, and a note on each gap in that."""
    reader, now, notes = Reader(client), time.time(), []
    namespace = namespace or client.login.namespace

    (queues, all_queues), (workloads, all_workloads), (listed, _) = await asyncio.gather(
        reader.widest(LOCAL_QUEUES, namespace, as_it_is),
        reader.widest(WORKLOADS, namespace, partial(from_workload, now=now)),
        reader.widest(APPWRAPPERS, namespace, Listed.of),
    )
    if WORKLOADS.plural in reader.hidden:
        classes = await reader.all(WORKLOAD_PRIORITIES)
        priorities = {each["metadata"]["name"]: each["value"] for each in classes}
        found = [from_wrapper(each.wrapper, priorities, now) for each in listed]
        notes.append("you may not read Workloads, so only AppWrappers are shown")
    else:
        wrappers = {each.uid: each for each in listed}
        found = [with_its_wrapper(e, wrappers.get(e.owner_uid), now) for e in workloads if e]
    if {APPWRAPPERS.plural, WORKLOADS.plural} <= reader.hidden:
        raise ClientError(
            f"you may read neither AppWrappers nor Workloads in namespace {namespace}"
        )
    if not (all_queues and all_workloads):
        notes.append("other namespaces may share the queue, and you may not see theirs")
    entries = list(filter(None, found))
    behind = {
        (q["metadata"]["namespace"], q["metadata"]["name"]): text_at(q, "spec", "clusterQueue")
        for q in queues
    }
    own = {
        queue
        for place, queue in (*behind, *((e.namespace, e.queue) for e in entries))
        if place == namespace
    }
    if name and name not in own and LOCAL_QUEUES.plural not in reader.hidden:
        raise ClientError(f"namespace {namespace} has no LocalQueue {name}")
    views = []
    for queue in [name] if name else sorted(own):
        cluster_queue = behind.get((namespace, queue), "")
        sharing = {key for key, value in behind.items() if value == cluster_queue} | {
            (namespace, queue)
        }
        shared = in_order(entry for entry in entries if (entry.namespace, entry.queue) in sharing)
        running = [entry for entry in shared if entry.running]
        if live := await reader.get(CLUSTER_QUEUES, "", cluster_queue):
            running = with_borrowers(running, live)
        views.append(QueueView(queue, cluster_queue, [e for e in shared if not e.running], running))
    return views, notes
