"""What the operator reads from Kueue's own configuration."""

import pytest
import yaml

from kueue_appwrapper.workload.kueue import (
    CONFIG_KEY,
    Capabilities,
    capabilities_of,
    read_kueue_config,
)

WAITING = {
    "absent": (None, None),
    "with a timeout": ({"timeout": "90s"}, 90),
}


@pytest.mark.parametrize(("section", "seconds"), WAITING.values(), ids=WAITING)
def test_how_long_kueue_waits_for_ready_pods(section, seconds):
    config_map = {"data": {CONFIG_KEY: yaml.safe_dump({"waitForPodsReady": section})}}

    assert read_kueue_config(config_map).pods_ready_timeout == seconds


@pytest.mark.parametrize(("limit", "timeout"), [(8, None), (10, None), (18, 1800)])
def test_what_the_workload_crd_tells_of_kueue(limit, timeout):
    spec = {"spec": {"properties": {"podSets": {"maxItems": limit}}}}
    version = {"name": "v1beta2", "schema": {"openAPIV3Schema": {"properties": spec}}}

    assert capabilities_of({"spec": {"versions": [version]}}) == Capabilities(limit, timeout)
