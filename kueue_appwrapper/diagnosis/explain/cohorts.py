"""How much quota a ClusterQueue can have, by Kueue's rules for borrowing and lending."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.k8s.quantities import parse_quantity

Slot = tuple[str, str]
"""A flavor and a resource."""
ZERO, UNLIMITED = Decimal(0), Decimal("Infinity")


def quotas(holder: Manifest) -> dict[Slot, Manifest]:
    """Return the quotas that a ClusterQueue or a Cohort states."""
    groups = maps_at(holder, "spec", "resourceGroups")
    return _by_slot(flavor for group in groups for flavor in maps_at(group, "flavors"))


def reserved(queue: Manifest, slot: Slot, figure: str = "total") -> Decimal:
    """Return a ClusterQueue's reservation: its `total`, or what it has `borrowed`."""
    entries = _by_slot(maps_at(queue, "status", "flavorsReservation"))
    return parse_quantity(entries.get(slot, {}).get(figure, 0))


def nominal(holder: Manifest, slot: Slot) -> Decimal:
    return parse_quantity(quotas(holder).get(slot, {}).get("nominalQuota", 0))


def cohort_of(holder: Manifest) -> str:
    return text_at(holder, "spec", "cohortName") or text_at(holder, "spec", "parentName")


def _by_slot(flavors: Iterable[Manifest]) -> dict[Slot, Manifest]:
    return {(f["name"], entry["name"]): entry for f in flavors for entry in maps_at(f, "resources")}


@dataclass
class Share:
    """One ClusterQueue's or Cohort's part in the quota of one slot."""

    holder: Manifest
    slot: Slot
    used: Decimal = ZERO
    """Once a share of its tree has been asked what is `free`, only `charge` may change this."""
    parent: "Share | None" = None
    children: list["Share"] = field(default_factory=list)

    @property
    def free(self) -> Decimal:
        """What a new Workload can have now, with no preemption."""
        return max(self._available(lambda share: share._usage), ZERO)

    @cached_property
    def ceiling(self) -> Decimal:
        """What it could have if nothing ran."""
        return self._available(lambda share: ZERO)

    @property
    def root(self) -> "Share":
        root = self
        while root.parent:
            root = root.parent
        return root

    def charge(self, amount: Decimal) -> None:
        self._pass_up(amount)
        self.used += amount

    def _pass_up(self, amount: Decimal) -> None:
        beyond = self._usage - self._kept
        if self.parent:
            self.parent._pass_up(max(beyond + amount, ZERO) - max(beyond, ZERO))
        self._usage += amount

    def relatives(self) -> Iterator["Share"]:
        """Yield every share in its tree."""
        for share in (shares := [self.root]):
            shares += share.children
            yield share

    def _available(self, usage: Callable[["Share"], Decimal]) -> Decimal:
        used = usage(self)
        if self.parent is None:
            return self._quota - used
        lent = self._quota - self._kept
        allowed = lent - max(used - self._kept, ZERO) + self._borrowing_limit
        return max(self._kept - used, ZERO) + min(allowed, self.parent._available(usage))

    @cached_property
    def _quota(self) -> Decimal:
        """Its own, and what its children lend."""
        return nominal(self.holder, self.slot) + sum(c._quota - c._kept for c in self.children)

    @cached_property
    def _kept(self) -> Decimal:
        return max(self._quota - self._limit("lendingLimit"), ZERO)

    @cached_property
    def _borrowing_limit(self) -> Decimal:
        return self._limit("borrowingLimit")

    @cached_property
    def _usage(self) -> Decimal:
        return self.used + sum(max(child._usage - child._kept, ZERO) for child in self.children)

    def _limit(self, name: str) -> Decimal:
        given = quotas(self.holder).get(self.slot, {}).get(name)
        return UNLIMITED if given is None else parse_quantity(given)


def share_of(queue: Manifest, others: Iterable[Manifest], slot: Slot) -> Share:
    """Return the queue's share, linked to those of the `others`: all ClusterQueues and Cohorts."""
    own = Share(queue, slot, reserved(queue, slot))
    shares = {
        (each["kind"], each["metadata"]["name"]): Share(each, slot, reserved(each, slot))
        for each in others
    }
    shares["ClusterQueue", queue["metadata"]["name"]] = own
    for share in list(shares.values()):
        if name := cohort_of(share.holder):
            parent = shares.setdefault(("Cohort", name), Share({}, slot))
            # Kueue admits nothing through a cycle, and reports that itself.
            if parent.root is not share:
                share.parent = parent
                parent.children.append(share)
    return own
