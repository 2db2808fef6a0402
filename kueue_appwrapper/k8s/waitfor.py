"""Tests on a live object, in the syntax of `kubectl wait --for`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at

MAX_LENGTH, MAX_STEPS = 2048, 64

_FIELD = r"(?:[^.\[\]\\{}=!<>()\s'\"*]|\\.)+"
_STEP = re.compile(
    rf"""\.(?P<field>{_FIELD})
    | \[['"](?P<quoted>[^'"]+)['"]\]
    | \[(?P<index>-?[0-9]{{1,9}})\]
    | (?P<every>\[\*\]|\.\*)
    | \[\?\(@(?P<path>(?:\.{_FIELD})+)\s*(?P<operator>==|!=)\s*
        (?P<value>"[^"]*"|'[^']*'|[\w.+-]+)\s*\)\]""",
    re.VERBOSE,
)
_JSONPATH = re.compile(r"""(['"]?)\{(.+)\}\1(?:=(.+))?|()([^{}=]+)(?:=(.+))?""")
_PLAIN_STEP = re.sub(r"\s+|\?P<\w+>", "", _STEP.pattern)
_PLAIN_PATH = rf"""['"]?\{{?\$?({_FIELD}|\*)?({_PLAIN_STEP})*\}}?['"]?"""
PATTERN = rf"^\s*((?i:condition)=[^=]+(=.+)?|jsonpath={_PLAIN_PATH}(=.+)?)\s*$"
"""A test, for a JSON schema."""
_SYNTAX = "expected condition=TYPE, condition=TYPE=STATUS or jsonpath={.status.phase}=VALUE"


@dataclass(frozen=True)
class ConditionTest:
    type: str
    status: str

    def holds(self, live: Manifest) -> bool:
        generation = dig(live, "metadata", "generation") or 0
        for condition in maps_at(live, "status", "conditions"):
            if str(condition.get("type")).lower() == self.type.lower():
                observed = condition.get("observedGeneration")
                outdated = isinstance(observed, int) and observed < generation
                return not outdated and str(condition.get("status")).lower() == self.status.lower()
        return False


@dataclass(frozen=True)
class PathTest:
    path: str
    value: str | None

    def holds(self, live: Manifest) -> bool:
        found = _select(live, _parse_steps(self.path))
        if self.value is None:
            return bool(found)
        return bool(found) and all(_as_text(item) == self.value for item in found)


WaitFor = ConditionTest | PathTest


def parse_wait_for(text: str) -> WaitFor:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"expected at most {MAX_LENGTH:,} characters, but found {len(text):,}")
    form, _, rest = text.strip().partition("=")
    if form.lower() == "condition":
        type_, has_status, status = rest.partition("=")
        if type_ and (status or not has_status):
            return ConditionTest(type_, status or "True")
    elif form == "jsonpath" and (match := _JSONPATH.fullmatch(rest)):
        path, value = match[2] or match[5], match[3] or match[6]
        _parse_steps(path)
        return PathTest(path, value and value.strip("'\""))
    raise ValueError(_SYNTAX)


@lru_cache(maxsize=128)
def _parse_steps(path: str) -> tuple[re.Match[str], ...]:
    path = path.removeprefix("$")
    path = path if path.startswith((".", "[")) else f".{path}"
    steps: list[re.Match[str]] = []
    position = 0
    while position < len(path):
        step = _STEP.match(path, position)
        if not step:
            raise ValueError(
                f"cannot read the JSONPath at {path[position:]!r}: "
                'use .field, [0], [*] or [?(@.type=="Done")]'
            )
        if len(steps) == MAX_STEPS:
            raise ValueError(f"expected a JSONPath of at most {MAX_STEPS} steps")
        if step["path"]:
            _parse_steps(step["path"])
        steps.append(step)
        position = step.end()
    return tuple(steps)


def _select(root: Any, steps: tuple[re.Match[str], ...]) -> list[Any]:
    values = [root]
    for step in steps:
        values = [
            child for value in values for child in _children(value, step) if child is not None
        ]
    return values


def _children(value: Any, step: re.Match[str]) -> Iterator[Any]:
    items = value if isinstance(value, list) else []
    if name := step["field"] or step["quoted"]:
        yield dig(value, re.sub(r"\\(.)", r"\1", name))
    elif step["index"]:
        if -len(items) <= int(step["index"]) < len(items):
            yield items[int(step["index"])]
    elif step["every"]:
        yield from value.values() if isinstance(value, dict) else items
    else:
        test = PathTest(step["path"], step["value"].strip("'\""))
        yield from (item for item in items if test.holds(item) == (step["operator"] == "=="))


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
