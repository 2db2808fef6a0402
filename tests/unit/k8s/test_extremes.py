"""Quantities, times, durations and configs at the edges of what Kubernetes stores."""

import asyncio
import math
from decimal import Decimal

import pytest
import uvloop
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.api.config import Config, ConfigError
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.files.config import config_from_config_map, kueue_config_from
from kueue_appwrapper.k8s.quantities import format_quantity, parse_quantity
from kueue_appwrapper.k8s.times import format_duration, format_time, parse_duration, parse_time
from kueue_appwrapper.kube.workqueue import WorkQueue
from kueue_appwrapper.workload.kueue import CONFIG_KEY
from tests.builders import resource
from tests.unit.storable import anything, changed, changes

repeatable = settings(deadline=None, derandomize=True, max_examples=200)

QUANTITIES = {
    "1000e99": 10**27,
    "-1e2147483647": -(10**27),
    "9" * 10**6: 10**27,
    "0e2147483647": 0,
    "1e-2147483648": Decimal("1e-9"),
    "0." + "0" * 100 + "1e101": 1,
    "1.0000000001": Decimal("1.000000001"),
    "1e" + "0" * 5000 + "3": 1000,
    "1e4294967298": 100,
    "0" * 100 + "5": 5,
    "9Ei": 2**63 - 1,
    "1.G": 10**9,
    "+.5Ki": 512,
    "Gi": 0,
    "-": 0,
}


@pytest.mark.parametrize(("text", "amount"), QUANTITIES.items(), ids=[t[:20] for t in QUANTITIES])
def test_a_quantity_is_read_as_kubernetes_reads_it_up_to_a_cap(text, amount):
    assert parse_quantity(text) == amount
    assert len(format_quantity("memory", parse_quantity(text))) < 30


@pytest.mark.parametrize("given", ["", "1e", "1K", "1e1.5", "Ei", f"1e{2**63}", math.inf, True])
def test_what_kubernetes_refuses_is_no_quantity(given):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(given)


TIMES = {
    "0000-01-01T00:00:00Z": -62_167_219_200,
    "0001-01-01T00:00:00+01:00": -62_135_600_400,
    "9999-12-31T23:59:59-01:00": 253_402_304_399,
    "1970-01-01t00:00:01.5z": 1.5,
    "1970-01-01T1:00:00Z": 3600,
    "1970-01-02T00:00:00+24:00": 0,
    "1970-01-01T00:00:00.250000000000Z": 0.25,
    "1970-02-30T00:00:00Z": None,
}


@pytest.mark.parametrize(("text", "seconds"), TIMES.items())
def test_a_time_is_read_in_every_form_that_can_be_stored(text, seconds):
    assert parse_time(text) == seconds


DURATIONS = {"1s" * 500: 500, "0" * 200 + "1h": 3600, f"-{2**63}ns": -(2**63) / 10**9}


@pytest.mark.parametrize(("text", "seconds"), DURATIONS.items(), ids=[t[:9] for t in DURATIONS])
def test_a_duration_may_be_as_long_as_in_go(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", [f"{2**63}ns", "9" * 2_000_000 + "h"], ids=["by one", "by far"])
def test_a_duration_that_overflows_in_go_is_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(text)


@repeatable
@given(st.floats())
def test_any_number_is_written_as_a_time_and_a_duration_that_read_back(seconds):
    time, duration = parse_time(format_time(seconds)), parse_duration(format_duration(seconds))
    assert abs(time) < 3e11
    if abs(seconds) < 9e9:
        assert (time, duration) == (int(seconds), pytest.approx(seconds, abs=1e-9))


@pytest.mark.parametrize("delay", [math.inf, math.nan, 1e300])
def test_a_deadline_that_never_comes_does_not_hide_a_near_one(delay):
    async def next_key():
        queue = WorkQueue(2, 2)
        queue.add_after(("n", "never"), delay)
        queue.add_after(("n", "soon"), delay)
        queue.add_after(("n", "soon"), 0.01)
        return await asyncio.wait_for(queue.get(), 30), len(queue)

    assert uvloop.run(next_key()) == (("n", "soon"), 0)


def test_a_count_that_outgrows_its_field_is_stored_as_the_largest():
    assert Status().but(seconds_run=2**40).dump()["secondsRun"] == 2**31 - 1


def config_map(text):
    return resource("v1", "ConfigMap", "c", data={CONFIG_KEY: text})


_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
)


@pytest.mark.parametrize("read", [config_from_config_map, kueue_config_from])
@pytest.mark.parametrize(
    "text",
    [_BOMB, "a: !!bool x", "a: !!int ''", "a: 2025-13-01", "[" * 5000, "a: " + "9" * 5000],
    ids=lambda text: text[:12],
)
def test_yaml_that_cannot_be_loaded_is_an_invalid_config(read, text):
    with pytest.raises(ConfigError, match="ConfigMap c"):
        read(config_map(text))


in_yaml = anything | st.sampled_from((math.inf, -math.inf, math.nan, 10**400, "\ud800"))
OURS = Config().dump()
KUEUES = {
    "integrations": {"frameworks": ["a"], "externalFrameworks": ["b"], "labelKeysToCopy": ["c"]},
    "managedJobsNamespaceSelector": {
        "matchLabels": {},
        "matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}],
    },
    "waitForPodsReady": {"enable": True, "timeout": "5m"},
    "multiKueue": {"workerLostTimeout": "5m", "externalFrameworks": [{"name": "b"}]},
    "featureGates": {"Gate": True},
}


def edited(data, document):
    whole = {"metadata": {}} | document
    path, value = data.draw(changes(whole, lambda old: in_yaml))
    return config_map(yaml.safe_dump(changed(whole, whole, path, value)))


@repeatable
@given(st.data())
def test_any_value_in_our_config_is_refused_or_usable(data):
    try:
        config, _ = config_from_config_map(edited(data, OURS))
    except ConfigError:
        return
    assert config.dump().keys() == OURS.keys()
    assert math.isfinite(policy_of({}, config.appwrapper).longest_stop)


@repeatable
@given(st.data())
def test_any_value_in_kueues_config_leaves_it_usable(data):
    config = kueue_config_from(edited(data, KUEUES))
    assert config.manages({"a": "2"}) in (True, False)
    assert math.isfinite(config.worker_lost_timeout)
