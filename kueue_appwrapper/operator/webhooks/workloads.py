"""The webhooks for the Workloads that Kueue makes for AppWrappers, or for their pods."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import error
from kueue_appwrapper.api.status import JUDGED_PHASES
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.lineage import Lineage
from kueue_appwrapper.kube.resources import APPWRAPPERS, LIMIT_RANGES, RUNTIME_CLASSES
from kueue_appwrapper.operator.queue_coverage import read_coverage
from kueue_appwrapper.operator.webhooks.server import Webhook
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.validation.workloads import amend_workload, clear_reclaimed
from kueue_appwrapper.workload.amend import PodDefaults, depends_on_defaults, runtime_classes
from kueue_appwrapper.workload.coverage import as_covered
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.second_queueing import NO_QUEUE
from kueue_appwrapper.workload.view import Workload, workload_of

_PATH = "/mutate-kueue-x-k8s-io-v1beta2-workload"
_READS_AT_ONCE = 16


def workload_webhooks(
    client: ApiClient, config: Callable[[], AppWrapperConfig], kueue: Callable[[], KueueSettings]
) -> list[Webhook]:
    client = client.variant(tries=2, timeout=2, concurrency=_READS_AT_ONCE)

    async def amend(request: AdmissionRequest) -> Answer:
        workload = workload_of(request.new)
        if (owner := workload.wrapper) is None:
            return await keep_from_admission(request.namespace, workload)
        manifest = await client.get(APPWRAPPERS, request.namespace, owner.name)
        if manifest is None or manifest["metadata"]["uid"] != owner.uid:
            return Answer([error("metadata.ownerReferences", f"{owner} no longer exists")])
        wrapper = read_wrapper(manifest)
        if not wrapper.is_managed:
            return Answer()
        # Kueue has made this Workload, whichever mode the operator has started in.
        reviewed = review(wrapper, config(), replace(kueue(), mode=Mode.BUILTIN))
        plan, namespace = reviewed.plan, request.namespace
        defaults, covered = await asyncio.gather(
            pod_defaults(plan, namespace), read_coverage(client, plan, namespace, wrapper.queue)
        )
        reviewed = replace(reviewed, plan=as_covered(plan, covered, (), wrapper.status))
        return amend_workload(request, wrapper, reviewed, defaults)

    async def keep_from_admission(namespace: str, workload: Workload) -> Answer:
        """Keep a second Workload for wrapped pods out of every queue, until they are taken back."""
        name, job = workload.names_wrapper, workload.made_for
        if not (job and is_object_name(name)):
            return Answer()
        manifest = await client.get(APPWRAPPERS, namespace, name)
        wrapper = read_wrapper(manifest) if manifest else None
        runs = wrapper and wrapper.queue and wrapper.status.phase in JUDGED_PHASES
        if wrapper and runs and await Lineage(client).paid_by(wrapper, job):
            return Answer(patch=[put("/spec/queueName", NO_QUEUE)])
        return Answer()

    async def pod_defaults(plan: Plan, namespace: str) -> PodDefaults:
        if not depends_on_defaults(plan):
            return PodDefaults()
        limit_ranges, classes = await asyncio.gather(
            client.list(LIMIT_RANGES, namespace),
            asyncio.gather(*(client.get(RUNTIME_CLASSES, "", n) for n in runtime_classes(plan))),
        )
        return PodDefaults.of(limit_ranges, filter(None, classes), kueue().capabilities)

    async def release(request: AdmissionRequest) -> Answer:
        return clear_reclaimed(request)

    return [
        Webhook("workload", _PATH, amend),
        Webhook("workload-release", f"{_PATH}-status", release),
    ]
