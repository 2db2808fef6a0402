"""The time limits that an admin sets by annotations on a ClusterQueue or a LocalQueue."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from kueue_appwrapper.api.annotations import STOPS_ITSELF, TIME_LIMIT
from kueue_appwrapper.api.keys import PREFIX
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.k8s.times import format_duration

DEFAULT, MAXIMUM = f"{PREFIX}defaultTimeLimit", f"{PREFIX}maxTimeLimit"
_QUOTED = 60
_LEAST_SLACK, _MOST_SLACK = 10.0, 600.0


class QueueLimits(NamedTuple):
    default: float | None = None
    """What an AppWrapper gets that asks for no limit. It is the maximum if no default is set."""
    maximum: float | None = None
    source: str = ""
    """The queue that sets the maximum, such as `ClusterQueue gpus`."""
    problems: tuple[str, ...] = ()

    def granted(self, annotations: Mapping[str, str]) -> float | None:
        """Return the time limit of an AppWrapper with these annotations."""
        # Nobody knows how often one that stops itself will be preempted, and so begin again.
        default = None if STOPS_ITSELF.read(annotations) else self.default
        return lowest(TIME_LIMIT.read(annotations) or default, self.maximum)

    def refusal(self, annotations: Mapping[str, str]) -> str:
        """Say why its request is refused, if it is."""
        asked = time_asked(annotations)
        if not (asked and self.maximum and asked > self.maximum):
            return ""
        return (
            f"a time limit of {format_duration(asked)} is above the maxTimeLimit of {self.source}, "
            f"which is {format_duration(self.maximum)}: ask for less, or use another queue"
        )


NO_LIMITS = QueueLimits()


def time_asked(annotations: Mapping[str, str]) -> float | None:
    return TIME_LIMIT.read(annotations) or STOPS_ITSELF.read(annotations)


def slack(limit: float) -> float:
    """Return how long a job with this limit may take to start its pods and to replace them."""
    return min(max(limit / 10, _LEAST_SLACK), _MOST_SLACK)


def limits_of(local_queue: Manifest | None, cluster_queue: Manifest | None) -> QueueLimits:
    """Combine both queues: the lower maximum wins, and so does the LocalQueue's default."""
    queues = [queue for queue in (local_queue, cluster_queue) if queue]
    maxima = [(limit, _name(queue)) for queue in queues if (limit := _read(queue, MAXIMUM))]
    maximum, source = min(maxima, default=(None, ""))
    default = next(filter(None, (_read(queue, DEFAULT) for queue in queues)), None)
    problems = tuple(problem for queue in queues for problem in problems_of(queue))
    return QueueLimits(lowest(default, maximum), maximum, source, problems)


def problems_of(queue: Manifest) -> Iterator[str]:
    """Yield a sentence for each annotation of ours that is malformed or misspelt."""
    for key, text in map_at(queue, "metadata", "annotations").items():
        if key in (DEFAULT, MAXIMUM):
            try:
                TIME_LIMIT.parse(text)
            except ValueError as problem:
                yield f"{_name(queue)} has {key}: {text[:_QUOTED]!r}, which is ignored: {problem}"
        elif key.startswith(PREFIX):
            names = (known.removeprefix(PREFIX) for known in (DEFAULT, MAXIMUM))
            meant = nearest(key.removeprefix(PREFIX), names, cutoff=0)
            yield f"{_name(queue)} has {key}, which is ignored: did you mean {meant}?"


def _read(queue: Manifest, key: str) -> float | None:
    if text := text_at(queue, "metadata", "annotations", key):
        with suppress(ValueError):
            return TIME_LIMIT.parse(text)
    return None


def _name(queue: Manifest) -> str:
    return f"{text_at(queue, 'kind')} {text_at(queue, 'metadata', 'name')}"
