"""Cuts the JSON of one long list of custom objects into pages, while it is still arriving.

The API server sends a whole list from its cache. For a list's later pages it must often decode each
object from etcd, which takes five times as long: always before Kubernetes 1.34, and since then if
no object of that kind has changed since etcd was last compacted.
"""

import re
from collections.abc import AsyncIterable, AsyncIterator

import orjson

from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.k8s.nesting import parse_json
from kueue_appwrapper.kube.resources import Resource

_SMALLEST_PAGE = 128 * 1024


class TooLongError(Exception):
    """A response, or a part of it that cannot be cut, has too many bytes."""


def streams_lists(version: Manifest) -> bool:
    """Return whether the API server streams. An older one builds a whole list in its memory."""
    numbers = re.findall("[0-9]+", text_at(version, "gitVersion"))
    return [*map(int, numbers[:2])] >= [1, 33]


async def cut_into_pages(
    chunks: AsyncIterable[bytes], resource: Resource, max_bytes: int
) -> AsyncIterator[Manifest]:
    """Yield pages of at most about `max_bytes`. Only the last one has the list's metadata."""
    # The API server sorts keys, so each item begins alike.
    beginning = f'{{"apiVersion":"{resource.api_version}","kind":"{resource.kind}",'.encode()
    text, enough = bytearray(), _SMALLEST_PAGE
    async for chunk in chunks:
        text += chunk
        if len(text) < enough:
            continue
        comma = text.rfind(b"," + beginning)
        try:
            page = orjson.loads(text[: max(comma, 0)] + b"]}")
        except orjson.JSONDecodeError:
            # The brackets do not match, so this place is inside an item.
            if len(text) > max_bytes:
                raise TooLongError from None
            enough = min(2 * len(text), max_bytes + 1)
        else:
            text[: comma + 1], enough = b'{"items":[', _SMALLEST_PAGE
            yield page
    yield parse_json(bytes(text))
