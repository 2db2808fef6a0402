"""Kueue's annotation for a Workload's own `waitForPodsReady`."""

from dataclasses import replace

import pytest
import yaml

from kueue_appwrapper.api.keys import WAIT_FOR_PODS_READY as KEY
from kueue_appwrapper.workload.capabilities import Capabilities, Feature
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.kueue import CONFIG_KEY, KueueSettings, read_kueue_config
from tests.builders import job, wrapper
from tests.commands import run
from tests.unit import situations as s

AN_HOUR = '{"timeoutSeconds": 3600}'


def kueue(on=True, **waiting):
    config = {
        "featureGates": {Feature.OWN_PODS_READY_TIMEOUT.value: on},
        "waitForPodsReady": waiting,
    }
    read = read_kueue_config({"data": {CONFIG_KEY: yaml.safe_dump(config)}})
    return KueueSettings(config=read, capabilities=Capabilities(release=(0, 20)))


def asking(value, **annotations):
    made = wrapper("w", **annotations)
    made["metadata"]["annotations"] |= {KEY: value} if value else {}
    return made


SLOW = {"warmupGracePeriodDuration": "45m"}
CASES = {
    "it makes room for a long warm-up": (asking(AN_HOUR, **SLOW), kueue(), None),
    "a long warm-up without it is told of it": (asking("", **SLOW), kueue(), ("warning", KEY)),
    "a Kueue without the gate": (asking(AN_HOUR), kueue(on=False), ("warning", "ignores it")),
    "above the admin's limit": (asking(AN_HOUR), kueue(maxTimeoutOnWorkload="9m"), ("error", "9m")),
    "above the default limit": (asking('{"timeoutSeconds": 7201}'), kueue(), ("error", "2h")),
    **{
        bad: (asking(bad), kueue(), ("error", "expected JSON"))
        for bad in ("1h", "[]", '{"timeoutSeconds": 0}', '{"recoveryTimeoutSeconds": 1}')
    },
}


@pytest.mark.parametrize(("manifest", "settings", "expected"), CASES.values(), ids=CASES)
def test_it_is_checked_as_kueue_checks_a_bare_job(manifest, settings, expected):
    findings = s.reviewed(manifest, settings).findings

    assert [(f.severity.value, expected[1] in f.message) for f in findings] == (
        [(expected[0], True)] if expected else []
    )


def test_the_workload_has_it_and_follows_it_while_it_waits():
    observed = s.waiting(asking(AN_HOUR), kueue())
    annotations = compose_workload(observed.wrapper, observed.plan, None)["metadata"]["annotations"]
    observed = s.with_workload(observed, admitted=False)
    observed = s.with_status(observed, observed.status.but(phase="Suspended"))
    removed = observed.wrapper.but(metadata=observed.wrapper.metadata.but(annotations={}))

    (patch,) = replace(observed, wrapper=removed).queueing.workload_writes()

    assert (annotations[KEY], observed.queueing.workload_writes()) == (AN_HOUR, [])
    assert patch.patch["metadata"]["annotations"][KEY] is None


def test_wrap_moves_it_from_the_job_to_the_appwrapper():
    bare = job()
    bare["metadata"]["annotations"] = {KEY: AN_HOUR}

    wrapped = yaml.safe_load(run("wrap", "-", "--queue", "q", stdin=yaml.safe_dump(bare)).out)

    assert wrapped["metadata"]["annotations"][KEY] == AN_HOUR
