"""Reading the objects that a wrapper refers to."""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.manifest import Manifest, map_at
from kueue_appwrapper.api.status import ENDED_PHASES, WAITING_PHASES, Phase
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.lifecycle.model import Lookups, Observed
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.plan.build import referenced_templates
from kueue_appwrapper.workload.admitted import flavor_names
from kueue_appwrapper.workload.compose import Priority, pod_priority, wanted_priority
from kueue_appwrapper.workload.view import workload_of

_MULTIKUEUE = f"{keys.KUEUE_PREFIX}multikueue"


class References:
    """A cache's find is believed. Its miss is checked, since the object may be brand new."""

    def __init__(self, client: Client, caches: Caches) -> None:
        self._client, self._caches = client, caches

    async def pod_templates(self, wrapper: AppWrapper) -> dict[str, Manifest]:
        """One that is stored in the status is never read again."""
        found = dict(wrapper.status.pod_templates or {})
        for name in referenced_templates(wrapper):
            if name not in found and wrapper.status.phase in WAITING_PHASES:
                self._caches.watch_pod_templates()
                namespace = wrapper.metadata.namespace
                if manifest := await self._client.get(resources.POD_TEMPLATES, namespace, name):
                    found[name] = map_at(manifest, "template")
        return found

    async def look_up(self, seen: Observed, templates: dict[str, Manifest], live: bool) -> Lookups:
        wrapper, caches = seen.wrapper, self._caches
        namespace, phase = wrapper.metadata.namespace, wrapper.status.phase
        labels = caches.namespaces.get("", namespace)
        if labels is None:
            found = await self._client.get(resources.NAMESPACES, "", namespace)
            labels = map_at(found, "metadata", "labels")
        lookups = Lookups(namespace_labels=labels, pod_templates=templates)
        if wrapper.metadata.deletion_timestamp or phase in ENDED_PHASES:
            return lookups
        lookups = await self._with_priority(seen, lookups, live)
        if phase in WAITING_PHASES:
            lookups = await self._with_queueing(seen, lookups, live)
        makes_pods = any(component.is_pod_group for component in seen.plan.components)
        if makes_pods or phase in (*WAITING_PHASES, Phase.RESUMING):
            lookups = await self._with_admission(seen, lookups)
        return lookups

    async def _find(
        self, informer: Informer[Manifest], namespace: str, name: str, live: bool = True
    ) -> Manifest | None:
        found = informer.get(namespace, name)
        return await informer.peek(namespace, name) if found is None and live else found

    async def _with_priority(self, seen: Observed, lookups: Lookups, live: bool) -> Lookups:
        caches, wanted = self._caches, wanted_priority(seen.wrapper, seen.plan)
        if wanted is None:
            return replace(lookups, priority=self._default_priority())
        kueues = wanted.group == keys.KUEUE_GROUP
        informer = caches.workload_priorities if kueues else caches.pod_priorities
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
        if (name := wrapper.prebuilt_workload) and seen.workload is None:
            found = await self._client.get(resources.WORKLOADS, namespace, name)
            lookups = replace(lookups, prebuilt=workload_of(found) if found else None)
        return lookups

    async def _with_admission(self, seen: Observed, lookups: Lookups) -> Lookups:
        workload, caches = seen.workload, self._caches
        flavors = {
            name: spec
            for name in (flavor_names(workload) if workload else ())
            if (spec := await self._find(caches.flavors, "", name)) is not None
        }
        remote = ""
        for check in workload.checks if workload and seen.external else ():
            spec = await self._find(caches.checks, "", check["name"])
            if spec and spec.get("controllerName") == _MULTIKUEUE:
                remote = check["name"]
        objection = await self._gang_objection(seen)
        return replace(lookups, flavors=flavors, multikueue_check=remote, gang_objection=objection)

    async def _gang_objection(self, seen: Observed) -> str:
        gang = seen.gang
        needed = gang.scheduler.prerequisite(gang.settings) if gang and not seen.pod_group else None
        if gang is None or needed is None:
            return ""
        try:
            resource = await self._client.discover(needed.api_version, needed.kind)
            if resource is None:
                return ""
            found = await self._client.get(resource, "", needed.name)
        except ApiError as error:
            if error.transient:
                raise
            # The scheduler's own webhook will speak, if it has one.
            return ""
        return gang.scheduler.objection(needed, found) or ""
