"""Admission fair sharing, under which the LocalQueue that has lately used least goes first."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import yaml

from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, text_at
from kueue_appwrapper.k8s.quantities import Resources, parse_quantity, parse_resources
from kueue_appwrapper.k8s.times import parse_duration
from kueue_appwrapper.workload.kueue import CONFIG_KEY

_STATUS = ("status", "fairSharing", "admissionFairSharingStatus")


class FairSharing(NamedTuple):
    """Kueue's settings."""

    half_life: float = math.inf
    interval: float = 0.0
    weights: Mapping[str, float] = {}

    def cost(self, amounts: Iterable[tuple[str, Decimal]]) -> float:
        return sum(self.weights.get(name, 1.0) * float(amount) for name, amount in amounts)

    def forgotten(self, seconds: float) -> float:
        """Return the part of the past usage that the present one replaces in this time."""
        return 1 - math.pow(0.5, seconds / self.half_life)


def fair_sharing_in(config_map: Manifest | None) -> FairSharing | None:
    try:
        document = yaml.safe_load(text_at(config_map, "data", CONFIG_KEY))
        given = map_at(document, "admissionFairSharing")
        return FairSharing(
            parse_duration(text_at(given, "usageHalfLifeTime")) or math.inf,
            parse_duration(text_at(given, "usageSamplingInterval") or "5m"),
            {name: float(weight) for name, weight in map_at(given, "resourceWeights").items()},
        )
    except (yaml.YAMLError, ValueError, TypeError):
        return None


def orders_by_usage(cluster_queue: Manifest | None, local_queues: Iterable[Manifest]) -> bool:
    """Whether it asks for that, and Kueue keeps the accounts, as its config must also say."""
    mode = dig(cluster_queue, "spec", "admissionScope", "admissionMode")
    return mode == "UsageBasedAdmissionFairSharing" and any(dig(q, *_STATUS) for q in local_queues)


def consumed(local_queue: Manifest) -> Resources:
    return parse_resources(map_at(local_queue, *_STATUS, "consumedResources"))


def weight_of(queue: Manifest) -> float:
    given = dig(queue, "spec", "fairSharing", "weight")
    return 1.0 if given is None else float(parse_quantity(given))


@dataclass
class Account:
    """One LocalQueue's usage, a moving average of what it holds."""

    settings: FairSharing
    weight: float = 1.0
    average: float = 0.0
    holding: float = 0.0
    at: float = 0.0

    @classmethod
    def of(cls, local_queue: Manifest, settings: FairSharing) -> "Account":
        return cls(settings, weight_of(local_queue), settings.cost(consumed(local_queue).items()))

    def rank(self, now: float) -> float:
        self._advance(now)
        return self.average / self.weight if self.weight else math.inf

    def hold(self, more: float, now: float, admitted: bool = False) -> None:
        """Kueue charges an admission at once, as if it had been held for one interval."""
        self._advance(now)
        self.holding += more
        self.average += admitted * more * self.settings.forgotten(self.settings.interval)

    def _advance(self, now: float) -> None:
        self.average += (self.holding - self.average) * self.settings.forgotten(now - self.at)
        self.at = now
