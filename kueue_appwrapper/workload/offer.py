"""How long each cluster keeps quota for a Workload that MultiKueue has offered in vain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.status import clipped
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Delete, Write
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.view import Workload

_SHORTEST_OFFER, _LONGEST_BACK_OFF = 5.0, 30 * 60.0
_SECONDS_TO_COPY, _SECONDS_WITHOUT_COPY, _SECONDS_DECLINED = 10.0, 60.0, 180.0


class Answer(NamedTuple):
    """What a worker has made of an offer."""

    words: str
    refuses: bool = False
    runs: bool = False
    """A copy there still has its quota, and so may have pods."""
    known: bool = True
    handed_back: bool = False
    """Its copy has stopped. MultiKueue overlooks that if it had yet to record the admission."""


def answer_of(remote: Workload | None, now: float) -> Answer:
    """Return what a worker's Workload shows. A queue that is full or stopped refuses nothing."""
    if remote is None:
        return Answer(
            "it lacks the namespace, has a job of this name, or refuses the Workload", True
        )
    overdue = remote.admitted and now >= (remote.since("Admitted") or now) + _SECONDS_TO_COPY
    if remote.awaited_copy and (overdue or writes.was_evicted_by_us(remote)):
        return Answer(
            "something there refuses the AppWrapper, and the log of Kueue says what", True
        )
    if remote.wrapper and remote.evicted and not (remote.reserved or remote.holds("Requeued")):
        return Answer("it took the job, and gave it back at once", handed_back=True)
    why = remote.cause("QuotaReserved").message
    problem = foreign.queue_problem(why)
    unfit = foreign.excludes_the_namespace(why) or foreign.refuses_the_resources(why)
    runs = bool(remote.wrapper) and remote.reserved and not remote.finished
    return Answer(why or "it is in the queue", unfit or bool(problem and problem.missing), runs)


@dataclass(frozen=True)
class Offer:
    """A manager's Workload that has quota, and that no worker has taken yet.

    Kueue does not tell a worker that is full from one that refuses the job, so we ask them. If all
    refuse it, the offer lapses, and the Workload leaves its queue for a while. Where one cannot be
    asked, only the neighbours tell. Each offer lasts twice as long as the last, so that a worker
    which is slow to provision nodes gets enough time in the end.
    """

    workload: Workload
    answers: Mapping[str, Answer]
    neighbours: Sequence[Workload]
    warmup_grace: float

    @property
    def deadlines(self) -> tuple[float, float]:
        """When it may be renewed, and when it lapses.

        It is renewed halfway, so that it cannot lapse just as the job ahead of it makes room.
        """
        workload = self.workload
        stamps = [check.get("lastTransitionTime") for check in workload.checks]
        stamps.append(workload.annotations.get(keys.REMINDED_AT))
        since = max(workload.reserved_at or 0.0, *(parse_time(each) or 0.0 for each in stamps))
        return deadline(since, self._seconds / 2), deadline(since, self._seconds)

    def writes(self, now: float) -> list[Write]:
        renew_at, lapse_at = self.deadlines
        known = {worker: answer for worker, answer in self.answers.items() if answer.known}
        said = clipped("; ".join(f"{worker}: {answer.words}" for worker, answer in known.items()))
        notes: dict[str, str | None] = {keys.WORKERS_SAID: said or None}
        if any(answer.handed_back for answer in known.values()):
            # Only a new offer replaces that worker's Workload, which is never admitted again.
            notes[keys.BACK_OFF_UNTIL] = format_time(now + _SHORTEST_OFFER)
            return [writes.park(self.workload, True, notes)]
        is_queued = not all(answer.refuses for answer in known.values())
        may_be = len(known) < len(self.workload.offered_to) and self._waits_its_turn
        if now >= renew_at and (is_queued or may_be):
            return [writes.annotate(self.workload, notes | {keys.REMINDED_AT: format_time(now)})]
        if now < lapse_at or not self.answers:
            return []
        notes[keys.LAPSED_OFFERS] = str(self._lapsed + 1)
        notes[keys.BACK_OFF_UNTIL] = format_time(now + min(self._seconds, _LONGEST_BACK_OFF))
        return [writes.park(self.workload, True, notes)]

    @property
    def _lapsed(self) -> int:
        text = self.workload.annotations.get(keys.LAPSED_OFFERS, "")
        return int(text) if text.isdecimal() and len(text) <= 2 else 0

    @property
    def _seconds(self) -> float:
        return max(self.warmup_grace, _SHORTEST_OFFER) * 2.0**self._lapsed

    @property
    def _waits_its_turn(self) -> bool:
        """Whether a worker runs an earlier job of its LocalQueue, and none took a later like it."""
        own = self.workload
        taken = [
            each
            for each in self.neighbours
            if each.local_queue == own.local_queue and each.worker and not each.finished
        ]
        overtaken = any(
            each.created_at > own.created_at
            and each.priority <= own.priority
            and all(each.requests.get(name, 0) >= amount for name, amount in own.requests.items())
            for each in taken
        )
        return not overtaken and any(each.created_at <= own.created_at for each in taken)


def decline(workload: Workload, now: float) -> tuple[list[Write], float | None]:
    """Return a worker's writes for a Workload whose copy has not come, and when more are due.

    Something refuses the copy. The admission is given back, so that another worker may take the
    job. The Workload is later deleted, which makes MultiKueue offer it to this one again.
    """
    if workload.deleting or not workload.awaited_copy:
        return [], None
    if workload.evicted and workload.reserved:
        return [writes.release_evicted(workload, now, requeue=False)], None
    if workload.admitted:
        due = deadline(workload.since("Admitted") or now, _SECONDS_WITHOUT_COPY)
        why = f"MultiKueue has not created AppWrapper {workload.awaited_copy} here: see its log"
        return ([], due) if now < due else ([writes.evict(workload, why, now)], None)
    if workload.evicted and not workload.holds("Requeued"):
        due = deadline(workload.since("Evicted") or now, _SECONDS_DECLINED)
        return ([], due) if now < due else ([Delete(workload.ref)], None)
    return [], None
