"""Volcano's Job."""

from collections.abc import Sequence

from kueue_appwrapper.api.status import Verdict, clipped
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.kinds.base import ChangesSize, Finishes, Kind, PodSet, Ranks, Traits
from kueue_appwrapper.kinds.fields import count, entries


class VolcanoJob(Kind, Finishes, ChangesSize):
    traits = Traits(makes_own_gang=True)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        pod_sets = []
        for steps, task in entries(manifest, "spec", "tasks"):
            replicas = count(manifest, *steps, "replicas", default=0)
            at_start = 0 if task.get("dependsOn") else replicas
            path = format_path(*steps, "template")
            pod_sets.append(PodSet(path, replicas, at_start, Ranks("volcano.sh/task-index")))
        return pod_sets

    def verdict(self, live: Manifest) -> Verdict | None:
        state = map_at(live, "status", "state")
        phase = text_at(state, "phase")
        if phase not in ("Completed", "Failed", "Terminated", "Aborted"):
            return None
        on_purpose = phase == "Aborted" or (phase == "Terminated" and not _may_terminate(live))
        return Verdict(
            succeeded=phase == "Completed",
            message=clipped(": ".join(filter(None, (phase, text_at(state, "message"))))),
            time=state.get("lastTransitionTime"),
            retryable=False if on_purpose else None,
        )

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """Volcano runs a job with `minAvailable` pods, and the others may stay Pending."""
        first = self.pods_at_start(live)
        needed = min(count(live, "spec", "minAvailable", default=first), first)
        left = needed - sum(pod.finished for pod in pods)
        return max(left, min(count_active(pods), 1))


def _may_terminate(job: Manifest) -> bool:
    """Whether one of the job's policies can terminate it. Otherwise only a user's command can."""
    holders = (map_at(job, "spec"), *maps_at(job, "spec", "tasks"))
    policies = (policy for holder in holders for policy in maps_at(holder, "policies"))
    return any(policy.get("action") == "TerminateJob" for policy in policies)
