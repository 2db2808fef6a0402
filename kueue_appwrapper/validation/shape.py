"""Checks a value against a type of `fields.json`, which `make generate` writes.

A type is a scalar's name, `[item]`, `{value}`, or a key of the table. As in Kubernetes, a null
field is an absent one.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.k8s.text import nearest

_SHOWN_LIMIT = 60


@cache
def _table() -> dict[str, dict[str, str]]:
    text = Path(__file__).with_name("fields.json").read_bytes()
    table: dict[str, dict[str, str]] = orjson.loads(text)
    return table


def _is_integer(value: object) -> bool:
    whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return whole and -(2**63) <= value < 2**63  # type: ignore[operator]


def _is_quantity(value: object) -> bool:
    try:
        parse_quantity(value)
    except ValueError:
        return False
    return True


_SCALARS: dict[str, tuple[Callable[[object], bool], str]] = {
    "any": (lambda value: True, "anything"),
    "boolean": (lambda value: isinstance(value, bool), "true or false"),
    "integer": (_is_integer, "a whole number"),
    "port": (lambda value: isinstance(value, str) or _is_integer(value), "a port's number or name"),
    "quantity": (_is_quantity, "a quantity such as 2, 500m or 16Gi"),
    "string": (lambda value: isinstance(value, str), "a string"),
}


def check_shape(value: Any, type_: str, field: str) -> Iterator[Finding]:
    if value is None:
        return
    if type_ in _SCALARS:
        accepts, expected = _SCALARS[type_]
        if not accepts(value):
            yield _mismatch(field, expected, value, _quoting_fix(value, type_))
    elif type_[0] == "[":
        yield from _check_list(value, type_[1:-1], field)
    elif not isinstance(value, dict):
        yield _mismatch(field, "a map", value)
    elif type_[0] == "{":
        for key, item in value.items():
            yield from check_shape(item, type_[1:-1], f"{field}[{key}]")
    else:
        known = _table()[type_]
        for key, item in value.items():
            place = f"{field}.{key}" if field else key
            if key not in known:
                yield error(place, f"unknown field{_hint(key, known)}")
            elif not (type(item) is str and known[key] == "string"):
                yield from check_shape(item, known[key], place)


def _check_list(value: Any, item_type: str, field: str) -> Iterator[Finding]:
    if not isinstance(value, list):
        yield _mismatch(field, "a list", value, ": start each item with '- '")
        return
    for index, item in enumerate(value):
        if item is None and item_type != "string":
            yield error(f"{field}[{index}]", "this item is empty: remove it")
        yield from check_shape(item, item_type, f"{field}[{index}]")


def _hint(key: str, known: dict[str, str]) -> str:
    if spelling := nearest(key, known, cutoff=0.75):
        return f": did you mean {spelling}?"
    # Too little indentation is the most common cause in YAML that was written by hand.
    for name, type_ in known.items():
        if key in _table().get(type_.strip("[]"), ()):
            return f": if it belongs under {name}, indent it further"
    if spelling := nearest(key, known):
        return f": did you mean {spelling}?"
    return ": remove it, or check its indentation"


def shown(value: object) -> str:
    """Format a value for a message: short, on one line, and without the content of a map."""
    if isinstance(value, (dict, list)):
        return "a map" if isinstance(value, dict) else "a list"
    text = orjson.dumps(value).decode()
    return text if len(text) <= _SHOWN_LIMIT else f"{text[: _SHOWN_LIMIT - 3]}..."


def _quoting_fix(value: object, type_: str) -> str:
    if type_ == "string" and isinstance(value, (bool, int, float)):
        return ": put it in quotes"
    quoted_boolean = type_ == "boolean" and value in ("true", "false")
    quoted_number = type_ == "integer" and isinstance(value, str) and value.isdecimal()
    return ": remove the quotes" if quoted_boolean or quoted_number else ""


def _mismatch(field: str, expected: str, value: object, fix: str = "") -> Finding:
    return error(field, f"expected {expected}, but found {shown(value)}{fix}")
