"""How long a change of status may wait, so that several share one write."""

import re

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    WAITING_PHASES,
    Phase,
    Status,
)
from kueue_appwrapper.lifecycle.permission import NOT_YET_CONSIDERED
from kueue_appwrapper.lifecycle.transitions import with_attempt

AT_ONCE, BRIEF, LEISURELY, ONLY_COUNTS, ONLY_FIGURES = 0.0, 0.25, 1.0, 5.0, 30.0
_FIGURES = re.compile(r"[0-9][0-9.]*[A-Za-z]{0,2}")


def patience(old: Status, new: Status, external: bool) -> float:
    if new.phase == Phase.SUSPENDED and old.phase in WAITING_PHASES:
        return _while_waiting(old, new, external)
    if _must_survive(old) != _must_survive(new):
        return AT_ONCE
    if new.holds(PODS_READY) and not old.holds(PODS_READY):
        return AT_ONCE
    if old.phase != new.phase:
        return AT_ONCE
    if old.but(pods=new.pods) == new:
        return ONLY_COUNTS
    if _without_event_texts(old) == _without_event_texts(new):
        return ONLY_FIGURES
    members = [[c.members for c in status.component_status] for status in (old, new)]
    return BRIEF if members[0] != members[1] or old.reclaimed != new.reclaimed else LEISURELY


def _without_event_texts(status: Status) -> Status:
    """A scheduler rewords its Warning with every cycle."""
    warnings = status.attempts[-1].warning_events if status.attempts else None
    return with_attempt(status, warning_events=[w.but(message="") for w in warnings or ()])


def _must_survive(status: Status) -> object:
    """What a timer runs from, or what could not be found out again after a crash."""
    types = (QUOTA_RESERVED, RESOURCES_DEPLOYED, UNHEALTHY, DELETING_RESOURCES)
    errored = [
        c.reason(RESOURCES_DEPLOYED) == reasons.CREATION_ERRORED for c in status.component_status
    ]
    attempt = status.attempts[-1] if status.attempts else None
    return (
        [status.holds(type_) for type_ in types],
        [component.verdict for component in status.component_status],
        errored,
        attempt and (attempt.number, attempt.disrupted_at, attempt.failed_pod),
    )


def _while_waiting(old: Status, new: Status, external: bool) -> float:
    # In builtin mode Kueue waits for our pod sets.
    awaited = not external and old.component_status != new.component_status
    if awaited or old.pod_templates != new.pod_templates or old.holds(QUOTA_RESERVED):
        return AT_ONCE
    before, after = (s.message(QUOTA_RESERVED) for s in (old, new))
    if after == NOT_YET_CONSIDERED:
        return LEISURELY
    # Kueue rewrites its figures whenever the queue moves.
    same_words = before != after and _FIGURES.sub("", before) == _FIGURES.sub("", after)
    return ONLY_FIGURES if same_words else BRIEF
