"""Changes a YAML text in place, so that its comments and layout stay."""

import json
from collections.abc import Iterator
from contextlib import suppress
from textwrap import indent
from typing import Any, NamedTuple

import yaml

from kueue_appwrapper.k8s.manifest import Manifest


class _Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def rewritten(text: str, wanted: Manifest) -> str:
    """Return `text` with the fewest lines changed that make it say `wanted`.

    Where such edits would say anything else, as through an anchor, it is written afresh.
    """
    draft = text if text.endswith("\n") else f"{text}\n"
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        root = yaml.compose(draft, yaml.SafeLoader)
        if root and _is_block(root, yaml.MappingNode):
            edits = list(_in_map(draft, root, yaml.safe_load(draft), wanted))
            # Work from the end. Of two insertions at one place, the deeper one must end up first.
            for start, end, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
                draft = draft[:start] + new + draft[end:]
            if yaml.safe_load(draft) == wanted:
                return draft
    return _block(wanted, 0)


def _in_map(text: str, node: yaml.Node, old: Manifest, new: Manifest) -> Iterator[_Edit]:
    for key, value in node.value:
        name = key.value
        if name not in old:
            continue  # A merge key, or one that is not text.
        if name not in new:
            yield _Edit(_line_start(text, key), _line_end(text, value))
        elif new[name] == old[name]:
            continue
        elif new[name] and _is_block(value) and type(new[name]) is type(old[name]):
            within = _in_map if isinstance(value, yaml.MappingNode) else _in_list
            yield from within(text, value, old[name], new[name])
        else:
            yield _Edit(key.end_mark.index, _end(value), f": {json.dumps(new[name])}")
    if added := {name: value for name, value in new.items() if name not in old}:
        end = _line_end(text, node)
        yield _Edit(end, end, _block(added, node.value[0][0].start_mark.column))


def _in_list(text: str, node: yaml.Node, old: list[Any], new: list[Any]) -> Iterator[_Edit]:
    for item, value in zip(node.value, old, strict=True):
        if value not in new:
            yield _Edit(_line_start(text, item), _line_end(text, item))
    if added := [value for value in new if value not in old]:
        start, end = _line_start(text, node.value[0]), _line_end(text, node)
        yield _Edit(end, end, _block(added, text.index("-", start) - start))


def _is_block(node: Any, kind: type = yaml.CollectionNode) -> bool:
    return isinstance(node, kind) and not getattr(node, "flow_style", False)


def _end(node: yaml.Node) -> int:
    """Return where the node's last value ends. A block's own end lies past the comments below."""
    if not _is_block(node):
        return int(node.end_mark.index)
    last = node.value[-1]
    return _end(last[1] if isinstance(node, yaml.MappingNode) else last)


def _line_start(text: str, node: yaml.Node) -> int:
    return text.rfind("\n", 0, node.start_mark.index) + 1


def _line_end(text: str, node: yaml.Node) -> int:
    return text.index("\n", _end(node) - 1) + 1


def _block(value: object, column: int) -> str:
    return indent(yaml.safe_dump(value, sort_keys=False), " " * column)
