"""Kueue's choice of flavors and of jobs to preempt, for one job in one ClusterQueue."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.diagnosis.explain.cohorts import ZERO, Share, Slot, nominal, share_of
from kueue_appwrapper.diagnosis.starts.model import Demand, Job, Usage
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at

_NEXT = "TryNextFlavor"


class Offer(NamedTuple):
    usage: Usage
    borrows: bool
    victims: Sequence[Job] = ()


class Cohort:
    """The ClusterQueues that can lend to each other, and what they hold."""

    def __init__(self, holders: Sequence[Manifest], may_borrow: bool) -> None:
        self.queues = {
            each["metadata"]["name"]: ClusterQueue(each, self)
            for each in holders
            if each["kind"] == "ClusterQueue"
        }
        self.may_borrow = may_borrow
        self.work = 0
        """How many steps have been spent on it."""
        self.borrowers: dict[Slot, dict[str, bool]] = defaultdict(dict)
        """The names of the ClusterQueues that hold more than their own quota."""
        self._holders = holders
        self._shares: dict[Slot, dict[str, Share]] = {}

    def shares(self, slot: Slot) -> dict[str, Share]:
        if slot not in self._shares:
            first = next(iter(self.queues.values())).manifest
            tree = list(share_of(first, self._holders, slot).relatives())
            for share in tree:
                share.used = ZERO
            leaves = (each for each in tree if each.holder.get("kind") == "ClusterQueue")
            self._shares[slot] = {each.holder["metadata"]["name"]: each for each in leaves}
        return self._shares[slot]

    def charge(self, queue: str, usage: Usage, sign: int = 1) -> None:
        for slot, amount in usage.items():
            (share := self.shares(slot)[queue]).charge(sign * amount)
            if share.used > self.queues[queue].quota(slot):
                self.borrowers[slot][queue] = True
            else:
                self.borrowers[slot].pop(queue, None)


class ClusterQueue:
    def __init__(self, manifest: Manifest, cohort: Cohort) -> None:
        self.manifest, self.cohort = manifest, cohort
        self.name, spec = manifest["metadata"]["name"], map_at(manifest, "spec")
        self.strict = spec.get("queueingStrategy") == "StrictFIFO"
        self.running: dict[float, dict[Job, None]] = defaultdict(dict)
        """By priority."""
        self.groups = [
            (set(group["coveredResources"]), [each["name"] for each in group["flavors"]])
            for group in maps_at(spec, "resourceGroups")
        ]
        self.covered = {name for covered, _ in self.groups for name in covered}
        self._fungibility = map_at(spec, "flavorFungibility")
        self._within = text_at(spec, "preemption", "withinClusterQueue")
        self._reclaim = text_at(spec, "preemption", "reclaimWithinCohort")
        self._borrowing = map_at(spec, "preemption", "borrowWithinCohort")
        self._nominal: dict[Slot, Decimal] = {}

    def offer(self, job: Job) -> Offer | None:
        """Return how the job can be admitted now: whole, or else with as many pods as fit."""
        if found := self._offer(job, job.demands):
            return found
        most = max((each.pods - each.fewest for each in job.demands), default=0)

        def without(steps: int) -> Offer | None:
            cuts = ((d, (d.pods - d.fewest) * steps // most) for d in job.demands)
            return self._offer(job, [d._replace(pods=d.pods - cut) for d, cut in cuts])

        if not (most and without(most)):
            return None
        return without(bisect_left(range(most), True, key=lambda steps: bool(without(steps))))

    def still_holds(self, offer: Offer) -> bool:
        """Whether an offer fits, now that other queues have had their turn."""
        for job in offer.victims:
            self.cohort.charge(job.queue, job.usage, -1)
        short = self._short(offer.usage, self.cohort.may_borrow)
        for job in offer.victims:
            self.cohort.charge(job.queue, job.usage)
        return not short

    def could_hold(self, job: Job) -> bool:
        """Whether the job would fit if nothing ran."""
        return all(name in self.covered for d in job.demands for name, _ in d.requests) and all(
            any(all(a <= self._share(s).ceiling for s, a in each.items()) for each in choices)
            for demand in job.demands
            for choices in self._choices(demand._replace(pods=demand.fewest), {})
        )

    def claim(self, job: Job) -> Offer | None:
        """Return what a blocked job keeps from borrowers, if it could not take that back later."""
        usage: dict[Slot, Decimal] = {}
        for demand in job.demands if self._reclaim != "Any" else ():
            for choices in self._choices(demand, usage):
                own = (each for each in choices if all(a <= self.quota(s) for s, a in each.items()))
                if not (first := next(own, None)):
                    return None
                usage |= first
        return Offer(usage, self._borrows(usage)) if usage else None

    def quota(self, slot: Slot) -> Decimal:
        if slot not in self._nominal:
            self._nominal[slot] = nominal(self.manifest, slot)
        return self._nominal[slot]

    def _share(self, slot: Slot) -> Share:
        return self.cohort.shares(slot)[self.name]

    def _choices(self, demand: Demand, usage: Usage) -> Iterator[list[Usage]]:
        """Yield for each resource group what each flavor would be charged, on top of `usage`."""
        for covered, flavors in self.groups:
            asked = [(n, each * demand.pods) for n, each in demand.requests if n in covered]
            if "pods" in covered:
                asked.append(("pods", Decimal(demand.pods)))
            if asked:
                yield [
                    {(flavor, n): usage.get((flavor, n), ZERO) + amount for n, amount in asked}
                    for flavor in flavors
                    if flavor in demand.flavors
                ]

    def _offer(self, job: Job, demands: Sequence[Demand]) -> Offer | None:
        usage: dict[Slot, Decimal] = {}
        offers = []
        for demand in demands:
            if any(name not in self.covered for name, _ in demand.requests):
                return None
            for choices in self._choices(demand, usage):
                if not (best := self._best(job, choices)):
                    return None
                usage |= best.usage
                offers.append(best)
        return offers[0] if len(offers) == 1 else self._making_room(job, usage)

    def _best(self, job: Job, choices: Sequence[Usage]) -> Offer | None:
        offers, settings = [], self._fungibility
        for offer in filter(None, (self._making_room(job, each) for each in choices)):
            avoids_preemption = offer.victims and settings.get("whenCanPreempt", _NEXT) == _NEXT
            if not (
                avoids_preemption or (offer.borrows and settings.get("whenCanBorrow") == _NEXT)
            ):
                return offer
            offers.append(offer)
        order = -1 if settings.get("preference") == "PreemptionOverBorrowing" else 1
        return min(offers, key=lambda o: (bool(o.victims), o.borrows)[::order], default=None)

    def _borrows(self, usage: Usage) -> bool:
        return any(self._share(s).used + amount > self.quota(s) for s, amount in usage.items())

    def _short(self, usage: Usage, may_borrow: bool) -> list[Slot]:
        self.cohort.work += 1
        return [
            slot
            for slot, amount in usage.items()
            if (not may_borrow and self._share(slot).used + amount > self.quota(slot))
            or amount > self._share(slot).free
        ]

    def _making_room(self, job: Job, usage: Usage) -> Offer | None:
        if not (short := self._short(usage, self.cohort.may_borrow)):
            return Offer(usage, self._borrows(usage))
        while_borrowing = self._borrowing.get("policy") == "LowerPriority"
        if not while_borrowing and any(usage[slot] > self.quota(slot) for slot in short):
            return None
        own, others = [*self._preemptible(job, self._within, short)], list[Job]()
        for name in dict.fromkeys(each for slot in short for each in self.cohort.borrowers[slot]):
            if name != self.name:
                others += self.cohort.queues[name]._preemptible(job, self._reclaim, short)
        threshold = dig(self._borrowing, "maxPriorityThreshold")
        highest = job.priority - 1 if threshold is None else min(threshold, job.priority - 1)
        low = [each for each in others if while_borrowing and each.priority <= highest]
        attempts = [(others + own, False)] * bool(others) + [(low + own, self.cohort.may_borrow)]
        for candidates, may_borrow in attempts[:: -1 if while_borrowing else 1]:
            if candidates and (offer := self._preempting(candidates, usage, short, may_borrow)):
                return offer
        return None

    def _preemptible(self, job: Job, policy: str, short: Sequence[Slot]) -> Iterator[Job]:
        for priority, jobs in self.running.items():
            lower = priority < job.priority and policy.startswith("Lower")
            equal = priority == job.priority and policy == "LowerOrNewerEqualPriority"
            for other in jobs if lower or equal or policy == "Any" else ():
                self.cohort.work += 1
                older = equal and (other.ordered_by or 0) <= (job.ordered_by or 0)
                if not older and any(slot in other.usage for slot in short):
                    yield other

    def _preempting(
        self, candidates: list[Job], usage: Usage, short: Sequence[Slot], may_borrow: bool
    ) -> Offer | None:
        """Remove candidates until the usage fits, and then put back each that it can spare."""
        cohort, victims, offer = self.cohort, list[Job](), None
        candidates.sort(key=lambda c: c.uid)
        candidates.sort(
            key=lambda c: (c.evicted_until is None, c.queue == self.name, c.priority, -c.since)
        )
        for job in candidates:
            if job.queue == self.name or any(job.queue in cohort.borrowers[s] for s in short):
                cohort.charge(job.queue, job.usage, -1)
                victims.append(job)
                if not self._short(usage, may_borrow):
                    break
        if not self._short(usage, may_borrow):
            for job in victims[-2::-1]:
                cohort.charge(job.queue, job.usage)
                if self._short(usage, may_borrow):
                    cohort.charge(job.queue, job.usage, -1)
                else:
                    victims.remove(job)
            offer = Offer(usage, self._borrows(usage), victims)
        for job in victims:
            cohort.charge(job.queue, job.usage)
        return offer
