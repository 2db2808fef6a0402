"""Adds up the quota that AppWrappers have held, for `usage`."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from kueue_appwrapper.api.unreadable import problem_of
from kueue_appwrapper.api.usage import Month
from kueue_appwrapper.client.bills import Bill
from kueue_appwrapper.client.errors import UsageError
from kueue_appwrapper.client.prometheus import Prometheus
from kueue_appwrapper.client.targets import Report, select
from kueue_appwrapper.diagnosis.usage import GROUPINGS, billed_by, usage_by
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.client import ApiClient


class Period(NamedTuple):
    start: float | None
    end: float
    now: float


def groups_of(by: str | Sequence[str]) -> list[str]:
    given = [by] if isinstance(by, str) else by
    names = [name.strip() for each in given for name in str(each).split(",")]
    if not names or not set(names) <= set(GROUPINGS):
        raise UsageError(f"by: expected one or more of {', '.join(GROUPINGS)}")
    return list(dict.fromkeys(names))


def period_of(since: float | datetime | None, until: float | datetime | None, month: str) -> Period:
    now = time.time()
    start, end = _moment(since, "since", now), _moment(until, "until", now)
    if month:
        if since or until:
            raise UsageError("month: it cannot be combined with since or until")
        if not re.fullmatch(r"2[0-9]{3}-(0[1-9]|1[0-2])", str(month)):
            raise UsageError("month: expected a year and a month, such as 2026-12")
        _, start, end = Month.at(datetime.fromisoformat(f"{month}-01T00:00Z").timestamp())
    end = now if end is None else min(end, now)
    if start is not None and start >= end:
        raise UsageError(f"the period begins at {format_time(start)}, after {format_time(end)}")
    return Period(start, end, now)


def _moment(given: float | datetime | None, name: str, now: float) -> float | None:
    if isinstance(given, datetime):
        return max(given.replace(tzinfo=given.tzinfo or UTC).timestamp(), 0)
    if given is not None and not (isinstance(given, int | float) and given >= 0):
        raise UsageError(f"{name}: expected a datetime, or a number of seconds ago")
    return max(now - given, 0) if given else None


async def hours(
    client: ApiClient, namespace: str, by: Sequence[str], period: Period, warn: Report
) -> list[Manifest]:
    wrappers = await select(client, namespace, "")
    for wrapper in filter(problem_of, wrappers):
        warn(f"in {wrapper.ref} of namespace {wrapper.metadata.namespace}, {problem_of(wrapper)}")
    return [
        dict(zip(by, key, strict=True))
        | {"wrappers": group.wrappers, "gpuHours": group.gpu, "cpuHours": group.cpu}
        for key, group in usage_by(wrappers, by, period.start or 0, period.end).items()
    ]


def billed_hours(
    url: str, namespace: str, by: Sequence[str], period: Period, warn: Report
) -> list[Manifest]:
    """Return the hours that Prometheus has. A period with no start begins with its month."""
    start = Month.at(max(period.end - 1, 0)).start if period.start is None else period.start
    bill = Bill(Prometheus(url), start, period.end, period.now, warn)
    seconds = {a: n for a, n in bill.resource_seconds().items() if namespace in ("", a.namespace)}
    return [
        dict(zip(by, key, strict=True)) | {"gpuHours": group.gpu, "cpuHours": group.cpu}
        for key, group in billed_by(seconds, by, bill.gpus_per_unit()).items()
    ]
