"""The Workloads of an elastic AppWrapper: each slice names the one that it replaces."""

from collections.abc import Sequence
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.workload.view import Workload


def was_replaced(workload: Workload) -> bool:
    return workload.finished and workload.cause("Finished").reason == reasons.SLICE_REPLACED


class Slices(NamedTuple):
    current: Workload | None = None
    """The one that pays for its pods, or that queues for all of them."""
    pending: Workload | None = None
    """The one that waits to replace `current`."""
    replaced: Workload | None = None
    """The one that `current` has replaced, until it is deleted."""

    @classmethod
    def of(cls, workloads: Sequence[Workload]) -> "Slices":
        by_key = {f"{each.namespace}/{each.ref.name}": each for each in workloads}
        old_of = {w.ref: by_key.get(w.annotations.get(keys.REPLACES, "")) for w in workloads}
        # Kueue reserves the new one and then finishes the old, but two reads can see the reverse.
        waiting, superseded = [], set()
        for each in workloads:
            if (old := old_of[each.ref]) and (each.reserved or was_replaced(old)):
                superseded.add(old.ref)
            elif old:
                waiting.append(each)
        current = max(
            (each for each in workloads if each.ref not in superseded and each not in waiting),
            key=lambda w: (w.reserved and not w.finished, not w.deleting, w.ref.name),
            default=None,
        )
        pending = next((each for each in waiting if old_of[each.ref] is current), None)
        return cls(current, pending, old_of[current.ref] if current else None)

    @property
    def handing_over(self) -> bool:
        """Whether the current slice has taken over the quota, and has yet to pass its checks."""
        if not (self.replaced and (new := self.current)):
            return False
        return new.active and not (new.admitted or new.evicted or new.finished or new.deleting)

    @property
    def granted(self) -> dict[str, int]:
        """How many pods of each PodSet may run. It is empty if no quota is held."""
        if not (self.current and (self.current.reserved or self.handing_over)):
            return {}
        before = self.replaced.granted if self.replaced and self.handing_over else {}
        return {c.name: min(c.count, before.get(c.name, c.count)) for c in self.current.held}
