"""Kinds whose pods cannot be counted from the manifest. They run only with declared pod sets."""

from collections.abc import Sequence

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.kinds.base import Kind, PodSet, Traits


class Uncountable(Kind):
    traits = Traits(declared=True)

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []

    def uncountable(self, manifest: Manifest) -> str:
        return self._reason

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return count_active(pods)
