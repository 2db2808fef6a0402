"""Builds the snapshot that a decision is made from: from the caches, or from a live read."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES, Phase
from kueue_appwrapper.k8s.events import WarningEvent
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref, text_at
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.lineage import Lineage
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import Family, Outsider, watched_pod, whose_pod
from kueue_appwrapper.lifecycle.model import Deployed, Observed, component_refs, is_component
from kueue_appwrapper.operator.wrappers.caches import Caches, StoredWrapper, component_of
from kueue_appwrapper.operator.wrappers.lookups import LookupReader
from kueue_appwrapper.operator.wrappers.warning_watch import WarningWatch
from kueue_appwrapper.validation.review import Review, review
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.view import Workload

_REVIEWS_KEPT = 256
_PARSED_KEPT = 64
# Seconds that a live read waits for the watch to deliver a deleted pod's last state. A controller
# may delete a failed pod at once, and its exit code can decide the verdict.
_AWAIT_LAST_STATES = 1.0


class Observer:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        config: AppWrapperConfig,
        kueue: Callable[[], KueueSettings],
    ) -> None:
        self.lineage = Lineage(client)
        self.warnings = WarningWatch(client, caches)
        self._client, self._caches, self._config, self._kueue = client, caches, config, kueue
        self._references = LookupReader(client, caches)
        self._reviews: OrderedDict[Key, tuple[object, Review]] = OrderedDict()

    def forget(self, key: Key) -> None:
        self._reviews.pop(key, None)
        self.lineage.forget(key)
        self._caches.wake_for_new_references(key, False)
        self._caches.forget_departed_pods(key)

    async def observe(
        self, key: Key, name: str, refusals: Mapping[Ref, Refusal], live: bool
    ) -> Observed | None:
        """None if the AppWrapper is gone, or if another controller manages it."""
        caches = self._caches
        if live:
            await asyncio.gather(
                caches.wrappers.read(key[0], name), self._read_workloads(key, name)
            )
        stored = caches.wrappers.get(key[0], name)
        if stored is None or not (wrapper := _parsed(stored.raw)).is_ours:
            return None
        # Set before the look-ups, so that an object which appears meanwhile wakes us.
        caches.wake_for_new_references(key, True)
        kueue, templates = self._kueue(), await self._references.pod_templates(wrapper)
        seen = Observed(
            wrapper=wrapper,
            review=self._review(key, wrapper, kueue, templates),
            policy=policy_of(wrapper.metadata.annotations, self._config),
            config=self._config,
            kueue=kueue,
            now=time.time(),
            workloads=self._workloads(stored),
            refusals=refusals,
        )
        if _has_started(wrapper):
            seen = await self._with_deployed(key, seen, live)
        lookups = await self._references.look_up(seen, templates, live)
        seen = replace(seen, lookups=lookups, now=time.time())
        caches.wake_for_new_references(key, _awaits_an_object(seen))
        return seen

    def _review(
        self, key: Key, wrapper: AppWrapper, kueue: KueueSettings, templates: dict[str, Manifest]
    ) -> Review:
        metadata, stored = wrapper.metadata, wrapper.status.component_status
        generated = [
            s.name
            for s, c in zip(stored, wrapper.spec.components, strict=False)
            if _unnamed(c.template)
        ]
        inputs = (
            metadata.uid,
            metadata.generation,
            metadata.labels,
            metadata.annotations,
            generated,
            templates,
            kueue,
        )
        known = self._reviews.pop(key, None)
        if known is None or known[0] != inputs:
            known = inputs, review(wrapper, self._config, kueue, templates)
        self._reviews[key] = known
        if len(self._reviews) > _REVIEWS_KEPT:
            self._reviews.popitem(last=False)
        return known[1]

    def _workloads(self, stored: StoredWrapper) -> list[Workload]:
        found = self._caches.workloads.indexed(stored.key)
        return [w for w in found if w.wrapper and w.wrapper.uid == stored.uid]

    async def _read_workloads(self, key: Key, name: str) -> None:
        stored, informer = self._caches.wrappers.get(key[0], name), self._caches.workloads
        if stored is None:
            return
        known = [await informer.read(key[0], w.ref.name) for w in self._workloads(stored)]
        if not any(known):
            await informer.read_all(key[0], f"{keys.JOB_UID_LABEL}={stored.uid}", None)

    async def _with_deployed(self, key: Key, seen: Observed, live: bool) -> Observed:
        wrapper = seen.wrapper
        refs = component_refs(wrapper, seen.plan)
        reads = (self._ours(wrapper, ref, live) for ref in refs)
        components = await asyncio.gather(*reads) if live else [await read for read in reads]
        pod_group = await self._ours(wrapper, seen.gang.ref, live) if seen.gang else None
        uids = [c.ref.uid if c else ref.uid for c, ref in zip(components, refs, strict=True)]
        children = [
            await self._children(key, ref._replace(uid=uid), live)
            for ref, uid in zip(refs, uids, strict=True)
        ]
        # Read the pods last. An empty list proves that none is left only if it was read after we
        # saw that nothing can create another.
        judged = seen.status.phase in (Phase.RESUMING, Phase.RUNNING)
        pods = await self.pods(key, live, _AWAIT_LAST_STATES if judged else 0.0)
        pods += (watched_pod(c.manifest) for c in components if c and _unlabelled_pod(c, key))
        found = {index: c.ref.uid for index, c in enumerate(components) if c}
        family = Family.of(wrapper, seen.plan.components, found)
        present = await self._by_owner(key, pods, family)
        departed = await self._by_owner(key, self._caches.departed_pods(key), family)
        deployed = []
        for index, uid in enumerate(uids):
            own = (pod.uid for pod in (*present[index], *departed[index]))
            warnings = self.warnings.about(uid, own) if judged else []
            unbound = not any(pod.node and pod.active for pod in present[index])
            deployed.append(
                Deployed(
                    live=components[index],
                    pods=present[index],
                    departed=departed[index],
                    children=children[index],
                    warnings=warnings,
                    unaccepted_group=await self._unaccepted_group(key, warnings) if unbound else "",
                )
            )
        return replace(
            seen,
            deployed=deployed,
            strays=present[Outsider.STRAY],
            pod_group=pod_group,
            pod_group_warnings=self.warnings.about(pod_group.ref.uid) if pod_group else (),
            nodes=await self._nodes(pods, live),
        )

    async def _unaccepted_group(self, key: Key, warnings: Sequence[WarningEvent]) -> str:
        """A component does not say that its controller has made a PodGroup, but the Events do."""
        for ref in sorted({w.subject for w in warnings if w.subject.kind == "PodGroup"}):
            if why := await self._references.unaccepted_group(key[0], ref):
                return why
        return ""

    async def _children(self, key: Key, parent: Ref, live: bool) -> list[Live]:
        """The objects that a component has created. They inherit our label."""
        found: list[Live] = []
        for child_kind in (
            kind_of(*parent[:2], self._config.kinds).child_kinds if parent.uid else ()
        ):
            if (resource := await self._client.discover(*child_kind)) is not None:
                self._caches.watch_components(resource)
                if informer := self._caches.components(resource):
                    if live or not informer.synced.is_set():
                        await informer.read_all(key[0], f"{keys.WRAPPER_LABEL}={key[1]}", key)
                    found += informer.indexed(key)
        return [child for child in found if child.controller and child.controller.uid == parent.uid]

    async def pods(self, key: Key, live: bool, await_watch: float = 0.0) -> list[Pod]:
        if live:
            labels = f"{keys.WRAPPER_LABEL}={key[1]}"
            await self._caches.pods.read_all(key[0], labels, key, await_watch)
        return self._caches.pods.indexed(key)

    async def _ours(self, wrapper: AppWrapper, ref: Ref, live: bool) -> Live | None:
        try:
            found = await self._find(wrapper, ref, live)
        except ApiError as error:
            # We cannot have created an object that we may not read, or whose name is invalid.
            if error.transient or ref.uid:
                raise
            return None
        return found if found and is_component(wrapper, ref, found) else None

    async def _find(self, wrapper: AppWrapper, ref: Ref, live: bool) -> Live | None:
        caches, namespace = self._caches, wrapper.metadata.namespace
        resource = await self._client.discover(ref.api_version, ref.kind)
        if resource is None or not resource.namespaced:
            return None
        informer = caches.holder_of(resource)
        if resource == resources.PODS and not live:
            pod = caches.pods.get(namespace, ref.name)
            return Live.of(pod.manifest) if pod and pod.manifest else None
        if not live and (watched := caches.components(resource)) and watched.synced.is_set():
            return watched.get(namespace, ref.name)
        cached_uid = informer.uid(namespace, ref.name) if informer else None
        manifest = await self._client.get(resource, namespace, ref.name)
        caches.watch_components(resource)
        if manifest and is_component(wrapper, ref, Live.of(manifest)):
            caches.remember(resource, manifest)
            return component_of(manifest)
        if informer and cached_uid and cached_uid != text_at(manifest, "metadata", "uid"):
            informer.forget(namespace, ref.name, cached_uid)
        return None

    async def _by_owner(
        self, key: Key, pods: Sequence[Pod], family: Family
    ) -> Mapping[int | Outsider, list[Pod]]:
        owned: dict[int | Outsider, list[Pod]] = defaultdict(list)
        for pod in pods:
            ancestor = await self.lineage.ancestor(key, pod, family.uids)
            owned[whose_pod(pod, ancestor, family)].append(pod)
        return owned

    async def _nodes(self, pods: Sequence[Pod], live: bool) -> dict[str, Node | None]:
        informer = self._caches.nodes
        if informer is None:
            return {}
        await_a_kubelet = (p for p in pods if p.node and (p.delete_grace or not p.finished))
        nodes = {p.node: informer.get("", p.node) for p in await_a_kubelet}
        for name, node in nodes.items():
            if node is None or (live and node != Node(name)):
                nodes[name] = await informer.peek("", name)
        return nodes


@lru_cache(maxsize=_PARSED_KEPT)
def _parsed(raw: bytes) -> AppWrapper:
    """Cached, because a reconcile reads the same version several times."""
    return AppWrapper.model_validate_json(raw)


def _has_started(wrapper: AppWrapper) -> bool:
    status = wrapper.status
    named = any(component.name for component in status.component_status)
    return named or status.holds(QUOTA_RESERVED) or status.phase not in WAITING_PHASES


def _unnamed(template: Manifest) -> bool:
    return not (template.get("metadata") or {}).get("name")


def _unlabelled_pod(live: Live, key: Key) -> bool:
    labels = live.manifest["metadata"].get("labels") or {}
    return live.ref[:2] == ("v1", "Pod") and labels.get(keys.WRAPPER_LABEL) != key[1]


def _awaits_an_object(seen: Observed) -> bool:
    """Whether a new object could unblock it: a LocalQueue, say, or a flavor after its admission."""
    awaits_kueue = seen.workload is not None and not seen.workload.admitted
    awaits_us = seen.status.phase in WAITING_PHASES and not awaits_kueue
    return awaits_us or seen.lookups.missing_priority is not None
