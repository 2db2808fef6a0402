"""Deployment, ReplicaSet and StatefulSet. None of them ever finishes."""

from collections.abc import Sequence

from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kinds.base import Kind, NameRule, PodSet, Ranks, Traits
from kueue_appwrapper.kinds.fields import count

# Each pod has a label whose value is the name, a dash, and a hash of up to 10 characters.
STATEFUL_SET_NAME_LIMIT = 52
_PATH = format_path("spec", "template")


def _replicas(manifest: Manifest) -> int:
    return count(manifest, "spec", "replicas", default=1)


class Replicated(Kind):
    """A kind with `replicas`. No surge is charged, because a wrapped template never changes."""

    traits = Traits(size_field="replicas")

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return [PodSet(_PATH, _replicas(manifest), _replicas(manifest))]


class Deployment(Replicated):
    traits = Traits(
        size_field="replicas", surge_field=("spec", "strategy", "rollingUpdate", "maxSurge")
    )


class StatefulSet(Replicated):
    def name_rule(self, manifest: Manifest) -> NameRule:
        return NameRule(STATEFUL_SET_NAME_LIMIT, names_a_service=False)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        replicas = _replicas(manifest)
        at_start = min(replicas, 1) if _ordered(manifest) else replicas
        return [PodSet(_PATH, replicas, at_start, Ranks("apps.kubernetes.io/pod-index"))]

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        if not _ordered(live):
            return _replicas(live)
        # With minReadySeconds the next pod waits longer than readiness, so ask the controller.
        available = count(live, "status", "availableReplicas", default=0)
        return min(_replicas(live), available + 1)


def _ordered(manifest: Manifest) -> bool:
    return bool(dig(manifest, "spec", "podManagementPolicy") != "Parallel")
