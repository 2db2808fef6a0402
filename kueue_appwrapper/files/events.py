"""Parses YAML or JSON into a stream of events, each with its line number."""

import base64
import json
import math
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

import yaml

from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.scalars import Scalar, as_stored, resolve

_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_SPACE = re.compile(r"[ \t\n]*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# These look like a space, or like nothing, and come with text that was pasted from a web page.
_IMPOSTOR = re.compile("[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]")
_IMPOSTOR_AFTER_KEY = re.compile(rf"[\w./-]+:({_IMPOSTOR.pattern})")
# A Markdown fence, or a comment in JSON.
_FOREIGN_START = re.compile(r"\s*(```|//|/\*)")


class EventType(Enum):
    MAP = auto()
    LIST = auto()
    END = auto()
    SCALAR = auto()
    MERGE = auto()
    """An unquoted `<<`, which is special only as a key."""
    ALIAS = auto()


class Event(NamedTuple):
    kind: EventType
    line: int
    value: Scalar = None
    anchor: str | None = None


def events(text: str) -> Iterator[Event]:
    """Yield the events. As for kubectl, text that only looks like JSON is read as YAML."""
    not_json = None
    if foreign := _FOREIGN_START.match(text):
        problem = f"a manifest cannot start with {foreign[1]}: remove such lines"
        raise FileError(foreign[0].count("\n") + 1, problem)
    if _JSON_START.match(text):
        not_json = _json_problem(text)
        if not_json is None:
            yield from _json_events(text)
            return
    try:
        yield from _yaml_events(text)
    except yaml.YAMLError as problem:
        raise not_json or _yaml_problem(problem, text) from None


def _json_problem(text: str) -> FileError | None:
    """Return why the text is not a series of JSON documents, such as jq prints."""
    decoder, position = json.JSONDecoder(parse_int=str, parse_float=str), 0
    try:
        while (space := _JSON_SPACE.match(text, position)) and space.end() < len(text):
            _, position = decoder.raw_decode(text, space.end())
    except json.JSONDecodeError as problem:
        return FileError(problem.lineno, f"this is not JSON: {problem.msg.removesuffix(' at')}")
    except RecursionError:
        return FileError(1, "this JSON is nested too deeply")
    return None


def _json_events(text: str) -> Iterator[Event]:
    brackets = {"{": EventType.MAP, "[": EventType.LIST, "}": EventType.END, "]": EventType.END}
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in brackets:
            yield Event(brackets[token], line)
        elif token[0] == '"':
            yield Event(EventType.SCALAR, line, _LONE_SURROGATE.sub("\ufffd", json.loads(token)))
        else:
            value = resolve(token)
            yield Event(
                EventType.SCALAR, line, _finite(math.inf if value == token else value, line)
            )


def _yaml_events(text: str) -> Iterator[Event]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    lines = text.split("\n")
    for event in yaml.parse(text, loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            if not event.style:
                _refuse_impostors(event.value, lines[min(line, len(lines)) - 1], line)
            merge = event.value == "<<" and not event.style and not event.tag
            kind = EventType.MERGE if merge else EventType.SCALAR
            yield Event(kind, line, _finite(_scalar(event, line), line), event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            kind = EventType.MAP if isinstance(event, yaml.MappingStartEvent) else EventType.LIST
            yield Event(kind, line, anchor=event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            yield Event(EventType.END, line)
        elif isinstance(event, yaml.AliasEvent):
            yield Event(EventType.ALIAS, line, anchor=event.anchor)


def _refuse_impostors(value: str, whole_line: str, line: int) -> None:
    """Refuse space-like characters in indentation or after a colon: they change the structure."""
    if _IMPOSTOR.match(value):
        raise FileError(line, _impostor(value[0]))
    if (found := _IMPOSTOR_AFTER_KEY.match(value)) and whole_line.lstrip(" -").startswith(found[0]):
        raise FileError(line, _impostor(found[1]))


def _scalar(event: Any, line: int) -> Scalar:
    text: str = event.value
    if event.tag is None:
        return text if event.style else resolve(text)
    tag = event.tag.removeprefix(_TAG)
    if tag in _TAGGED_TYPES:
        if type(value := resolve(text)) not in _TAGGED_TYPES[tag]:
            raise FileError(line, f"this value is not a !!{tag}")
        return value
    if tag == "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise FileError(line, "this !!binary value is not base64") from None
    return text


def _finite(value: Scalar, line: int) -> Scalar:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise FileError(line, "Kubernetes has no infinite or undefined numbers: put it in quotes")
    return as_stored(value)


def _impostor(character: str) -> str:
    return f"this line has the invisible character U+{ord(character):04X}: use ordinary spaces"


def _yaml_problem(problem: yaml.YAMLError, text: str) -> FileError:
    if isinstance(problem, yaml.reader.ReaderError):
        code = problem.character
        character = chr(code) if isinstance(code, int) else str(code)
        line = text.count("\n", 0, max(text.find(character), 0)) + 1
        return FileError(line, f"YAML cannot hold the character U+{ord(character):04X}: remove it")
    lines = text.split("\n")
    mark, start = (getattr(problem, name, None) for name in ("problem_mark", "context_mark"))
    index = min(mark.line if mark else 0, len(lines) - 1)
    # The parser may notice only a line later.
    for suspect in (index, max(index - 1, 0)):
        if re.match(r"[ -]*\t", lines[suspect]):
            return FileError(suspect + 1, "this line is indented with a tab: YAML needs spaces")
        if found := _IMPOSTOR.search(lines[suspect]):
            return FileError(suspect + 1, _impostor(found[0]))
    words = str(getattr(problem, "problem", None) or problem)
    if start and start.line != index:
        words += f" ({getattr(problem, 'context', '')} from line {start.line + 1})"
    fix = "check its indentation and quotes"
    if "{{" in lines[index]:
        fix = "render the template first"
    return FileError(index + 1, f"this is not YAML: {words}: {fix}")
