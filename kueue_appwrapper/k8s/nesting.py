"""Handles objects that are nested more deeply than our JSON libraries can parse.

The API server stores them. So that one cannot break a watch, its deep parts become `CUT_MARK`.
"""

import re
from contextlib import suppress
from typing import Any

import orjson

from kueue_appwrapper.k8s.manifest import Manifest

CUT_MARK = "(cut off: nested too deeply)"
KEPT_DEPTH = 150
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|([\[{])|([\]}])')


def parse_json(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return orjson.loads(_cut_text(text))


def _cut_text(text: bytes) -> bytes:
    kept, position, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[1] and (depth := depth + 1) == KEPT_DEPTH + 1:
            kept += [text[position : token.start()], orjson.dumps(CUT_MARK)]
        elif token[2] and (depth := depth - 1) == KEPT_DEPTH:
            position = token.end()
    return b"".join([*kept, text[position:]])


def dump_json(manifest: Manifest) -> bytes:
    """Return the JSON of `manifest`, whose deep parts are first cut off in place."""
    with suppress(orjson.JSONEncodeError):
        text = orjson.dumps(manifest)
        if text.count(b"{") + text.count(b"[") <= KEPT_DEPTH:
            return text
    _cut_deep_parts(manifest)
    return orjson.dumps(manifest)


def _cut_deep_parts(manifest: Manifest) -> None:
    level: list[Any] = [manifest]
    for depth in range(1, KEPT_DEPTH + 1):
        below = []
        for parent in level:
            for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
                if isinstance(child, dict | list):
                    below.append(child)
                    if depth == KEPT_DEPTH:
                        parent[key] = CUT_MARK
        if not (level := below):
            return


def was_cut(manifest: Manifest) -> bool:
    return CUT_MARK.encode() in orjson.dumps(manifest)
