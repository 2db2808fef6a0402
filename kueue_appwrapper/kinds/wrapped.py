"""One interface to every kind, with a default for each mixin that the kind does not implement."""

from collections.abc import Sequence
from contextlib import suppress

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kinds.base import (
    AddsPods,
    ChangesSize,
    CleansUp,
    DerivesNames,
    Finishes,
    Kind,
    MayBeUncountable,
    NameRule,
    Reclaims,
    RunsToCompletions,
    ShapedElsewhere,
    Shrinks,
    SuspendsInPlace,
)
from kueue_appwrapper.kinds.fields import MalformedError


class WrappedKind:
    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self.traits = kind.traits
        self.pod_sets = kind.pod_sets
        self.child_kinds = kind.child_kinds if isinstance(kind, CleansUp) else ()
        self.shrinks = kind if isinstance(kind, Shrinks) else None
        self.shaped = kind if isinstance(kind, ShapedElsewhere) else None
        self.in_place = kind if isinstance(kind, SuspendsInPlace) else None

    def is_suspended(self, manifest: Manifest) -> bool:
        return any(dig(manifest, *field) is True for field in self.traits.suspend_fields)

    def verdict(self, live: Manifest) -> Verdict | None:
        return self._kind.verdict(live) if isinstance(self._kind, Finishes) else None

    def can_finish(self, manifest: Manifest) -> bool:
        return isinstance(self._kind, Finishes) and self._kind.can_finish(manifest)

    def deletes_itself(self, manifest: Manifest) -> bool:
        if isinstance(self._kind, Finishes):
            return self._kind.deletes_itself(manifest)
        return self.traits.opaque

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        if isinstance(self._kind, ChangesSize):
            return self._kind.expected(live, pods)
        return self._kind.pods_at_start(live)

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        if isinstance(self._kind, ChangesSize):
            return self._kind.still_to_run(live, pods)
        return self._kind.pods_at_start(live)

    def spent(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        return self._kind.spent(manifest, live) if isinstance(self._kind, Reclaims) else {}

    def completions(self, manifest: Manifest) -> int:
        return self._kind.completions(manifest) if isinstance(self._kind, RunsToCompletions) else 0

    def outlives_a_failed_pod(self, manifest: Manifest) -> bool:
        if isinstance(self._kind, RunsToCompletions):
            return self._kind.replaces_failed_pods(manifest)
        return not self.traits.is_pod

    def failures(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many pod failures its controller may be backing off from."""
        counted = self._kind.failures(live) if isinstance(self._kind, RunsToCompletions) else 0
        return max(counted, sum(pod.phase == "Failed" for pod in pods))

    def completed(self, manifest: Manifest) -> Manifest:
        return self._kind.completed(manifest) if isinstance(self._kind, AddsPods) else manifest

    def uncountable(self, manifest: Manifest) -> str | None:
        kind = self._kind
        return kind.uncountable(manifest) if isinstance(kind, MayBeUncountable) else None

    def upstream_infers(self, manifest: Manifest) -> bool:
        return isinstance(self._kind, MayBeUncountable) and self._kind.upstream_infers(manifest)

    def name_rule(self, manifest: Manifest) -> NameRule | None:
        with suppress(MalformedError):
            if isinstance(self._kind, DerivesNames):
                return self._kind.name_rule(manifest)
        return None

    def stops_when_deleted(self, live: Manifest) -> bool:
        if isinstance(self._kind, CleansUp):
            return self._kind.stops_when_deleted(live)
        # If we cannot count a kind's pods, we cannot assume that its controller stops either.
        return not self.traits.declared

    def is_clean_up_pod(self, pod: Pod) -> bool:
        return isinstance(self._kind, CleansUp) and self._kind.is_clean_up_pod(pod)
