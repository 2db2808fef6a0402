"""When an AppWrapper held which quota, and the calendar months and metrics that bill it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api.status import Attempt, Usage
from kueue_appwrapper.k8s.quantities import parse_resources, total
from kueue_appwrapper.k8s.times import parse_time

USAGE_METRIC = "appwrapper_resource_seconds_total"
COUNTED_METRIC = "appwrapper_usage_counted_timestamp_seconds"


class Month(NamedTuple):
    """A calendar month in UTC."""

    name: str
    start: float
    end: float

    @classmethod
    def at(cls, time: float) -> "Month":
        day = datetime.fromtimestamp(time, UTC)
        start = datetime(day.year, day.month, 1, tzinfo=UTC)
        end = start.replace(year=day.year + day.month // 12, month=day.month % 12 + 1)
        return cls(f"{start:%Y-%m}", start.timestamp(), end.timestamp())


class Account(NamedTuple):
    """Who held which resource, and where."""

    namespace: str
    user: str
    queue: str
    flavor: str
    resource: str


class Span(NamedTuple):
    """An amount of one resource that was held for a time."""

    start: float
    end: float
    queue: str
    flavor: str
    resource: str
    amount: float

    def within(self, start: float, end: float) -> float:
        """Return its resource-seconds between two times."""
        return self.amount * max(min(self.end, end) - max(self.start, start), 0)


def current_spans(usage: Usage, queue: str, end: float) -> Iterator[Span]:
    """Yield what is held now. `queue` stands in where the status names none."""
    start = parse_time(usage.since) or end
    for flavor, amounts in (usage.flavors or {"": usage.holding}).items():
        for resource, amount in parse_resources(amounts).items():
            yield Span(start, end, usage.queue or queue, flavor, resource, float(amount))


def past_spans(usage: Usage, queue: str, attempts: Sequence[Attempt] = ()) -> Iterator[Span]:
    """Yield what was held before `usage.since`. Together they make `usage.resourceSeconds`."""
    periods, rest = usage.periods or [], parse_resources(usage.resource_seconds)
    for period in periods:
        start, end = _times(period.began, period.ended)
        for flavor, amounts in period.resource_seconds.items():
            for resource, seconds in parse_resources(amounts).items():
                yield Span(start, end, period.queue, flavor, resource, _rate(seconds, end - start))
            rest = total([(rest, 1), (parse_resources(amounts), -1)])
    # What no period accounts for is older than all, and is spread over the attempts of that time.
    start, end = _times(usage.began, periods[0].began if periods else usage.since)
    ran = (_times(each.started_at, each.ended_at or usage.since) for each in attempts)
    times = [(max(a, start), min(b, end)) for a, b in ran if a < end and b > start]
    if not times or attempts[0].number > 1:
        times.append((start, times[0][0] if times else end))
    length = sum(b - a for a, b in times)
    for resource, seconds in rest.items():
        if seconds > 0:
            yield from (Span(a, b, queue, "", resource, _rate(seconds, length)) for a, b in times)


def _times(began: str, ended: str) -> tuple[float, float]:
    return parse_time(began) or 0.0, parse_time(ended) or 0.0


def _rate(resource_seconds: Decimal, seconds: float) -> float:
    return float(resource_seconds) / seconds if seconds > 0 else 0.0
