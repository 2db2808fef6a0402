"""The plan: an AppWrapper's components and pod sets, parsed and counted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.api.status import DeclaredPodSet, Verdict
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.k8s.waitfor import WaitFor, parse_wait_for
from kueue_appwrapper.kinds import Groups, MalformedError, Ranks, WrappedKind

Place = tuple[int, str]
"""A pod set's identity: its component's index, and its path."""


@dataclass(frozen=True)
class Allocation:
    """The pod counts of one pod set, from its request to the return of its quota."""

    wanted: int
    """What the Workload asks for."""
    granted: int
    """What Kueue has admitted. It equals `wanted`, except after a partial admission."""
    given_back: int = 0
    """How many of the granted pods are reclaimable. Only a Workload records this."""
    min_count: int | None = None
    """The least that it can be admitted with, if that is below `wanted`."""


@dataclass(frozen=True)
class PlannedPodSet:
    place: Place
    allocation: Allocation
    at_start: int
    ranks: Ranks
    template: Manifest
    """The template as it is charged, with containers that the controller adds. Empty if unknown."""
    requests: Resources
    """The requests of one pod."""
    reported: DeclaredPodSet | None
    """Its entry in `componentStatus`. None where the user's template has nothing at its path."""
    groups: Groups | None = None

    @property
    def path(self) -> str:
        return self.place[1]

    @property
    def field(self) -> str:
        return f"spec.components[{self.place[0]}].{self.path}"


@dataclass(frozen=True)
class PlannedComponent:
    index: int
    ref: Ref
    kind: WrappedKind
    manifest: Manifest
    """The user's template, with referenced and default pod templates written in."""
    pod_sets: tuple[PlannedPodSet, ...]
    helper: bool
    retained: bool
    leaves_gang: bool
    success: WaitFor | None
    failure: WaitFor | None
    shape: Manifest | None = None
    """The content of the object that holds its pod templates, if another does."""

    @property
    def field(self) -> str:
        return f"spec.components[{self.index}]"

    @property
    def size(self) -> int:
        return sum(pod_set.allocation.granted for pod_set in self.pod_sets)

    @property
    def has_indexed_pods(self) -> bool:
        return bool(self.kind.traits.indexed_pods_path and self.pod_sets)

    @property
    def decides_success(self) -> bool:
        """The AppWrapper succeeds when every component for which this is true has succeeded."""
        return not self.helper and (bool(self.pod_sets) or self.success is not None)

    @property
    def success_by_pod_count(self) -> bool:
        return self.kind.traits.opaque and bool(self.pod_sets) and self.success is None

    @property
    def judged_by_pod_count(self) -> bool:
        return self.success_by_pod_count and self.failure is None

    @property
    def can_finish(self) -> bool:
        by_condition = self.success is not None or self.success_by_pod_count
        return by_condition or self.kind.can_finish(self.manifest)

    @property
    def needs_finalizer(self) -> bool:
        """Whether the object could end and be deleted before we have read its verdict."""
        has_verdict = bool(self.pod_sets) or self.success is not None or self.failure is not None
        return has_verdict and self.kind.deletes_itself(self.manifest)

    def with_templates(self, live: Live | None) -> Live | None:
        """The live object, with its pod templates where `manifest` has them."""
        if live and self.shape is not None and self.kind.shaped:
            with suppress(MalformedError):
                return replace(live, manifest=self.kind.shaped.expanded(live.manifest, self.shape))
        return live

    def may_make_pods(self, live: Manifest) -> bool:
        """Whether it may create pods despite our verdict.

        Nothing shows that an opaque kind has no further stage, but a condition may say so.
        """
        if self.kind.traits.opaque:
            return self.success_by_pod_count
        return bool(self.pod_sets) and not self.has_indexed_pods and self.kind.verdict(live) is None

    def is_spent(self, live: Manifest) -> bool:
        """Whether others may have its quota once it has a verdict. We take only an admin's word."""
        if not self.kind.traits.opaque:
            return not self.may_make_pods(live)
        described = self.kind.traits.success_condition
        return bool(described and parse_wait_for(described).holds(live))

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many pods should exist now. `live` may have been edited to a count such as -1."""
        try:
            return self.kind.expected(live, pods)
        except MalformedError:
            return max(count_active(pods), 1)

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        try:
            return self.kind.still_to_run(live, pods)
        except MalformedError:
            # minMember is never raised again, so an unreadable count must not lower it.
            return self.size

    def spent(self, live: Manifest) -> dict[str, int]:
        try:
            return self.kind.spent(self.manifest, live)
        except MalformedError:
            return {}

    def verdict(self, live: Manifest) -> Verdict | None:
        """A success or failure condition replaces the kind's own test for that outcome."""
        if self.failure and self.failure.holds(live):
            return Verdict(succeeded=False, message="its failureCondition holds")
        if self.success and self.success.holds(live):
            return Verdict(succeeded=True, message="its successCondition holds")
        own = self.kind.verdict(live)
        return None if own is None or (self.success if own.succeeded else self.failure) else own


@dataclass(frozen=True)
class Plan:
    components: tuple[PlannedComponent, ...]
    findings: tuple[Finding, ...]
    """If one of these is an error, the rest of the plan may be incomplete."""
    missing_templates: tuple[str, ...]
    """Referenced PodTemplates that were not supplied."""

    def pod_sets(self) -> Iterator[PlannedPodSet]:
        return (pod_set for component in self.components for pod_set in component.pod_sets)

    def requests(self) -> Resources:
        return total((pod_set.requests, pod_set.allocation.granted) for pod_set in self.pod_sets())
