"""`docs/users/reference.md`, from the models of the annotations and the config."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.config import Config
from kueue_appwrapper.api.keys import PREFIX

_OTHER_DEFAULTS: dict[known.Annotation[Any], str] = {
    known.FAILURE_HOLD: "`0s`",
    known.HOLD: "`false`",
    known.GANG_MIN_MEMBER: "the pods that start together",
    known.GANG_TIMEOUT: "the scheduler's",
    known.GANG_QUEUE: "`default`, or `default-queue` in KAI",
    known.RETAIN: "`false`",
    known.SUCCESS_CONDITION: "the kind's",
    known.FAILURE_CONDITION: "the kind's",
    known.INDEX_LABEL: "the kind's",
    known.SUB_GROUP_LABEL: "the kind's",
    known.SUB_GROUP_COUNT: "the kind's",
}

_ANNOTATIONS = f"""\
# Annotations and config

<!-- Generated from the models by `make generate`. -->

Durations are written as in Go: `90s`, `1h30m`, `1.5h`. There is no unit for days.

## Annotations

Every name takes the prefix `{PREFIX}`, and every value is a string, so quote
numbers and booleans. `gracePeriodCeiling` caps every grace period. A malformed value is refused,
except where the name has a †: project-codeflare/appwrapper accepts one, so it only warns.
"""
_PLACES = {
    known.Scope.WRAPPER: "On the AppWrapper, in `metadata.annotations`",
    known.Scope.COMPONENT: "On a component, in `spec.components[].annotations`",
    known.Scope.POD_SET: "On a pod set, in `spec.components[].podSets[].annotations`",
}
_CONFIG = """\
## Config

These are the keys of [the operator's config](../admins/operations.md#config). A duration may also
be a whole number of nanoseconds. The keys that give an annotation its default are in the first
table, and are not repeated here.
"""
_STRUCTURES = """\
### Keys that hold lists

[Describing a kind](kinds.md#describing-a-kind) shows `appwrapper.kinds`.

```yaml
appwrapper:
  autopilot:
    resourceTaints:
"""
_TAINTS = "appwrapper.autopilot.resourceTaints"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join((lines[0], "|---" * len(header) + "|", *lines[1:])) + "\n"


def _default(key: str) -> Any:
    value: Any = Config().dump()
    for step in key.split("."):
        value = value.get(step)
    return value


def _shown(value: object) -> str:
    if value in (None, "", [], {}):
        return "none"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _annotation_row(annotation: known.Annotation[Any]) -> list[str]:
    key = known.CONFIG_KEYS.get(annotation, "")
    default = _shown(_default(key)) if key else _OTHER_DEFAULTS.get(annotation, "none")
    row = [f"`{annotation.name}`{' †' if annotation.upstream else ''}", annotation.meaning, default]
    if annotation.scope is known.Scope.WRAPPER:
        short = key.removeprefix("appwrapper.")
        row += [f"`{short}`" if key else "", "yes" if annotation.editable else "no"]
    return row


def _config_sections(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    rows, nested = [], []
    for name, field in model.model_fields.items():
        key, type_ = field.alias or name, field.annotation
        if isinstance(type_, type) and issubclass(type_, BaseModel):
            nested.append((type_, f"{prefix}{key}."))
            continue
        if prefix + key in known.CONFIG_KEYS.values():
            continue
        meaning = field.description or ""
        if get_origin(type_) is Literal:
            meaning += f" One of {', '.join(map(_shown, get_args(type_)))}."
        default = "see below" if prefix + key == _TAINTS else _shown(_default(prefix + key))
        rows.append([f"`{key}`", meaning, default])
    if rows:
        yield f"### `{prefix[:-1]}`\n" if prefix else "### Top level\n"
        yield _table(("Key", "Meaning", "Default"), rows)
    for section in nested:
        yield from _config_sections(*section)


def _structures() -> str:
    lines = []
    for resource, taints in _default(_TAINTS).items():
        lines.append(f"      {resource}:  # the default")
        flows = (", ".join(f"{key}: {value}" for key, value in taint.items()) for taint in taints)
        lines += (f"      - {{{flow}}}" for flow in flows)
    return _STRUCTURES + "\n".join(lines) + "\n```\n"


def reference_markdown() -> str:
    parts = [_ANNOTATIONS]
    for scope, heading in _PLACES.items():
        header = ["Annotation", "Meaning", "Default"]
        header += ["Set under `appwrapper` by", "Editable"] if scope is known.Scope.WRAPPER else []
        rows = (_annotation_row(a) for a in known.ALL if a.scope is scope)
        parts += [f"### {heading}\n", _table(header, rows)]
    return "\n".join((*parts, _CONFIG, *_config_sections(Config), _structures()))
