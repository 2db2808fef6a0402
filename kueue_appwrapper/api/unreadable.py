"""Reads any stored AppWrapper, even one that does not fit our model, so that it can be stopped."""

from functools import reduce
from operator import getitem
from typing import Any

from pydantic import Field, ValidationError

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import Manifest, clone
from kueue_appwrapper.k8s.nesting import dump_json, parse_json
from kueue_appwrapper.k8s.salvage import unreadable_fields

_Path = tuple[int | str, ...]

# What stands in for a required field, so that the component or condition around it is kept.
_BLANKS: Manifest = dict.fromkeys(("name", "kind", "apiVersion", "path", "message"), "") | {
    "components": [],
    "template": {},
    # Its quota must wait for its pods, in case it has any.
    "podSets": [{"path": ""}],
    "reason": "Unknown",
    "lastTransitionTime": "1970-01-01T00:00:00Z",
}
_KNOWN_BY_POSITION = (("spec", "components"), ("status", "componentStatus"))


class _PartlyRead(AppWrapper):
    problem: str = Field("", exclude=True)


def read_wrapper(stored: Manifest | bytes) -> AppWrapper:
    """Parse an AppWrapper or its JSON, without any field that is invalid. See `problem_of`."""
    try:
        if isinstance(stored, bytes):
            return AppWrapper.model_validate_json(stored)
        return AppWrapper.model_validate(stored)
    except ValidationError:
        manifest = parse_json(stored if isinstance(stored, bytes) else dump_json(stored))
    problem = ""
    while True:
        try:
            return _PartlyRead.model_validate(manifest | {"problem": problem})
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False, include_input=False)
        problem = problem or unreadable_fields([error["loc"] for error in errors])
        _mend(manifest, {error["loc"]: error["type"] == "missing" for error in errors})


def problem_of(wrapper: AppWrapper) -> str:
    """Say which fields `read_wrapper` had to leave out, if any."""
    return wrapper.problem if isinstance(wrapper, _PartlyRead) else ""


def _mend(manifest: Manifest, is_missing: dict[_Path, bool]) -> None:
    """Remove each invalid field. Fill in a missing one, or else remove what needs it."""

    def parent(path: _Path) -> Any:
        return reduce(getitem, path[:-1], manifest)  # type: ignore[arg-type]

    invalid = set()
    for path, missing in is_missing.items():
        if missing and path[-1] in _BLANKS:
            parent(path)[path[-1]] = clone(_BLANKS[str(path[-1])])
        else:
            invalid.add(path[:-1] if missing else path)
    # The last go first, so that no removal changes the path of another.
    for path in sorted(invalid, reverse=True):
        if path[:-1] in _KNOWN_BY_POSITION:
            parent(path)[path[-1]] = {}
        else:
            del parent(path)[path[-1]]
