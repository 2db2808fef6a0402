"""Tests on a live object, in the syntax of `kubectl wait --for`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at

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
    steps: tuple[re.Match[str], ...]
    value: str | None

    def holds(self, live: Manifest) -> bool:
        found = _select(live, self.steps)
        if self.value is None:
            return bool(found)
        return bool(found) and all(_as_text(item) == self.value for item in found)


WaitFor = ConditionTest | PathTest


def parse_wait_for(text: str) -> WaitFor:
    form, _, rest = text.strip().partition("=")
    if form.lower() == "condition":
        type_, has_status, status = rest.partition("=")
        if type_ and (status or not has_status):
            return ConditionTest(type_, status or "True")
    elif form == "jsonpath" and (match := _JSONPATH.fullmatch(rest)):
        path, value = match[2] or match[5], match[3] or match[6]
        return PathTest(_parse_steps(path), value and value.strip("'\""))
    raise ValueError(_SYNTAX)


def _parse_steps(path: str) -> tuple[re.Match[str], ...]:
    path = path.removeprefix("$")
    path = path if path.startswith((".", "[")) else f".{path}"
    steps, position = [], 0
    while position < len(path):
        step = _STEP.match(path, position)
        if not step:
            raise ValueError(
                f"cannot read the JSONPath at {path[position:]!r}: "
                'use .field, [0], [*] or [?(@.type=="Done")]'
            )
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
        test = PathTest(_parse_steps(step["path"]), step["value"].strip("'\""))
        yield from (item for item in items if test.holds(item) == (step["operator"] == "=="))


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
