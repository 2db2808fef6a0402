"""Reads the objects that an AppWrapper refers to."""

import asyncio
import logging
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import ENDED_PHASES, JUDGED_PHASES, WAITING_PHASES, Phase
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.workers import CannotAskError, workload_on
from kueue_appwrapper.lifecycle.drivers import may_be_between_stages
from kueue_appwrapper.lifecycle.health.disruption import unusable_hosts
from kueue_appwrapper.lifecycle.model import Lookups, Observed
from kueue_appwrapper.operator.gang_choice import GangChooser
from kueue_appwrapper.operator.pod_templates import read_pod_templates, resource_of
from kueue_appwrapper.operator.queue_coverage import read_coverage
from kueue_appwrapper.operator.wrappers import obstacles
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.plan.claims import copy_names
from kueue_appwrapper.plan.references import (
    is_read_by_a_controller,
    referenced_templates,
    release_keys,
)
from kueue_appwrapper.workload.admitted import flavor_names
from kueue_appwrapper.workload.amend import PodDefaults, runtime_classes
from kueue_appwrapper.workload.claims import templates_to_read
from kueue_appwrapper.workload.compose import Priority, pod_priority, wanted_priority
from kueue_appwrapper.workload.offer import Answer, answer_of
from kueue_appwrapper.workload.second_queueing import hidden_components
from kueue_appwrapper.workload.topology import assigned_hosts
from kueue_appwrapper.workload.view import workload_of

log = logging.getLogger(__name__)


