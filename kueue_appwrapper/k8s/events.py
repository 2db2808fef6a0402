"""The fields of an Event that the operator keeps in memory."""

from dataclasses import dataclass
from typing import NamedTuple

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


class PodEvent(NamedTuple):
    pod: Ref
    reason: str
    message: str
    time: float
    node: str


def pod_event_of(event: Manifest) -> PodEvent:
    """Return the view. One about a sidecar has no reason, as every pod's end stops those."""
    each, node = warning_of(event), text_at(event, "source", "host")
    of_a_sidecar = text_at(event, "involvedObject", "fieldPath").startswith("spec.initContainers")
    return PodEvent(
        each.subject, "" if of_a_sidecar else each.reason, each.message, each.time, node
    )
