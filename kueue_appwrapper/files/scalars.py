"""What an unquoted scalar means to kubectl, whose YAML is neither 1.1 nor 1.2.

`on` is true, `0755` is octal and `1e3` is a number, while dates and `1:30` stay text.
"""

import math
import re
import struct

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": math.inf for sign in ("", "+", "-") for word in _spellings("inf")},
}
_INTEGER = re.compile(
    r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0[oO]?([0-7]+)|0[bB]([01]+)|(0|[1-9][0-9]{0,19}))"
)
_BASES = (16, 8, 2, 10)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_INT64 = range(-(2**63), 2**63)


def resolve(text: str) -> Scalar:
    """Return the scalar's value, even infinity or NaN, which kubectl goes on to refuse."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        body, base = next(pair for pair in zip(match.groups()[1:], _BASES, strict=True) if pair[0])
        value = int(match[1] + body, base)
        if value in _INT64:
            return value
        if 0 < value < 2**64:
            return float(value)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return as_stored(number)
    return text


def as_stored(number: float) -> int | float:
    """Return the number as kubectl sends it, for which 1.0 and 1e3 are whole numbers."""
    return int(number) if number.is_integer() and int(number) in _INT64 else number


def key_text(key: str | int | float | bool) -> str:
    """Return a key as text, as JSON needs it: `on: x` has the key "true"."""
    if isinstance(key, bool):
        return str(key).lower()
    if not isinstance(key, float) or abs(key) > 3e38:
        return str(key)
    # kubectl writes the shortest text that gives back the same 32-bit float.
    forms = (f"{key:.{digits}g}" for digits in range(1, 10))
    return next((f for f in forms if struct.pack("f", float(f)) == struct.pack("f", key)), str(key))
