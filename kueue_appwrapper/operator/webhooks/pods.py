"""The webhook for ordinary pods. It makes no API request, so it does not delay pod creation."""

from collections.abc import Callable

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.operator.webhooks.server import Webhook
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer
from kueue_appwrapper.validation.pod_gangs import join_gang


def pod_webhook(config: Callable[[], AppWrapperConfig]) -> Webhook:
    async def answer(request: AdmissionRequest) -> Answer:
        is_new = request.operation == "CREATE"
        return join_gang(request.new, config().pod_group) if is_new else Answer()

    return Webhook("pod-gangs", "/mutate--v1-pod", answer)
