"""An AppWrapper waits for its dependencies and for its array's limit, and no longer than that."""

import math
from collections import defaultdict

from tests.e2e.harness import condition
from tests.faults.checker.objects import (
    deleting,
    holds,
    is_in_play,
    is_queued,
    name_of,
    phase,
    reserved,
    setting,
)
from tests.faults.checker.rules import Rules

_CANCELLED = "Cancelled"
_MET_BY = {"after": {"Succeeded"}, "afterAny": {"Succeeded", "Failed", _CANCELLED}}


class Dependencies(Rules):
    """The rules order and met. Only what a dependency shows during a run counts for that run."""

    def __init__(self, checker):
        super().__init__(checker)
        self._members, self._dependents = defaultdict(dict), defaultdict(set)

    def wrapper_changed(self, life, old):
        for name in filter(None, (life.name, life.array)):
            self._members[name][life] = None
            for dependent in self._dependents[name]:
                for run in filter(None, (dependent.run, dependent.next_run)):
                    _note(run, name, life)
        for _, name in _awaited_by(life):
            self._dependents[name].add(life)
            for run in (
                run for run in (life.run, life.next_run) if run and name not in run.awaited
            ):
                self._begin_to_await(life, run, name)
        reason = condition(life.wrapper, "Unhealthy").get("reason")
        if phase(life.wrapper) == "Failed" != phase(old) and reason == "DependencyFailed":
            self.witnessed["failed dependency"] += 1
            names = (name for relation, name in _awaited_by(life) if relation == "after")
            shown = set().union(*(o for name in names for o in _shown(life.run, name).values()))
            earned = shown - {"Succeeded"} and not life.run.attempts
            self.require(earned, "healthy", life, "no dependency has failed it")

    def _begin_to_await(self, life, run, name):
        """What was deleted before a rerun keeps the outcome that the last run has seen."""
        earlier = life.run.awaited.get(name, {})
        run.awaited[name] = {m: set(shown) for m, shown in earlier.items() if _is_leaving(m)}
        for member in self._members[name]:
            if not member.gone:
                _note(run, name, member)

    def workload_changed(self, life, change, old, new):
        # In builtin mode Kueue gives every AppWrapper a Workload, so one that waits may have one.
        is_new = change == "ADDED" and not (self.checker.builtin or holds(new, "Finished"))
        if is_new or _joins_its_queue(change, old, new):
            self._check_order(life)

    def attempt_began(self, life, last):
        if life.run.attempts == 1:
            self._check_order(life)

    def _check_order(self, life):
        for relation, name in () if life.is_copy else _awaited_by(life):
            shown = _shown(life.run, name)
            done = {member.name for member in shown if shown[member] & _MET_BY[relation]}
            in_order = len(done) >= _size(shown, name)
            self.require(in_order, "order", life, f"it did not wait for {name}")
            self.witnessed[relation] += 1

    def at_rest(self, life):
        run, awaited = life.run, list(_awaited_by(life))
        for relation, name in awaited:
            latest = {member.name: member for member in _shown(run, name)}.values()
            done = [member for member in latest if _final_outcome(member) in _MET_BY[relation]]
            if len(done) >= max(len(latest), _size(latest, name)):
                run.met.add(name)
        if _waits(life, "AwaitingDependency") and not life.next_run:
            names = {name for _, name in awaited}
            self.require(names - run.met, "met", life, f"it still waits for {sorted(names)}")


def _joins_its_queue(change, old, new):
    return is_in_play(new) and (change == "ADDED" or not is_in_play(old))


def _awaited_by(life):
    return ((r, name) for r in _MET_BY for name in life.setting(r).split(",") if name)


def _note(run, name, member):
    if name in run.awaited:
        shown = run.awaited[name].setdefault(member, set())
        # A dependency that is about to run again has no outcome, unless it is deleted instead.
        if member.outcome and (not member.next_run or _is_leaving(member)):
            shown.add(member.outcome)


def _shown(run, name):
    """By member, the outcomes that it has shown. An array's name stands for its elements."""
    members = run.awaited[name]
    elements = [member for member in members if member.array == name]
    return {
        m: members[m] | ({_CANCELLED} if _is_cancelled(m) else set()) for m in elements or members
    }


def _is_leaving(life):
    return life.gone or deleting(life.wrapper)


def _is_cancelled(life):
    unended = life.next_run or not life.outcome
    return unended and (life.gone or (deleting(life.wrapper) and not life.live_pods()))


def _final_outcome(life):
    if life.gone:
        return _CANCELLED if _is_cancelled(life) else life.outcome
    return "" if life.next_run or reserved(life.wrapper) or _is_leaving(life) else life.outcome


def _size(members, name):
    return min((int(m.setting("arraySize", 0)) for m in members if m.array == name), default=1)


def _waits(life, reason):
    given = condition(life.wrapper, "QuotaReserved").get("reason")
    return phase(life.wrapper) == "Suspended" and given == reason and not _is_leaving(life)


class Arrays(Rules):
    """The rules array and moving. A lower limit stops nothing, so only who joins is checked."""

    def __init__(self, checker):
        super().__init__(checker)
        self._elements = defaultdict(set)
        self._highest = {}
        """By array, the highest limit that the operator may still go by."""
        self._reactivated = set()
        """A person has put their Workloads back into the queue, whatever the limit."""

    def wrapper_changed(self, life, old):
        if not life.array:
            return
        elements = self._elements[life.array]
        elements.add(life)
        self._highest[life.array] = max(self._highest.get(life.array, 0), _limit(life))
        if reserved(life.wrapper) and not reserved(old):
            self._check(life, [e.name for e in elements if reserved(e.wrapper) and not e.gone])

    def workload_changed(self, life, change, old, new):
        if not life.array:
            return
        if is_queued(new) and not (is_queued(old) or setting(old, "parked", None) is not None):
            self._reactivated.add(life)
        elif change == "DELETED" or not is_in_play(new):
            self._reactivated.discard(life)
        if _joins_its_queue(change, old, new) and life not in self._reactivated:
            # One that was deleted before it started goes before its Workload does.
            elements = (e for e in self._elements[life.array] - self._reactivated if not e.gone)
            self._check(life, [name_of(w) for w in _in_play(elements)])
            self.witnessed["array"] += 1

    def _check(self, life, names):
        limit = self._highest[life.array]
        self.require(len(names) <= limit, "array", life, f"{sorted(names)} exceed {limit:g}")

    def at_rest(self, life):
        if life.gone or not life.array:
            return
        elements = [element for element in self._elements[life.array] if not element.gone]
        self._highest[life.array] = max(map(_limit, elements))
        if _waits(life, "ArrayLimit"):
            limit = min(_limit(each) for each in elements if not each.outcome)
            count = len(_in_play(elements))
            self.require(count >= limit, "moving", life, f"it waits beside {count} of {limit:g}")


def _limit(life):
    return float(life.setting("arrayLimit", math.inf))


def _in_play(lives):
    return [
        workload for life in lives for workload in life.workloads.values() if is_in_play(workload)
    ]
