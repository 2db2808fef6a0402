"""How an AppWrapper waits for others: for its dependencies, and for a slot in its array.

No slot is stored. An array's elements stand in one line, those that run or are in a queue first.
An element may be in its queue while fewer than its limit stand ahead of it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES, Phase
from kueue_appwrapper.workload.view import Workload, are_deactivated

_SHOWN = 10
# The reasons of an element that waits only for others, or that the operator has yet to look at.
_NO_OBSTACLE_OF_ITS_OWN = (
    "",
    reasons.ARRAY_LIMIT,
    reasons.AWAITING_DEPENDENCY,
    reasons.HELD,
    reasons.PENDING,
    reasons.REQUEUED,
)


def _dependencies(wrapper: AppWrapper) -> dict[str, bool]:
    """Return the name of each dependency, and whether it must succeed."""
    given = wrapper.metadata.annotations
    after, after_any = known.AFTER.read(given), known.AFTER_ANY.read(given)
    return dict.fromkeys(after_any or (), False) | dict.fromkeys(after or (), True)


def awaited_by(wrapper: AppWrapper) -> dict[str, bool]:
    """Return the dependencies that its run has yet to see met, and whether each must succeed."""
    status = wrapper.status
    if wrapper.awaits_rerun:
        return _dependencies(wrapper)
    if wrapper.has_ended or status.attempts_of_run or wrapper.metadata.deletion_timestamp:
        return {}
    return {k: v for k, v in _dependencies(wrapper).items() if k not in status.dependencies_met}


@dataclass(frozen=True, slots=True)
class Peer:
    """All that other AppWrappers need to know of one."""

    name: str
    holds_quota: bool = False
    outcome: str = ""
    """Succeeded or Failed, once it has ended and given its quota back."""
    awaits: Mapping[str, bool] = field(default_factory=dict)
    in_a_cycle: bool = False
    """Its change wakes the next in the cycle."""
    array: str = ""
    index: int = 0
    array_size: int = 0
    array_limit: int | None = None
    waits_only_for_others: bool = False

    @classmethod
    def of(cls, wrapper: AppWrapper) -> "Peer":
        status, given = wrapper.status, wrapper.metadata.annotations
        reason, holds_quota = status.reason(QUOTA_RESERVED), status.holds(QUOTA_RESERVED)
        stopped = known.HOLD.read(given) or wrapper.metadata.deletion_timestamp
        waits = wrapper.is_managed and status.phase in WAITING_PHASES and not stopped
        return cls(
            name=wrapper.name,
            holds_quota=holds_quota,
            outcome=status.phase if wrapper.has_ended and not holds_quota else "",
            awaits=awaited_by(wrapper),
            in_a_cycle=reason == reasons.DEPENDENCY_CYCLE,
            array=wrapper.array,
            index=known.ARRAY_INDEX.read(given) or 0,
            array_size=known.ARRAY_SIZE.read(given) or 0,
            array_limit=known.ARRAY_LIMIT.read(given),
            waits_only_for_others=waits and reason in _NO_OBSTACLE_OF_ITS_OWN,
        )


class Dependency(NamedTuple):
    """The state of an AppWrapper or an array that another names."""

    absence: str = "it does not exist"
    """What is missing of it, if anything is."""
    ended: bool = True
    """All of it that exists has ended."""
    failure: str = ""
    """The name of an AppWrapper that has failed: the dependency itself, or one of its elements."""
    awaits: frozenset[str] = frozenset()

    @classmethod
    def of(cls, members: Collection[Peer], is_array: bool) -> "Dependency":
        if not members:
            return cls()
        incomplete = is_array and len(members) < max(m.array_size for m in members)
        return cls(
            absence="some of its elements do not exist" if incomplete else "",
            ended=all(m.outcome for m in members),
            failure=min((m.name for m in members if m.outcome == Phase.FAILED), default=""),
            awaits=frozenset(name for member in members for name in member.awaits),
        )

    def is_met(self, must_succeed: bool) -> bool:
        return self.ended and not (self.absence or (must_succeed and self.failure))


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


class Rank(IntEnum):
    RUNNING = 0
    EXPECTED = 1
    """Its last decision let it into its queue, and that decision's writes may be on their way."""
    QUEUED = 2
    WAITING = 3


