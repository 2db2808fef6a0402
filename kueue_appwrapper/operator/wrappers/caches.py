"""The AppWrapper controller's watches. Their handlers only put keys on the work queue.

A key is a namespace and the value of our label, which is the AppWrapper's name unless that is too
long for a label.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.status import JUDGED_PHASES, Phase
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig, map_at
from kueue_appwrapper.k8s.nodes import Node, node_of
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer, NewInformer
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.workqueue import Key, Ticket, Urgency, WorkQueue
from kueue_appwrapper.lifecycle.attribution import wrapper_uid_of
from kueue_appwrapper.lifecycle.debounce import is_routine_for_a_component, is_routine_for_a_pod
from kueue_appwrapper.lifecycle.watched import watched_pod
from kueue_appwrapper.operator.metrics import tracked
from kueue_appwrapper.operator.wrappers.claim_templates import ClaimTemplates
from kueue_appwrapper.operator.wrappers.departures import Departures
from kueue_appwrapper.operator.wrappers.hidden_pods import HiddenPods
from kueue_appwrapper.operator.wrappers.loose_pods import EVERYWHERE, LoosePods
from kueue_appwrapper.operator.wrappers.peers import Peers
from kueue_appwrapper.operator.wrappers.queues import Queues
from kueue_appwrapper.operator.wrappers.stored import StoredComponent, StoredWrapper
from kueue_appwrapper.workload.view import Workload, workload_of

T = TypeVar("T")
JOBS = Resource("batch/v1", "Job", "jobs")

# A reconcile takes time for each pod, so a large AppWrapper's pod events are batched by a delay.
_PAUSE_PER_POD = 0.0005
_FEW_PODS = 20
_ROUTINE_PAUSE = 1.0
# A large AppWrapper takes the place of several small ones, which bounds the memory of all workers.
_BYTES_PER_WORKER, _HIGHEST_COST = 512 * 1024, 16


def _workload_key(workload: Workload) -> Key | None:
    name = workload.wrapper.name if workload.wrapper else workload.awaited_copy
    name = name or workload.names_wrapper
    return (workload.namespace, names.label_value(name)) if name else None


def _workload_index(workload: Workload) -> Key | None:
    key = _workload_key(workload)
    return _of_other_jobs(key) if key and workload.names_wrapper else key


def _of_other_jobs(key: Key) -> Key:
    return key[0], f"{key[1]}/others"


def pod_key(pod: Pod) -> Key:
    return pod.namespace, pod.labels.get(keys.WRAPPER_LABEL, "")


def _marks(config: AppWrapperConfig) -> frozenset[str]:
    return frozenset(t.key for taints in config.autopilot.resource_taints.values() for t in taints)


class Caches:
    def __init__(
        self,
        client: ApiClient,
        queue: WorkQueue,
        tasks: asyncio.TaskGroup,
        config: AppWrapperConfig,
        watch_nodes: bool,
        few: NewInformer = Informer,
    ) -> None:
        self._client, self._queue, self._tasks = client, queue, tasks
        self._few = few
        self._started: dict[Informer[Any], asyncio.Task[None]] = {}
        self.components: dict[Resource, Informer[StoredComponent]] = {}
        self._template_watches: set[Resource] = set()
        self._awaiting_references: set[Key] = set()
        self._debounced: set[Key] = set()
        self._before_sync: dict[Key, None] | None = {}
        """The keys to enqueue once the caches are synced. Only then is their urgency known."""

        self.departures = Departures(self._is_running, self.components.values())
        self.peers = Peers(lambda *key: self.wrappers.get(*key), self.workloads_of, self.enqueue)
        self.on_wrapper_replaced: Callable[..., None] = lambda old, new: None
        self.wrappers: Informer[StoredWrapper] = self._watch(
            resources.APPWRAPPERS,
            StoredWrapper.of,
            self._wrapper_changed,
            index=lambda w: w.key,
            on_replace=self._wrapper_replaced,
        )
        self.wrappers.on_progress = self.peers.watch_reached
        self.workloads = self._watch(
            resources.WORKLOADS,
            workload_of,
            self._workload_changed,
            index=_workload_index,
            on_replace=self.peers.workload_replaced,
        )
        self.pods: Informer[Pod] = self._watch(
            resources.PODS,
            self._pod_of,
            self._pod_changed,
            index=pod_key,
            labels=keys.WRAPPER_LABEL,
        )
        # Our finalizer may be on such a pod, although no other cache has ever held it.
        self.unlabelled_pods: Informer[Pod] = self._watch(
            resources.PODS,
            watched_pod,
            self._unlabelled_pod_changed,
            index=pod_key,
            labels=f"{keys.COMPONENT_LABEL},!{keys.WRAPPER_LABEL}",
        )
        self.hidden_pods = HiddenPods(client, self.pods, self._owners_in)
        self.loose_pods = LoosePods(client, self.pods, self.enqueue)
        self.pods.on_relist = self._search_for_hidden_pods
        self.namespaces = self._watch(
            resources.NAMESPACES, lambda m: map_at(m, "metadata", "labels"), self._relabelled
        )
        self.default_queues = self._references(
            resources.LOCAL_QUEUES, lambda _: {}, fields=resources.DEFAULT_QUEUES
        )
        self.queues = Queues(self._watch, self.enqueue, self._wake_namespace)
        self.flavors = self._references(resources.FLAVORS, lambda m: map_at(m, "spec"))
        self.workload_priorities = self._references(resources.WORKLOAD_PRIORITIES)
        self.pod_priorities = self._references(resources.POD_PRIORITIES)
        self.limit_ranges = self._watch(
            resources.LIMIT_RANGES, lambda m: {"spec": m.get("spec")}, self._defaults_changed
        )
        self.runtime_classes = self._references(resources.RUNTIME_CLASSES)
        self.claim_templates = ClaimTemplates(client, self._watch, self.enqueue)
        self._marks = _marks(config)
        self.nodes = self._watch_nodes() if watch_nodes else None
        # Always watch Jobs: an orphaned one can carry our finalizer, which the sweeper must remove.
        self.watch_components(JOBS)

    async def wait_until_synced(self) -> None:
        for informer in list(self._started):
            await informer.synced.wait()
        self._search_for_hidden_pods()
        noted, self._before_sync = self._before_sync, None
        for key in noted or ():
            self.enqueue(key)

    def _search_for_hidden_pods(self) -> None:
        """Have each namespace searched. Only an AppWrapper that holds quota is woken for that."""
        self.hidden_pods.may_have_missed({wrapper.key[0] for wrapper in self.wrappers})
        self.enqueue(EVERYWHERE)
        for wrapper in self.wrappers:
            if wrapper.peer.holds_quota:
                self.enqueue(wrapper.key)

    def follow_marks(self, config: AppWrapperConfig) -> None:
        """List the nodes again if the config names other labels, as only those are cached."""
        if self.nodes and self._marks != (marks := _marks(config)):
            self._started.pop(self.nodes).cancel()
            self._marks = marks
            self.nodes = self._watch_nodes()

    def workloads_of(self, wrapper: StoredWrapper) -> list[Workload]:
        found = self.workloads.indexed(wrapper.key)
        return [each for each in found if each.wrapper and each.wrapper.uid == wrapper.uid]

    def workloads_naming(self, key: Key) -> list[Workload]:
        """Return other jobs' Workloads whose pods say that they are this AppWrapper's."""
        return list(self.workloads.indexed(_of_other_jobs(key)))

    def watch_components(self, resource: Resource) -> None:
        if resource not in self.components and resource != resources.PODS:
            self.components[resource] = self._watch(
                resource,
                StoredComponent.of,
                self._component_changed,
                index=lambda component: component.key,
                labels=keys.WRAPPER_LABEL,
                on_refusal=partial(self._components_refused, resource),
            )

    def components_under(self, key: Key) -> Iterator[StoredComponent]:
        return (each for informer in self.components.values() for each in informer.indexed(key))

    def unreadable_under(self, key: Key) -> str:
        """Say what is wrong with the first of this key's objects that could not be read whole."""
        for informer in self._indexed_by_key():
            if problems := informer.unreadable_in(key):
                name, problem = min(problems.items())
                return f"in {informer.resource.kind} {name}, {problem}"
        return ""

    def watch_pod_templates(self, resource: Resource) -> None:
        """Wake AppWrappers that wait for such an object. Its content is always read live."""
        if resource not in self._template_watches:
            self._template_watches.add(resource)
            self._watch(resource, lambda _: None, lambda key, old, new: self._unblock(key[0]))

    def holder_of(self, resource: Resource) -> Informer[Any] | None:
        return next((each for each in self._indexed_by_key() if each.resource == resource), None)

    def remember(self, resource: Resource, manifest: Manifest) -> None:
        """Cache an object only if the watch selects it, or its deletion would never be seen.

        Pass only the caller's own objects: neither this nor the later watch event enqueues a key.
        """
        informer = self.holder_of(resource)
        labelled = dig(manifest, "metadata", "labels", keys.WRAPPER_LABEL) is not None
        if informer and (labelled or resource in (resources.APPWRAPPERS, resources.WORKLOADS)):
            informer.remember(manifest)

    def rediscover(self, resource: Resource, manifest: Manifest, wrapper: Ref | None) -> None:
        """Like `remember`, for an object that we tried to create. It may have lost our label."""
        self.remember(resource, manifest)
        if resource == resources.PODS and wrapper:
            pod = self.pods.view_of(manifest)
            self.hidden_pods.suspect((pod.namespace, names.label_value(wrapper.name)), pod)

    def wake_for_new_references(self, key: Key, wanted: bool) -> None:
        """Whether to reconcile this key when an object appears that it could refer to."""
        (self._awaiting_references.add if wanted else self._awaiting_references.discard)(key)

    def debounce(self, key: Key, wanted: bool) -> None:
        (self._debounced.add if wanted else self._debounced.discard)(key)

    def forget(self, key: Key) -> None:
        self._awaiting_references.discard(key)
        self._debounced.discard(key)
        self.queues.pausing.discard(key)
        for pod in self.hidden_pods.forget(key):
            self.loose_pods.suspect(pod)
        self.claim_templates.forget(key)
        self.departures.forget(key)

    def enqueue(self, key: Key, delay: float = 0.0, *, idle: Urgency = Urgency.NORMAL) -> None:
        """Queue a reconcile. `idle` is its urgency if the AppWrapper holds no quota."""
        if self._before_sync is not None:
            self._before_sync[key] = None
        elif delay <= 0:
            self._queue.add(key, self.ticket(key, idle))
        else:
            self._queue.add_after(key, delay, self.ticket(key, idle))

    def enqueue_pod_change(self, key: Key, routine: bool = False) -> None:
        pods = self.pods.count(key)
        pause = pods * _PAUSE_PER_POD if pods > _FEW_PODS else 0.0
        can_wait = routine and key in self._debounced
        self.enqueue(key, max(pause, _ROUTINE_PAUSE) if can_wait else pause)

    def ticket(self, key: Key, idle: Urgency = Urgency.NORMAL) -> Ticket:
        with suppress(Exception):  # The key must be queued all the same. Its reconcile says more.
            return self._ticket(key, idle)
        return Ticket(Urgency.FREES_QUOTA)

    def _ticket(self, key: Key, idle: Urgency) -> Ticket:
        wrappers, workloads = self.wrappers.indexed(key), self.workloads.indexed(key)
        charged = [w for w in workloads if w.reserved and not w.finished]
        holds = bool(charged) or any(w.peer.holds_quota for w in wrappers)
        lanes = [*(w.queue for w in wrappers), *(w.local_queue for w in workloads)]
        evicted = any(w.evicted or w.deleting for w in charged)
        if all(w.stopping or w.phase == Phase.SUCCEEDED for w in wrappers):
            # What has ended and holds no quota can wait. A bulk deletion or a restart meets much.
            idle = Urgency.COSMETIC
        return Ticket(
            urgency=Urgency.FREES_QUOTA if holds else idle,
            lane=lanes[0] if lanes else "",
            stops=holds and (evicted or any(w.stopping for w in wrappers)),
            cost=min(1 + sum(w.size for w in wrappers) // _BYTES_PER_WORKER, _HIGHEST_COST),
        )

    def _watch(
        self,
        resource: Resource,
        view: Callable[[Manifest], T],
        on_change: Callable[[Key, T | None, T | None], None],
        new_informer: NewInformer = Informer,
        **options: Any,
    ) -> Informer[T]:
        def changed(name: Key, old: T | None, new: T | None) -> None:
            try:
                on_change(name, old, new)
            except Exception:
                # The handler has not queued the object's AppWrapper, which must see the change.
                for each in filter(None, (old, new)) if "index" in options else ():
                    if key := options["index"](each):
                        self.enqueue(key)
                raise

        informer = new_informer(self._client, resource, view, on_change=changed, **options)
        self._started[informer] = self._tasks.create_task(tracked(informer))
        return informer

    def _watch_nodes(self) -> Informer[Node]:
        return self._watch(resources.NODES, lambda m: node_of(m, self._marks), self._node_changed)

    def _references(
        self, resource: Resource, view: Callable[[Manifest], Manifest] = dict, **options: Any
    ) -> Informer[Manifest]:
        def changed(key: Key, old: Manifest | None, new: Manifest | None) -> None:
            if old is None or new is None:
                self._unblock(key[0])

        return self._watch(resource, view, changed, self._few, **options)

    def _indexed_by_key(self) -> list[Informer[Any]]:
        return [self.wrappers, self.workloads, self.pods, *self.components.values()]

    def _owners_in(self, namespace: str) -> dict[str, Key]:
        owners = {wrapper.uid: wrapper.key for wrapper in self.wrappers.in_namespace(namespace)}
        for informer in self.components.values():
            owners |= {each.ref.uid: each.key for each in informer.in_namespace(namespace)}
        return owners

    def _unblock(self, namespace: str) -> None:
        for key in self._awaiting_references:
            if namespace in ("", key[0]):
                self.enqueue(key)

    def _wrapper_replaced(self, old: StoredWrapper | None, new: StoredWrapper | None) -> None:
        self.peers.replaced(old, new)
        self.on_wrapper_replaced(old, new)
        if old and not (new and new.uid == old.uid):
            # The sweeper may now have to let these go.
            unlabelled = old.key[0], ""
            if self.unlabelled_pods.count(unlabelled) or self.loose_pods.count(unlabelled):
                self.enqueue(unlabelled)

    def _wrapper_changed(self, name: Key, *_: StoredWrapper | None) -> None:
        self.enqueue((name[0], names.label_value(name[1])))

    def _workload_changed(self, name: Key, old: Workload | None, new: Workload | None) -> None:
        status_only = old and new and not new.deleting and old.spec == new.spec
        for workload in filter(None, (old, new)):
            if key := _workload_key(workload):
                self.enqueue(key, idle=Urgency.COSMETIC if status_only else Urgency.NORMAL)
        if new and not new.controller:
            # A Workload with no owner may be the prebuilt one that an AppWrapper is waiting for.
            self._unblock(name[0])

    def _pod_of(self, manifest: Manifest) -> Pod:
        pod = watched_pod(manifest)
        return pod.following(self.pods.get(pod.namespace, pod.name))

    def _pod_changed(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        if old == new:
            return
        if old and not new:
            self.departures.note_pod(pod_key(old), old)
        stays = old and new and pod_key(new) == pod_key(old)
        if old and not stays and not self.pods.was_forgotten(old.uid):
            self.hidden_pods.suspect(pod_key(old), old)
        for key in {pod_key(pod) for pod in (old, new) if pod}:
            self.enqueue_pod_change(key, is_routine_for_a_pod(old, new))

    def _unlabelled_pod_changed(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            if old:
                self.loose_pods.suspect(old)
            return
        self.enqueue(pod_key(new))
        for wrapper in self.wrappers.in_namespace(new.namespace):
            if wrapper.uid == wrapper_uid_of(new):
                self.hidden_pods.suspect(wrapper.key, new)
                self.enqueue(wrapper.key)

    def _is_running(self, key: Key) -> bool:
        return any(w.phase in JUDGED_PHASES for w in self.wrappers.indexed(key))

    def _component_changed(
        self, _: Key, old: StoredComponent | None, new: StoredComponent | None
    ) -> None:
        if not new:
            self.departures.note_component(old)
        versions = [orjson.loads(each.packed) for each in (old, new) if each and each.packed]
        routine = len(versions) == 2 and is_routine_for_a_component(*versions)
        for key in {component.key for component in (old, new) if component}:
            if new:
                self.enqueue_pod_change(key, routine)
            else:
                self.enqueue(key)

    def _components_refused(self, resource: Resource, error: ApiError) -> None:
        """Wake the AppWrappers of that kind, which read it live until the watch works again."""
        informer = self.components[resource]
        # One kind that we may not read must not keep the operator from starting.
        informer.synced.set()
        for wrapper in self.wrappers:
            if wrapper.peer.holds_quota and (
                informer.count(wrapper.key) or not informer.has_listed
            ):
                self.enqueue(wrapper.key)
        if error.not_found:
            # The version is no longer served. A live read finds another, and starts its watch.
            self._started.pop(self.components.pop(resource)).cancel()

    def _relabelled(self, name: Key, old: Manifest | None, new: Manifest | None) -> None:
        if old is not None and new is not None and old != new:
            self._wake_namespace(name[1])

    def _wake_namespace(self, namespace: str) -> None:
        for wrapper in self.wrappers.in_namespace(namespace):
            self.enqueue(wrapper.key)

    def _defaults_changed(self, name: Key, old: Manifest | None, new: Manifest | None) -> None:
        for wrapper in self.wrappers.in_namespace(name[0]) if old != new else ():
            if not (wrapper.peer.holds_quota or wrapper.peer.outcome):
                self.enqueue(wrapper.key)

    def _node_changed(self, name: Key, old: Node | None, new: Node | None) -> None:
        healthy_newcomer = (
            old is None
            and new is not None
            and new == Node(name[1], other_hostname=new.other_hostname)
        )
        if old != new and not healthy_newcomer:
            for key in {pod_key(pod) for pod in self.pods if pod.node == name[1]}:
                self.enqueue(key)
