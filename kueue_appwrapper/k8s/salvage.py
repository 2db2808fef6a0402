"""Reads an object without the fields that a view of it raises on, so that it is never lost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at
from kueue_appwrapper.k8s.text import printable

T = TypeVar("T")

_MAX_TRIES = 100
_FIELDS_NAMED, _LONGEST_FIELD = 3, 100


class _Field(NamedTuple):
    path: tuple[str, ...]
    value: Any


def salvage(view: Callable[[Manifest], T], manifest: Manifest) -> tuple[T, str]:
    """Return the view, and what had to be left out of it, if anything.

    Raises only if the view cannot read even the metadata that the API server has validated.
    """
    try:
        return view(manifest), ""
    except Exception as problem:  # Its text is left out, because that may quote a Secret.
        error = type(problem).__name__
    result, kept = view(_with(manifest, ())), list[_Field]()
    untried, left_out = [list(_fields(manifest))], list[_Field]()
    # Halving finds a few bad fields among many in a few tries.
    for _ in range(_MAX_TRIES):
        if not untried:
            break
        fields = untried.pop()
        try:
            result = view(_with(manifest, (*kept, *fields)))
            kept += fields
        except Exception:
            if half := len(fields) // 2:
                untried += fields[half:], fields[:half]
            else:
                left_out += fields
    return result, f"{unreadable_fields([field.path for field in left_out])} ({error})"


def unreadable_fields(paths: Sequence[Iterable[object]]) -> str:
    """Say which fields cannot be read, without quoting their values."""
    named = (".".join(map(str, path))[:_LONGEST_FIELD] for path in paths[:_FIELDS_NAMED])
    more = " and more" if paths[_FIELDS_NAMED:] else ""
    return f"{printable(', '.join(named)) or 'it'}{more} cannot be read"


def _fields(manifest: Manifest) -> Iterator[_Field]:
    for part, content in manifest.items():
        if isinstance(content, dict) and part != "metadata":
            yield from (_Field((part, key), value) for key, value in content.items())
        elif part not in ("apiVersion", "kind", "metadata"):
            yield _Field((part,), content)
    for key, value in map_at(manifest, "metadata", "annotations").items():
        yield _Field(("metadata", "annotations", key), value)


def _with(manifest: Manifest, fields: Iterable[_Field]) -> Manifest:
    """Return the object's type and its metadata but for the annotations, with `fields` added."""
    part: Manifest = {key: manifest[key] for key in ("apiVersion", "kind") if key in manifest}
    part["metadata"] = {k: v for k, v in manifest["metadata"].items() if k != "annotations"}
    for path, value in fields:
        ensure_map(part, *path[:-1])[path[-1]] = value
    return part
