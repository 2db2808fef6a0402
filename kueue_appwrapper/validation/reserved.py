"""The metadata that the operator takes for a fact, and that an author therefore cannot set.

A manifest from `kubectl get -o yaml` has all of it, so it is dropped from a manifest and not
refused. Only an edit that aims at it is refused.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import CARRIED, CLUSTER, REFUSED
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, text_at
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.validation.exchange import Answer


class Reserved(NamedTuple):
    """A label, an annotation or a finalizer of an AppWrapper."""

    part: str
    key: str

    @property
    def field(self) -> str:
        return f"metadata.{self.part}[{self.key}]"

    def value_in(self, manifest: Manifest) -> str | None:
        """Return its value, or None if it is absent. A finalizer's value is its name."""
        holder = dig(manifest, "metadata", self.part)
        if isinstance(holder, list):
            return self.key if self.key in holder else None
        return text_at(holder, self.key) if self.key in map_at(holder) else None


_ORIGIN = Reserved("labels", keys.ORIGIN_LABEL)
_CARRIED = Reserved("annotations", CARRIED.key)
_PREBUILT = (Reserved("labels", keys.PREBUILT_LABEL), Reserved("annotations", keys.PREBUILT_LABEL))
_AUTHOR = (Reserved("labels", keys.USER_LABEL), Reserved("labels", keys.USER_ID_LABEL))
PROVENANCE = (*_AUTHOR, _ORIGIN)
OPERATORS_OWN = (
    _CARRIED,
    Reserved("annotations", CLUSTER.key),
    Reserved("annotations", REFUSED.key),
    Reserved("finalizers", keys.WRAPPER_FINALIZER),
    Reserved("finalizers", keys.VERDICT_FINALIZER),
)
_REASONS = {
    **dict.fromkeys(_AUTHOR, "this records who created the AppWrapper"),
    **dict.fromkeys(OPERATORS_OWN, "only the operator sets or removes this"),
    _ORIGIN: "only a MultiKueue manager sets this, on the copy that it creates",
}
_OF_A_COPY = "this names the Workload of the MultiKueue copy that the manifest was taken from"
KEYS = frozenset(entry.key for entry in _REASONS)


def claims_to_be_a_copy(manifest: Manifest) -> bool:
    return _ORIGIN.value_in(manifest) is not None


def drop_reserved(manifest: Manifest, by_a_manager: bool) -> Answer:
    """Remove from a new AppWrapper what it would inherit. A manager's copy keeps its past."""
    if by_a_manager:
        return _reset(manifest, {}, (entry for entry in OPERATORS_OWN if entry != _CARRIED))
    return _reset(manifest, {}, (*OPERATORS_OWN, *_of_a_copy(manifest)))


def keep_reserved(old: Manifest, new: Manifest) -> Answer:
    """Put the stored values back into a manifest that is applied, or replaces the AppWrapper."""
    of_a_copy = (_ORIGIN,) if claims_to_be_a_copy(old) else _of_a_copy(new)
    return _reset(new, old, (*_AUTHOR, *OPERATORS_OWN, *of_a_copy))


def check_unchanged(old: Manifest, new: Manifest, entries: Iterable[Reserved]) -> Iterator[Finding]:
    for entry in _changed(old, new, entries):
        yield error(entry.field, f"{_REASONS[entry]}: keep it as it is")


def _of_a_copy(manifest: Manifest) -> tuple[Reserved, ...]:
    return (_ORIGIN, *_PREBUILT) if claims_to_be_a_copy(manifest) else ()


def _changed(old: Manifest, new: Manifest, entries: Iterable[Reserved]) -> list[Reserved]:
    return [entry for entry in entries if entry.value_in(old) != entry.value_in(new)]


def _reset(manifest: Manifest, stored: Manifest, entries: Iterable[Reserved]) -> Answer:
    """Give the entries their values in `stored`, with a warning for each value that is lost."""
    changed = _changed(stored, manifest, entries)
    patch = []
    for part in dict.fromkeys(entry.part for entry in changed):
        values = {entry.key: entry.value_in(stored) for entry in changed if entry.part == part}
        patch.append(put(f"/metadata/{part}", _with_values(manifest, part, values)))
    findings = [
        warning(entry.field, f"{_REASONS.get(entry, _OF_A_COPY)}, so your value was ignored")
        for entry in changed
        if entry.value_in(manifest) is not None
    ]
    return Answer(findings, patch)


def _with_values(manifest: Manifest, part: str, values: Mapping[str, str | None]) -> object:
    given = dig(manifest, "metadata", part)
    kept = {key: value for key, value in values.items() if value is not None}
    if part == "finalizers":
        names = given if isinstance(given, list) else []
        return [*(name for name in names if name not in [*values]), *kept]
    return {key: value for key, value in map_at(given).items() if key not in values} | kept
