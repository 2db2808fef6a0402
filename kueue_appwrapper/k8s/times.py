"""Go's durations and Kubernetes' timestamps, as seconds."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_UNITS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)")
_DAYS = re.compile(r"([0-9]{1,5})d(.*)")
_MAX_NANOSECONDS = 2**63 - 1


def parse_duration(text: str) -> float:
    body = text[1:] if text[:1] in ("+", "-") else text
    if body == "0":
        return 0.0
    position, nanoseconds = 0, Decimal(0)
    while len(body) <= 100 and (part := _PART.match(body, position)):
        nanoseconds += Decimal(part[1]) * _UNITS[part[2]]
        position = part.end()
    if not body or position < len(body) or nanoseconds > _MAX_NANOSECONDS:
        raise ValueError("expected a duration such as 90s, 5m or 1h30m (there is no unit for days)")
    return (-1 if text[0] == "-" else 1) * int(nanoseconds) / 10**9


def without_days(text: str) -> str:
    """Flags also take days, which Go's durations lack. Raises ValueError for any other text."""
    days, rest = (match[1], match[2]) if (match := _DAYS.fullmatch(text)) else ("", text)
    try:
        seconds = parse_duration(f"{int(days) * 24}h{rest}" if days else text)
    except ValueError:
        raise ValueError("expected a duration such as 90s, 5m, 1h30m or 7d") from None
    return format_duration(seconds) if days else text


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(Decimal(f"{seconds:.9f}"), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (rest, "s"))
    return "".join(f"{amount.normalize():f}{unit}" for amount, unit in parts if amount) or "0s"


def format_time(seconds: float) -> str:
    return _timestamp(int(seconds))


@lru_cache(maxsize=16)
def _timestamp(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")


def parse_time(text: object) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp() if isinstance(text, str) else None
    except ValueError:
        return None


def deadline(start: float, period: float) -> float:
    """The earliest time at which a period that began at a stored timestamp is certainly over.

    Kubernetes rounds timestamps down to the second, and no grace period may end early.
    """
    return start + period + 1 if period > 0 else 0.0
