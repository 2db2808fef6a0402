"""The plan: an AppWrapper's components and pod sets, parsed and counted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.api.status import DeclaredPodSet, Verdict
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref, dig
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.waitfor import WaitFor
from kueue_appwrapper.kinds import (
    Elastic,
    Groups,
    Kind,
    MalformedError,
    Ranks,
    UsesRuntime,
    usual_verdict,
)
from kueue_appwrapper.plan.drivers import DriverName

# Seconds by which a controller's clock may lead the API server's, as it deletes what has ended.
_CLOCK_SKEW = 2.0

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
    """How many of the granted pods will not run again, so that others may have their quota."""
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
    kind: Kind
    driver: DriverName
    manifest: Manifest
    """The user's template, with referenced and default pod templates written in."""
    pod_sets: tuple[PlannedPodSet, ...]
    helper: bool
    retained: bool
    leaves_gang: bool
    success: WaitFor | None
    failure: WaitFor | None
    runtime: Manifest | None = None
    """The content of the object that holds its pod templates, if another does."""
    added_resources: frozenset[str] = frozenset()
    """The resources that only the containers which its controller adds request."""
    lacks_templates: bool = False
    """The AppWrapper's spec does not have the pod templates that `manifest` has derived."""

    @property
    def field(self) -> str:
        return f"spec.components[{self.index}]"

    @property
    def size(self) -> int:
        return sum(pod_set.allocation.granted for pod_set in self.pod_sets)

    @property
    def elastic(self) -> Elastic | None:
        """Its kind, if its quota follows its size."""
        return self.kind if isinstance(self.kind, Elastic) else None

    @property
    def also_creates(self) -> tuple[tuple[str, str], ...]:
        """The apiVersion and plural of what the operator goes on creating for it while it runs."""
        return (("v1", "pods"),) if self.driver is DriverName.INDEXED else ()

    @property
    def may_hide_pod_owners(self) -> bool:
        """Whether its pods may be owned by objects that the operator is not allowed to read."""
        return bool(self.pod_sets) and self.kind.traits.opaque

    @property
    def decides_success(self) -> bool:
        """The AppWrapper succeeds when every component for which this is true has succeeded."""
        return not self.helper and (bool(self.pod_sets) or self.success is not None)

    @property
    def fails_with_a_pod(self) -> bool:
        """Whether a failed pod may be the only sign of its failure."""
        return self.driver is DriverName.COUNTED and self.failure is None

    @property
    def can_finish(self) -> bool:
        by_us = self.success is not None or self.driver is DriverName.COUNTED
        return by_us or self.kind.can_finish(self.manifest)

    @property
    def needs_finalizer(self) -> bool:
        """Whether it is created with our finalizer. Deleted unseen, it would be created again."""
        # A custom kind may do its work with no pod. A second Service does no harm.
        return self._is_judged or (self.kind.traits.opaque and not self.retained)

    @property
    def _is_judged(self) -> bool:
        return bool(self.pod_sets) or self.success is not None or self.failure is not None

    @property
    def keeps_finalizer(self) -> bool:
        """Whether the finalizer stays until its verdict is stored, and not only its creation."""
        may_end = self.can_finish or self.failure is not None
        return self._is_judged and (may_end or self.kind.deletes_itself(self.manifest))

    @property
    def holds_pods(self) -> bool:
        """Whether its pods get our finalizer. A drained one could otherwise end and go unseen."""
        by_us = self.driver is DriverName.INDEXED or self.kind.traits.is_pod
        return self.decides_success and self.can_finish and not by_us

    def keeps_progress(self, asked: bool | None) -> bool:
        """Whether what it finishes outlasts an eviction. By default, only a batch's work does.

        Pods that all run at once may be ranks of one program, which must all start again.
        """
        wanted = 0 if self.elastic else sum(pod_set.allocation.wanted for pod_set in self.pod_sets)
        if self.helper or not self.pod_sets:
            return False
        return self.kind.completions(self.manifest) > wanted if asked is None else asked

    def with_templates(self, live: Live | None) -> Live | None:
        """Return the live object, with its pod templates where `manifest` has them."""
        if live and self.runtime is not None and isinstance(self.kind, UsesRuntime):
            with suppress(MalformedError):
                return replace(live, manifest=self.kind.expanded(live.manifest, self.runtime))
        if live and self.kind.traits.derives_templates:
            with suppress(MalformedError):
                return replace(live, manifest=self.kind.completed(live.manifest))
        return live

    def verdict(self, live: Manifest) -> Verdict | None:
        """Return its outcome. A condition replaces the kind's own test for that outcome."""
        if self.failure and self.failure.holds(live):
            return Verdict(succeeded=False, message="its failureCondition holds")
        if self.success and self.success.holds(live):
            return Verdict(succeeded=True, message="its successCondition holds")
        unknown = self.kind.traits.opaque and self.pod_sets
        own = usual_verdict(live) if unknown else self.kind.verdict(live)
        if own is None or (self.success if own.succeeded else self.failure):
            return None
        return None if self._follows_deletion(own, live) else own

    def _follows_deletion(self, verdict: Verdict, live: Manifest) -> bool:
        """Whether it was deleted first. Its controller then reports on pods that were stopped."""
        deleted_at = parse_time(dig(live, "metadata", "deletionTimestamp"))
        slack = _CLOCK_SKEW if self.kind.deletes_itself(self.manifest) else 0.0
        return deleted_at is not None and (parse_time(verdict.time) or 0.0) > deleted_at + slack


@dataclass(frozen=True)
class Plan:
    components: tuple[PlannedComponent, ...]
    findings: tuple[Finding, ...]
    """If one of these is an error, the rest of the plan may be incomplete."""
    missing_templates: tuple[str, ...]
    """Referenced PodTemplates that were not supplied."""

    @property
    def is_elastic(self) -> bool:
        return any(component.elastic for component in self.components)

    def pod_sets(self) -> Iterator[PlannedPodSet]:
        return (pod_set for component in self.components for pod_set in component.pod_sets)

    def requests(self) -> Resources:
        return total((pod_set.requests, pod_set.allocation.granted) for pod_set in self.pod_sets())
