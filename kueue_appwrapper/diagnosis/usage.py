"""GPU-hours and CPU-hours, from each AppWrapper's status or from the usage metric."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.usage import Account, current_spans, past_spans
from kueue_appwrapper.k8s.gpus import gpus_per_unit

GROUPINGS = ("user", "queue", "namespace", "flavor")


@dataclass
class Hours:
    wrappers: int = 0
    gpu: float = 0.0
    cpu: float = 0.0

    def add(self, resource: str, seconds: float, shares: Mapping[str, float]) -> None:
        self.gpu += seconds * float(gpus_per_unit(resource, shares)) / 3600
        self.cpu += seconds * (resource == "cpu") / 3600


Groups = dict[tuple[str, ...], Hours]


def usage_by(wrappers: Iterable[AppWrapper], by: Sequence[str], start: float, end: float) -> Groups:
    """Return the hours of each group between two times. The later one is not in the future."""
    groups: Groups = defaultdict(Hours)
    for wrapper in wrappers:
        if (usage := wrapper.status.usage) is None:
            continue
        owner = wrapper.metadata.namespace, wrapper.metadata.labels.get(keys.USER_LABEL, "")
        past = past_spans(usage, wrapper.queue, wrapper.status.attempts)
        counted = set()
        for span in (*past, *current_spans(usage, wrapper.queue, end)):
            if span.start < end and (span.end > start or span.start >= start):
                key = _key(Account(*owner, span.queue, span.flavor, span.resource), by)
                groups[key].add(span.resource, span.within(start, end), usage.gpus_per_unit or {})
                counted.add(key)
        for key in counted:
            groups[key].wrappers += 1
    return _largest_first(groups)


def billed_by(
    seconds: Mapping[Account, float], by: Sequence[str], shares: Mapping[str, float]
) -> Groups:
    groups: Groups = defaultdict(Hours)
    for account, amount in seconds.items():
        if amount > 0:
            groups[_key(account, by)].add(account.resource, amount, shares)
    return _largest_first(groups)


def _key(account: Account, by: Sequence[str]) -> tuple[str, ...]:
    return tuple(getattr(account, name) for name in by)


def _largest_first(groups: Groups) -> Groups:
    return dict(sorted(groups.items(), key=lambda item: (-item[1].gpu, -item[1].cpu, item[0])))
