"""Reads a namespace's queues, as far as the user's rights go."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.diagnosis.queue import (
    Entry,
    from_workload,
    from_wrapper,
    in_order,
    with_borrowers,
    with_its_wrapper,
)
from kueue_appwrapper.k8s.manifest import Manifest, ref_of, text_at
from kueue_appwrapper.k8s.quantities import format_resources
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import (
    APPWRAPPERS,
    CLUSTER_QUEUES,
    LOCAL_QUEUES,
    WORKLOAD_PRIORITIES,
    WORKLOADS,
)
from kueue_appwrapper.kube.workqueue import Key

# Each read by name costs a round trip, and a list costs as much as the cluster has AppWrappers.
_READ_ONE_BY_ONE = 200


async def look_at_queues(
    client: ApiClient, namespace: str, name: str, warn: Report
) -> list[Manifest]:
    """Return each LocalQueue with all that shares its ClusterQueue, and warn of each gap."""
    reader, now, notes = Reader(client), time.time(), list[str]()
    (queues, all_queues), (found, all_workloads) = await asyncio.gather(
        reader.widest(LOCAL_QUEUES, namespace, dict),
        reader.widest(WORKLOADS, namespace, _noting(notes, partial(from_workload, now=now))),
    )
    if WORKLOADS.plural in reader.hidden:
        found = await _from_wrappers_alone(reader, namespace, now, notes)
        notes.append("you may not read Workloads, so only AppWrappers are shown")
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
    shown = {
        queue: _sharing(behind, (namespace, queue)) for queue in ([name] if name else sorted(own))
    }
    places = set().union(*shown.values())
    entries = [entry for entry in entries if (entry.namespace, entry.queue) in places]
    if WORKLOADS.plural not in reader.hidden:
        entries = await _with_their_wrappers(reader, namespace, entries, now)
    views = []
    for queue, sharing in shown.items():
        cluster_queue = behind.get((namespace, queue), "")
        shared = in_order(entry for entry in entries if (entry.namespace, entry.queue) in sharing)
        running = [entry for entry in shared if entry.running]
        if live := await reader.get(CLUSTER_QUEUES, "", cluster_queue):
            running = with_borrowers(running, live)
        views.append(
            {
                "queue": queue,
                "clusterQueue": cluster_queue,
                "waiting": [_data(entry, now) for entry in shared if not entry.running],
                "running": [_data(entry, now) for entry in running],
            }
        )
    for note in notes:
        warn(note)
    return views


def _data(entry: Entry, now: float) -> Manifest:
    data = {key: getattr(entry, key) for key in ("namespace", "name", "kind", "user", "priority")}
    data |= {"request": format_resources(entry.request), "seconds": int(now - entry.since)}
    left = entry.time_left and int(entry.time_left)
    return data | {"secondsLeft": left, "borrows": entry.borrows} if entry.running else data


def _noting(
    notes: list[str], view: Callable[[Manifest], Entry | None]
) -> Callable[[Manifest], Entry | None]:
    """Return a view that reads what it can of each object, and adds a note for the rest."""

    def read(manifest: Manifest) -> Entry | None:
        entry, problem = salvage(view, manifest)
        if problem:
            namespace = manifest["metadata"]["namespace"]
            notes.append(f"in {ref_of(manifest)} of namespace {namespace}, {problem}")
        return entry

    return read


def _sharing(behind: Mapping[Key, str], queue: Key) -> set[Key]:
    """Return a LocalQueue, and the others in its ClusterQueue."""
    return {queue, *(other for other in behind if behind[other] == behind.get(queue))}


async def _from_wrappers_alone(
    reader: Reader, namespace: str, now: float, notes: list[str]
) -> list[Entry | None]:
    classes = await reader.all(WORKLOAD_PRIORITIES)
    priorities = {each["metadata"]["name"]: each["value"] for each in classes}
    entries, _ = await reader.widest(
        APPWRAPPERS,
        namespace,
        _noting(notes, lambda manifest: from_wrapper(read_wrapper(manifest), priorities, now)),
    )
    if APPWRAPPERS.plural in reader.hidden:
        raise ClientError(
            f"you may read neither AppWrappers nor Workloads in namespace {namespace}"
        )
    return entries


async def _with_their_wrappers(
    reader: Reader, namespace: str, entries: list[Entry], now: float
) -> list[Entry]:
    needed = [entry for entry in entries if entry.needs_its_wrapper]
    by_owner = defaultdict(list)
    for entry in entries:
        by_owner[entry.owner_uid].append(entry)

    def complete(wrapper: Manifest) -> None:
        uid = wrapper["metadata"]["uid"]
        by_owner[uid] = [with_its_wrapper(entry, wrapper, now) for entry in by_owner[uid]]

    if few := len(needed) <= _READ_ONE_BY_ONE:
        reads = (reader.get(APPWRAPPERS, entry.namespace, entry.name) for entry in needed)
        for wrapper in filter(None, await asyncio.gather(*reads)):
            complete(wrapper)
    # A role may allow a list, and no read by name.
    if not few or APPWRAPPERS.plural in reader.hidden:
        await reader.widest(APPWRAPPERS, namespace, complete)
    return [entry for owned in by_owner.values() for entry in owned]
