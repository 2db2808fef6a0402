"""What the operator asks of a wrapped kind. A kind overrides only what is special about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kueue_appwrapper.api.status import Verdict, clipped
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.paths import Step, format_path
from kueue_appwrapper.k8s.pods import Pod

# Far above real use. Without a bound, one manifest could keep the webhook busy for many seconds.
MAX_ENTRIES = 128


@dataclass(frozen=True)
class Ranks:
    """The pod labels by which Kueue places neighbouring ranks close together."""

    index_label: str | None = None
    sub_group_label: str | None = None
    sub_group_count: int | None = None
    in_use: bool = True
    """False where the pods will not have these labels."""


NO_RANKS = Ranks(in_use=False)


@dataclass(frozen=True)
class PodSet:
    path: str
    count: int
    """The most pods that can be alive at once."""
    at_start: int
    """The pods that exist without waiting for another. A larger gang would deadlock."""
    ranks: Ranks = NO_RANKS
    exact: bool = True
    """False where `count` is only a guess that a declared count replaces."""
    written_out: bool = False
    """The user gave no template here: `Kind.completed` wrote it."""
    added_containers: tuple[Manifest, ...] = ()
    """Containers that the kind's controller adds to each pod."""
    added_init_containers: tuple[Manifest, ...] = ()


class MalformedError(ValueError):
    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path


class Kind:
    """`manifest` is the user's template, with no defaults applied. `live` is the cluster's copy."""

    known = True
    """Its pod sets come from the manifest, so declared ones are only checked."""
    makes_own_gang = False
    child_kinds: tuple[tuple[str, str], ...] = ()
    """The apiVersion and kind of children that can make pods after it has ended or gone."""
    has_stateful_sets = False
    """Kueue's webhook lets no StatefulSet finish going once its owner is gone."""

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []

    def completed(self, manifest: Manifest) -> Manifest:
        """The manifest with a template written out for each pod that would have none."""
        return manifest

    def uncountable(self, manifest: Manifest) -> str | None:
        """Why its pods cannot be counted, where that is so."""
        return None

    def upstream_infers(self, manifest: Manifest) -> bool:
        """Upstream runs this uncountable manifest with no declared pod sets, so we must too."""
        return False

    def can_finish(self, manifest: Manifest) -> bool:
        return False

    def deletes_itself(self, manifest: Manifest) -> bool:
        return False

    def is_suspended(self, manifest: Manifest) -> bool:
        return dig(manifest, "spec", "suspend") is True

    def stops_when_deleted(self, live: Manifest) -> bool:
        """Its controller makes nothing new for it while its deletion waits for its children."""
        return True

    def retained_by_default(self) -> bool:
        return False

    def verdict(self, live: Manifest) -> Verdict | None:
        """Only a final one: a failure that the kind's controller will retry is none."""
        return None

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many unfinished pods should exist now."""
        return sum(pod_set.at_start for pod_set in self.pod_sets(live))

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """The same without passing dips, for a gang, which never grows again."""
        return self.expected(live, pods)

    def cleans_up(self, pod: Pod) -> bool:
        """Its controller starts this pod in order to go, so it must be left to finish."""
        return False

    def failures(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many pod failures its controller may be backing off from."""
        return sum(pod.phase == "Failed" for pod in pods)

    def spent(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        """By pod set path, the places that it will never fill again while it runs."""
        return {}


def _raw(manifest: Manifest, steps: tuple[Step, ...]) -> Any:
    value: Any = manifest
    for step in steps:
        value = value[step] if isinstance(step, int) else dig(value, step)
    return value


def optional_count(manifest: Manifest, *steps: Step) -> int | None:
    value = _raw(manifest, steps)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and (type(value) is not int or not 0 <= value <= INT32_MAX):
        raise MalformedError(format_path(*steps), f"expected a count, but found {value!r}")
    return value


def count(manifest: Manifest, *steps: Step, default: int) -> int:
    """An explicit 0 is not the default."""
    value = optional_count(manifest, *steps)
    return default if value is None else value


def entries(manifest: Manifest, *steps: str) -> list[tuple[tuple[Step, ...], Manifest]]:
    """Each map of the list under `steps`, with the steps that lead to it."""
    items = dig(manifest, *steps) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise MalformedError(format_path(*steps), "expected a list of maps")
    if len(items) > MAX_ENTRIES:
        problem = f"{len(items)} entries are more than the limit of {MAX_ENTRIES}"
        raise MalformedError(format_path(*steps), problem)
    return [((*steps, index), item) for index, item in enumerate(items)]


def verdict_from_conditions(live: Manifest, success: str, failure: str) -> Verdict | None:
    for type_ in (success, failure):
        condition = condition_of(live, type_)
        if condition.get("status") == "True":
            words = filter(None, (condition.get("reason"), condition.get("message")))
            return Verdict(
                succeeded=type_ == success,
                message=clipped(": ".join(words)),
                time=condition.get("lastTransitionTime"),
            )
    return None
