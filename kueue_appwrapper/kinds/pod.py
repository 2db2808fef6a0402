"""A bare Pod, and a PodTemplate, from which we create indexed pods ourselves."""

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.paths import ROOT, format_path
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kinds.base import Kind, PodSet, Stops, Traits


def _can_finish(template: object) -> bool:
    return dig(template, "spec", "restartPolicy") in ("Never", "OnFailure")


class BarePod(Kind):
    traits = Traits(is_pod=True)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return [PodSet(ROOT, count=1, at_start=1)]

    def can_finish(self, manifest: Manifest) -> bool:
        return _can_finish(manifest)

    def deletes_itself(self, manifest: Manifest) -> bool:
        # Finished pods are garbage-collected, and a drain deletes the pod that shows the eviction.
        return True

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        return stops.cut_short

    def verdict(self, live: Manifest) -> Verdict | None:
        pod = pod_of(live)
        time = format_time(pod.ended_at) if pod.ended_at else None
        if pod.succeeded:
            return Verdict(succeeded=True, time=time)
        if pod.phase == "Failed" and not pod.killed:
            return Verdict(succeeded=False, time=time)
        return None


class PodTemplate(Kind):
    """A template from which we create pods, if a pod set is declared for it."""

    traits = Traits(template_path=format_path("template"))

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []

    def can_finish(self, manifest: Manifest) -> bool:
        return _can_finish(manifest.get("template"))
