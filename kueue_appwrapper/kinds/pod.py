"""A bare Pod, and a PodTemplate, whose pods we run ourselves."""

from collections.abc import Sequence

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.paths import ROOT, format_path
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kinds.base import Kind, PodSet

INDEXED_PODS_PATH = format_path("template")


def _can_finish(template: object) -> bool:
    return dig(template, "spec", "restartPolicy") in ("Never", "OnFailure")


class BarePod(Kind):
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return [PodSet(ROOT, count=1, at_start=1)]

    def can_finish(self, manifest: Manifest) -> bool:
        return _can_finish(manifest)

    def deletes_itself(self, manifest: Manifest) -> bool:
        # The cluster collects finished pods, and a drain takes the only proof of itself along.
        return True

    def verdict(self, live: Manifest) -> Verdict | None:
        pod = pod_of(live)
        time = format_time(pod.ended_at) if pod.ended_at else None
        if pod.succeeded:
            return Verdict(succeeded=True, time=time)
        if pod.phase == "Failed" and not pod.killed:
            return Verdict(succeeded=False, time=time)
        return None

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return 1


class PodTemplate(Kind):
    """It has pods only where a pod set is declared for it: see `lifecycle.members`."""

    def can_finish(self, manifest: Manifest) -> bool:
        return _can_finish(manifest.get("template"))
