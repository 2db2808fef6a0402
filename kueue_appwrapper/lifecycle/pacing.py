"""Delays status updates that only report progress, so that several changes share one write.

A decision's status is stored before its writes, unless the phase calls a function of this module.
A field waits only if it is marked as progress, so a new field is stored at once by default.
"""

from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.foreign import without_amounts
from kueue_appwrapper.api.status import (
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    FieldRule,
    Status,
)
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.transitions import with_attempt
from kueue_appwrapper.workload.protocol import NOT_YET_CONSIDERED

AT_ONCE, BRIEF, PROGRESS_DELAY, ONLY_COUNTS, ONLY_FIGURES = 0.0, 0.25, 1.0, 5.0, 30.0


def reporting_progress(observed: Observed, decision: Decision) -> Decision:
    return replace(decision, status_write_delay=progress_delay(observed.status, decision.status))


def reporting_a_wait(observed: Observed, decision: Decision) -> Decision:
    delay = waiting_delay(observed.status, decision.status, observed.queueing.kueue_reads_status)
    return replace(decision, status_write_delay=delay)


def progress_delay(old: Status, new: Status) -> float:
    if old.but(pods=new.pods) == new:
        return ONLY_COUNTS
    became_ready = new.holds(PODS_READY) and not old.holds(PODS_READY)
    if became_ready or _without_progress(old) != _without_progress(new):
        return AT_ONCE
    if _without_event_texts(old) == _without_event_texts(new):
        return ONLY_FIGURES
    indexes = [[c.members for c in status.component_status] for status in (old, new)]
    return BRIEF if indexes[0] != indexes[1] or old.reclaimed != new.reclaimed else PROGRESS_DELAY


def waiting_delay(old: Status, new: Status, kueue_reads_status: bool) -> float:
    awaited = kueue_reads_status and old.component_status != new.component_status
    may_wait = ("phase", "conditions", "component_status", "warnings")
    rest_differs = old.but(**{name: getattr(new, name) for name in may_wait}) != new
    if awaited or rest_differs or old.holds(QUOTA_RESERVED):
        return AT_ONCE
    before, after = (status.message(QUOTA_RESERVED) for status in (old, new))
    if new.blocked_by(QUOTA_RESERVED) == NOT_YET_CONSIDERED.blocked_by:
        return PROGRESS_DELAY
    same_words = before != after and without_amounts(before) == without_amounts(after)
    return ONLY_FIGURES if same_words else BRIEF


def _without_progress(status: Status) -> object:
    """The status without the fields that no write relies on or that a restart can recompute."""
    holding = {c.type for c in status.conditions if c.status == "True"} - {PODS_READY}
    components = [
        (
            component.reason(RESOURCES_DEPLOYED) == reasons.CREATION_ERRORED,
            component.but(name="", kind="", api_version="", uid=None, members=None, conditions=[]),
        )
        for component in status.component_status
    ]
    rest = with_attempt(status, warning_events=None, disrupted_until=None, disruption=None)
    return (
        holding,
        components,
        rest.without(FieldRule.PROGRESS).but(conditions=[], component_status=[]),
    )


def _without_event_texts(status: Status) -> Status:
    """Drop the Events' messages, because a scheduler rewords them in every scheduling cycle."""
    warnings = status.attempts[-1].warning_events if status.attempts else None
    return with_attempt(status, warning_events=[w.but(message="") for w in warnings or ()])
