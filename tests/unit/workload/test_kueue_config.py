"""What the operator reads from Kueue's own configuration."""

import pytest
import yaml

from kueue_appwrapper.workload.kueue import (
    CONFIG_KEY,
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
