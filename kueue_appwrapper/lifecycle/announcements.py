"""The Events to post when the status changes. An AppWrapper that runs normally gets none."""

from collections.abc import Iterator
from typing import NamedTuple

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import QUOTA_RESERVED, UNHEALTHY, Phase, Status


class Announcement(NamedTuple):
    reason: str
    message: str
    warning: bool = True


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
