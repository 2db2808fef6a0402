"""Builds values from events, and remembers the line of every field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.events import Event, EventType, events
from kueue_appwrapper.files.scalars import key_text
from kueue_appwrapper.files.text import MAX_FILE_BYTES, REPLACEMENT, Text

MAX_VALUES = 300_000
MAX_DEPTH = 200

Warn = Callable[[int, str], None]


@dataclass(frozen=True, slots=True)
class YamlNode:
    value: Any
    """An alias shares its anchor's value, so the size limits apply before anything is copied."""
    line: int
    """For a map's value, the line of its key."""
    children: dict[str, "YamlNode"] | None = None
    """A list's items are under "0", "1" and so on."""
    depth: int = 0


def parse(text: Text, warn: Warn) -> Iterator[YamlNode]:
    """Yield the root of each document. Raises FileError."""
    stream = events(text.content)
    builder = _Builder(stream, text.lossy, warn)
    for event in stream:
        builder.anchors.clear()
        yield builder.node(event, 0)


class _Builder:
    def __init__(self, stream: Iterator[Event], lossy: bool, warn: Warn) -> None:
        self.anchors: dict[str, tuple[YamlNode, int, int]] = {}
        self._stream = stream
        self._lossy = lossy
        self._warn = warn
        self._values = self._characters = 0

    def node(self, event: Event, level: int) -> YamlNode:
        if event.kind is EventType.ALIAS:
            return self._alias(event, level)
        if level > MAX_DEPTH:
            raise _too_deep(event.line)
        values, characters = self._values, self._characters
        self._count(event.line, 1, len(event.value) if isinstance(event.value, str) else 0)
        if event.kind is EventType.MAP:
            children = self._entries(level + 1)
            node = _parent({key: c.value for key, c in children.items()}, event.line, children)
        elif event.kind is EventType.LIST:
            items = [self.node(item, level + 1) for item in self._until_end()]
            children = {str(index): item for index, item in enumerate(items)}
            node = _parent([item.value for item in items], event.line, children)
        elif self._lossy and isinstance(event.value, str) and REPLACEMENT in event.value:
            raise FileError(event.line, "this value is not UTF-8: save the file as UTF-8")
        else:
            node = YamlNode(event.value, event.line)
        if event.anchor:
            self.anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _until_end(self) -> Iterator[Event]:
        while (event := next(self._stream)).kind is not EventType.END:
            yield event

    def _alias(self, event: Event, level: int) -> YamlNode:
        if event.anchor not in self.anchors:
            problem = f"*{event.anchor} needs a complete &{event.anchor} above it in this document"
            raise FileError(event.line, f"{problem}; if it is text, put it in quotes")
        node, values, characters = self.anchors[event.anchor]
        if level + node.depth > MAX_DEPTH:
            raise _too_deep(event.line)
        self._count(event.line, values, characters)
        return node

    def _count(self, line: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_FILE_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_FILE_BYTES >> 20} MiB"
            raise FileError(line, f"with its aliases written out, this file has over {limit}")

    def _entries(self, level: int) -> dict[str, YamlNode]:
        entries: dict[str, YamlNode] = {}
        written: dict[str, int] = {}
        for event in self._until_end():
            key, value = self.node(event, level), self.node(next(self._stream), level)
            if event.kind is EventType.MERGE:
                merged = _merged(value)
                for name in sorted(merged.keys() & written.keys()):
                    problem = f"kubectl lets the << on line {event.line} override {name}"
                    self._warn(written[name], f"{problem}: to keep this value, put << first")
                entries |= merged
                continue
            if key.value is None or key.children is not None:
                fix = "put it in quotes, or render the template first"
                raise FileError(event.line, f"a key must be text: {fix}")
            name = key_text(key.value)
            if name in written:
                problem = f"the key {name} is also on line {written[name]}"
                raise FileError(event.line, f"{problem}: remove one, or is a '-' or '---' missing?")
            written[name] = event.line
            entries[name] = replace(value, line=event.line)
        return entries


def _parent(value: Any, line: int, children: dict[str, YamlNode]) -> YamlNode:
    return YamlNode(value, line, children, 1 + max((c.depth for c in children.values()), default=0))


def _merged(given: YamlNode) -> dict[str, YamlNode]:
    """Return the entries that `<<` adds. In a list of maps, the first to have a key wins."""
    listed = isinstance(given.value, list)
    entries: dict[str, YamlNode] = {}
    for source in (given.children or {}).values() if listed else (given,):
        if not isinstance(source.value, dict):
            raise FileError(given.line, "<< needs a map, or a list of maps")
        for key, child in (source.children or {}).items():
            entries.setdefault(key, child)
    return entries


def _too_deep(line: int) -> FileError:
    return FileError(line, f"this is nested deeper than the limit of {MAX_DEPTH} levels")
