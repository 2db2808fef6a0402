"""Reads the objects that an AppWrapper refers to."""

from collections import Counter
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import ENDED_PHASES, JUDGED_PHASES, WAITING_PHASES, Phase
from kueue_appwrapper.k8s.fitting import room_on
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.lifecycle.drivers import may_be_between_stages
from kueue_appwrapper.lifecycle.health.disruption import unusable_hosts
from kueue_appwrapper.lifecycle.health.room import unplaced
from kueue_appwrapper.lifecycle.model import Lookups, Observed
from kueue_appwrapper.operator.gang_queues import queue_problem
from kueue_appwrapper.operator.pod_templates import read_pod_templates, resource_of
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.plan.references import is_read_by_a_controller, referenced_templates
from kueue_appwrapper.workload.admitted import flavor_names, is_hidden_from_kueue
from kueue_appwrapper.workload.amend import PodDefaults, runtime_classes
from kueue_appwrapper.workload.compose import Priority, pod_priority, wanted_priority
from kueue_appwrapper.workload.topology import assigned_hosts
from kueue_appwrapper.workload.view import workload_of

_POD_SET = f"{keys.KUEUE_PREFIX}podset"


class LookupReader:
    """A cache hit is trusted. A miss is checked by a live read, since the object may be new."""

    def __init__(self, client: ApiClient, caches: Caches) -> None:
        self._client, self._caches = client, caches

    async def pod_templates(self, wrapper: AppWrapper) -> dict[str, Manifest]:
        """A stored PodTemplate is never read again. What a controller reads is, until the start."""
        stored = dict(wrapper.status.pod_templates or {})
        if wrapper.status.phase not in WAITING_PHASES:
            return stored
        stored = {key: each for key, each in stored.items() if not is_read_by_a_controller(key)}
        unread = [key for key in referenced_templates(wrapper) if key not in stored]
        for key in unread:
            if resource := await resource_of(self._client, key):
                self._caches.watch_pod_templates(resource)
        found = await read_pod_templates(self._client, wrapper.metadata.namespace, unread)
        return stored | {key: each for key, each in found.items() if each is not None}

    async def _edited_template(self, seen: Observed) -> str:
        """Once its pods have run, the controller has read the object, and an edit is harmless."""
        status, stored = seen.status, seen.status.pod_templates or {}
        if status.phase in WAITING_PHASES or (
            status.phase == Phase.RUNNING and status.has_been_ready
        ):
            return ""
        namespace, shared = seen.wrapper.metadata.namespace, filter(is_read_by_a_controller, stored)
        found = await read_pod_templates(self._client, namespace, shared)
        return next((key for key, now in found.items() if now not in (None, stored[key])), "")

    def _unusable_hosts(self, seen: Observed) -> dict[str, bool] | None:
        hosts = assigned_hosts(seen.workload.assignments) if seen.workload else None
        nodes = self._caches.nodes
        return unusable_hosts(seen, hosts, nodes) if hosts and nodes and nodes.trusted else None

    async def look_up(self, seen: Observed, templates: dict[str, Manifest], live: bool) -> Lookups:
        wrapper, caches = seen.wrapper, self._caches
        namespace, phase = wrapper.metadata.namespace, wrapper.status.phase
        labels = caches.namespaces.get("", namespace)
        if labels is None:
            found = await self._client.get(resources.NAMESPACES, "", namespace)
            labels = map_at(found, "metadata", "labels")
        lookups = Lookups(namespace_labels=labels, pod_templates=templates)
        if wrapper.metadata.deletion_timestamp or phase in ENDED_PHASES or seen.fault:
            return lookups
        if seen.queueing.kueue_reads_status and phase != Phase.RUNNING:
            lookups = replace(lookups, pod_defaults=await self._pod_defaults(seen))
        seen = replace(seen, lookups=lookups)
        if seen.queueing.on_a_worker:
            return await self._with_priority(seen, lookups, live)
        edited = await self._edited_template(seen)
        hosts = None if phase == Phase.RUNNING else self._unusable_hosts(seen)
        if edited or hosts is not None:
            lookups = replace(lookups, edited_template=edited, unusable_hosts=hosts)
        lookups = await self._with_priority(seen, lookups, live)
        if phase in WAITING_PHASES:
            lookups = await self._with_queueing(seen, lookups, live)
        makes_pods = any(component.also_creates for component in seen.plan.components)
        if makes_pods or phase in (*WAITING_PHASES, Phase.RESUMING):
            lookups = await self._with_admission(seen, lookups)
        if live and phase == Phase.RUNNING:
            lookups = replace(lookups, nodes_could_hold_it=await self._could_hold(seen))
        if live and phase in JUDGED_PHASES and may_be_between_stages(seen):
            lookups = replace(lookups, pods_are_blocked=await self._pods_are_blocked(namespace))
        objection = await self._gang_objection(seen)
        return replace(lookups, gang_objection=objection) if objection else lookups

    async def _find(
        self, informer: Informer[Manifest], namespace: str, name: str, live: bool = True
    ) -> Manifest | None:
        found = informer.get(namespace, name)
        return await informer.peek(namespace, name) if found is None and live else found

    async def _pod_defaults(self, seen: Observed) -> PodDefaults:
        caches, names = self._caches, runtime_classes(seen.plan)
        classes = [await self._find(caches.runtime_classes, "", name) for name in names]
        limit_ranges = caches.limit_ranges.in_namespace(seen.wrapper.metadata.namespace)
        return PodDefaults.of(limit_ranges, filter(None, classes))

    async def _with_priority(self, seen: Observed, lookups: Lookups, live: bool) -> Lookups:
        caches, wanted = self._caches, wanted_priority(seen.wrapper, seen.plan)
        if wanted is None:
            default = self._default_priority()
            return replace(lookups, priority=default) if default else lookups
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

    async def _with_queueing(self, seen: Observed, lookups: Lookups, live: bool) -> Lookups:
        wrapper, caches = seen.wrapper, self._caches
        namespace = wrapper.metadata.namespace
        if not wrapper.queue:
            queue = await self._find(caches.default_queues, namespace, keys.DEFAULT_QUEUE, live)
            lookups = replace(lookups, has_default_queue=queue is not None)
        if name := seen.queueing.workload_to_adopt:
            found = await self._client.get(resources.WORKLOADS, namespace, name)
            lookups = replace(lookups, workload_to_adopt=workload_of(found) if found else None)
        return lookups

    async def _with_admission(self, seen: Observed, lookups: Lookups) -> Lookups:
        workload, caches = seen.workload, self._caches
        flavors = {
            name: spec
            for name in (flavor_names(workload) if workload else ())
            if (spec := await self._find(caches.flavors, "", name)) is not None
        }
        refs = (component.ref for component in seen.plan.components if component.pod_sets)
        if any(is_hidden_from_kueue(ref, seen.kueue.config) for ref in refs):
            namespace = seen.wrapper.metadata.namespace
            admitted = bool(workload and workload.admitted)
            queue = await self._find(caches.default_queues, namespace, keys.DEFAULT_QUEUE, admitted)
            lookups = replace(lookups, has_default_queue=queue is not None)
        return replace(lookups, flavors=flavors)

    async def _could_hold(self, seen: Observed) -> bool:
        """Cached nodes have no labels or sizes, so all are listed when a warm-up ends."""
        wanted: list[tuple[Manifest, int]] = []
        evicted = seen.workload is not None and seen.workload.evicted
        overdue_before = seen.now - (0.0 if evicted else seen.policy.warmup_grace)
        for deployed in seen.deployed if self._caches.nodes else ():
            waiting = unplaced(deployed.pods)
            if not any(pod.created_at <= overdue_before for pod in waiting):
                continue
            sizes = Counter(pod.labels.get(_POD_SET) for pod in deployed.pods if pod.active)
            for pod_set, pod in {pod.labels.get(_POD_SET): pod for pod in waiting}.items():
                if found := await self._client.get(resources.PODS, pod.namespace, pod.name):
                    wanted.append((found["spec"], sizes[pod_set] if pod_set else 1))
        if not wanted:
            return False
        async for page in self._client.pages(resources.NODES):
            wanted = [(s, n - sum(room_on(node, s) for node in page["items"])) for s, n in wanted]
        return all(missing <= 0 for _, missing in wanted)

    async def _pods_are_blocked(self, namespace: str) -> bool:
        """A dry run. Any verdict on this pod, even a refusal, shows that admission works."""
        metadata = {"namespace": namespace, "generateName": "appwrapper-probe-"}
        spec = {"containers": [{"name": "probe", "image": "probe"}]}
        probe = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        try:
            await self._client.variant(tries=1).create(resources.PODS, probe, dry_run=True)
        except ApiError as error:
            return error.transient
        return False

    async def _gang_objection(self, seen: Observed) -> str:
        """Check the gang's queue before creating the gang, and while its pods cannot bind."""
        gang, stored, namespace = seen.gang, seen.status.pod_group, seen.wrapper.metadata.namespace
        if gang is None or stored is None:
            return ""
        if seen.pod_group is None:
            starting = seen.status.phase == Phase.RESUMING
            return (
                await queue_problem(self._client, gang.scheduler, gang.settings, namespace)
                if starting
                else ""
            )
        pods = [pod for pod in seen.pods() if pod.active and gang.has_joined(pod)]
        if not any(pod.obstacle and not pod.node for pod in pods):
            return ""
        asked = gang.least_requests(stored.min_member - sum(bool(pod.node) for pod in pods))
        return await queue_problem(self._client, gang.scheduler, gang.settings, namespace, asked)
