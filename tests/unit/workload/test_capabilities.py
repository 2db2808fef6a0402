"""What a Kueue can do, told from its CRD, its command line and its config."""

from dataclasses import replace

import pytest
import yaml

from kueue_appwrapper.workload.amend import PodDefaults, amendments
from kueue_appwrapper.workload.capabilities import Feature, capabilities_of, flags_of
from kueue_appwrapper.workload.kueue import CONFIG_KEY, KueueSettings, read_kueue_config
from tests.builders import container, job, template, wrapper
from tests.unit.situations import waiting, with_workload

DRA, SLICES, PRIORITY = Feature.DRA, Feature.SLICES, Feature.DEFAULT_PRIORITY
EXTENDED = Feature.DRA_EXTENDED_RESOURCES
SCHEMAS = {17: (8, {}), 18: (10, {}), 19: (18, {}), 20: (18, {"minimum": 1})}


def kueue(minor, gates=None, args=(), mounts="config", older=True):
    limit, size = SCHEMAS[minor]
    request = {"topologyRequest": {"properties": {"podSetSliceSize": size}}}
    pod_sets = {"maxItems": limit, "items": {"properties": request}}
    schema = {"properties": {"spec": {"properties": {"podSets": pod_sets}}}}
    crd = {"spec": {"versions": [{"name": "v1beta2", "schema": {"openAPIV3Schema": schema}}]}}
    crd["spec"]["versions"].append({"name": "v1beta1", "served": older})
    pod = {"volumes": [{"configMap": {"name": mounts}}], "containers": [{"args": list(args)}]}
    flags = flags_of({"spec": {"template": {"spec": pod}}}, "config")
    config = read_kueue_config({"data": {CONFIG_KEY: yaml.safe_dump({"featureGates": gates})}})
    return KueueSettings(config=config, capabilities=replace(capabilities_of(crd), flags=flags))


FEATURES = {
    "0.17 has none by default": (kueue(17), set()),
    "0.18 has claims and slices": (kueue(18), {DRA, SLICES}),
    "0.19 adds extended resources": (kueue(19), {DRA, SLICES, EXTENDED}),
    "0.20 adds the default priority": (kueue(20), {DRA, SLICES, EXTENDED, PRIORITY}),
    "an older name counts": (kueue(17, {"DynamicResourceAllocation": True}), {DRA}),
    "the config turns a default off": (kueue(18, {SLICES.value: False}), {DRA}),
    "Helm's flag turns gates on and off": (
        kueue(18, args=[f"--feature-gates={PRIORITY}=true,{DRA}=false"]),
        {SLICES, PRIORITY},
    ),
    "the flag's value may be the next word": (
        kueue(17, args=["-feature-gates", f"{SLICES}=True,", "--zap-log-level=2"]),
        {SLICES},
    ),
    "another program's flag does not count": (
        kueue(17, args=[f"--feature-gates={SLICES}=true"], mounts="other"),
        set(),
    ),
}


@pytest.mark.parametrize(("settings", "on"), FEATURES.values(), ids=FEATURES)
def test_which_features_are_on(settings, on):
    assert set(filter(settings.has, Feature)) == on


@pytest.mark.parametrize(
    ("settings", "limit", "timeout"),
    [
        (kueue(17), 8, None),
        (kueue(18), 10, None),
        (kueue(19), 18, 1800),
        (kueue(20, args=["--feature-gates=DisableWaitForPodsReady=true"]), 18, None),
    ],
)
def test_the_limits_of_each_release(settings, limit, timeout):
    assert (settings.capabilities.max_pod_sets, settings.pods_ready_timeout) == (limit, timeout)


@pytest.mark.parametrize(
    ("settings", "overhead"),
    [(kueue(19), {"cpu": 2}), (kueue(20), {"cpu": 2}), (kueue(20, older=False), {})],
    ids=["0.19", "an early build of 0.20", "0.20"],
)
def test_a_limit_is_made_up_for_only_where_a_limit_range_hides_it(settings, overhead):
    pods = template(containers=[container(resources={"limits": {"cpu": "3"}})])
    observed = with_workload(waiting(wrapper("w", job(pods=pods))))
    limits = {"spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "1"}}]}}
    defaults = PodDefaults.of([limits], (), settings.capabilities)

    (amendment,) = amendments(observed.workload, observed.plan, defaults)

    assert amendment.extras.overhead == overhead
