"""The fields of a Warning Event that the operator keeps in memory."""

from dataclasses import dataclass

from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig, text_at
from kueue_appwrapper.k8s.text import printable
from kueue_appwrapper.k8s.times import parse_time

_MESSAGE_LIMIT = 512


@dataclass(frozen=True, slots=True)
class WarningEvent:
    subject: Ref
    reason: str
    message: str
    time: float
    """When the Event last occurred."""


def warning_of(event: Manifest) -> WarningEvent:
    subject = (text_at(event, "involvedObject", k) for k in ("apiVersion", "kind", "name", "uid"))
    # Which of these is set depends on the version of the Events API that its reporter uses.
    times = (
        dig(event, "series", "lastObservedTime"),
        event.get("lastTimestamp"),
        event.get("eventTime"),
        dig(event, "metadata", "creationTimestamp"),
    )
    return WarningEvent(
        subject=Ref(*subject),
        reason=text_at(event, "reason")[:128],
        message=printable(text_at(event, "message").strip())[:_MESSAGE_LIMIT],
        time=next(filter(None, map(parse_time, times)), 0.0),
    )
