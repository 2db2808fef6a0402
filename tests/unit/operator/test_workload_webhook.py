"""The webhook for Kueue's own Workloads, with a stand-in for the API server."""

import asyncio

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.operator.webhooks.workloads import workload_webhooks
from kueue_appwrapper.validation.exchange import AdmissionRequest
from tests.builders import wrapper
from tests.patches import patched
from tests.unit.situations import waiting
from tests.unit.workload.test_amend import BUILTIN, made_by_kueue


class OneWrapper:
    """Answers no list, and so none of LimitRanges."""

    def __init__(self, manifest):
        self._manifest = manifest

    def variant(self, **rules):
        return self

    async def get(self, resource, namespace, name):
        return self._manifest


def test_an_appwrapper_that_cannot_be_read_in_full_gets_its_workload():
    observed = waiting(wrapper("w"), BUILTIN)
    stored = observed.wrapper.dump() | {"status": {"resettingCount": "many"}}
    made = made_by_kueue(observed)
    amend, _ = workload_webhooks(OneWrapper(stored), AppWrapperConfig, lambda: BUILTIN)

    answer = asyncio.run(amend.answer(AdmissionRequest("CREATE", "team", User.of({}), made, {})))

    assert answer.allowed
    assert patched(made, answer.patch)["spec"]["podSets"][0]["name"] == "w-0"
