"""Sums up the AppWrappers of one name, so that a change to one element reads no other."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.lifecycle.dependencies import Dependency, Member

T = TypeVar("T")


class Tally:
    """The elements of an array. Each one that is removed must be equal to one that was added."""

    def __init__(self) -> None:
        self._elements = self._unended = 0
        self._failures: list[tuple[str, str]] = []
        self._leaving = Counter[tuple[int, str]]()
        self._awaits = Counter[str]()
        self._sizes, self._indexes = Counter[int](), Counter[int]()

    def add(self, element: Member) -> None:
        self._count(element, 1)
        for failure in _failure_of(element):
            insort(self._failures, failure)

    def remove(self, element: Member) -> None:
        self._count(element, -1)
        for failure in _failure_of(element):
            del self._failures[bisect_left(self._failures, failure)]

    def state(self, single: Member | None = None) -> Dependency:
        """Return the state of the elements, and of an AppWrapper that has their array's name.

        It holds only until the next change, because it shares our indexes.
        """
        lacking = max(self._sizes, default=0) - self._elements
        return Dependency(
            exists=bool(self._elements or single),
            ended=not self._unended and (single is None or bool(single.outcome)),
            failure=min([*self._failures[:1], *_failure_of(single)], default=None),
            leaving=frozenset(self._leaving),
            awaits=frozenset([*self._awaits, *_awaited_by(single)]),
            whole=lacking <= 0,
            lacking=lacking,
            indexes=self._indexes,
        )

    def _count(self, element: Member, step: int) -> None:
        self._elements += step
        self._unended += 0 if element.outcome else step
        if element.deleting and element.outcome:
            _shift(self._leaving, [(element.index, element.outcome)], step)
        _shift(self._awaits, _awaited_by(element), step)
        _shift(self._sizes, [element.array_size], step)
        _shift(self._indexes, [element.index], step)


def _failure_of(member: Member | None) -> list[tuple[str, str]]:
    failed = member and member.outcome not in ("", Phase.SUCCEEDED)
    return [(member.name, member.outcome)] if member and failed else []


def _awaited_by(member: Member | None) -> list[str]:
    return [name for name, need in member.needs.items() if need.waits] if member else []


def _shift(counts: Counter[T], keys: Iterable[T], step: int) -> None:
    for key in keys:
        counts[key] += step
        if not counts[key]:
            del counts[key]
