"""Plays the queues forward as Kueue would, from one job's end to the next."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from kueue_appwrapper.diagnosis.starts.fair_sharing import Account
from kueue_appwrapper.diagnosis.starts.model import Job, Name, Start, Usage, unknown
from kueue_appwrapper.diagnosis.starts.scheduler import ClusterQueue, Cohort

# In tests of whether a job fits. It is about half a second for each cohort.
MOST_WORK, _AN_ADMISSION = 25_000, 6
_A_LOOP = 3
_TOO_FAR = unknown("TooFarBack", "too many jobs are ahead of it to work that out")
_CONTESTED = unknown("Borrows", "it must borrow, and so may other queues of its cohort")
_TOO_LARGE = unknown("DoesNotFit", "by its requests and selectors, it fits no flavor of its queue")

Doubts = Mapping[tuple[str, str], Callable[[float], Start]]
"""By ClusterQueue and flavor, what to say where quota alone does not start a job."""


@dataclass(eq=False)
class _Line:
    """Jobs that ask for the same, so that only the first needs to be tried."""

    account: Account | None
    jobs: list[tuple[float, str, Job]] = field(default_factory=list)
    passed: bool = False

    @property
    def head(self) -> Job:
        return self.jobs[0][-1]


def replay(
    jobs: Iterable[Job],
    cohorts: Sequence[Cohort],
    accounts: Mapping[Name, Account],
    doubts: Doubts,
) -> dict[str, Start]:
    """Return the start of each job that holds no quota, by its UID.

    `accounts` has the LocalQueues that are ordered by usage. The arguments are used up.
    """
    return _Replay(list(jobs), cohorts, accounts, doubts).run()


class _Replay:
    def __init__(
        self,
        jobs: list[Job],
        cohorts: Sequence[Cohort],
        accounts: Mapping[Name, Account],
        doubts: Doubts,
    ) -> None:
        self.now, self.jobs, self.accounts, self.doubts = 0.0, jobs, accounts, doubts
        self.queues = {name: queue for each in cohorts for name, queue in each.queues.items()}
        self.waiting = {job: None for job in jobs if not job.usage}
        self.starts: dict[str, Start] = {}
        self.lines: dict[str, dict[object, _Line]] = defaultdict(dict)
        self.events: list[tuple[float, int, Callable[[Job], None], Job]] = []
        self.numbers, self.due = count(), dict[Job, int]()
        self.changed, self.halted = dict.fromkeys(cohorts), dict[Cohort, Start]()
        self.preempting: set[Job] = set()
        self.preemptions: Counter[tuple[Job, Job]] = Counter()
        self.unfinished = Counter(name for job in jobs for name in job.known_as)
        self.dependents: dict[Name, list[Job]] = defaultdict(list)
        self.slots_taken = Counter(job.array for job in jobs if job.queued)
        self.want_slots: dict[Name | None, list[tuple[int, str, Job]]] = defaultdict(list)

    def run(self) -> dict[str, Start]:
        for job in self.jobs:
            self._enter(job)
        for array in list(self.want_slots):
            self._fill(array)
        while self.waiting:
            while self.events and self.events[0][0] <= self.now:
                _, number, happen, job = heapq.heappop(self.events)
                if self.due[job] == number:
                    happen(job)
            while self.changed:
                self._schedule(self.changed.popitem()[0])
            if not self.events:
                break
            self.now = self.events[0][0]
        why: dict[object, Start] = {}
        for job in self.waiting:
            alike = job.queue, job.demands, job.queued, job.after, job.obstacle
            self.starts[job.uid] = why.get(alike) or why.setdefault(alike, self._why_not(job))
        return self.starts

    def _enter(self, job: Job) -> None:
        if job.usage:
            self._hold(job, job.usage, admitted=False)
        elif job.obstacle:
            return
        elif job.queued:
            self._at(job.not_before, self._join, job) if job.not_before > 0 else self._join(job)
        else:
            for name in job.after:
                self.dependents[name].append(job)
            if not job.after:
                heapq.heappush(self.want_slots[job.array], (job.array_index, job.uid, job))

    def _at(self, time: float, happen: Callable[[Job], None], job: Job) -> None:
        """Set what happens next to the job, in place of whatever was to."""
        self.due[job] = number = next(self.numbers)
        if time < math.inf:
            heapq.heappush(self.events, (time, number, happen, job))

    def _join(self, job: Job) -> None:
        job.queued, job.ordered_by = True, self.now if job.ordered_by is None else job.ordered_by
        lines, alike = self.lines[job.queue], (job.local_queue, job.priority, job.demands)
        line = lines.get(alike) or lines.setdefault(
            alike, _Line(self.accounts.get(job.local_queue))
        )
        heapq.heappush(line.jobs, (job.ordered_by, job.uid, job))
        self.changed[self.queues[job.queue].cohort] = None

    def _fill(self, array: Name | None) -> None:
        line = self.want_slots[array]
        while line and (not array or self.slots_taken[array] < line[0][-1].array_limit):
            self.slots_taken[array] += 1
            self._join(heapq.heappop(line)[-1])

    def _hold(self, job: Job, usage: Usage, admitted: bool) -> None:
        job.usage = usage
        self.queues[job.queue].running[job.priority][job] = None
        self._charge(job, 1, admitted)
        if job.evicted_until is None:
            self._at(self.now + job.lasts, self._end, job)
        else:
            self._at(job.evicted_until, self._requeue, job)

    def _charge(self, job: Job, sign: int, admitted: bool = False) -> None:
        self.queues[job.queue].cohort.charge(job.queue, job.usage, sign)
        if account := self.accounts.get(job.local_queue):
            cost = account.settings.cost((slot[1], amount) for slot, amount in job.usage.items())
            account.hold(sign * cost, self.now, admitted)

    def _release(self, job: Job) -> None:
        self._charge(job, -1)
        del self.queues[job.queue].running[job.priority][job]
        self.changed[self.queues[job.queue].cohort] = None
        job.usage, job.evicted_until = {}, None

    def _requeue(self, job: Job) -> None:
        self._release(job)
        if job.demands:
            self._at(max(job.not_before, self.now), self._join, job)

    def _end(self, job: Job) -> None:
        self._release(job)
        self.slots_taken[job.array] -= 1
        arrays = {job.array: None}
        for name in job.known_as:
            self.unfinished[name] -= 1
            for other in () if self.unfinished[name] else self.dependents[name]:
                other.after = tuple(each for each in other.after if each != name)
                if not other.after:
                    arrays[other.array] = None
                    self._enter(other)
        for array in arrays:
            self._fill(array)

    def _schedule(self, cohort: Cohort) -> None:
        """Admit what can be. Kueue waits a second before it tries those that it has passed."""
        queues = [(queue, self.lines[name].values()) for name, queue in cohort.queues.items()]
        any_passed = any(line.passed for _, lines in queues for line in lines)
        for all_ in (False, True)[not any_passed :]:
            turns = {
                queue: self._in_turn([e for e in lines if e.jobs and (all_ or not e.passed)])
                for queue, lines in queues
            }
            while cohort not in self.halted and self._cycle(cohort, turns):
                if cohort.work > MOST_WORK:
                    self.halted[cohort] = _TOO_FAR

    def _cycle(self, cohort: Cohort, turns: dict[ClusterQueue, list[_Line]]) -> bool:
        """Try the first job of each queue, and return whether any queue has moved on."""
        heads, moved = [], False
        for queue, lines in turns.items():
            if not lines:
                continue
            line, offer = lines[-1], queue.offer(lines[-1].head)
            line.passed = not (offer or queue.strict)
            if line.passed:
                lines.pop()
                moved = True
            if claim := offer or (queue.claim(line.head) if len(turns) > 1 else None):
                heads.append((queue, line, claim, bool(offer)))
        heads.sort(key=lambda head: (head[2].borrows, *self._rank(head[1].head)))
        kept: list[tuple[str, Usage]] = []
        for place, (queue, line, offer, is_real) in enumerate(heads):
            if place and is_real and not queue.still_holds(offer):
                continue
            if is_real and not offer.victims:
                self._admit(heapq.heappop(line.jobs)[-1], offer.usage)
                turns[queue], moved = self._in_turn([e for e in turns[queue] if e.jobs]), True
                cohort.work += _AN_ADMISSION + len(turns[queue]) // 8
            else:
                self._preempt(line.head, offer.victims)
                cohort.charge(queue.name, offer.usage)
                kept.append((queue.name, offer.usage))
        for name, usage in kept:
            cohort.charge(name, usage, -1)
        return moved

    def _in_turn(self, lines: list[_Line]) -> list[_Line]:
        """Sort the lines so that the last goes first."""
        return sorted(lines, key=self._place, reverse=True)

    def _place(self, line: _Line) -> tuple[object, ...]:
        usage = line.account.rank(self.now) if line.account else 0
        return usage, line.head not in self.preempting, *self._rank(line.head)

    @staticmethod
    def _rank(job: Job) -> tuple[float, float, str]:
        return -job.priority, job.ordered_by or 0, job.uid

    def _admit(self, job: Job, usage: Usage) -> None:
        if job in self.waiting:
            del self.waiting[job]
            doubt = next(filter(None, (self.doubts.get((job.queue, s[0])) for s in usage)), None)
            self.starts[job.uid] = doubt(self.now) if doubt else Start(self.now)
        self.preempting.discard(job)
        job.since = self.now
        self._hold(job, usage, admitted=True)

    def _preempt(self, job: Job, victims: Sequence[Job]) -> None:
        if victims and not self.queues[job.queue].strict:
            self.preempting.add(job)
        for victim in (each for each in victims if each.evicted_until is None):
            victim.lasts -= self.now - max(victim.since, 0)
            if victim.lasts <= victim.stop:
                victim.evicted_until = self.now + victim.lasts  # It is ending anyway.
                continue
            victim.evicted_until = self.now + victim.stop
            self._at(victim.evicted_until, self._requeue, victim)
            self.preemptions[job, victim] += 1
            if self.preemptions[job, victim] == _A_LOOP:
                loop = f"{job.name} would preempt {victim.name} again and again"
                self.halted[self.queues[job.queue].cohort] = unknown("PreemptionLoop", loop)

    def _why_not(self, job: Job) -> Start:
        if job.obstacle:
            return job.obstacle
        queue = self.queues[job.queue]
        if not queue.could_hold(job):
            return _TOO_LARGE
        if queue.cohort in self.halted:
            return self.halted[queue.cohort]
        if not job.queued:
            awaited = job.after[0][1] if job.after else "a slot in its array"
            return unknown("AwaitsOthers", f"it waits for {awaited}, and that has no known time")
        if queue.strict:
            first = min((e for e in self.lines[job.queue].values() if e.jobs), key=self._place).head
            if not queue.could_hold(first):
                return unknown(
                    "Blocked", f"{first.name} is ahead of it, and does not fit the queue"
                )
            job = first
        flavors = {flavor for demand in job.demands for flavor in demand.flavors}
        asked = {name for demand in job.demands for name, _ in demand.requests} | {"pods"}
        for holder in (queue, *queue.cohort.queues.values()):
            for other in (each for jobs in holder.running.values() for each in jobs):
                if any(flavor in flavors and name in asked for flavor, name in other.usage):
                    unlimited = f"it waits for the quota of {other.name}, which has no time limit"
                    return other.obstacle or unknown("NoTimeLimit", unlimited)
        return _TOO_LARGE if queue.cohort.may_borrow else _CONTESTED
