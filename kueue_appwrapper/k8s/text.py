"""Text that others wrote, which may be misspelt or unsafe to print."""

import difflib
from collections.abc import Iterable

_LONGEST_WORD = 60


def printable(text: str, kept: str = "") -> str:
    """Return `text` with each control character not in `kept` escaped, or made a space."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in kept else " " if c in "\n\t" else ascii(c)[1:-1] for c in text
    )


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the choice that `word` is most likely a misspelling of."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(word[:_LONGEST_WORD].lower(), by_lower_case, 1, cutoff)
    return by_lower_case[found[0]] if found else None
