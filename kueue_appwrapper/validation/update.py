"""Checks an update of a stored AppWrapper.

Only changed fields are checked, and nothing is parsed or planned. So an AppWrapper that our rules
would now refuse can still be suspended, edited and deleted.
"""

import re
from collections.abc import Iterator
from typing import Any

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import Scope, check_annotations
from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, Phase
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.manifest import Manifest, dig, is_true, map_at, maps_at, text_at
from kueue_appwrapper.validation import reserved
from kueue_appwrapper.validation.defaults import is_author, queue_of
from kueue_appwrapper.validation.limits import check_limits, stored_bytes
from kueue_appwrapper.workload.compose import check_execution_time, gates_in
from kueue_appwrapper.workload.queues import QUEUEING_KEYS

_FIXED = "this cannot change: create a new AppWrapper"
_FIXED_TEMPLATE = f"{_FIXED}, or `rerun` this one with another image or other resources"
# One that waits keeps its Workload, which is sure to follow only these.
_RERUN_MAY_CHANGE = re.compile(
    r"\.containers\[[0-9]+\]\.(image|resources|env|envFrom|command|workingDir|volumeMounts)$"
    r"|\.initContainers$|\.devices\.requests\[[0-9]+\]\.exactly\.count$"
)
# The volumes of `--code` may change too, because no admission depends on them.
_CODE_VOLUMES = ("appwrapper-packed", "appwrapper-code")
# Each unknown annotation costs a search for the nearest known spelling.
_MAX_UNKNOWN_ANNOTATIONS = 20
# Bytes that an edit may add to an AppWrapper of any size, so that it can always be put on hold.
_ALWAYS_FITS = 1024


def check_update(old: Manifest, new: Manifest, default_queue: str = "") -> Iterator[Finding]:
    """Yield what is wrong with an update. A new AppWrapper with no queue gets `default_queue`."""
    rerun = is_rerun(old, new)
    yield from _check_components(old, new, rerun)
    # Lowering it would keep a paused Job beside the templates that a rerun has changed.
    may_change = rerun if _waits(old) else _is_at_rest(old)
    if _changed(old, new, "metadata", "annotations", known.RERUN.key) and not may_change:
        yield error(known.RERUN.field, "it has not ended yet")
    if _changed(old, new, "metadata", "labels", keys.ARRAY_LABEL):
        yield error(f"metadata.labels[{keys.ARRAY_LABEL}]", _FIXED)
    if _editable_bytes(new) > _editable_bytes(old) + _ALWAYS_FITS:
        yield from filter(
            None, [check_limits({part: new.get(part) for part in ("metadata", "spec")})]
        )
    if _changed(old, new, "spec", "managedBy"):
        yield error("spec.managedBy", _FIXED)
    yield from reserved.check_unchanged(old, new, reserved.PROVENANCE)
    metadata = map_at(old, "metadata"), map_at(new, "metadata")
    yield from _check_annotations(Scope.WRAPPER, *metadata, "metadata")
    before, after = (gates_in(map_at(each, "annotations")) for each in metadata)
    if not set(after) <= set(before):
        problem = "an admission gate can be removed, but added only to a new AppWrapper"
        yield error(f"metadata.annotations[{keys.GATED_BY}]", problem)
    if outline_of(old).is_managed:
        yield from _check_kueue_labels(old, new, default_queue)


def check_privileged_edits(old: Manifest, new: Manifest, user: User) -> Iterator[Finding]:
    """The errors for a user who may not write the status. One who may can set any fact anyway."""
    yield from reserved.check_unchanged(old, new, reserved.OPERATORS_OWN)
    if is_author(user, old) or not is_rerun(old, new):
        return
    before, after = (
        [each.get("template") for each in maps_at(manifest, "spec", "components")]
        for manifest in (old, new)
    )
    if _difference(before, after, "spec.components", rerun=False):
        author = text_at(old, "metadata", "labels", keys.USER_LABEL)
        problem = f"its usage counts as {author}'s, so only they can change what it runs"
        yield error("spec.components", f"{problem}: rerun it as it is, or submit one of your own")


def is_rerun(old: Manifest, new: Manifest) -> bool:
    """Whether the update asks for a rerun. That may change the templates, so they are checked."""
    before, after = (
        known.RERUN.read(map_at(m, "metadata", "annotations")) or 0 for m in (old, new)
    )
    return after > before and _is_at_rest(old)


def _runs_in_its_queue(manifest: Manifest) -> bool:
    """Whether it is admitted. Anyone can then set `spec.suspend`, and its pods run on."""
    stopping = text_at(manifest, "status", "phase") == Phase.SUSPENDING
    return bool(queue_of(manifest)) and is_true(manifest, QUOTA_RESERVED) and not stopping


def _is_at_rest(manifest: Manifest) -> bool:
    wrapper = outline_of(manifest)
    return wrapper.status.phase in ENDED_PHASES or wrapper.is_waiting_here


def _waits(manifest: Manifest) -> bool:
    return text_at(manifest, "status", "phase") == Phase.SUSPENDED


