"""What a kind's module provides: `Kind.pod_sets`, and each method whose default does not fit.

`manifest` is always the user's template, with no defaults applied. `live` is the cluster's copy.
A method that reads a count raises MalformedError if it finds something else.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig
from kueue_appwrapper.k8s.names import LABEL_LIMIT
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.waitfor import WaitFor
from kueue_appwrapper.kinds.fields import MalformedError, verdict_from_conditions

_BRIEF_TTL = 5


@dataclass(frozen=True)
class Ranks:
    """The pod labels by which Kueue places neighbouring ranks close together."""

    index_label: str | None = None
    sub_group_label: str | None = None
    sub_group_count: int | None = None
    in_use: bool = True
    """False where the pods will not have these labels."""
    first_index: int = 0


NO_RANKS = Ranks(in_use=False)


class Groups(NamedTuple):
    """A component's pods form equal groups, and a topology request is meant for each alone."""

    number: int
    ranks: Ranks
    """The ranks over all the component's pods."""


@dataclass(frozen=True)
class PodSet:
    path: str
    count: int
    """The most pods that can be alive at once."""
    at_start: int
    """How many pods are created without waiting for another pod. A larger gang would deadlock."""
    ranks: Ranks = NO_RANKS
    exact: bool = True
    """False where `count` is only a guess that a declared count replaces."""
    written_out: bool = False
    """The user gave no template here: `Kind.completed` wrote it."""
    added_containers: tuple[Manifest, ...] = ()
    """Containers that the kind's controller adds to each pod."""
    added_init_containers: tuple[Manifest, ...] = ()
    groups: Groups | None = None


@dataclass(frozen=True)
class Traits:
    """What is true of every object of a kind."""

    plural: str = ""
    """Its resource name, where that is not the kind in lower case with an `s`."""
    suspend_fields: tuple[tuple[str, ...], ...] = (
        ("spec", "suspend"),
        ("spec", "suspended"),
        ("spec", "paused"),
        ("spec", "runPolicy", "suspend"),
    )
    """Any of these keeps it from running pods. The default has the usual names."""
    size_field: str = ""
    """The one field of `spec` that resizes it. We set that back if it exceeds the charge."""
    surge_field: tuple[str, ...] = ()
    """Where it says how many `replicas` a rollout may add."""
    makes_own_gang: bool = False
    """It also chooses its pods' scheduler."""
    priority_field: tuple[str, ...] = ()
    """Where it names the PriorityClass of the templates that name none."""
    needed_for_admission: bool = False
    """Kueue reads the object to work out the charge, so it is created before the Workload."""
    claim_template_field: tuple[str, ...] = ()
    """Where it names a ResourceClaimTemplate that its controller makes. It outlasts the pods."""
    retained: bool = False
    """By default, the object is kept through a retry or an eviction."""
    has_stateful_sets: bool = False
    """Kueue's webhook keeps a StatefulSet from being deleted once its owner is gone."""
    is_pod: bool = False
    """The object is itself a pod, so no controller replaces the pod if it is lost."""
    template_path: str = ""
    """It holds a pod template that no controller runs. We run it if a pod set is declared."""
    derives_templates: bool = False
    """`Kind.completed` writes all its pod templates, from the user's other fields."""
    declared: bool = False
    """Its pod sets are whatever the user declares. Otherwise declared ones are only checked."""
    opaque: bool = False
    """We know nothing about the kind's controller, so we judge the object by its pods."""
    recognized: bool = True
    """The kind has a module here, or an admin has described it in the config."""
    passes_on_finalizers: bool = False
    """Its pods get the finalizers of their template."""
    routine_status: tuple[str, ...] = ()
    """The fields of `status` that only repeat what its pods show. A change to them can wait."""
    success_condition: WaitFor | None = None
    failure_condition: WaitFor | None = None


class MinCount(NamedTuple):
    """The least that a pod set can run with."""

    path: str
    pods: int
    asked: bool
    """The user asked for partial admission. Otherwise the kind can merely make use of it."""


