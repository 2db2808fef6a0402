"""Prometheus sees each counter at 0 before it sees what that has counted."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram

from kueue_appwrapper.operator.scrapes import FromZero


def test_only_a_series_that_is_newer_than_the_last_scrape_is_zero():
    registry = CollectorRegistry()
    ends = Counter("ends_total", "", ("team",), registry=registry)
    waits = Histogram("waits", "", ("team",), buckets=(1,), registry=registry)
    ends.labels("old").inc(5)
    last_scrape = time.time()
    while time.time() == last_scrape:
        pass
    ends.labels("new").inc()
    waits.labels("new").observe(0.5)

    def values(last_visit):
        families = FromZero(registry, last_visit).collect()
        return [sample.value for family in families for sample in family.samples]

    assert values(last_scrape) == [5, 0, 0, 0, 0, 0]
    assert values(time.time()) == [5, 1, 1, 1, 1, 0.5]
