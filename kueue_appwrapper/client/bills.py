"""Reads a period's usage from the usage metric.

Each month has counters of its own, which begin at 0, never fall, and are exported through the next
month too. So a whole month needs only each counter's highest sample, whatever was missed before it.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from kueue_appwrapper.api.usage import COUNTED_METRIC, USAGE_METRIC, Account, Month
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.prometheus import Prometheus, Series
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.k8s.times import format_time

# A scrape without honorLabels renames our label `namespace`.
_BY = f"by ({', '.join(Account._fields)}, exported_namespace)"
_NEAR, _LAG = 3600, 300

_Seconds = dict[Account, float]


@dataclass
class Bill:
    prometheus: Prometheus
    start: float
    end: float
    now: float
    warn: Report

    def resource_seconds(self) -> _Seconds:
        totals, ledgers = self._without_a_ledger(), self._ledgers()
        if not (totals or ledgers):
            raise ClientError(
                f"{self.prometheus.name} has no usage for that time: it must scrape the operator, "
                "and keep its samples for long enough"
            )
        for ledger, counted_until in ledgers.items():
            month = Month.at(max(self.start, _began(ledger)))
            while month.start < min(self.end, counted_until):
                before = self._until(ledger, month, self.start, counted_until)
                for account, seconds in self._until(ledger, month, self.end, counted_until).items():
                    totals[account] += seconds - before[account]
                month = Month.at(month.end)
        return totals

    def gpus_per_unit(self) -> dict[str, float]:
        found = self._over_time("max by (resource) (last_over_time(appwrapper_gpus_per_unit{}))")
        return {each.labels.get("resource", ""): each.value for each in found}

    def _over_time(self, query: str) -> list[Series]:
        """Ask about the period, and the time after it in which its counters are exported."""
        last = min(Month.at(Month.at(self.end - 1).end).end, self.now)
        return self.prometheus.query(query.format(_range(Month.at(self.start).start, last)), last)

    def _ledgers(self) -> dict[str, float]:
        """Return up to when each is counted. Each cluster has one, and a new one if it loses it."""
        found = self._over_time(f"max by (ledger) (max_over_time({COUNTED_METRIC}{{}}))")
        named = ((each.labels.get("ledger", ""), each.value) for each in found)
        ledgers = {n: until for n, until in named if n.isdecimal() and _began(n) < self.end}
        if ledgers and (began := min(map(_began, ledgers))) > self.start + _LAG:
            self.warn(f"the operator's ledger begins only at {format_time(began)}")
        for name, until in ledgers.items():
            replaced = any(_began(other) >= until for other in ledgers)
            if until < self.end - _LAG and not replaced:
                self.warn(f"usage is counted only until {format_time(until)} in ledger {name}")
        return ledgers

    def _without_a_ledger(self) -> _Seconds:
        """Return what an operator with no ledger counted, as in the month of an upgrade."""
        series = f'{USAGE_METRIC}{{month=""}}{_range(self.start, self.end)}'
        totals = _by_account(self.prometheus.query(f"sum {_BY} (increase({series}))", self.end))
        if any(totals.values()):
            self.warn("part of this is an older operator's estimate, with no user and no flavor")
        return totals

    def _until(self, ledger: str, month: Month, time: float, counted_until: float) -> _Seconds:
        """Return the month's totals up to a time."""
        if time <= max(month.start, _began(ledger)):
            return defaultdict(float)
        if time >= min(month.end, counted_until):
            return self._scraped(ledger, month, min(Month.at(month.end).end, self.now))
        # A sample lags behind its scrape, so find the scrapes that were counted around that time.
        near = f'{COUNTED_METRIC}{{ledger="{ledger}"}}[{2 * _NEAR}s]'
        found = self.prometheus.query(near, min(time + _NEAR, self.now))
        scrapes = [(until, at) for each in found for at, until in each.samples]
        before = max((scrape for scrape in scrapes if scrape[0] <= time), default=None)
        after = min((scrape for scrape in scrapes if scrape[0] > time), default=None)
        if not (before and after and after[0] - before[0] < _LAG):
            self.warn(
                f"Prometheus has no samples around {format_time(time)}, so usage may count on the "
                "wrong side of that time: only whole months need none"
            )
        if not (before and after):
            return self._scraped(ledger, month, time)
        low, high = (self._scraped(ledger, month, at) for _, at in (before, after))
        share = (time - before[0]) / (after[0] - before[0])
        return defaultdict(float, {a: low[a] + (high[a] - low[a]) * share for a in high})

    def _scraped(self, ledger: str, month: Month, time: float) -> _Seconds:
        """Return the month's totals as Prometheus knew them at a time."""
        series = f'{USAGE_METRIC}{{ledger="{ledger}", month="{month.name}"}}'
        query = f"max {_BY} (max_over_time({series}{_range(month.start, time)}))"
        return _by_account(self.prometheus.query(query, time))


def _began(ledger: str) -> int:
    return int(ledger[:13]) // 1000


def _range(start: float, end: float) -> str:
    return f"[{max(math.ceil(end - start), 1)}s]"


def _by_account(found: list[Series]) -> _Seconds:
    totals: _Seconds = defaultdict(float)
    for each in found:
        account = Account(*(each.labels.get(name, "") for name in Account._fields))
        namespace = each.labels.get("exported_namespace", account.namespace)
        totals[account._replace(namespace=namespace)] += each.value
    return totals