class Stops(NamedTuple):
    """A component's pods that were told to stop and that we still hold, among all of its pods."""

    stopped: Sequence[Pod]
    pods: Sequence[Pod]
    success_at: float | None = None
    """When the component reported its success, if it has."""

    @property
    def cut_short(self) -> list[Pod]:
        return [pod for pod in self.stopped if pod.cut_short]

    @property
    def succeeded(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.succeeded]


class NameRule(NamedTuple):
    limit: int
    names_a_service: bool = True
    """A Service's name must start with a letter, and has no dots."""


def room_before(suffixes: Iterable[str], limit: int = LABEL_LIMIT) -> int:
    """Return how long a name may be if the controller appends any of `suffixes` to it."""
    return limit - max(map(len, suffixes), default=0)


def is_brief(ttl: object) -> bool:
    """Whether a time to live is too short for timestamps to tell the end from the deletion."""
    return isinstance(ttl, int) and ttl <= _BRIEF_TTL


class Kind(ABC):
    """By default, a kind runs a fixed number of pods until it is deleted."""

    traits = Traits()
    child_kinds: tuple[tuple[str, str], ...] = ()
    """The apiVersion and kind of children that can create pods after the object ends or is gone."""

    @abstractmethod
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        """Return one pod set for each pod template."""

    def completed(self, manifest: Manifest) -> Manifest:
        """Return the manifest with a template for each pod that its controller would add."""
        return manifest

    def uncountable(self, manifest: Manifest) -> str | None:
        """Return why this object's pods cannot be counted, or None if they can."""
        return None

    def upstream_infers(self, manifest: Manifest) -> bool:
        """Whether upstream runs this uncountable manifest with no declared pod sets."""
        return False

    def name_rule(self, manifest: Manifest) -> NameRule | None:
        """Return what the object's name must be like, if other names are derived from it."""
        return None

    def readable_name_rule(self, manifest: Manifest) -> NameRule | None:
        with suppress(MalformedError):
            return self.name_rule(manifest)
        return None

    def is_suspended(self, manifest: Manifest) -> bool:
        return any(dig(manifest, *field) is True for field in self.traits.suspend_fields)

    def preparation(self, live: Manifest) -> str:
        """Return what its controller does before it can create a pod, if that may take minutes."""
        return ""

    def min_count(self, manifest: Manifest) -> MinCount | None:
        """Return the pod set that can run with fewer pods than it asks for, if one can."""
        return None

    def resized(self, manifest: Manifest, pods: int) -> Manifest:
        """Return a copy in which the pod set of `min_count` has at most this many pods."""
        return manifest

    def pods_at_start(self, manifest: Manifest) -> int:
        return sum(pod_set.at_start for pod_set in self.pod_sets(manifest))

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """Return how many unfinished pods should exist now."""
        return self.pods_at_start(live)

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """Return `expected` without its temporary dips, because a gang is never enlarged."""
        return self.expected(live, pods)

    def reclaimable(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        """Return, for each pod set path, how many of its pods will never be needed again."""
        return {}

    def completions(self, manifest: Manifest) -> int:
        """Return how many pods must succeed, if the controller counts them."""
        return 0

    def outlives_a_failed_pod(self, manifest: Manifest) -> bool:
        return not self.traits.is_pod

    def failures(self, live: Manifest) -> int:
        """Return how many failed pods its controller has counted, including deleted ones."""
        return 0

    def verdict(self, live: Manifest) -> Verdict | None:
        """Return the final outcome, if any. A failure that the controller will retry is none."""
        return None

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        """Return the stopped pods that its controller takes for finished work, for good.

        Most controllers look only at the pods that exist. They replace one once it has gone, unless
        they have reported a success by then.
        """
        return [
            pod
            for pod in stops.cut_short
            if stops.success_at is not None
            if (pod.disrupted_at or pod.ended_at or 0.0) <= stops.success_at
            if pod.disruption or not self.stops_on_success(live, pod, stops.succeeded)
        ]

    def holds_all_pods(self) -> bool:
        """Whether each of its pods has our finalizer from its creation."""
        return self.traits.passes_on_finalizers

    def stops_on_success(self, live: Manifest, pod: Pod, succeeded: Sequence[Pod]) -> bool:
        """Whether its controller may have deleted the pod, because the work was done without it."""
        return True

    def replaces_pods_until_success(self, live: Manifest) -> bool:
        """Whether one pod's success keeps it from replacing the others, as in a work queue."""
        return False

    def can_finish(self, manifest: Manifest) -> bool:
        """Whether this object can ever succeed."""
        return False

    def deletes_itself(self, manifest: Manifest) -> bool:
        """Whether it may be deleted as soon as it ends."""
        return self.traits.opaque

    def deletes_in_foreground(self, live: Manifest) -> bool:
        """Whether it has dependents, and its controller creates no more during its deletion."""
        # If we cannot count a kind's pods, we cannot assume that its controller stops either.
        return not (self.traits.declared or self.traits.is_pod or self.traits.template_path)

    def is_clean_up_pod(self, pod: Pod) -> bool:
        """Whether the controller starts this pod as part of the deletion. We let it finish."""
        return False


class Finishes(Kind):
    """A kind whose controller reports its success or failure, by default in two conditions."""

    success_type = "Complete"

    def verdict(self, live: Manifest) -> Verdict | None:
        return verdict_from_conditions(live, self.success_type, "Failed")

    def can_finish(self, manifest: Manifest) -> bool:
        return True

    def deletes_itself(self, manifest: Manifest) -> bool:
        return is_brief(dig(manifest, "spec", "ttlSecondsAfterFinished"))


class SuspendsInPlace(Kind):
    """A kind whose controller stops the pods when it is suspended, and remembers what finished."""

    suspension: ClassVar[Manifest] = {"spec": {"suspend": True}}

    @abstractmethod
    def is_failing(self, live: Manifest) -> bool:
        """Whether it is bound to fail, and so has no progress to keep."""

    @abstractmethod
    def has_stopped(self, live: Manifest) -> bool:
        """Whether the controller has seen the suspension, and will create no further pod."""

    @abstractmethod
    def resumption(
        self, live: Manifest, rendered: Manifest, templates: Mapping[str, Manifest]
    ) -> tuple[Manifest, str]:
        """Return the next merge patch, and its subresource, towards running as `rendered` would.

        `templates` has the merge patch for each pod template, by its path.
        """

    @abstractmethod
    def progress(self, live: Manifest, stops: Stops) -> set[int]:
        """Return the completions that are really done, by index or numbered from 0."""

    @abstractmethod
    def given_up(self, live: Manifest, stops: Stops) -> set[int]:
        """Return the indexes that have used up their retries by failures of their own."""

    @abstractmethod
    def restoration(self, live: Manifest, done: set[int], failed: set[int]) -> Manifest | None:
        """Return the status that gives a new object the last one's `progress`, if it lacks it."""

    @abstractmethod
    def ignores_disruptions(self, live: Manifest) -> bool:
        """Whether it replaces a drained pod without counting a failure."""

    @abstractmethod
    def outlast_disruptions(self, manifest: Manifest) -> None:
        """Change `manifest` in place, so that a drained pod does not end the object."""


class UsesRuntime(Kind):
    """A kind whose pod templates are in another object. It is counted in its expanded form."""

    crd: ClassVar[str]
    """The name of its CRD."""

    @abstractmethod
    def release_in(self, crd: Manifest) -> Manifest:
        """Return what the CRD shows of its controller. `expanded` finds that in its `spec`."""

    @abstractmethod
    def reference(self, manifest: Manifest) -> Ref | None: ...

    @abstractmethod
    def expanded(self, manifest: Manifest, spec: Manifest) -> Manifest:
        """Return a copy that holds the pod templates from the runtime's `spec`."""

    @abstractmethod
    def collapsed(self, rendered: Manifest) -> Manifest:
        """Return the object to create, which passes on what was added to those templates."""
