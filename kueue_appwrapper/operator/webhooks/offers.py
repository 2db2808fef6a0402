"""The webhook for the Workloads that a MultiKueue manager offers to this cluster.

MultiKueue finds a Workload's copy by the AppWrapper's name alone. It would take any AppWrapper of
that name for the copy, give its status to the manager, and create no other. So the offer is refused
until the name is free. MultiKueue repeats it, and another worker may take it meanwhile.
"""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.findings import error
from kueue_appwrapper.k8s.manifest import dig, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.operator.webhooks.server import Webhook
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer

_READS_AT_ONCE = 16


def offer_webhook(client: ApiClient) -> Webhook:
    client = client.variant(tries=2, timeout=2, concurrency=_READS_AT_ONCE)

    async def check(request: AdmissionRequest) -> Answer:
        if dig(request.new, "spec", "active") is False:
            # MultiKueue would make a copy here, and take its status for a stop on the real worker.
            return Answer([error("spec.active", "a deactivated Workload cannot be offered")])
        name = text_at(request.new, "metadata", "annotations", keys.OWNER_NAME)
        if name and await client.get(APPWRAPPERS, request.namespace, name):
            problem = f"this worker still has an AppWrapper {name}, which is not this one's copy"
            return Answer([error(f"metadata.annotations[{keys.OWNER_NAME}]", problem)])
        return Answer()

    return Webhook("offer", "/validate-kueue-x-k8s-io-v1beta2-workload", check)
