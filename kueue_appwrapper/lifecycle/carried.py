"""The part of the status that outlasts a move between MultiKueue's workers.

Kueue gives a worker's copy no status, and then overwrites the manager's status with the copy's.
So the manager keeps these fields in an annotation, which the copy does get. Only the webhook keeps
users from writing it, so a value that we could not have written is ignored.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import orjson
from pydantic.alias_generators import to_camel

from kueue_appwrapper.api.annotations import CARRIED
from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.status import FieldRule, Lifetime, Status, Usage
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, text_at
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.quantities import parse_resources
from kueue_appwrapper.k8s.times import format_time, parse_time
from kueue_appwrapper.lifecycle.transitions import KEPT_ATTEMPTS
from kueue_appwrapper.workload.choose import may_inherit_status

_FIELDS = [
    to_camel(name)
    for name in Status.declaring(Lifetime.RUN, Lifetime.OBJECT)
    if name not in Status.declaring(FieldRule.LOCAL)
]
# A count must have room to grow within its 32 bits.
_LARGEST_COUNT = INT32_MAX // 2
# An exbibyte for thirty years.
_MOST_RESOURCE_SECONDS = 10**27
_EARLIEST, _LATEST = "2020-01-01T00:00:00Z", "2200-01-01T00:00:00Z"


def to_carry(status: Status) -> str | None:
    lean = [attempt.but(warning_events=None) for attempt in status.attempts]
    stored = status.but(attempts=lean).dump()
    carried = {field: stored[field] for field in _FIELDS if stored.get(field)}
    return orjson.dumps(carried).decode() if carried else None


def take_over_carried(manifest: Manifest) -> None:
    """Fill in a status that no operator has written yet, in place."""
    text = text_at(manifest, "metadata", "annotations", CARRIED.key)
    if not text or dig(manifest, "status", "phase"):
        return
    inherits = may_inherit_status(outline_of(manifest), "status" in manifest)
    if inherits and (carried := dict(_possible_fields(text))):
        manifest["status"] = map_at(manifest, "status") | carried


def carried_by(annotations: Mapping[str, str]) -> Status:
    """Return the status that a worker's copy with these annotations has started from."""
    return Status.model_validate(dict(_possible_fields(annotations.get(CARRIED.key, ""))))


def _possible_fields(text: str) -> Iterator[tuple[str, object]]:
    """Yield each valid field by itself, so that one bad value does not give retries back."""
    try:
        given = map_at(orjson.loads(text))
    except orjson.JSONDecodeError:
        return
    for field in filter(given.get, _FIELDS):
        with suppress(ValueError, ArithmeticError):
            status = Status.model_validate({field: given[field]})
            if _is_possible(status):
                yield field, status.dump()[field]


def _is_possible(status: Status) -> bool:
    counts = [status.resetting_count, status.seconds_run, status.first_attempt]
    counts += status.time_limit_seconds, status.max_time_limit_seconds, status.seconds_deployed
    codes, times = [], [eviction.time for eviction in status.pressure_evictions]
    for each in status.attempts:
        counts += each.number, each.back_off_seconds
        codes += [pod.exit_code for pod in (each.failed_pod, each.stopped_pod) if pod]
        moments = (each.running_at, each.ended_at, each.disrupted_at, each.disrupted_until)
        times += each.started_at, *(moment for moment in moments if moment is not None)
    return (
        all(0 <= (count or 0) <= _LARGEST_COUNT for count in counts)
        and all(-INT32_MAX - 1 <= (code or 0) <= INT32_MAX for code in codes)
        and 0 <= (status.rerun or 0) <= INT32_MAX
        and all(map(_is_our_timestamp, times))
        and len(status.attempts) <= KEPT_ATTEMPTS
        and (status.usage is None or _is_settled(status.usage))
    )


def _is_settled(usage: Usage) -> bool:
    """Whether the usage is plausible, and holds nothing, as is so between two workers."""
    periods = usage.periods or ()
    sums = (usage.resource_seconds, *(n for p in periods for n in p.resource_seconds.values()))
    amounts = (amount for each in sums for amount in parse_resources(each).values())
    times = (usage.began, usage.since, *(time for p in periods for time in (p.began, p.ended)))
    return (
        not (usage.holding or usage.flavors)
        and all(map(_is_our_timestamp, times))
        and all(0 <= amount < _MOST_RESOURCE_SECONDS for amount in amounts)
    )


def _is_our_timestamp(text: str) -> bool:
    """Whether we could have written it. The API server refuses a status with a malformed time."""
    return _EARLIEST <= text <= _LATEST and format_time(parse_time(text) or 0) == text
