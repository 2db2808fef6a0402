"""Whole numbers that labels and annotations hold as text."""

import re

INT32_MAX = 2**31 - 1
_WHOLE = re.compile(r"\+?[0-9]{1,10}")


def whole_number(text: str | None) -> int | None:
    """None unless it is from 0 to the most that an int32 field takes."""
    return int(text) if text and _WHOLE.fullmatch(text) and int(text) <= INT32_MAX else None
