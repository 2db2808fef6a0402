"""Adds up the usage of all AppWrappers by month, also of those that have been deleted.

Guarantees:
- A balance has all usage up to its `until`, and none after. So whoever goes on from any stored
  balance, with the times in each status, counts every second once.
- No total falls. If a status ends a period earlier than was counted, later use makes up for that.
"""

import math
from collections.abc import Iterable

from pydantic import Field

from kueue_appwrapper.api.status import Usage
from kueue_appwrapper.api.usage import Account, Month, Span, current_spans, past_spans
from kueue_appwrapper.k8s.gpus import gpus_per_unit
from kueue_appwrapper.k8s.model import Model
from kueue_appwrapper.k8s.times import parse_time

_Totals = dict[tuple[str, Account], float]
# A MultiKueue worker's clock may be ahead of ours.
_CLOCK_SKEW = 300
# This many fit into a ConfigMap.
MOST_TOTALS = 60_000


class Balance(Model):
    """What is stored of a ledger."""

    ledger: str
    """When the ledger was begun, in milliseconds. That tells it from those of other clusters."""
    until: int = Field(gt=10**9, lt=10**10)
    totals: list[tuple[str, Account, float]] = Field(default_factory=list)
    """The resource-seconds of this month and the last."""
    gpus_per_unit: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def begun(cls, now: float) -> "Balance":
        return cls(ledger=str(int(now * 1000)), until=int(now))


class Ledger:
    def __init__(self, stored: Balance) -> None:
        self._last, self._start = stored, stored.until
        self._gpus_per_unit = dict(stored.gpus_per_unit)
        self._settled = _totals_of(stored)
        self._settled_until: dict[str, float] = {}
        self._held: dict[str, list[tuple[Account, Span]]] = {}
        """By UID, what each AppWrapper has held since it was last settled."""

    def note(
        self, uid: str, namespace: str, user: str, queue: str, usage: Usage, now: float
    ) -> bool:
        """Take in an AppWrapper's latest usage. Return whether that ends a period."""

        def owned(spans: Iterable[Span]) -> list[tuple[Account, Span]]:
            return [
                (Account(namespace, user, s.queue, s.flavor, s.resource), s._replace(start=begin))
                for s in spans
                if (begin := max(s.start, start)) < s.end
            ]

        start = self._settled_until.get(uid, self._start)
        since = min(parse_time(usage.since) or now, now + _CLOCK_SKEW)
        past = owned(past_spans(usage, queue)) if since > start else []
        if since > start:
            _add(self._settled, past, since)
            self._settled_until[uid] = since
        self._held.pop(uid, None)
        if held := owned(current_spans(usage, queue, math.inf)):
            self._held[uid] = held
        for name in {account.resource for account, _ in (*past, *held)}:
            self._gpus_per_unit.pop(name, None)
            share = (usage.gpus_per_unit or {}).get(name, float(gpus_per_unit(name, {})))
            if share or gpus_per_unit(name, {}):
                self._gpus_per_unit[name] = share
        return bool(past)

    def settle(self, uid: str, now: float, gone: bool = True) -> bool:
        """End what an AppWrapper holds, as it or its usage is gone. Return whether it held any."""
        if held := self._held.pop(uid, []):
            _add(self._settled, held, int(now))
            self._settled_until[uid] = int(now)
        if gone:
            self._settled_until.pop(uid, None)
        return bool(held)

    def balance(self, now: float) -> Balance:
        until = max(int(now), self._last.until)
        oldest = _open_months(until)[0].name
        totals = self._settled.copy()
        _add(totals, (each for held in self._held.values() for each in held), until)
        for key, seconds in _totals_of(self._last).items():
            totals[key] = max(totals.get(key, 0), seconds)
        kept = sorted(key for key in totals if key[0] >= oldest)
        if len(kept) > MOST_TOTALS:
            kept = sorted(sorted(kept, key=self._worth)[-MOST_TOTALS:])
        self._settled = {key: self._settled[key] for key in kept if key in self._settled}
        self._last = self._last.but(
            until=until,
            totals=[(*key, round(totals[key], 3)) for key in kept],
            gpus_per_unit=dict(self._gpus_per_unit),
        )
        return self._last

    def _worth(self, key: tuple[str, Account]) -> tuple[bool, str]:
        """Rank GPUs and CPUs above other resources, and then this month above the last."""
        month, account = key
        return account.resource == "cpu" or account.resource in self._gpus_per_unit, month


def _totals_of(balance: Balance) -> _Totals:
    return {(month, account): seconds for month, account, seconds in balance.totals}


def _open_months(time: float) -> tuple[Month, Month]:
    month = Month.at(time)
    return Month.at(month.start - 1), month


def _add(totals: _Totals, spans: Iterable[tuple[Account, Span]], until: float) -> None:
    months = _open_months(until)
    for account, span in spans:
        for month in months:
            if seconds := span.within(month.start, min(month.end, until)):
                totals[month.name, account] = totals.get((month.name, account), 0) + seconds
