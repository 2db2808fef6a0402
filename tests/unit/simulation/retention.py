"""What the operator still keeps in memory, found by walking its objects."""

from collections import deque
from collections.abc import Mapping

from tests.unit.simulation.apiserver import NAMESPACE
from tests.unit.simulation.link import CHANGING


def traces(operator, server):
    """Where the operator still holds the key or UID of an AppWrapper or of one of its objects."""
    objects = [obj["metadata"] for r in CHANGING for _, obj in server.log(r.kind)]
    marks = {m["uid"] for m in objects} | {(NAMESPACE, m["name"]) for m in objects}
    return [path for path, value in _walk(operator, "", set()) if value in marks]


def _walk(value, path, seen):
    if isinstance(value, str) or (type(value) is tuple and all(type(v) is str for v in value)):
        yield path, value
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Mapping):
        parts = [("[]", part) for part in (*value, *value.values())]
    elif isinstance(value, list | tuple | set | frozenset | deque):
        parts = [("[]", part) for part in value]
    elif type(value).__module__.startswith("kueue_appwrapper."):
        names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
        parts = [(f".{name}", getattr(value, name)) for name in names]
    else:
        parts = []
    for step, part in parts:
        yield from _walk(part, path + step, seen)
