"""The webhooks for pods. Only `auto` makes API requests, and few, so they delay no pod."""

from collections.abc import Callable

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.operator.gang_choice import GangChooser
from kueue_appwrapper.operator.webhooks.server import Webhook
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer
from kueue_appwrapper.validation.pod_gangs import join_gang, set_scheduling_group


def pod_webhook(client: ApiClient, config: Callable[[], AppWrapperConfig]) -> Webhook:
    chooser = GangChooser(client)

    async def answer(request: AdmissionRequest) -> Answer:
        if request.operation != "CREATE":
            return Answer()
        pod, gangs = request.new, config().pod_group
        return join_gang(pod, gangs, await chooser.for_pod(pod, request.namespace, gangs))

    return Webhook("pod-gangs", "/mutate--v1-pod", answer)


def member_webhook() -> Webhook:
    async def answer(request: AdmissionRequest) -> Answer:
        return set_scheduling_group(request.new)

    return Webhook("gang-members", "/mutate--v1-pod-scheduling-group", answer)
