"""GPU-hours and CPU-hours, from the figure in each AppWrapper's status."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.times import parse_time

GROUPINGS: dict[str, Callable[[AppWrapper], str]] = {
    "user": lambda wrapper: wrapper.metadata.labels.get(keys.USER_LABEL, ""),
    "queue": lambda wrapper: wrapper.queue,
    "namespace": lambda wrapper: wrapper.metadata.namespace,
}


@dataclass
class Hours:
    wrappers: int = 0
    gpu: float = 0.0
    cpu: float = 0.0


def usage_by(wrappers: Iterable[AppWrapper], by: str, since: float, now: float) -> dict[str, Hours]:
    """Return the hours of each group. One that began before `since` counts in proportion."""
    groups: dict[str, Hours] = defaultdict(Hours)
    for wrapper in wrappers:
        if (usage := wrapper.status.usage) is None:
            continue
        began = parse_time(usage.began) or now
        ended = now if usage.holding else parse_time(usage.since) or now
        if ended < since:
            continue
        share = 1.0 if began >= since else (ended - since) / (ended - began)
        hours = groups[GROUPINGS[by](wrapper)]
        hours.wrappers += 1
        seconds = usage.until(now)
        hours.gpu += float(gpus_in(seconds, usage.gpus_per_unit or {})) * share / 3600
        hours.cpu += float(seconds.get("cpu", 0)) * share / 3600
    return dict(sorted(groups.items(), key=lambda item: (-item[1].gpu, -item[1].cpu, item[0])))
