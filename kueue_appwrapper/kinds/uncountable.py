"""Kinds whose pods cannot be counted from the manifest. They run only with declared pod sets."""

from collections.abc import Sequence

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, text_at
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.kinds.base import Kind, NameRule, PodSet, Traits, room_before
from kueue_appwrapper.kinds.fields import verdict_of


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


class SparkApplication(Uncountable):
    def name_rule(self, manifest: Manifest) -> NameRule:
        # The name is a label of each pod.
        return NameRule(room_before([]), names_a_service=False)

    def can_finish(self, manifest: Manifest) -> bool:
        return bool(dig(manifest, "spec", "restartPolicy", "type") != "Always")

    def deletes_itself(self, manifest: Manifest) -> bool:
        return dig(manifest, "spec", "timeToLiveSeconds") is not None

    def verdict(self, live: Manifest) -> Verdict | None:
        state = map_at(live, "status", "applicationState")
        if state.get("state") not in ("COMPLETED", "FAILED"):
            return None
        return verdict_of(state["state"] == "COMPLETED", text_at(state, "errorMessage"))
