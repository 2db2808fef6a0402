"""The part of the status that outlasts a move between MultiKueue's workers.

Kueue gives a worker's copy no status, and then overwrites the manager's status with the copy's.
So the manager keeps these fields in an annotation, which the copy does get.
"""

from contextlib import suppress

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import CARRIED
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, text_at

_FIELDS = (
    "resettingCount",
    "attempts",
    "pressureEvictions",
    "dependenciesMet",
    "hasArraySlot",
    "secondsRun",
    "rerun",
    "usage",
)


def to_carry(status: Status) -> str | None:
    lean = [attempt.but(warning_events=None) for attempt in status.attempts]
    stored = status.but(attempts=lean).dump()
    carried = {field: stored[field] for field in _FIELDS if stored.get(field)}
    return orjson.dumps(carried).decode() if carried else None


def take_over_carried(manifest: Manifest) -> None:
    """Fill in a status that no operator has written yet, in place."""
    text = text_at(manifest, "metadata", "annotations", CARRIED.key)
    if not text or dig(manifest, "status", "phase"):
        return
    copied = keys.ORIGIN_LABEL in map_at(manifest, "metadata", "labels")
    with suppress(ValueError):
        if copied or dig(manifest, "spec", "managedBy") == keys.MULTIKUEUE:
            given = Status.model_validate_json(text).dump()
            carried = {field: given[field] for field in _FIELDS if field in given}
            manifest["status"] = map_at(manifest, "status") | carried
