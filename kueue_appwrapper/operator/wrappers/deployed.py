"""Reads what an AppWrapper has in the cluster: its components, their pods, and the pods' nodes."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import orjson
from cachetools import LRUCache

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import JUDGED_PHASES
from kueue_appwrapper.k8s.events import PodEvent, WarningEvent, pod_event_of
from kueue_appwrapper.k8s.manifest import Live, Ref, text_at
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.gang_queues import unaccepted_gang
from kueue_appwrapper.kube.lineage import Lineage
from kueue_appwrapper.kube.locator import Locator
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import (
    End,
    Family,
    Outsider,
    is_orphaned_part,
    whose_pod,
)
from kueue_appwrapper.lifecycle.missed_stops import REASONS, Unwitnessed
from kueue_appwrapper.lifecycle.model import Deployed, Observed
from kueue_appwrapper.lifecycle.objects.labels import makes_unlabelled_pods
from kueue_appwrapper.lifecycle.objects.queued_twice import was_taken_back
from kueue_appwrapper.lifecycle.ownership import component_refs, is_component, may_exist
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.hidden_pods import SEARCH_AGAIN_AFTER
from kueue_appwrapper.operator.wrappers.stored import component_of
from kueue_appwrapper.operator.wrappers.warning_watch import WarningWatch
from kueue_appwrapper.plan.environment import wrapper_named_by
from kueue_appwrapper.podgroup import GANG_KINDS
from kueue_appwrapper.workload.view import Workload

# Seconds that a live read waits for the watch to deliver a deleted pod's last state. A controller
# may delete a failed pod at once, and its exit code can decide the verdict.
_AWAIT_LAST_STATES = 1.0
_POLL_HIDDEN_PODS = 2.0
_NAMES_KEPT = 5000


class DeployedReader:
    def __init__(self, client: ApiClient, caches: Caches) -> None:
        self.lineage = Lineage(client)
        self.warnings = WarningWatch(client, caches)
        self._client, self._locator, self._caches = client, Locator(client), caches
        self._names: LRUCache[str, str] = LRUCache(_NAMES_KEPT)

    async def read(self, key: Key, observed: Observed, live: bool) -> Observed:
        wrapper = observed.wrapper
        refs = component_refs(wrapper, observed.plan)
        reads = (self._component(key, observed, index, ref, live) for index, ref in enumerate(refs))
        found = await asyncio.gather(*reads) if live else [await read for read in reads]
        pod_group = await self._pod_group(observed, live)
        existing = {index: each.live.ref.uid for index, each in enumerate(found) if each.live}
        deleting = {index for index, each in enumerate(found) if each.live and each.live.deleting}
        family = Family.of(wrapper, observed.plan.components, existing, deleting)
        if makes_unlabelled_pods(observed, found):
            await self._search_for_pods(key, family, live)
        # Read the pods last. An empty list proves that none is left only if it was read after we
        # saw that nothing can create another.
        judged = observed.status.phase in JUDGED_PHASES
        pods = {p.uid: p for p in await self.pods(key, live, _AWAIT_LAST_STATES if judged else 0.0)}
        for component in filter(None, (each.live for each in found)):
            if component.ref[:2] == ("v1", "Pod") and component.ref.uid not in pods:
                pods[component.ref.uid] = self._caches.pods.view_of(component.manifest)
        present = await self._by_owner(key, observed, list(pods.values()), family)
        departed = await self._by_owner(key, observed, self._caches.departures.pods(key), family)
        deployed = []
        for index, each in enumerate(found):
            uid, own = existing.get(index, refs[index].uid), present[index]
            gone = departed[index]
            warnings = self.warnings.about(uid, (p.uid for p in (*own, *gone))) if judged else []
            missed = await self._missed_stops(key, observed, index, each.live, own)
            unbound = not any(pod.node and pod.active for pod in own)
            orphans = await self._orphans(wrapper, index, each, uid, present[index])
            deployed.append(
                replace(
                    each,
                    pods=own,
                    departed=[*gone, *(pod for pod in missed if pod.phase == "Failed")],
                    missed=missed,
                    children=[*each.children, *orphans],
                    warnings=warnings,
                    unaccepted_group=await self._unaccepted_group(key, warnings)
                    if unbound
                    else None,
                )
            )
        return replace(
            observed,
            deployed=deployed,
            # With no plan, we cannot rule out a custom kind behind an owner that we may not read.
            strays=[
                *present[Outsider.STRAY],
                *(present[Outsider.UNKNOWN] if observed.fault else ()),
            ],
            stopped_pods=self._caches.departures.with_logs(key),
            foreign=present[Outsider.FOREIGN],
            pod_workloads=self._pod_workloads(key, list(pods.values())),
            job_workloads=await self._job_workloads(key, wrapper) if judged else (),
            pod_group=pod_group,
            pod_group_warnings=self.warnings.about(pod_group.ref.uid) if pod_group else (),
            nodes=await self._nodes(list(pods.values()), live),
        )

    async def pods(self, key: Key, live: bool, await_watch: float = 0.0) -> list[Pod]:
        watched, hidden = self._caches.pods, self._caches.hidden_pods
        if live:
            before = watched.indexed(key)
            await watched.read_all(key[0], f"{keys.WRAPPER_LABEL}={key[1]}", key, await_watch)
            for pod in before:
                if watched.was_forgotten(pod.uid):
                    hidden.suspect(key, pod)
        if unwatched := await hidden.read(key):
            self._caches.enqueue(key, _POLL_HIDDEN_PODS)
        return [*unwatched, *watched.indexed(key)]

    async def _search_for_pods(self, key: Key, family: Family, live: bool) -> None:
        async def is_own(pod: Pod) -> bool:
            ancestor = await self.lineage.ancestor(key, pod, family.uids)
            if ancestor is End.UNREADABLE and family.hiding_owners in family.existing:
                born = parse_time(family.wrapper.metadata.creation_timestamp) or 0.0
                return pod.created_at >= born and await self._named_by(pod) == family.wrapper.name
            return ancestor in family.components

        await self._caches.hidden_pods.search_for(key, is_own, live)
        self._caches.enqueue(key, SEARCH_AGAIN_AFTER)

    async def _named_by(self, pod: Pod) -> str:
        if (name := self._names.get(pod.uid)) is None:
            found = await self._client.get(resources.PODS, pod.namespace, pod.name)
            name = self._names[pod.uid] = wrapper_named_by(found or {})
        return name

    def _pod_workloads(self, key: Key, pods: Sequence[Pod]) -> dict[str, Workload]:
        uids = {pod.uid for pod in pods if was_taken_back(pod)}
        workloads = self._caches.workloads.in_namespace(key[0]) if uids else ()
        return {w.controller.uid: w for w in workloads if w.controller and w.controller.uid in uids}

    async def _job_workloads(
        self, key: Key, wrapper: AppWrapper
    ) -> list[tuple[Workload, Live | None]]:
        found: list[tuple[Workload, Live | None]] = []
        for workload in self._caches.workloads_naming(key):
            if keys.TAKEN_BACK_AT in workload.annotations:
                found.append((workload, None))
            elif (ref := workload.made_for) and ref.kind != "Pod":
                job = await self.lineage.paid_by(wrapper, ref)
                found += [(workload, job)] if job else []
        return found

    async def _missed_stops(
        self, key: Key, observed: Observed, index: int, live: Live | None, pods: Sequence[Pod]
    ) -> list[Pod]:
        caches = self._caches
        if not (end := Unwitnessed.of(observed, index, live, caches.hidden_pods.watched_since)):
            return []
        events: list[PodEvent] = []
        for reason in REASONS:
            fields = f"involvedObject.kind=Pod,reason={reason}"
            async for page in self._client.pages(resources.EVENTS, key[0], fields=fields):
                events += filter(end.concerns, map(pod_event_of, page["items"]))
            if not events:
                break  # The first reason is the stop itself.
        named = {event.node for event in events if event.node} if caches.nodes else ()
        nodes = {name: caches.nodes and caches.nodes.get("", name) for name in named}
        return end.stops(
            pods, events, {n for n, node in nodes.items() if not node or node.cordoned}
        )

    async def _component(
        self, key: Key, observed: Observed, index: int, ref: Ref, live: bool
    ) -> Deployed:
        try:
            found = await self._find(observed.wrapper, ref, live)
            uid = found.ref.uid if found else ref.uid
            children = await self._children(key, observed, ref, uid, live)
            if any(each.elastic and each.index == index for each in observed.plan.components):
                children = [await self._in_full(key[0], child) for child in children]
            judged = not found and observed.status.phase in JUDGED_PHASES
            last_state = await self._caches.departures.component(key, uid) if judged else None
            return Deployed(found, children=children, last_state=last_state)
        except ApiError as error:
            if error.transient and not observed.fault:
                raise
            # We cannot have created an object whose name is invalid.
            valid = ref.uid or error.transient or error.forbidden
            return Deployed(
                unreadable=error.message if valid and may_exist(observed.status, index) else ""
            )

    async def _pod_group(self, observed: Observed, live: bool) -> Live | None:
        try:
            return (
                await self._find(observed.wrapper, observed.gang.ref, live)
                if observed.gang
                else None
            )
        except ApiError as error:
            if error.transient and not observed.fault:
                raise
            return None

    async def _find(self, wrapper: AppWrapper, ref: Ref, live: bool) -> Live | None:
        caches, namespace = self._caches, wrapper.metadata.namespace
        resource = await self._locator.resource(ref)
        if resource is None or not resource.namespaced:
            return None
        informer = caches.pods if resource == resources.PODS else caches.components.get(resource)
        if not live and informer and informer.trusted:
            if (cached := informer.get(namespace, ref.name)) is None:
                return None
            if cached.packed:
                found = Live.of(orjson.loads(cached.packed))
                return found if is_component(wrapper, ref, found) else None
        cached_uid = informer.uid(namespace, ref.name) if informer else None
        resource, manifest = await self._locator.get(namespace, ref)
        if resource:
            caches.watch_components(resource)
        if resource and manifest and is_component(wrapper, ref, Live.of(manifest)):
            caches.remember(resource, manifest)
            return component_of(manifest)
        if informer and cached_uid and cached_uid != text_at(manifest, "metadata", "uid"):
            informer.forget(namespace, ref.name, cached_uid)
        return None

    async def _children(
        self, key: Key, observed: Observed, parent: Ref, uid: str, live: bool
    ) -> list[Live]:
        """The objects that a component has created. They inherit our label."""
        found: list[Live] = []
        for child_kind in kind_of(*parent[:2], observed.config.kinds).child_kinds if uid else ():
            if (resource := await self._locator.client.discover(*child_kind)) is not None:
                self._caches.watch_components(resource)
                if informer := self._caches.components.get(resource):
                    if live or not informer.trusted:
                        await informer.read_all(key[0], f"{keys.WRAPPER_LABEL}={key[1]}", key)
                    found += (child.outline for child in informer.indexed(key))
        return [child for child in found if child.controller and child.controller.uid == uid]

    async def _in_full(self, namespace: str, child: Live) -> Live:
        """Add the manifest to a child's outline. That has the size of an elastic component."""
        resource = await self._locator.resource(child.ref)
        informer = self._caches.components.get(resource) if resource else None
        if informer and (cached := informer.get(namespace, child.ref.name)) and cached.packed:
            return replace(child, manifest=orjson.loads(cached.packed))
        return replace(child, manifest=(await self._locator.get(namespace, child.ref))[1] or {})

    async def _orphans(
        self,
        wrapper: AppWrapper,
        index: int,
        component: Deployed,
        uid: str,
        pods: Sequence[Pod],
    ) -> list[Live]:
        """What the component made and no longer owns, such as a ReplicaSet that keeps its pods.

        What we remember of a pod's owners may be out of date, so they are read again.
        """
        if component.live or component.unreadable:
            return []
        known = (uid, wrapper.metadata.uid)
        owners = {
            pod.controller for pod in pods if pod.controller and pod.controller.uid not in known
        }
        tops = [await self.lineage.top(wrapper.metadata.namespace, ref) for ref in sorted(owners)]
        found = {top.ref: top for top in tops if top and is_orphaned_part(wrapper, index, top)}
        return list(found.values())

    async def _unaccepted_group(self, key: Key, warnings: Sequence[WarningEvent]) -> Cause | None:
        """A component does not say that its controller has made a PodGroup, but the Events do."""
        for ref in sorted({w.subject for w in warnings if w.subject.kind in GANG_KINDS}):
            if why := await unaccepted_gang(self._client, key[0], ref):
                return why
        return None

    async def _by_owner(
        self, key: Key, observed: Observed, pods: Sequence[Pod], family: Family
    ) -> Mapping[int | Outsider, list[Pod]]:
        owned: dict[int | Outsider, list[Pod]] = defaultdict(list)
        for pod in pods:
            try:
                ancestor = await self.lineage.ancestor(key, pod, family.uids)
            except ApiError:
                if not observed.fault:
                    raise
                ancestor = End.UNREADABLE
            owned[whose_pod(pod, ancestor, family)].append(pod)
        return owned

    async def _nodes(self, pods: Sequence[Pod], live: bool) -> dict[str, Node | None]:
        informer = self._caches.nodes
        if informer is None:
            return {}
        await_a_kubelet = (p for p in pods if p.node and (p.delete_grace or not p.finished))
        nodes = {p.node: informer.get("", p.node) for p in await_a_kubelet}
        for name, node in nodes.items():
            if node is None or (live and (node.labels or node.not_ready_since is not None)):
                nodes[name] = await informer.peek("", name)
        return nodes
