"""Volcano's Job."""

import math
from collections.abc import Sequence

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.kinds.base import (
    Finishes,
    NameRule,
    PodSet,
    Ranks,
    Stops,
    Traits,
    room_before,
)
from kueue_appwrapper.kinds.fields import count, entries, verdict_of


class VolcanoJob(Finishes):
    traits = Traits(makes_own_gang=True, priority_field=("spec", "priorityClassName"))

    def name_rule(self, manifest: Manifest) -> NameRule:
        # The `svc` plugin, which the framework plugins turn on, makes pod names hostnames.
        plugins = map_at(manifest, "spec", "plugins")
        served = not plugins.keys().isdisjoint(("svc", "mpi", "pytorch", "tensorflow", "ray"))
        suffixes = []
        for steps, task in entries(manifest, "spec", "tasks"):
            replicas = count(manifest, *steps, "replicas", default=0) if served else 0
            suffixes.append(f"-{text_at(task, 'name')}-{max(replicas - 1, 0)}")
        return NameRule(room_before(suffixes), names_a_service=served)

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
        words, time = (phase, text_at(state, "message")), state.get("lastTransitionTime")
        return verdict_of(phase == "Completed", *words, time=time, final=on_purpose)

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        # It reports its success only once the pods that it then stops have gone.
        completing = text_at(live, "status", "state", "phase") == "Completing"
        return super().miscounted(
            live, stops._replace(success_at=math.inf) if completing else stops
        )

    def stops_on_success(self, live: Manifest, pod: Pod, succeeded: Sequence[Pod]) -> bool:
        return bool(succeeded)

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        # Volcano runs a job with `minAvailable` pods, and the others may stay Pending.
        first = self.pods_at_start(live)
        needed = min(count(live, "spec", "minAvailable", default=first), first)
        left = needed - sum(pod.finished for pod in pods)
        return max(left, min(count_active(pods), 1))


def _may_terminate(job: Manifest) -> bool:
    """Whether one of the job's policies can terminate it. Otherwise only a user's command can."""
    holders = (map_at(job, "spec"), *maps_at(job, "spec", "tasks"))
    policies = (policy for holder in holders for policy in maps_at(holder, "policies"))
    return any(policy.get("action") == "TerminateJob" for policy in policies)