class PlaceInLine(NamedTuple):
    rank: Rank
    array_index: int
    name: str


def place_in_line(
    peer: Peer, workloads: Sequence[Workload], expected: bool, look_up: Callable[[str], Dependency]
) -> PlaceInLine | None:
    """Return an element's place, or None if it neither has a slot nor could use one."""
    if peer.holds_quota or expected:
        rank = Rank.RUNNING if peer.holds_quota else Rank.EXPECTED
    elif any(workload.live for workload in workloads):
        rank = Rank.QUEUED
    elif (
        peer.waits_only_for_others
        and not are_deactivated(workloads)
        and all(look_up(name).is_met(must) for name, must in peer.awaits.items())
    ):
        rank = Rank.WAITING
    else:
        return None
    return PlaceInLine(rank, peer.index, peer.name)


@dataclass(frozen=True)
class Relations:
    """What one AppWrapper's decision knows of the others."""

    dependencies: Mapping[str, Dependency] = field(default_factory=dict)
    """The state of those that it awaits."""
    cycle: Sequence[str] = ()
    ahead_in_line: int = 0
    is_awaited: bool = False
    """Another AppWrapper has yet to record how this one, or its array, has ended."""

    def deleted(self, names: Iterable[str]) -> list[str]:
        """Return the dependencies that are gone, in whole or in part, and are not running again."""
        states = ((name, self.dependencies.get(name)) for name in names)
        return [name for name, state in states if state and state.absence and state.ended]


class Gate(NamedTuple):
    """Whether other AppWrappers keep one out of its queue."""

    reason_to_wait: Cause | None = None
    reason_to_fail: Cause | None = None
    newly_met: Sequence[str] = ()
    """These are stored before it goes on, so that they stay met if they are deleted."""
    takes_slot: bool = False


def gate(wrapper: AppWrapper, relations: Relations, could_use_slot: bool) -> Gate:
    if states := relations.dependencies:
        must_succeed = _dependencies(wrapper)
        met = [name for name, state in states.items() if state.is_met(must_succeed[name])]
        failed = (_failure(n, s) for n, s in states.items() if s.failure and must_succeed[n])
        return Gate(_awaiting(relations, must_succeed), next(failed, None), met)
    limit = known.ARRAY_LIMIT.read(wrapper.metadata.annotations)
    if not (wrapper.array and limit and could_use_slot):
        return Gate()
    if relations.ahead_in_line < limit:
        return Gate(takes_slot=True)
    message = f"at most {limit} of array {wrapper.array} are queued or running at once"
    return Gate(Cause(reasons.ARRAY_LIMIT, message))


def _failure(name: str, state: Dependency) -> Cause:
    what = "that" if state.failure == name else f"its element {state.failure}"
    message = f"it was to run after {name}, and {what} has failed"
    blocker = Blocker(code=reasons.DEPENDENCY_FAILED, kind=keys.KIND, name=name)
    return Cause(reasons.DEPENDENCY_FAILED, message, (blocker,))


def _awaiting(relations: Relations, must_succeed: Mapping[str, bool]) -> Cause:
    if relations.cycle:
        chain = ", which waits for ".join(relations.cycle)
        return Cause(reasons.DEPENDENCY_CYCLE, f"it waits for {chain}, and so for itself")
    waits = (
        f"{name} to {'succeed' if must_succeed[name] else 'end'}"
        + (f" ({state.absence})" if state.absence else "")
        for name, state in relations.dependencies.items()
    )
    return Cause(reasons.AWAITING_DEPENDENCY, f"it waits for {', and '.join(waits)}")
