"""Reads the queues that a namespace's jobs compete in, as far as the user's rights go."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from kueue_appwrapper.api.config import Kueue
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.diagnosis.queue import (
    Entry,
    Queues,
    from_owner,
    from_workload,
    from_wrapper,
    with_its_wrapper,
    with_only_growth,
)
from kueue_appwrapper.diagnosis.starts.fair_sharing import FairSharing, fair_sharing_in
from kueue_appwrapper.diagnosis.starts.pod_sets import Owner, PodSet, owner_of, waits_for_others
from kueue_appwrapper.k8s.manifest import Manifest, maps_at, ref_of
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube import resources as kinds
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.finding_kueue import located
from kueue_appwrapper.kube.workqueue import Key

T = TypeVar("T")

_VISIBILITY = "visibility.kueue.x-k8s.io/v1beta2"
_MOST_PENDING = {"limit": "100000"}


async def read_queues(reader: Reader, namespace: str, note: Report) -> Queues:
    now, arrays = time.time(), dict[object, tuple[PodSet, ...]]()

    def owner(manifest: Manifest) -> Owner | None:
        wrapper = read_wrapper(manifest)
        is_over = wrapper.has_ended and not wrapper.status.holds(QUOTA_RESERVED)
        return None if is_over else owner_of(wrapper, arrays)

    (
        (queues, all_queues),
        (found, all_found),
        (wrappers, all_wrappers),
        stored,
    ) = await asyncio.gather(
        reader.widest(kinds.LOCAL_QUEUES, namespace, dict),
        reader.widest(kinds.WORKLOADS, namespace, _noting(note, partial(from_workload, now=now))),
        reader.widest(kinds.APPWRAPPERS, namespace, _noting(note, owner)),
        asyncio.gather(*map(reader.all, (kinds.CLUSTER_QUEUES, kinds.COHORTS, kinds.FLAVORS))),
    )
    readable, (cluster_queues, cohorts, flavors) = not reader.hidden, stored
    classes = await reader.all(kinds.WORKLOAD_PRIORITIES)
    priorities = {each["metadata"]["name"]: each["value"] for each in classes}
    owners = {each.wrapper.metadata.uid: each for each in wrappers if each}
    if kinds.WORKLOADS.plural in reader.hidden:
        view = _noting(note, lambda each: from_wrapper(read_wrapper(each), priorities, now))
        found, _ = await reader.widest(kinds.APPWRAPPERS, namespace, view)
    entries, later = _joined(filter(None, found), owners, priorities, now)
    seen = Queues(
        now=now,
        namespace=namespace,
        local_queues={(q["metadata"]["namespace"], q["metadata"]["name"]): q for q in queues},
        holders=[*cluster_queues, *cohorts],
        flavors={each["metadata"]["name"]: each for each in flavors},
        owners=owners,
        everywhere=all_queues and all_found and all_wrappers,
        readable=readable,
    )
    own = sorted({seen.behind(key) for key in seen.local_queues if key[0] == namespace})
    if kinds.CLUSTER_QUEUES.plural in reader.hidden:  # A role may allow just these, by name.
        named = await asyncio.gather(*(reader.get(kinds.CLUSTER_QUEUES, "", n) for n in own))
        seen = replace(seen, holders=list(filter(None, named)))
    trees = (seen.cohort(queue) for queue in filter(None, map(seen.cluster_queue, own)))
    holders = list({id(each): each for tree in trees for each in tree}.values())
    names = {*own, *(each["metadata"]["name"] for each in holders if each["kind"] != "Cohort")}
    entries, later = (
        [e for e in each if e.namespace == namespace or seen.cluster_queue_of(e) in names]
        for each in (entries, later)
    )
    seen = replace(seen, holders=holders, entries=entries, later=later)
    by_usage = any(map(seen.accounts, names))
    told = await asyncio.gather(*(_positions(reader.client, seen, name) for name in own if name))
    return replace(
        seen,
        positions={key: place for each in told for key, place in each.items()},
        fair_sharing=await _fair_sharing(reader.client) if by_usage else None,
    )


def _joined(
    found: Iterable[Entry], owners: Mapping[str, Owner], priorities: Mapping[str, int], now: float
) -> tuple[list[Entry], list[Entry]]:
    """Return the jobs that are in a queue, and those that wait for others before they join it."""
    entries, outside = [], {u: o for u, o in owners.items() if waits_for_others(o.wrapper)}
    parked = {}
    for entry in found:
        if owner := owners.get(entry.owner_uid):
            entry = with_its_wrapper(entry, owner.wrapper, now)
        if entry.parked:
            parked[entry.owner_uid] = entry
        else:
            entries.append(entry)
            outside.pop(entry.owner_uid, None)
    later = (parked.get(uid) or from_owner(each, priorities, now) for uid, each in outside.items())
    return list(with_only_growth(entries)), [entry for entry in later if entry.queue]


def _noting(note: Report, view: Callable[[Manifest], T]) -> Callable[[Manifest], T]:
    """Return a view that reads what it can of each object, and adds a note for the rest."""

    def read(manifest: Manifest) -> T:
        result, problem = salvage(view, manifest)
        if problem:
            note(
                f"in {ref_of(manifest)} of namespace {manifest['metadata']['namespace']}, {problem}"
            )
        return result

    return read


async def _positions(client: ApiClient, seen: Queues, cluster_queue: str) -> dict[Key, int]:
    """Ask Kueue for its order. The answer is empty unless it covers each job that we show."""
    waiting = (
        e for e in seen.entries if not e.running and seen.cluster_queue_of(e) == cluster_queue
    )
    local_queues, impatient = {e.local_queue for e in waiting}, client.for_aggregated_apis()

    async def ask(resource: kinds.Resource, namespace: str, name: str) -> list[Manifest]:
        url = resource._replace(api_version=_VISIBILITY).url(namespace, name, "pendingworkloads")
        return maps_at(await impatient.request("GET", url, query=_MOST_PENDING), "items")

    items: list[Manifest] = []
    # Its server may be off, down or out of the API server's reach.
    with suppress(ApiError):
        try:
            items = await ask(kinds.CLUSTER_QUEUES, "", cluster_queue) if local_queues else []
        except ApiError as error:
            if error.forbidden:
                items = [i for each in local_queues for i in await ask(kinds.LOCAL_QUEUES, *each)]
    return {
        (item["metadata"]["namespace"], item["metadata"]["name"]): item["positionInClusterQueue"]
        for item in items
    }


async def _fair_sharing(client: ApiClient) -> FairSharing | None:
    place = await located(client, Kueue())
    stored = await Reader(client).get(kinds.CONFIG_MAPS, place.namespace, place.config_map)
    return fair_sharing_in(stored)
