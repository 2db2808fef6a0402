"""The LeaderWorkerSet."""

from collections.abc import Sequence

from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kinds.apps import STATEFUL_SET_NAME_LIMIT
from kueue_appwrapper.kinds.base import (
    NO_RANKS,
    Groups,
    Kind,
    NameRule,
    PodSet,
    Ranks,
    Traits,
    room_before,
)
from kueue_appwrapper.kinds.fields import count

_TEMPLATES = ("spec", "leaderWorkerTemplate")
_GROUP_LABEL = "leaderworkerset.sigs.k8s.io/group-index"
_WORKER_LABEL = "leaderworkerset.sigs.k8s.io/worker-index"
_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"


def _shape(manifest: Manifest) -> tuple[int, int]:
    """Return the number of groups, and the workers that each has beside its leader."""
    size = count(manifest, *_TEMPLATES, "size", default=1)
    return count(manifest, "spec", "replicas", default=1), max(size - 1, 0)


def _waits_for_ready(manifest: Manifest) -> bool:
    return bool(dig(manifest, "spec", "startupPolicy") == "LeaderReady")


def _staged(manifest: Manifest) -> bool:
    return _waits_for_ready(manifest) or _EXCLUSIVE in map_at(manifest, "metadata", "annotations")


class LeaderWorkerSet(Kind):
    traits = Traits(
        has_stateful_sets=True,
        size_field="replicas",
        surge_field=("spec", "rolloutStrategy", "rollingUpdateConfiguration", "maxSurge"),
    )

    def name_rule(self, manifest: Manifest) -> NameRule:
        # The leaders are one StatefulSet, and each group's workers are another.
        groups, per_group = _shape(manifest)
        suffixes = [f"-{groups - 1}"] if groups and per_group else []
        return NameRule(room_before(suffixes, STATEFUL_SET_NAME_LIMIT))

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        groups, per_group = _shape(manifest)
        workers = groups * per_group
        first_workers = 0 if _staged(manifest) else workers
        worker_path = format_path(*_TEMPLATES, "workerTemplate")
        ranks = Ranks(_WORKER_LABEL, _GROUP_LABEL, groups)
        each = Groups(groups, ranks) if groups > 1 else None
        if dig(manifest, *_TEMPLATES, "leaderTemplate") is None:
            return [
                PodSet(worker_path, groups + workers, groups + first_workers, ranks, groups=each)
            ]
        leader_path = format_path(*_TEMPLATES, "leaderTemplate")
        # Kueue can read ranks that start at 1 only where there is one group.
        ranks = NO_RANKS if each else Ranks(_WORKER_LABEL, first_index=1)
        return [
            PodSet(leader_path, groups, groups, Ranks(_GROUP_LABEL), groups=each),
            PodSet(worker_path, workers, first_workers, ranks, groups=each),
        ]

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        groups, per_group = _shape(live)
        if not _staged(live):
            return groups * (1 + per_group)
        leaders = [pod for pod in pods if pod.active and pod.labels.get(_WORKER_LABEL) == "0"]
        started = sum(pod.ready if _waits_for_ready(live) else bool(pod.node) for pod in leaders)
        return groups + min(started, groups) * per_group
