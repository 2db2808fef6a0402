"""Validates a new AppWrapper. The checks that call the API server run concurrently."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain, starmap
from typing import TypeVar
from weakref import WeakValueDictionary

import orjson

from kueue_appwrapper.api import annotations, keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, errors_in, warning
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.gang_queues import queue_problem
from kueue_appwrapper.kube.queues import Queue, read_queue
from kueue_appwrapper.kube.resources import (
    LIMIT_RANGES,
    LOCAL_QUEUES,
    NAMESPACES,
    POD_TEMPLATES,
    PODS,
    Resource,
)
from kueue_appwrapper.operator import queue_limits
from kueue_appwrapper.operator.pod_templates import read_pod_templates
from kueue_appwrapper.operator.webhooks.rights import Rights
from kueue_appwrapper.operator.webhooks.sharing import UnderWay
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.plan.references import ref_in, referenced_templates, release_keys
from kueue_appwrapper.validation import access
from kueue_appwrapper.validation.dry_runs import DryRun, dry_runs_of, judge
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.validation.pod_security import Probe, judge_probe, probes_of
from kueue_appwrapper.validation.review import Review
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.amend import PodDefaults, check_limit_ranges, implied_requests
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.protocol import References
from kueue_appwrapper.workload.second_queueing import check_second_queueing, hidden_components

_ADVICE_SECONDS = 4.0
# Dry runs have their own concurrency limit, so that under load they delay no mandatory check.
# Each namespace gets a share of it, because another webhook can hang for one namespace's objects.
_DRY_RUNS_AT_ONCE, _DRY_RUNS_IN_A_NAMESPACE = 96, 12

T = TypeVar("T")
_Discovery = dict[tuple[str, str], Resource | None]


class CreationChecks:
    def __init__(self, client: ApiClient, config: Callable[[], AppWrapperConfig]) -> None:
        self._client = client
        self._config = config
        self._rights = Rights(client, lambda: config().user_rbac_admission_check)
        self._dry_runs = client.variant(tries=1, concurrency=_DRY_RUNS_AT_ONCE)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._probes, self._queues = UnderWay[list[str]](), UnderWay[Queue]()

    async def check(self, request: AdmissionRequest, kueue: KueueSettings) -> list[Finding]:
        checked = validate_create(request.new, self._config(), kueue)
        about_templates: list[Finding] = []
        missing = checked.review and checked.review.plan.missing_templates
        if checked.wrapper and (missing or release_keys(checked.wrapper)):
            templates, about_templates = await self._read_templates(request, checked.wrapper)
            checked = validate_create(request.new, self._config(), kueue, templates)
        findings = [*checked.findings, *about_templates]
        if checked.wrapper and checked.review:
            findings += await self._ask_cluster(
                request, checked.wrapper, checked.review, findings, kueue
            )
        return list(dict.fromkeys(findings))

    async def check_rerun(self, request: AdmissionRequest, kueue: KueueSettings) -> list[Finding]:
        """Return the errors of a rerun. A dry run would warn that its components exist."""
        metadata = map_at(request.new, "metadata") | {"managedFields": None}
        submitted = request.new | {"metadata": metadata, "status": None}
        return errors_in(await self.check(replace(request, new=submitted), kueue))

    async def _read_templates(
        self, request: AdmissionRequest, wrapper: AppWrapper
    ) -> tuple[dict[str, Manifest], list[Finding]]:
        """Read the PodTemplates only if the author may read them all, as findings quote them."""
        needs = list(access.template_needs(wrapper))
        if refusals := await self._rights.check_user(request.user, needs):
            return {}, refusals
        fields = dict.fromkeys(
            [*release_keys(wrapper), *referenced_templates(wrapper)], "spec.components"
        )
        fields |= {need.rights[0].name: need.field for need in needs}
        found = await read_pod_templates(self._client, request.namespace, fields)
        absent = "{} does not exist, so the AppWrapper will wait for it"
        return (
            {name: each for name, each in found.items() if each is not None},
            [
                warning(fields[name], absent.format(ref_in(name)))
                for name in found
                if found[name] is None
            ],
        )

    async def _ask_cluster(
        self,
        request: AdmissionRequest,
        wrapper: AppWrapper,
        review: Review,
        so_far: list[Finding],
        kueue: KueueSettings,
    ) -> list[Finding]:
        namespace, discovery = request.namespace, await self._discover(access.kinds_in(review))
        of_kinds = list(access.check_kinds(review, discovery))
        # An AppWrapper that another controller manages may run on another cluster.
        here = wrapper.is_ours
        dry_runs = dry_runs_of(wrapper, review, self._config(), so_far + of_kinds) if here else ()
        ours = access.operator_needs(review, namespace, discovery) if here else ()
        probes = probes_of(review.plan, namespace) if here and not errors_in(so_far) else ()
        # The dry runs take longest, so they start first.
        of_dry_runs, of_user, of_operator, of_queues, of_kueue = await asyncio.gather(
            _advice(
                *(self._try(dry_run, discovery, kueue) for dry_run in dry_runs),
                *starmap(self._check_pod_security, probes),
            ),
            self._rights.check_user(request.user, access.user_needs(review, namespace, discovery)),
            _advice(self._rights.check_operator(ours)),
            _advice(
                self._check_queue(namespace, wrapper, review.plan),
                self._check_gang_queue(review, namespace),
                self._check_limit_ranges(review, namespace, kueue),
            ),
            self._check_second_queueing(wrapper, review, namespace, kueue),
        )
        # A dry run uses the operator's permissions, so hide its result from an author without them.
        shown = [] if of_user else of_dry_runs
        return [*of_kinds, *of_user, *of_operator, *shown, *of_queues, *of_kueue]

    async def _discover(self, kinds: Iterable[tuple[str, str]]) -> _Discovery:
        found: _Discovery = {}

        async def find(kind: tuple[str, str]) -> None:
            with suppress(ApiError):
                found[kind] = await self._client.discover(*kind)

        await asyncio.gather(*map(find, kinds))
        return found

    async def _try(
        self, dry_run: DryRun, discovery: _Discovery, kueue: KueueSettings
    ) -> list[Finding]:
        # Indexed pods are tried as Pods, even if no component is a Pod.
        resource = PODS if dry_run.ref[:2] == PODS[:2] else discovery.get(dry_run.ref[:2])
        if resource is None:
            return []
        refusal = await self._refusal(self._dry_runs, resource, dry_run.manifest)
        return judge(dry_run, refusal, kueue.config.manage_without_queue) if refusal else []

    async def _check_pod_security(self, field: str, probe: Probe) -> list[Finding]:
        found = await self._probes.ask(orjson.dumps(probe.pod), lambda: _advice(self._probe(probe)))
        return [warning(field, problem) for problem in found]

    async def _check_queue(self, namespace: str, wrapper: AppWrapper, plan: Plan) -> list[Finding]:
        place = namespace, wrapper.queue
        queue = await self._queues.ask(place, lambda: read_queue(self._client, *place))
        return queue_limits.check_new(queue, namespace, wrapper, plan, self._config())

    async def _probe(self, probe: Probe) -> list[str]:
        listener, warnings = self._dry_runs.variant(), list[str]()
        listener.on_warning = warnings.append
        refusal = await self._refusal(listener, PODS, probe.pod)
        found = judge_probe(refusal.message if refusal else "", warnings)
        if found or refusal is None:
            return found
        await self._refusal(listener, POD_TEMPLATES, probe.pod_template)
        return judge_probe("", warnings)

    async def _refusal(
        self, client: ApiClient, resource: Resource, manifest: Manifest
    ) -> ApiError | None:
        namespace = text_at(manifest, "metadata", "namespace")
        share = self._shares.setdefault(namespace, asyncio.Semaphore(_DRY_RUNS_IN_A_NAMESPACE))
        try:
            async with share:
                await client.create(resource, manifest, dry_run=True, strict=True)
        except ApiError as refusal:
            return refusal
        return None

    async def _check_second_queueing(
        self, wrapper: AppWrapper, review: Review, namespace: str, kueue: KueueSettings
    ) -> list[Finding]:
        if not (wrapper.is_ours and hidden_components(review.plan, kueue.config)):
            return []
        found, queue = await asyncio.gather(
            self._client.get(NAMESPACES, "", namespace),
            self._client.get(LOCAL_QUEUES, namespace, keys.DEFAULT_QUEUE),
        )
        around = References(map_at(found, "metadata", "labels"), has_default_queue=bool(queue))
        return list(check_second_queueing(review.plan, kueue.config, around))

    async def _check_limit_ranges(
        self, review: Review, namespace: str, kueue: KueueSettings
    ) -> list[Finding]:
        if not (way_in(kueue.mode).kueue_reads_status and any(implied_requests(review.plan))):
            return []
        limit_ranges = await self._client.list(LIMIT_RANGES, namespace)
        defaults = PodDefaults.of(limit_ranges, (), kueue.capabilities)
        return list(check_limit_ranges(review.plan, defaults))

    async def _check_gang_queue(self, review: Review, namespace: str) -> list[Finding]:
        if not (gang := review.gang):
            return []
        objection = await queue_problem(self._client, gang.scheduler, gang.settings, namespace)
        field = annotations.GANG_QUEUE.field
        return [warning(field, f"{objection}, so no pod would start")] if objection else []


async def _advice(*checks: Awaitable[list[T]]) -> list[T]:
    """Run advisory checks. One that is slow or gets no response is skipped."""

    async def bounded(check: Awaitable[list[T]]) -> list[T]:
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_ADVICE_SECONDS):
                return await check
        return []

    return list(chain.from_iterable(await asyncio.gather(*map(bounded, checks))))
