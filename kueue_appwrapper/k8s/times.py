"""Go's durations and Kubernetes' timestamps, as seconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_UNITS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)")
PATTERN = rf"^\+?(0|({_PART.pattern})+)$"
"""A duration that is not negative, for a JSON schema."""
_DAYS = re.compile(r"([0-9]{1,5})d(.*)")
MAX_NANOSECONDS = 2**63 - 1
_TIME = re.compile(
    r"([0-9]{4})(-[0-9]{2}-[0-9]{2})T([0-9]{1,2})(:[0-9]{2}:[0-9]{2})(?:.([0-9]+))?"
    r"(?:Z|([+-])([0-9]{2}):([0-9]{2}))",
    re.IGNORECASE,
)
_EPOCH = datetime.fromtimestamp(0, UTC)
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799
# The calendar repeats itself after 400 years.
_SECONDS_IN_400_YEARS = 146_097 * 86_400


def parse_duration(text: str) -> float:
    body = text[1:] if text[:1] in ("+", "-") else text
    if body == "0":
        return 0.0
    position, nanoseconds, most = 0, 0, MAX_NANOSECONDS + text.startswith("-")
    while nanoseconds <= most and (part := _PART.match(body, position)):
        nanoseconds += int(min(Decimal(part[1]), Decimal(most + 1)) * _UNITS[part[2]])
        position = part.end()
    if not body or position < len(body) or nanoseconds > most:
        raise ValueError("expected a duration such as 90s, 5m or 1h30m (there is no unit for days)")
    return (-1 if text[0] == "-" else 1) * nanoseconds / 10**9


def without_days(text: str) -> str:
    """Return a flag's duration in Go's units, which lack days. Raises ValueError if malformed."""
    days, rest = (match[1], match[2]) if (match := _DAYS.fullmatch(text)) else ("", text)
    try:
        seconds = parse_duration(f"{int(days) * 24}h{rest}" if days else text)
    except ValueError:
        raise ValueError("expected a duration such as 90s, 5m, 1h30m or 7d") from None
    return format_duration(seconds) if days else text


def format_duration(seconds: float) -> str:
    """Write a duration as Go reads it. One that is longer than Go's longest becomes that."""
    if seconds < 0:
        return f"-{format_duration(-seconds)}"
    longest = Decimal(MAX_NANOSECONDS) / 10**9
    exact = Decimal(f"{seconds:.9f}") if seconds < float(longest) else longest
    minutes, rest = divmod(exact, 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (rest, "s"))
    return "".join(f"{amount.normalize():f}{unit}" for amount, unit in parts if amount) or "0s"


def format_time(seconds: float) -> str:
    """Write a timestamp. A time outside the years 1 to 9999 becomes the nearest within them."""
    second = int(max(seconds, _FIRST_SECOND)) if seconds < _LAST_SECOND else _LAST_SECOND
    return (_EPOCH + timedelta(seconds=second)).isoformat().replace("+00:00", "Z")


def parse_time(text: object) -> float | None:
    if not isinstance(text, str):
        return None
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return _unusual_time(text)


def _unusual_time(text: str) -> float | None:
    """Read what Go or a CRD's date-time takes and Python does not, such as the year 0 or a `z`."""
    if not (match := _TIME.fullmatch(text)):
        return None
    year, day, hour, rest, fraction, sign, hours, minutes = match.groups("0")
    cycles, year_in_cycle = divmod(int(year) - 2000, 400)
    try:
        time = datetime.fromisoformat(f"{2000 + year_in_cycle}{day}T{hour:0>2}{rest}.{fraction}Z")
    except ValueError:
        return None
    offset = (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
    return time.timestamp() + cycles * _SECONDS_IN_400_YEARS - offset


def deadline(start: float, period: float) -> float:
    """Return the earliest time when a period from a stored timestamp is certainly over.

    Kubernetes rounds timestamps down to the second, and no grace period may end early.
    """
    return start + period + 1 if period > 0 else 0.0
