"""The Events to post when the status changes. An AppWrapper that runs normally gets none."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED, UNHEALTHY, Phase, Status
from kueue_appwrapper.k8s.writes import Delete, Write


class Announcement(NamedTuple):
    reason: str
    message: str
    warning: bool = True
    labels: Mapping[str, str] | None = None


def expiry(wrapper: AppWrapper, writes: Sequence[Write]) -> Iterator[Announcement]:
    """Record an element's verdict as it is deleted, for a `wait` that starts later."""
    if wrapper.array and wrapper.has_ended and Delete(wrapper.ref) in writes:
        reason, labels = reasons.EXPIRED[wrapper.status.phase], {keys.ARRAY_LABEL: wrapper.array}
        yield Announcement(reason, "its time to live is over", False, labels)


def announcements(old: Status, new: Status) -> Iterator[Announcement]:
    problem = f"{new.reason(UNHEALTHY)}: {new.message(UNHEALTHY)}"
    entered = new.phase if new.phase != old.phase else None
    if entered == Phase.FAILED:
        yield Announcement(Phase.FAILED, problem)
    elif entered == Phase.RESETTING or (new.holds(UNHEALTHY) and not old.holds(UNHEALTHY)):
        yield Announcement(UNHEALTHY, problem, warning=False)
    elif entered == Phase.SUSPENDING:
        yield Announcement(Phase.SUSPENDING, new.message(QUOTA_RESERVED), warning=False)
    reason = new.reason(QUOTA_RESERVED)
    if reason in reasons.NEEDS_A_PERSON and reason != old.reason(QUOTA_RESERVED):
        yield Announcement(reason, new.message(QUOTA_RESERVED))
    for warning in new.warnings:
        if warning not in old.warnings:
            yield Announcement("Notice", warning)
