"""Counts the elements of an array, by how far they are."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kueue_appwrapper.api.annotations import ARRAY_SIZE
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase

INCOMPLETE = "Incomplete"
"""The phase of an array in which nothing runs or has failed, and some elements are gone."""


class Tally(NamedTuple):
    size: int
    done: int
    failed: int
    running: int
    missing: int

    @classmethod
    def of(cls, elements: Sequence[AppWrapper], whole: bool = True) -> "Tally":
        """Count the elements. With `whole`, those that the array lacks count as missing."""
        ends = Counter(each.status.phase for each in elements if each.has_ended)
        sizes = (ARRAY_SIZE.read(each.metadata.annotations) or 0 for each in elements if whole)
        size = max(len(elements), *sizes, 0)
        running = sum(not e.has_ended and e.status.holds(QUOTA_RESERVED) for e in elements)
        return cls(size, ends[Phase.SUCCEEDED], ends[Phase.FAILED], running, size - len(elements))

    @property
    def phase(self) -> str:
        if self.done + self.failed + self.missing == self.size:
            return Phase.FAILED if self.failed else INCOMPLETE if self.missing else Phase.SUCCEEDED
        return Phase.RUNNING if self.running else Phase.SUSPENDED

    def __str__(self) -> str:
        others = {"failed": self.failed, "running": self.running, "missing": self.missing}
        parts = (f"{number} {word}" for word, number in others.items() if number)
        return ", ".join((f"{self.done}/{self.size} done", *parts))
