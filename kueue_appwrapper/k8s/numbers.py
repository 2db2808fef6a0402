"""Numbers that may be absent, such as those that labels and annotations hold as text."""

import re

INT32_MAX = 2**31 - 1
_WHOLE = re.compile(r"\+?[0-9]{1,10}")


def whole_number(text: str | None) -> int | None:
    """Return the number, or None unless it is between 0 and the int32 maximum."""
    return int(text) if text and _WHOLE.fullmatch(text) and int(text) <= INT32_MAX else None


def lowest(*numbers: float | None) -> float | None:
    """Return the lowest of those that are given. None stands for no limit, or for never."""
    return min((number for number in numbers if number is not None), default=None)