class LookupReader:
    """A cache hit is trusted. A miss is checked by a live read, since the object may be new."""

    def __init__(self, client: ApiClient, caches: Caches) -> None:
        self._client, self._caches = client, caches
        self._gangs = GangChooser(client)

    async def pod_templates(self, wrapper: AppWrapper) -> dict[str, Manifest]:
        """Return the referenced templates. Only those that a controller reads are read again."""
        stored = dict(wrapper.status.pod_templates or {})
        if wrapper.status.phase not in WAITING_PHASES:
            return stored
        stored = {key: each for key, each in stored.items() if not is_read_by_a_controller(key)}
        unread = [key for key in referenced_templates(wrapper) if key not in stored]
        for key in unread:
            if resource := await resource_of(self._client, key):
                self._caches.watch_pod_templates(resource)
        unread += release_keys(wrapper)
        found = await read_pod_templates(self._client, wrapper.metadata.namespace, unread)
        return stored | {key: each for key, each in found.items() if each is not None}

    async def _edited_template(self, observed: Observed) -> str:
        """Return the key of a template that was edited before the pods made from it had all run."""
        status, stored = observed.status, observed.status.pod_templates or {}
        has_run = status.phase == Phase.RUNNING and status.has_been_ready
        if has_run or status.phase in WAITING_PHASES:
            return ""
        namespace, shared = (
            observed.wrapper.metadata.namespace,
            filter(is_read_by_a_controller, stored),
        )
        found = await read_pod_templates(self._client, namespace, shared)
        return next((key for key, now in found.items() if now not in (None, stored[key])), "")

    def _unusable_hosts(self, observed: Observed) -> dict[str, bool] | None:
        hosts = assigned_hosts(observed.workload.assignments) if observed.workload else None
        nodes = self._caches.nodes
        return unusable_hosts(observed, hosts, nodes) if hosts and nodes and nodes.trusted else None

    async def look_up(
        self, observed: Observed, templates: dict[str, Manifest], live: bool
    ) -> Lookups:
        wrapper, caches = observed.wrapper, self._caches
        namespace, phase = wrapper.metadata.namespace, wrapper.status.phase
        labels = caches.namespaces.get("", namespace)
        if labels is None:
            found = await self._client.get(resources.NAMESPACES, "", namespace)
            labels = map_at(found, "metadata", "labels")
        lookups = Lookups(namespace_labels=labels, pod_templates=templates)
        if not observed.way.runs_here and (workers := observed.queueing.workers_to_ask):
            answers = await asyncio.gather(*(self._ask(observed, worker) for worker in workers))
            lookups = replace(lookups, answers=dict(zip(workers, answers, strict=True)))
        others_wait = caches.queues.others_wait_for(observed)
        is_over = wrapper.metadata.deletion_timestamp or phase in ENDED_PHASES
        named = set() if is_over else templates_to_read(observed.plan)
        copies = {*copy_names(observed.review.plan, wrapper.metadata.uid).values()}
        claimed = await caches.claim_templates.read((namespace, wrapper.label), named, copies, live)
        lookups = replace(lookups, claim_templates=claimed)
        if is_over:
            return lookups
        limits = await caches.queues.limits_for(observed)
        lookups = replace(lookups, time_limits=limits, others_wait=others_wait)
        if observed.fault:
            return lookups
        if observed.way.kueue_reads_status and phase != Phase.RUNNING:
            lookups = replace(lookups, pod_defaults=await self._pod_defaults(observed))
        observed = replace(observed, lookups=lookups)
        lookups = await self._with_priority(observed, lookups, live)
        if observed.queueing.on_a_worker:
            return lookups
        edited = await self._edited_template(observed)
        hosts = None if phase == Phase.RUNNING else self._unusable_hosts(observed)
        lookups = replace(lookups, edited_template=edited, unusable_hosts=hosts)
        if phase in WAITING_PHASES:
            lookups = await self._with_queueing(observed, lookups, live)
        if (candidates := observed.review.candidates) and phase in (
            *WAITING_PHASES,
            Phase.RESETTING,
        ):
            offers = ((gang.scheduler, gang.settings) for gang in candidates.gangs)
            chosen = await self._gangs.first_usable(offers, namespace, observed.config.pod_group)
            lookups = replace(lookups, automatic_gang=candidates.of(chosen))
        makes_pods = any(component.also_creates for component in observed.plan.components)
        if makes_pods or phase in (*WAITING_PHASES, Phase.RESUMING):
            lookups = await self._with_admission(observed, lookups)
        judges = live and phase in JUDGED_PHASES
        may_fit = judges and phase == Phase.RUNNING and caches.nodes is not None
        idle = judges and may_be_between_stages(observed)
        return replace(
            lookups,
            nodes_could_hold_it=may_fit
            and await obstacles.nodes_could_hold(self._client, observed),
            pod_refusal=await obstacles.resource_quota_refusal(self._client, observed, live),
            pods_are_blocked=idle and await obstacles.pods_are_blocked(self._client, namespace),
            gang_objection=await obstacles.gang_objection(self._client, observed),
        )

    async def _find(
        self, informer: Informer[Manifest], namespace: str, name: str, live: bool = True
    ) -> Manifest | None:
        found = informer.get(namespace, name)
        return await informer.peek(namespace, name) if found is None and live else found

    async def _pod_defaults(self, observed: Observed) -> PodDefaults:
        caches, names = self._caches, runtime_classes(observed.plan)
        classes = [await self._find(caches.runtime_classes, "", name) for name in names]
        limit_ranges = caches.limit_ranges.in_namespace(observed.wrapper.metadata.namespace)
        return PodDefaults.of(limit_ranges, filter(None, classes), observed.kueue.capabilities)

    async def _with_priority(self, observed: Observed, lookups: Lookups, live: bool) -> Lookups:
        caches, wanted = self._caches, wanted_priority(observed.wrapper, observed.plan)
        if wanted is None:
            return replace(lookups, priority=self._default_priority())
        is_kueue_class = wanted.group == keys.KUEUE_GROUP
        informer = caches.workload_priorities if is_kueue_class else caches.pod_priorities
        found = await self._find(informer, "", wanted.name, live)
        if found is None:
            return replace(lookups, missing_priority=wanted)
        return replace(lookups, priority=replace(wanted, value=found.get("value", 0)))

    def _default_priority(self) -> Priority | None:
        defaults = [c for c in self._caches.pod_priorities if c.get("globalDefault")]
        lowest = min(defaults, key=lambda found: found.get("value", 0), default=None)
        return pod_priority(lowest["metadata"]["name"], lowest.get("value", 0)) if lowest else None

    async def _with_queueing(self, observed: Observed, lookups: Lookups, live: bool) -> Lookups:
        wrapper, caches = observed.wrapper, self._caches
        namespace = wrapper.metadata.namespace
        if not wrapper.queue:
            queue = await self._find(caches.default_queues, namespace, keys.DEFAULT_QUEUE, live)
            lookups = replace(lookups, has_default_queue=queue is not None)
        if observed.workload and observed.workload.offered_to:
            lookups = replace(lookups, neighbours=caches.workloads.in_namespace(namespace))
        if not wrapper.prebuilt_name:
            covered = await read_coverage(self._client, observed.plan, namespace, wrapper.queue)
            lookups = replace(lookups, covered_resources=covered)
        if name := observed.queueing.workload_to_adopt:
            found = await self._client.get(resources.WORKLOADS, namespace, name)
            lookups = replace(lookups, workload_to_adopt=workload_of(found) if found else None)
        return lookups

    async def _ask(self, observed: Observed, worker: str) -> Answer:
        assert observed.workload
        place = observed.workload.namespace, observed.workload.ref.name
        try:
            found = await workload_on(self._client, observed.kueue.namespace, worker, *place)
        except CannotAskError as why:
            log.info("cannot ask %s: %s", worker, why)
            return Answer("", known=False)
        return answer_of(salvage(workload_of, found)[0] if found else None, observed.now)

    async def _with_admission(self, observed: Observed, lookups: Lookups) -> Lookups:
        workload, caches = observed.workload, self._caches
        flavors = {
            name: spec
            for name in (flavor_names(workload) if workload else ())
            if (spec := await self._find(caches.flavors, "", name)) is not None
        }
        if hidden_components(observed.plan, observed.kueue.config):
            namespace = observed.wrapper.metadata.namespace
            admitted = bool(workload and workload.admitted)
            queue = await self._find(caches.default_queues, namespace, keys.DEFAULT_QUEUE, admitted)
            lookups = replace(lookups, has_default_queue=queue is not None)
        return replace(lookups, flavors=flavors)
