"""Index lists as Jobs write them: `1,3-5,7`."""

import re
from collections.abc import Iterable

_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def parse_indexes(text: str) -> list[range]:
    """Return sorted, disjoint ranges. They are not expanded, so a huge range is cheap."""
    spans = []
    for item in text.split(",") if text else ():
        match = _RANGE.fullmatch(item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{item!r} is not an index or a range such as 3-5")
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return _merged(spans)


def index_set(text: str) -> set[int]:
    return {index for span in parse_indexes(text) for index in span}


def count_indexes(*texts: str) -> int:
    return sum(map(len, parse_indexes(",".join(filter(None, texts)))))


def format_indexes(indexes: Iterable[int]) -> str:
    spans = _merged(range(index, index + 1) for index in indexes)
    return ",".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
