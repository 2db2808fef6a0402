"""Process-wide metrics. No label holds an AppWrapper's name."""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Info
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kueue_appwrapper.api.keys import VERSION
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer

RECONCILES = Counter(
    "controller_runtime_reconcile_total", "Reconciles, by their result.", ("controller", "result")
)
WEBHOOK_SECONDS = Histogram(
    "appwrapper_webhook_duration_seconds",
    "The time taken to answer a webhook request.",
    ("webhook", "result"),
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
API_ERRORS = Counter(
    "appwrapper_api_errors_total",
    "Requests that the API server refused, by HTTP status. Code 0 means that no answer came.",
    ("method", "code"),
)
MODE_MISMATCH = Gauge(
    "appwrapper_kueue_mode_mismatch", "1 while Kueue's config contradicts the operator's mode."
)
CONFIG_INVALID = Gauge(
    "appwrapper_config_invalid", "1 while the ConfigMap is unusable, and an earlier one applies."
)
KUEUE_CONFIG_INVALID = Gauge(
    "appwrapper_kueue_config_invalid", "1 while Kueue's ConfigMap cannot be read."
)
Info("appwrapper_build", "The operator's version.").info({"version": VERSION})
LEADER = Gauge("appwrapper_leader", "1 while this replica runs the controllers.")
CERTIFICATE_EXPIRY = Gauge(
    "appwrapper_certificate_expiry_timestamp_seconds", "When the certificate in use expires."
)

_tracked: set[Informer[Any]] = set()


async def tracked(informer: Informer[Any]) -> None:
    """Run an informer, and report it in the metrics of watches for that long."""
    _tracked.add(informer)
    try:
        await informer.run()
    finally:
        _tracked.remove(informer)


def gauge(
    name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float]
) -> GaugeMetricFamily:
    """Return a gauge with one series for each tuple of label values."""
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for series, value in values.items():
        family.add_metric(series, value)
    return family


def count_api_error(method: str, error: ApiError) -> None:
    API_ERRORS.labels(method, error.status).inc()


class _Watches(Collector):
    def collect(self) -> Iterator[Metric]:
        # Of several watches on one resource, the stalest comes last and is kept.
        freshest_first = sorted(_tracked, key=lambda informer: -informer.heard_at)
        yield gauge(
            "appwrapper_watch_age_seconds",
            "The time since a watch last showed that it is alive.",
            ("resource",),
            {(str(i.resource),): time.monotonic() - i.heard_at for i in freshest_first},
        )
        yield gauge(
            "appwrapper_unreadable_objects",
            "Objects with a field that the operator cannot read. The log names each.",
            ("resource", "namespace"),
            Tally((str(i.resource), key[0]) for i in _tracked for key in i.unreadable),
        )
        errors = CounterMetricFamily(
            "appwrapper_watch_errors",
            "Watch events that could not be handled.",
            labels=("resource", "error"),
        )
        counts: Tally[tuple[str, str]] = Tally()
        for informer in _tracked:
            counts.update({(str(informer.resource), e): n for e, n in informer.errors.items()})
        for labels, count in counts.items():
            errors.add_metric(labels, count)
        yield errors


REGISTRY.register(_Watches())
