"""What each team has of a ClusterQueue, and each ClusterQueue of its cohort."""

from collections import defaultdict
from collections.abc import Sequence

from kueue_appwrapper.diagnosis.explain.cohorts import nominal, quotas, reserved
from kueue_appwrapper.diagnosis.queue import Entry, Queues, why_stopped
from kueue_appwrapper.diagnosis.starts.fair_sharing import consumed, weight_of
from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.quantities import format_resources, total


def local_shares(seen: Queues, cluster_queue: str, entries: Sequence[Entry]) -> list[Manifest]:
    """Return a row for each LocalQueue. Under admission fair sharing, the least used is first."""
    accounts, rows, own = seen.accounts(cluster_queue), [], defaultdict(list)
    for entry in entries:
        own[entry.local_queue].append(entry)
    used = sum(account.average for account in accounts.values())
    # A part of the whole needs Kueue's weights, and every LocalQueue.
    whole = used and seen.fair_sharing and seen.sees_all_of(seen.cluster_queue(cluster_queue))
    sharing = seen.sharing(cluster_queue)
    for key in sorted(sharing, key=lambda key: (accounts[key].rank(0) if accounts else 0, key)):
        running = [entry for entry in own[key] if entry.running]
        rows.append(
            {
                "namespace": key[0],
                "queue": key[1],
                "waiting": len(own[key]) - len(running),
                "running": len(running),
                "holds": format_resources(total((entry.request, 1) for entry in running)),
                "weight": weight_of(sharing[key]),
                "recentUsage": format_resources(consumed(sharing[key])) if accounts else None,
                "usageShare": round(accounts[key].average / used, 4) if whole else None,
                "stopped": why_stopped(sharing[key]),
            }
        )
    return rows


def cohort_shares(holders: Sequence[Manifest]) -> list[Manifest]:
    """Return a row for each ClusterQueue, with its flavors added up."""
    return [_of_a_cluster_queue(each) for each in holders if each["kind"] == "ClusterQueue"]


def _of_a_cluster_queue(queue: Manifest) -> Manifest:
    figures = {
        "quota": [{slot[1]: nominal(queue, slot)} for slot in quotas(queue)],
        "holds": [{slot[1]: reserved(queue, slot)} for slot in quotas(queue)],
        "borrows": [{slot[1]: reserved(queue, slot, "borrowed")} for slot in quotas(queue)],
    }
    return {
        "clusterQueue": queue["metadata"]["name"],
        "waiting": dig(queue, "status", "pendingWorkloads") or 0,
        **{name: format_resources(total((p, 1) for p in parts)) for name, parts in figures.items()},
        "weight": weight_of(queue),
        "weightedShare": dig(queue, "status", "fairSharing", "weightedShare"),
    }
