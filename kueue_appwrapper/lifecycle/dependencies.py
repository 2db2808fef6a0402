"""What an AppWrapper needs of its dependencies, and what it records of them.

A dependency that is deleted keeps a finalizer until each dependent has stored how it ended. So the
end of one that is gone is in its dependents' status, and no crash or lagging watch can lose it.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, Phase, Status
from kueue_appwrapper.k8s.indexes import format_indexes, parse_indexes

CANCELLED = "Cancelled"
# In `elementsMet`: the array was met in an earlier run, and so is each element that it now lacks.
_ANY_INDEX = "*"
_SHOWN, _MOST_INDEXES = 10, 100_000


class Need(NamedTuple):
    """What an AppWrapper has yet to see of one dependency."""

    must_succeed: bool
    waits: bool = True
    """False if it has failed before its start. It still records what is met, for a rerun."""
    elements_met: str = ""

    def is_met_by(self, outcome: str) -> bool:
        return outcome == Phase.SUCCEEDED or not self.must_succeed

    def has_recorded(self, index: int) -> bool:
        return self.elements_met == _ANY_INDEX or index in _indexes(self.elements_met)


@lru_cache(maxsize=16)
def _indexes(text: str) -> frozenset[int]:
    with suppress(ValueError):
        return frozenset(islice(chain(*parse_indexes(text)), _MOST_INDEXES))
    return frozenset()


def needs_of(wrapper: AppWrapper) -> dict[str, Need]:
    """Return the dependencies that its run has yet to see met, by name."""
    status, given, again = wrapper.status, wrapper.metadata.annotations, wrapper.awaits_rerun
    has_run = status.attempts_of_run or status.phase == Phase.SUCCEEDED
    if (has_run and not again) or wrapper.metadata.deletion_timestamp or not wrapper.is_managed:
        return {}
    after, after_any = known.AFTER.read(given) or (), known.AFTER_ANY.read(given) or ()
    return {
        name: Need(name in after, not wrapper.has_ended, (status.elements_met or {}).get(name, ""))
        for name in (*after_any, *after)
        if again or name not in status.dependencies_met
    }


def outcome_of(wrapper: AppWrapper) -> str:
    """Return Succeeded, Failed or Cancelled, once it has ended and given its quota back."""
    status, metadata = wrapper.status, wrapper.metadata
    if status.holds(QUOTA_RESERVED) or not (wrapper.has_ended or metadata.deletion_timestamp):
        return ""
    # The phase Terminating replaces the one in which it ended, but not this reason.
    ended = status.phase if wrapper.has_ended else status.reason(QUOTA_RESERVED)
    again = (known.RERUN.read(metadata.annotations) or 0) > (status.rerun or 0)
    return ended if ended in ENDED_PHASES and not again else CANCELLED


@dataclass(frozen=True, slots=True)
class Member:
    """All that its dependents need to know of an AppWrapper."""

    name: str
    outcome: str = ""
    deleting: bool = False
    needs: Mapping[str, Need] = field(default_factory=dict)
    array: str = ""
    index: int = 0
    array_size: int = 0


@dataclass(frozen=True)
class Dependency:
    """The state of all that has one name: an AppWrapper, an array, or both."""

    exists: bool = False
    ended: bool = True
    """All of it that exists has ended."""
    queued: bool = False
    """Kueue has yet to learn of an end, so a dependent would preempt others for that quota."""
    failure: tuple[str, str] | None = None
    """The name and the outcome of a member that has ended without success."""
    leaving: frozenset[tuple[int, str]] = frozenset()
    """The index and the outcome of each element that has ended and is being deleted."""
    awaits: frozenset[str] = frozenset()
    whole: bool = True
    lacking: int = field(default=0, compare=False)
    """This is not compared, or each new element would wake every dependent."""
    indexes: Container[int] = field(default=frozenset(), compare=False)

    def absence(self, need: Need) -> str:
        """Say what is missing of it, if anything is."""
        if not self.exists:
            return "it does not exist"
        if self.whole or need.elements_met == _ANY_INDEX:
            return ""
        accounted_for = sum(index not in self.indexes for index in _indexes(need.elements_met))
        return "" if accounted_for >= self.lacking else "some of its elements do not exist"

    def _has_ended_as_needed(self, need: Need) -> bool:
        return self.ended and not ((need.must_succeed and self.failure) or self.absence(need))

    def is_met(self, need: Need) -> bool:
        return not self.queued and self._has_ended_as_needed(need)

    def keeps(self, member: Member, need: Need) -> bool:
        """Whether a member that is being deleted must stay, until this need has changed."""
        if not member.outcome or self._has_ended_as_needed(need):
            return True
        if not need.is_met_by(member.outcome):
            return need.waits
        is_element = (member.index, member.outcome) in self.leaving
        return is_element and not need.has_recorded(member.index)


Awaited = Mapping[str, tuple[Dependency, Need]]


def with_those_met(status: Status, awaited: Awaited) -> Status:
    """Record each dependency that is met, and of the others each deleted element that is."""
    for name, (state, need) in awaited.items():
        elements = dict(status.elements_met or {})
        met = {index for index, outcome in state.leaving if need.is_met_by(outcome)}
        if state.is_met(need):
            elements.pop(name, None)
            status = status.but(dependencies_met=[*dict.fromkeys([*status.dependencies_met, name])])
        elif not all(map(need.has_recorded, met)):
            elements[name] = format_indexes(met | _indexes(need.elements_met))
        status = status.but(elements_met=elements or None)
    return status


def with_those_deleted(fresh: Status, old: Status, awaited: Awaited) -> Status:
    """Let a new run keep what was met and then deleted, which it would await for ever."""
    states = {name: state for name, (state, _) in awaited.items()}
    elements = (old.elements_met or {}) | dict.fromkeys(old.dependencies_met, _ANY_INDEX)
    return fresh.but(
        dependencies_met=[n for n in old.dependencies_met if n in states and not states[n].exists],
        elements_met={n: met for n, met in elements.items() if n in states and not states[n].whole}
        or None,
    )


def find_cycle(
    own: Collection[str], awaits: Iterable[str], look_up: Callable[[str], Dependency]
) -> list[str]:
    """Return a chain of dependencies that leads back to one of the `own` names, if there is one."""
    paths = {name: [name] for name in awaits}
    for name in (unvisited := list(paths)):
        if name in own:
            return paths[name]
        for further in sorted(look_up(name).awaits - paths.keys()):
            paths[further] = [*paths[name][-_SHOWN:], further]
            unvisited.append(further)
    return []
