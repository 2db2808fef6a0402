"""The defaulting and validating webhooks for AppWrappers.

They use concurrent live reads, because a cache would miss a namespace or queue that the same
`kubectl apply` has just created.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.k8s.manifest import map_at, maps_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import (
    CLUSTER_QUEUES,
    LOCAL_QUEUES,
    NAMESPACES,
    WORKLOAD_PRIORITIES,
    WORKLOADS,
)
from kueue_appwrapper.kube.reviews import user_may
from kueue_appwrapper.operator import queue_limits
from kueue_appwrapper.operator.webhooks.creation import CreationChecks
from kueue_appwrapper.operator.webhooks.server import Webhook
from kueue_appwrapper.validation.access import right_to_dispatch, right_to_write_status
from kueue_appwrapper.validation.defaults import (
    DEFAULT_PRIORITY,
    NamespaceFacts,
    asked_queue,
    defaults,
    queue_of,
)
from kueue_appwrapper.validation.dispatch import (
    edits_lost_on_a_copy,
    mark_refused,
    refusal_of,
)
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer
from kueue_appwrapper.validation.limits import MAX_BYTES, check_limits, stored_bytes
from kueue_appwrapper.validation.reapplying import is_from_a_manifest, keep_admission_apart
from kueue_appwrapper.validation.reserved import (
    claims_to_be_a_copy,
    drop_reserved,
    keep_reserved,
)
from kueue_appwrapper.validation.update import check_privileged_edits, check_update, is_rerun
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.view import workload_of

_PATH = "workload-codeflare-dev-v1beta2-appwrapper"
_NAME_LABEL = "kubernetes.io/metadata.name"
_READS_AT_ONCE = 16


class WrapperWebhooks:
    def __init__(
        self,
        client: ApiClient,
        config: Callable[[], AppWrapperConfig],
        kueue: Callable[[], KueueSettings],
    ) -> None:
        # Both tries must fit into the time that we have for an answer.
        self._client = client.variant(tries=2, timeout=3, concurrency=_READS_AT_ONCE)
        self._config = config
        self._kueue = kueue
        self._creation = CreationChecks(self._client, config)

    def webhooks(self) -> list[Webhook]:
        return [
            Webhook("default", f"/mutate-{_PATH}", self._default),
            Webhook("validate", f"/validate-{_PATH}", self._validate),
        ]

    async def _default(self, request: AdmissionRequest) -> Answer:
        if request.operation != "CREATE":
            admission = Answer(patch=keep_admission_apart(request))
            if is_from_a_manifest(request):
                return keep_reserved(request.old, request.new).then(admission)
            return admission
        if stored_bytes(request.new) > 2 * MAX_BYTES and (refusal := check_limits(request.new)):
            # Kueue's webhook comes before our validation, and fails on a request of this size.
            return Answer([refusal])
        namespace = request.namespace
        queue = asked_queue(request.new) or self._config().default_queue_name
        around = replace(
            await self._namespace_facts(namespace, find_queue=not queue),
            dispatches=await self._dispatches(namespace, queue or keys.DEFAULT_QUEUE),
            has_default_priority=await self._has_default_priority(),
        )
        by_a_manager = claims_to_be_a_copy(request.new) and await user_may(
            self._client, request.user, right_to_dispatch(request.namespace)
        )
        answer = drop_reserved(request.new, by_a_manager).then(
            defaults(request.new, request.user, self._config(), self._kueue(), around)
        )
        if by_a_manager:
            findings = await self._creation.check(request, self._kueue())
            return answer.then(mark_refused(request.new, findings))
        if around.dispatches:
            named = queue or keys.DEFAULT_QUEUE
            carrying = await queue_limits.for_the_worker(
                self._client, namespace, named, request.new
            )
            return answer.then(carrying)
        return answer

    async def _validate(self, request: AdmissionRequest) -> Answer:
        if request.operation == "CREATE":
            if refusal_of(outline_of(request.new)):
                return Answer()
            return Answer(await self._creation.check(request, self._kueue()))
        if request.operation == "UPDATE":
            findings = await self._check_update(request)
            findings += await self._check_privileged_edits(request)
            findings += await queue_limits.check_edit(
                self._client, request, self._config(), self._kueue()
            )
            findings += await self._check_edits_of_a_dispatched(request)
            if is_rerun(request.old, request.new):
                findings += await self._creation.check_rerun(request, self._kueue())
            return Answer(findings)
        return Answer()

    async def _check_update(self, request: AdmissionRequest) -> list[Finding]:
        """Check an edit. Only a new queue needs a request, so an outage blocks no deletion."""
        old, new, namespace = request.old, request.new, request.namespace
        if queue_of(new) or not queue_of(old):
            return list(check_update(old, new))
        around = await self._namespace_facts(namespace, find_queue=True)
        default_queue = self._kueue().default_queue(
            self._config().default_queue_name, around.labels, around.has_default_queue
        )
        return list(check_update(old, new, default_queue))

    async def _check_privileged_edits(self, request: AdmissionRequest) -> list[Finding]:
        """Return an error for each edit that needs a right which the user lacks."""
        errors = list(check_privileged_edits(request.old, request.new, request.user))
        right = right_to_write_status(request.namespace, text_at(request.old, "metadata", "name"))
        return [] if not errors or await user_may(self._client, request.user, right) else errors

    async def _check_edits_of_a_dispatched(self, request: AdmissionRequest) -> list[Finding]:
        """Refuse what a copy would miss. The Workload tells, because the status lags behind it."""
        if not (errors := edits_lost_on_a_copy(request.old, request.new)):
            return []
        own = f"{keys.JOB_UID_LABEL}={text_at(request.old, 'metadata', 'uid')}"
        found = map(workload_of, await self._client.list(WORKLOADS, request.namespace, labels=own))
        return errors if any(w.reserved and w.active and not w.finished for w in found) else []

    async def _namespace_facts(self, namespace: str, *, find_queue: bool) -> NamespaceFacts:
        if not find_queue:
            return NamespaceFacts(await self._labels_of(namespace))
        labels, queue = await asyncio.gather(
            self._labels_of(namespace),
            self._client.get(LOCAL_QUEUES, namespace, keys.DEFAULT_QUEUE),
        )
        return NamespaceFacts(labels, has_default_queue=queue is not None)

    async def _dispatches(self, namespace: str, queue: str) -> bool:
        """Return whether the queue sends its Workloads to MultiKueue's workers."""
        if not (kueue := self._kueue()).multikueue_checks:
            return False
        local = await self._client.get(LOCAL_QUEUES, namespace, queue)
        behind = text_at(local, "spec", "clusterQueue")
        return kueue.dispatches(await self._client.get(CLUSTER_QUEUES, "", behind))

    async def _has_default_priority(self) -> bool:
        if not self._kueue().has(Feature.DEFAULT_PRIORITY):
            return False
        return await self._client.get(WORKLOAD_PRIORITIES, "", DEFAULT_PRIORITY) is not None

    async def _labels_of(self, namespace: str) -> Mapping[str, str]:
        """Return the namespace's labels, with no read if Kueue selects only by name."""
        selector = self._kueue().config.namespace_selector
        expressions = maps_at(selector, "matchExpressions")
        used = [*map_at(selector, "matchLabels"), *(each.get("key") for each in expressions)]
        if all(key == _NAME_LABEL for key in used):
            return {_NAME_LABEL: namespace}
        return map_at(await self._client.get(NAMESPACES, "", namespace), "metadata", "labels")
