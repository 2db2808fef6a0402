"""How an AppWrapper waits for others: for its dependencies, and for a slot in its array.

No slot is stored. An array's elements stand in one line, those that run or are in a queue first.
An element may be in its queue while fewer than its limit stand ahead of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES
from kueue_appwrapper.lifecycle.dependencies import (
    CANCELLED,
    Awaited,
    Dependency,
    Member,
    needs_of,
    outcome_of,
)
from kueue_appwrapper.workload.view import Workload, are_deactivated

# The reasons of an element that waits only for others, or that the operator has yet to look at.
_NO_OBSTACLE_OF_ITS_OWN = (
    "",
    reasons.ARRAY_LIMIT,
    reasons.AWAITING_DEPENDENCY,
    reasons.HELD,
    reasons.PENDING,
    *reasons.FINER_THAN_PENDING,
    reasons.REQUEUED,
)


@dataclass(frozen=True, slots=True)
class Peer(Member):
    """All that other AppWrappers need to know of one."""

    holds_quota: bool = False
    in_a_cycle: bool = False
    """Its change wakes the next in the cycle."""
    array_limit: int | None = None
    waits_only_for_others: bool = False

    @classmethod
    def of(cls, wrapper: AppWrapper) -> "Peer":
        status, given = wrapper.status, wrapper.metadata.annotations
        reason, deleting = status.reason(QUOTA_RESERVED), bool(wrapper.metadata.deletion_timestamp)
        stopped = known.HOLD.read(given) or deleting
        waits = wrapper.is_managed and status.phase in WAITING_PHASES and not stopped
        return cls(
            name=wrapper.name,
            outcome=outcome_of(wrapper),
            deleting=deleting,
            needs=needs_of(wrapper),
            array=wrapper.array,
            index=known.ARRAY_INDEX.read(given) or 0,
            array_size=known.ARRAY_SIZE.read(given) or 0,
            holds_quota=status.holds(QUOTA_RESERVED),
            in_a_cycle=reason == reasons.DEPENDENCY_CYCLE,
            array_limit=known.ARRAY_LIMIT.read(given),
            waits_only_for_others=waits and reason in _NO_OBSTACLE_OF_ITS_OWN,
        )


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
        and all(look_up(name).is_met(need) for name, need in peer.needs.items())
    ):
        rank = Rank.WAITING
    else:
        return None
    return PlaceInLine(rank, peer.index, peer.name)


@dataclass(frozen=True)
class Relations:
    """What one AppWrapper's decision knows of the others."""

    dependencies: Awaited = field(default_factory=dict)
    cycle: Sequence[str] = ()
    ahead_in_line: int = 0
    has_dependents: bool = False
    """Another AppWrapper has yet to record how this one, or its array, has ended."""
    is_awaited: bool = False
    """One of those waits for that end."""
    must_stay: bool = False
    """It is being deleted, and a dependent would then never learn of its end."""
    lags: bool = False
    """The cache may lack changes to the others that came before this one's last request."""


class Gate(NamedTuple):
    """Whether other AppWrappers keep one out of its queue."""

    reason_to_wait: Cause | None = None
    reason_to_fail: Cause | None = None
    takes_slot: bool = False


def gate(wrapper: AppWrapper, relations: Relations, could_use_slot: bool) -> Gate:
    awaited = {
        name: (state, need)
        for name, (state, need) in relations.dependencies.items()
        if need.waits and not state.is_met(need)
    }
    if awaited:
        failed = (
            _failure(name, *state.failure)
            for name, (state, need) in awaited.items()
            if state.failure and need.must_succeed
        )
        return Gate(_awaiting(awaited, relations.cycle), next(failed, None))
    limit = known.ARRAY_LIMIT.read(wrapper.metadata.annotations)
    if not (wrapper.array and limit and could_use_slot):
        return Gate()
    if relations.ahead_in_line < limit:
        return Gate(takes_slot=True)
    message = f"at most {limit} of array {wrapper.array} are queued or running at once"
    return Gate(Cause(reasons.ARRAY_LIMIT, message))


def _failure(name: str, member: str, outcome: str) -> Cause:
    what = "that" if member == name else f"its element {member}"
    how = "was cancelled" if outcome == CANCELLED else "has failed"
    code = reasons.DEPENDENCY_CANCELLED if outcome == CANCELLED else reasons.DEPENDENCY_FAILED
    blockers = (Blocker(code=code, kind=keys.KIND, name=name),)
    return Cause(
        reasons.DEPENDENCY_FAILED, f"it was to run after {name}, and {what} {how}", blockers
    )


def _awaiting(awaited: Awaited, cycle: Sequence[str]) -> Cause:
    if cycle:
        chain = ", which waits for ".join(cycle)
        return Cause(reasons.DEPENDENCY_CYCLE, f"it waits for {chain}, and so for itself")
    waits = (
        f"{name} to {'succeed' if need.must_succeed else 'end'}"
        + (f" ({absence})" if (absence := state.absence(need)) else "")
        for name, (state, need) in awaited.items()
    )
    return Cause(reasons.AWAITING_DEPENDENCY, f"it waits for {', and '.join(waits)}")
