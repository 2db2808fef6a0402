"""What the webhooks make of a queue's time limits."""

import base64

import jsonpatch
import orjson
import pytest

from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import A, ours, wrapper
from tests.unit.operator.test_webhooks import Cluster, ask, webhooks
from tests.unit.situations import conditions


class Limited(Cluster):
    """Each queue has a maximum of an hour, and uses MultiKueue's check."""

    async def get(self, resource, namespace, name):
        self._ask(resource.plural)
        checks = {"admissionChecks": [{"name": "workers"}]}
        return {
            "kind": resource.kind,
            "metadata": {"name": name, "annotations": ours(maxTimeLimit="1h")},
            "spec": {"clusterQueue": "gpus", "admissionChecksStrategy": checks},
        }


ADMITTED = {"status": {"conditions": conditions(QuotaReserved="Resuming")}}
EDITS = {
    "up to the maximum": ({"timeLimit": "1m"}, {"timeLimit": "1h"}, ADMITTED, True),
    "beyond it": ({"timeLimit": "1m"}, {"timeLimit": "61m"}, ADMITTED, False),
    "an older request blocks no hold": (
        {"timeLimit": "9h"},
        {"timeLimit": "9h", "hold": "true"},
        ADMITTED,
        True,
    ),
    "one that runs may shorten it": ({"timeLimit": "9h"}, {"timeLimit": "5h"}, ADMITTED, True),
    "one that waits must come within it": ({"timeLimit": "9h"}, {"timeLimit": "5h"}, {}, False),
}


@pytest.mark.parametrize(("old", "new", "status", "allowed"), EDITS.values(), ids=EDITS)
def test_an_edit(old, new, status, allowed):
    validate = webhooks(Limited())["validate"]

    assert ask(validate, wrapper(**new) | status, wrapper(**old) | status)["allowed"] is allowed


def test_a_queue_that_cannot_be_read_leaves_an_edit_to_the_reconciler():
    validate = webhooks(Limited("localqueues"))["validate"]

    assert ask(validate, wrapper(timeLimit="9h"), wrapper())["allowed"]


CARRIED = '{"timeLimitSeconds":3600,"maxTimeLimitSeconds":3600}'


@pytest.mark.parametrize("given", [{}, {"carried": '{"timeLimitSeconds":9}'}, {"carried": CARRIED}])
def test_a_new_one_on_a_manager_carries_its_limits_whatever_its_author_wrote(given):
    manifest, kueue = wrapper(**given), KueueSettings(multikueue_checks=frozenset({"workers"}))

    response = ask(webhooks(Limited(), kueue=kueue)["default"], manifest)

    stored = jsonpatch.apply_patch(manifest, orjson.loads(base64.b64decode(response["patch"])))
    assert stored["metadata"]["annotations"] == {A + "carried": CARRIED}
