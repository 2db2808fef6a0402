"""Arrays: one ordinary AppWrapper for each index."""

import re
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map, map_at
from kueue_appwrapper.wrap.supplies import comparable

MAX_ELEMENTS = 10_000
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")
_SYNTAX = "expected indexes such as 0-49, 1,3,7 or 0-20:4, and optionally a limit such as %5"
_FROM_FLAGS = [
    annotation.key
    for annotation in (
        *(known.ARRAY_SIZE, known.ARRAY_LIMIT, known.AFTER, known.AFTER_ANY),
        *(known.TIME_LIMIT, known.POD_GROUP, known.RETRY_LIMIT),
    )
]


class Array(NamedTuple):
    indexes: list[int]
    limit: int | None


def parse_array(text: str) -> Array:
    """Parse Slurm's syntax. Raises ValueError."""
    listed, has_limit, limit = text.partition("%")
    if has_limit and not (re.fullmatch("[0-9]{1,9}", limit) and int(limit)):
        raise ValueError("expected a number above 0 after %")
    indexes: set[int] = set()
    for item in listed.split(","):
        if not (match := _RANGE.fullmatch(item.strip())) or int(match[3] or 1) == 0:
            raise ValueError(_SYNTAX)
        if not (span := range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))):
            raise ValueError(f"{item.strip()} runs backwards: expected the lower index first")
        indexes.update(span[: MAX_ELEMENTS + 1])
        if len(indexes) > MAX_ELEMENTS:
            raise ValueError(f"an array has at most {MAX_ELEMENTS:,} elements")
    return Array(sorted(indexes), int(limit) if has_limit else None)


def array_of(given: str | range | None, trials: int | None) -> Array | None:
    """Return the array that is asked for. With `trials`, it has by default an index for each."""
    if isinstance(given, range):
        if not (indexes := sorted(given[: MAX_ELEMENTS + 1])):
            raise ValueError("the range is empty")
        given = ",".join(map(str, indexes))
    if trials is None:
        return None if given is None else parse_array(given)
    listed, mark, limit = (given or "").partition("%")
    array = parse_array(f"{listed or f'0-{trials - 1}'}{mark}{limit}")
    if array.indexes[-1] >= trials:
        raise ValueError(f"the file of arguments has only the trials 0 to {trials - 1}")
    return array


def element_of(wrapper: Manifest, name: str, array: Array, index: int) -> Manifest:
    """Return a copy of `wrapper` that is marked as this element of the array `name`."""
    element = clone(wrapper)
    ensure_map(element, "metadata", "labels")[keys.ARRAY_LABEL] = name
    values = {
        known.ARRAY_INDEX: index,
        known.ARRAY_SIZE: len(array.indexes),
        known.ARRAY_LIMIT: array.limit,
    }
    ensure_map(element, "metadata", "annotations").update(
        {annotation.key: str(value) for annotation, value in values.items() if value is not None}
    )
    return element


def is_same_element(stored: Manifest, wanted: Manifest) -> bool:
    """Return whether an earlier submission of the same array has made `stored`."""

    # The cluster adds labels of its own.
    named = list(map_at(wanted, "metadata", "labels"))

    def compared(wrapper: Manifest) -> object:
        templates = [component["template"] for component in wrapper["spec"]["components"]]
        labels, annotations = (map_at(wrapper, "metadata", p) for p in ("labels", "annotations"))
        return (
            comparable(templates),
            [*map(labels.get, named)],
            [*map(annotations.get, _FROM_FLAGS)],
        )

    return compared(stored) == compared(wanted)