def _editable_bytes(manifest: Manifest) -> int:
    components = maps_at(manifest, "spec", "components")
    pod_sets = (pod_set for component in components for pod_set in maps_at(component, "podSets"))
    holders = (map_at(manifest, "metadata"), *components, *pod_sets)
    return stored_bytes([(each.get("labels"), each.get("annotations")) for each in holders])


def _changed(old: Manifest, new: Manifest, *path: str) -> bool:
    """Whether the field differs. An empty string equals an absent field, as it does in Go."""
    return text_at(old, *path) != text_at(new, *path)


def _check_components(old: Manifest, new: Manifest, rerun: bool) -> Iterator[Finding]:
    before, after = maps_at(old, "spec", "components"), maps_at(new, "spec", "components")
    if len(before) != len(after):
        yield error("spec.components", f"there were {len(before)}, and {_FIXED}")
        return
    for index, (was, now) in enumerate(zip(before, after, strict=True)):
        field = f"spec.components[{index}]"
        templates = [map_at(each, "template") for each in (was, now)]
        if rerun and not _waits(old):
            templates = [
                {k: each.get(k) for k in ("apiVersion", "kind", "metadata")} for each in templates
            ]
        if place := _difference(templates[0], templates[1], f"{field}.template", rerun):
            yield error(place, _FIXED_TEMPLATE)
        yield from _check_annotations(Scope.COMPONENT, was, now, field)
        yield from _check_pod_sets(maps_at(was, "podSets"), maps_at(now, "podSets"), field)


def _check_pod_sets(
    before: list[Manifest], after: list[Manifest], component: str
) -> Iterator[Finding]:
    if len(before) != len(after):
        yield error(f"{component}.podSets", f"there were {len(before)}, and {_FIXED}")
        return
    for index, (was, now) in enumerate(zip(before, after, strict=True)):
        field = f"{component}.podSets[{index}]"
        if _changed(was, now, "path"):
            yield error(f"{field}.path", _FIXED)
        if was.get("replicas", 1) != now.get("replicas", 1):
            yield error(f"{field}.replicas", _FIXED)
        yield from _check_annotations(Scope.POD_SET, was, now, field)


def _difference(old: Any, new: Any, field: str, rerun: bool) -> str | None:
    """Where two values first differ. A merge patch drops nulls, so a null field is an absent one.

    It keeps its own stack, because a stored AppWrapper may exceed Python's recursion limit.
    """
    pending = [(old, new, field)]
    while pending:
        was, now, place = pending.pop()
        if rerun and _RERUN_MAY_CHANGE.search(place[-60:]):
            continue
        if rerun and place.endswith(".volumes"):
            was, now = _without_code(was), _without_code(now)
        if isinstance(was, dict) and isinstance(now, dict):
            pending += [(was.get(k), now.get(k), f"{place}.{k}") for k in reversed(was | now)]
        elif isinstance(was, list) and isinstance(now, list):
            if len(was) != len(now):
                return place
            items = [(*pair, f"{place}[{i}]") for i, pair in enumerate(zip(was, now, strict=True))]
            pending += reversed(items)
        elif was != now or isinstance(was, bool) != isinstance(now, bool):
            return place
    return None


def _without_code(volumes: Any) -> Any:
    if not isinstance(volumes, list):
        return volumes
    return [each for each in volumes if text_at(each, "name") not in _CODE_VOLUMES] or None


def _check_annotations(scope: Scope, old: Manifest, new: Manifest, owner: str) -> Iterator[Finding]:
    before, after = map_at(old, "annotations"), map_at(new, "annotations")
    ours = (k for k in before | after if k.startswith(keys.PREFIX) and k not in reserved.KEYS)
    changed = [key for key in ours if before.get(key) != after.get(key)]
    if not changed:
        return
    field = f"{owner}.annotations"
    editable = {each.key: each.editable for each in known.ALL if each.scope is scope}
    yield from (error(f"{field}[{key}]", _FIXED) for key in changed if editable.get(key) is False)
    edited = [key for key in changed if editable.get(key)]
    unknown = [key for key in changed if key not in editable][:_MAX_UNKNOWN_ANNOTATIONS]
    values = {key: text_at(after, key) for key in edited + unknown if key in after}
    yield from check_annotations(scope, values, field)


def _check_kueue_labels(old: Manifest, new: Manifest, default_queue: str) -> Iterator[Finding]:
    """Refuse the edits of queueing labels that Kueue refuses only for its own integrations."""
    for part, key in QUEUEING_KEYS:
        if not _changed(old, new, "metadata", part, key):
            continue
        field, value = f"metadata.{part}[{key}]", text_at(new, "metadata", part, key)
        if dig(new, "spec", "suspend") is not True or _runs_in_its_queue(old):
            fix = f'stop it first, with the annotation {known.HOLD.key}: "true"'
            fix = fix if queue_of(old) else "set spec.suspend too"
            yield error(field, f"this can change only while the AppWrapper is suspended: {fix}")
        elif key == keys.QUEUE_LABEL and not value and default_queue:
            problem = f"it cannot be removed, because {default_queue} is the default queue here"
            yield error(field, f"{problem}: name a queue")
        elif key == keys.MAX_EXEC_TIME_LABEL:
            yield from check_execution_time(value)
