"""A namespace's queues, as `queue -o json` prints them."""

from collections.abc import Mapping, Sequence
from functools import partial

from kueue_appwrapper.api.queue_limits import limits_of
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.queue_reading import read_queues
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.diagnosis.queue import Entry, Queues, in_order, why_stopped, with_borrowers
from kueue_appwrapper.diagnosis.shares import cohort_shares, local_shares
from kueue_appwrapper.diagnosis.starts.estimate import starts_in
from kueue_appwrapper.diagnosis.starts.model import Start
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import format_resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS, LOCAL_QUEUES, WORKLOADS


async def look_at_queues(
    client: ApiClient, namespace: str, name: str, warn: Report
) -> list[Manifest]:
    """Return each LocalQueue with all that shares its ClusterQueue, and warn of each gap."""
    reader, notes = Reader(client), list[str]()
    seen = await read_queues(reader, namespace, notes.append)
    if {WORKLOADS.plural, APPWRAPPERS.plural} <= reader.hidden:
        raise ClientError(
            f"you may read neither AppWrappers nor Workloads in namespace {namespace}"
        )
    if WORKLOADS.plural in reader.hidden:
        notes.append("you may not read Workloads, so only AppWrappers are shown")
    places = (*seen.local_queues, *(entry.local_queue for entry in (*seen.entries, *seen.later)))
    own = {queue for place, queue in places if place == namespace}
    if name and name not in own and LOCAL_QUEUES.plural not in reader.hidden:
        raise ClientError(f"namespace {namespace} has no LocalQueue {name}")
    starts = starts_in(seen)
    views = [_view(seen, queue, starts) for queue in ([name] if name else sorted(own))]
    if not all(seen.sees_all_of(seen.cluster_queue(view["clusterQueue"])) for view in views):
        notes.append("other namespaces may share the queue, and you may not see theirs")
    for note in dict.fromkeys(notes):
        warn(note)
    return views


def _view(seen: Queues, queue: str, starts: Mapping[str, Start]) -> Manifest:
    own = seen.namespace, queue
    behind = seen.behind(own)
    local, cluster = seen.local_queues.get(own), seen.cluster_queue(behind)

    def shared(entries: Sequence[Entry]) -> list[Entry]:
        if behind:
            return [entry for entry in entries if seen.cluster_queue_of(entry) == behind]
        return [entry for entry in entries if entry.local_queue == own]

    entries, data = shared(seen.entries), partial(_data, seen.now, starts)
    running = in_order(entry for entry in entries if entry.running)
    waiting = seen.in_turn(behind, (entry for entry in entries if not entry.running))
    told = list(map(seen.position, waiting))
    later = sorted(shared(seen.later), key=lambda e: (e.ordered_by, len(e.name), e.name))
    from_kueue = any(place is not None for place in told)
    limits = limits_of(local, cluster)
    places = told if from_kueue else range(len(waiting))
    return {
        "queue": queue,
        "clusterQueue": behind,
        "stopped": why_stopped(cluster) or why_stopped(local),
        "defaultTimeLimitSeconds": limits.default,
        "maxTimeLimitSeconds": limits.maximum,
        "problems": list(limits.problems),
        "order": "kueue" if from_kueue else "estimate",
        "ordersByUsage": bool(seen.accounts(behind)),
        "waiting": [
            data(entry) | {"position": None if place is None else place + 1}
            for entry, place in zip(waiting, places, strict=True)
        ],
        "notYetQueued": list(map(data, later)),
        "running": list(map(data, with_borrowers(running, cluster) if cluster else running)),
        "shares": local_shares(seen, behind, entries),
        "cohort": cohort_shares(seen.cohort(cluster)) if cluster else [],
    }


def _data(now: float, starts: Mapping[str, Start], entry: Entry) -> Manifest:
    data = {
        "namespace": entry.namespace,
        "name": entry.name,
        "kind": entry.kind,
        "queue": entry.queue,
        "user": entry.user,
        "priority": entry.priority,
        "request": format_resources(entry.request),
        "seconds": int(now - entry.since),
        "secondsLeft": entry.time_left and int(entry.time_left),
    }
    if entry.running:
        return data | {"borrows": entry.borrows}
    return data | {"start": starts[entry.uid].data(now)}
