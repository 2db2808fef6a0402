"""How a cache holds an object: as JSON, which takes a tenth of the memory of the parsed form."""

import orjson

from kueue_appwrapper.k8s.manifest import Manifest

MAX_PACKED_BYTES = 32 * 1024
# What a parsed map, list or other value takes beyond its text, at most.
_BYTES_PER_VALUE = 150


def pack(manifest: Manifest) -> bytes:
    """Return an object's JSON, or nothing for a large one, which is read live instead."""
    try:
        text = orjson.dumps(manifest)
    except orjson.JSONEncodeError:
        return b""
    # A copy, because orjson's own result keeps its oversized buffer.
    return bytes(memoryview(text)) if len(text) <= MAX_PACKED_BYTES else b""


def parsed_size(text: bytes) -> int:
    """Return an upper estimate of the memory that this JSON takes once it is parsed."""
    return len(text) + _BYTES_PER_VALUE * sum(map(text.count, (b",", b"{", b"[")))
