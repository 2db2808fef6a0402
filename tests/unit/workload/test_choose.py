"""Which way of queueing an AppWrapper gets."""

import pytest

from kueue_appwrapper.workload.choose import way_for
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode
from tests.builders import job, wrapper
from tests.unit.situations import parsed

QUEUE = {"kueue.x-k8s.io/queue-name": "queue"}
PREBUILT = {"kueue.x-k8s.io/prebuilt-workload-name": "mine"}
EXTERNAL, BUILTIN = KueueSettings(Mode.EXTERNAL), KueueSettings(Mode.BUILTIN)
STRICT = KueueSettings(config=KueueConfig(manage_without_queue=True))
ELSEWHERE = KueueSettings(config=KueueConfig(namespace_selector={"matchLabels": {"a": "b"}}))
WAYS = {
    "a queue in external mode": (QUEUE, EXTERNAL, False, "External"),
    "a queue in builtin mode": (QUEUE, BUILTIN, False, "Builtin"),
    "we adopt a prebuilt Workload in external mode": (
        PREBUILT,
        EXTERNAL,
        False,
        "ExternalPrebuilt",
    ),
    "Kueue adopts it in builtin mode": (PREBUILT, BUILTIN, False, "Builtin"),
    "with no queue it is not queued": ({}, BUILTIN, False, "Unqueued"),
    "with no queue it is queued where Kueue manages every job": ({}, STRICT, False, "External"),
    "outside Kueue's namespaces it is not queued": (QUEUE, ELSEWHERE, False, "Unqueued"),
    "with a Workload it stays queued, whatever its labels": ({}, ELSEWHERE, True, "External"),
}


@pytest.mark.parametrize(("labels", "kueue", "has_workload", "want"), WAYS.values(), ids=WAYS)
def test_the_way_of_queueing(labels, kueue, has_workload, want):
    manifest = wrapper("w", job())
    manifest["metadata"]["labels"] = labels

    assert way_for(parsed(manifest), kueue, has_workload, {}).__name__ == want
