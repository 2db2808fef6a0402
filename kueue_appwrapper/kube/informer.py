"""A cache of one resource, fed by a watch.

Guarantees:
- `on_change` is called for every addition, change and deletion, even those missed in an outage.
- `on_replace` is called for every change to the cache, including those from our own writes.
- A cached object is never replaced by an older version. A watch that lags does not undo what a
  write or a live read returned (`remember`, `forget`).
- `run` continues after any API error, and after an error in a handler.
- An object that the view or the index raises on is cached without the fields that they raise on.
  `unreadable` names it until it is mended or gone.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Hashable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, TypeVar

from kueue_appwrapper.api import foreign
from kueue_appwrapper.k8s.asked import request_entries
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.resizes import resize_entries
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube.client import ApiClient, key_of
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.workqueue import Key

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

# Watches are short, so that a connection that has silently died is noticed soon.
WATCH_SECONDS = (30, 45)
REPLAY_SECONDS = 2
_MAX_PAUSE = 5.0
_POLL_SECONDS = 0.02


@dataclass(slots=True)
class _Entry(Generic[T]):
    version: int
    uid: str
    view: T
    bucket: Hashable | None


class Informer(Generic[T]):
    def __init__(
        self,
        client: ApiClient,
        resource: Resource,
        view: Callable[[Manifest], T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        index: Callable[[T], Hashable | None] = lambda view: None,
        on_change: Callable[[Key, T | None, T | None], None] = lambda key, old, new: None,
        on_replace: Callable[[T | None, T | None], None] = lambda old, new: None,
        on_refusal: Callable[[ApiError], None] = lambda error: None,
    ) -> None:
        self.resource = resource
        self.synced = asyncio.Event()
        self.refused = False
        """The API server refuses the watch, so the cache may be out of date for a long time."""
        self.heard_at = time.monotonic()
        self.unreadable: dict[Key, str] = {}
        """What is wrong with each object that could not be read whole."""
        self.errors: Counter[str] = Counter()
        """How often an object was dropped or a handler has raised, by the type of the error."""
        self.on_relist: Callable[[], None] = lambda: None
        """Called after each list but the first. Changes between two lists may have gone unseen."""
        self.on_progress: Callable[[int], None] = lambda version: None
        """Called with the version up to which the cache has every change."""
        self._on_replace, self._on_refusal = on_replace, on_refusal
        self._client = client
        self._view = view
        self._namespace = namespace
        self._selectors = {"labels": labels, "fields": fields}
        self._index_of = index
        self._on_change = on_change
        self._entries: dict[str, dict[str, _Entry[T]]] = {}
        """By namespace, and then by name."""
        self._index: dict[Hashable, dict[Key, T]] = {}
        self._gone: set[str] = set()
        self._unreported: dict[str, tuple[Key, T]] = {}
        """By UID, the objects that a write or a live read found gone before the watch did."""
        self._position = 0

    @property
    def trusted(self) -> bool:
        return self.synced.is_set() and not self.refused

    @property
    def has_listed(self) -> bool:
        return self._position > 0

    def was_forgotten(self, uid: str) -> bool:
        """Return whether `forget` came before the watch's event, which calls `on_change`."""
        return uid in self._gone

    def get(self, namespace: str, name: str) -> T | None:
        entry = self._entry(namespace, name)
        return entry.view if entry else None

    def uid(self, namespace: str, name: str) -> str | None:
        entry = self._entry(namespace, name)
        return entry.uid if entry else None

    def indexed(self, key: Hashable) -> list[T]:
        return list(self._index.get(key, {}).values())

    def count(self, key: Hashable) -> int:
        return len(self._index.get(key, ()))

    def __iter__(self) -> Iterator[T]:
        return iter([view for namespace in self._entries for view in self.in_namespace(namespace)])

    def in_namespace(self, namespace: str) -> list[T]:
        return [entry.view for entry in self._entries.get(namespace, {}).values()]

    def unreadable_in(self, bucket: Hashable) -> dict[str, str]:
        """Return the entries of `unreadable` that have this index key, by name."""
        members = self._index.get(bucket, ()) if self.unreadable else ()
        return {key[1]: self.unreadable[key] for key in members if key in self.unreadable}

    def view_of(self, manifest: Manifest) -> T:
        """Return the view of an object, or of as much of it as can be read. Nothing is cached."""
        return salvage(self._view, manifest)[0]

    def mark_unreadable(self, key: Key, problem: str) -> None:
        """Record what is wrong with the cached version of an object."""
        if self._entry(*key) and self.unreadable.get(key) != problem:
            self.unreadable[key] = problem
            log.warning("%s", problem, extra=self._about(key))

    def remember(self, manifest: Manifest) -> None:
        """Take in an object that a write or a live read returned, without calling `on_change`."""
        metadata = manifest["metadata"]
        if (version := int(metadata["resourceVersion"])) > self._position:
            entry = self._entry(*(key := key_of(manifest)))
            if entry and entry.uid != metadata["uid"] and entry.version < version:
                self.forget(*key, entry.uid)
            self._store(manifest)

    def forget(self, namespace: str, name: str, uid: str) -> None:
        """Drop an object that is known to be gone. `on_change` is left to the watch or a list."""
        entry = self._entry(namespace, name)
        if entry and entry.uid == uid:
            self._gone.add(uid)
            self._unreported[uid] = (namespace, name), entry.view
            self._replace((namespace, name), None)

    async def read(self, namespace: str, name: str) -> T | None:
        """Do a live read of one object, and update the cache with the result."""
        before = self._entry(namespace, name)
        manifest = await self._client.get(self.resource, namespace, name)
        if manifest is None:
            if before:
                self.forget(namespace, name, before.uid)
            return None
        self.remember(manifest)
        entry = self._entry(namespace, name)
        cached = entry and entry.version == int(manifest["metadata"]["resourceVersion"])
        return entry.view if entry and cached else self.view_of(manifest)

    async def read_all(
        self, namespace: str, labels: str, bucket: Hashable | None, await_watch: float = 0.0
    ) -> None:
        """Like `read`, for a list. `bucket` is the index key of the objects that `labels` selects.

        Only the watch reports the last state of a deleted object, so wait up to `await_watch`
        seconds for that event before dropping the object.
        """
        before = {key: self._entries[key[0]][key[1]].uid for key in self._index.get(bucket, ())}
        for manifest in await self._client.list(self.resource, namespace, labels=labels):
            before.pop(key_of(manifest), None)
            self.remember(manifest)
        for _ in range(round(await_watch / _POLL_SECONDS)):
            if not any(self.uid(*key) == uid for key, uid in before.items()):
                break
            await asyncio.sleep(_POLL_SECONDS)
        for key, uid in before.items():
            self.forget(*key, uid)

    async def peek(self, namespace: str, name: str) -> T | None:
        """Do a live read without updating the cache, so that the watch still calls `on_change`."""
        manifest = await self._client.get(self.resource, namespace, name)
        return None if manifest is None else self.view_of(manifest)

    async def last_state(self, uid: str) -> T | None:
        """Return the last state of an object that was found gone before the watch said so.

        A second watch replays what the first has not delivered. If that is too old to replay, the
        result is the state that was cached.
        """
        if uid not in self._unreported:
            return None
        (namespace, _), cached = self._unreported[uid]
        replay = self._events(namespace, REPLAY_SECONDS)
        try:
            async with aclosing(replay):
                async for type_, manifest in replay:
                    if type_ == "DELETED" and manifest["metadata"]["uid"] == uid:
                        return self.view_of(manifest)
        except ApiError as error:
            if error.transient:
                raise
        return cached

    async def run(self) -> None:
        failures, listed = 0, False
        while True:
            try:
                if not listed:
                    await self._list()
                    listed = True
                await self._watch()
                failures = 0
            except ApiError as error:
                too_old = foreign.is_about_a_resource_version(error.message)
                expired = error.status == HTTPStatus.GONE or too_old
                refused = (error.not_found or error.forbidden) and not error.transient
                listed = listed and not (expired or refused)
                if refused:
                    self.refused = True
                    self._call(None, self._on_refusal, error)
                if failures == 1:
                    log.warning("cannot watch %s: %s", self.resource, error)
                await asyncio.sleep(min(0.05 * 2**failures, _MAX_PAUSE))
                failures = min(failures + 1, 10)

    async def _list(self) -> None:
        listed: set[Key] = set()
        uids: set[str] = set()
        page: Manifest = {}
        async for page in self._client.pages(self.resource, self._namespace, **self._selectors):
            for manifest in page["items"]:
                listed.add(key_of(manifest))
                uids.add(manifest["metadata"]["uid"])
                self._changed(manifest)
        version = int(page["metadata"]["resourceVersion"])
        for key in [
            (namespace, name)
            for namespace, entries in self._entries.items()
            for name, entry in entries.items()
            if (namespace, name) not in listed and entry.version <= version
        ]:
            self._changed_to(key, self._replace(key, None), None)
        # The watch starts after this list, so it will never report these deletions.
        for uid in [uid for uid in self._unreported if uid not in uids]:
            self._changed_to(*self._unreported.pop(uid), None)
        self._gone &= uids
        self._position, self.heard_at = version, time.monotonic()
        self.refused = False
        self._call(None, self.on_progress, version)
        if self.synced.is_set():
            self._call(None, self.on_relist)
        self.synced.set()

    def _events(self, namespace: str, seconds: int) -> AsyncGenerator[tuple[str, Manifest], None]:
        return self._client.watch(
            self.resource,
            namespace,
            version=str(self._position),
            seconds=seconds,
            **self._selectors,
        )

    async def _watch(self) -> None:
        async for type_, manifest in self._events(self._namespace, random.randint(*WATCH_SECONDS)):
            self._position = int(manifest["metadata"]["resourceVersion"])
            self.heard_at = time.monotonic()
            if type_ == "DELETED":
                self._deleted(manifest)
            elif type_ != "BOOKMARK":
                self._changed(manifest)
            self._call(None, self.on_progress, self._position)
        self.heard_at = time.monotonic()

    def _changed(self, manifest: Manifest) -> None:
        key = key_of(manifest)
        old = self.get(*key)
        if self._store(manifest):
            self._changed_to(key, old, self.get(*key))

    def _deleted(self, manifest: Manifest) -> None:
        key, metadata = key_of(manifest), manifest["metadata"]
        entry, last = self._entry(*key), self._call(key, self.view_of, manifest)
        if entry and entry.version <= self._position:
            self._replace(key, None)
        self._changed_to(key, last, None)
        self._gone.discard(metadata["uid"])
        self._unreported.pop(metadata["uid"], None)

    def _store(self, manifest: Manifest) -> bool:
        key, metadata = key_of(manifest), manifest["metadata"]
        version, entry = int(metadata["resourceVersion"]), self._entry(*key)
        if metadata["uid"] in self._gone or (entry and entry.version >= version):
            return False
        metadata["managedFields"] = resize_entries(metadata) + request_entries(metadata)
        if not metadata["managedFields"]:
            del metadata["managedFields"]
        if (read := self._call(key, salvage, self._view_and_bucket, manifest)) is None:
            return False
        if entry and entry.uid != metadata["uid"]:
            # An older object had this name. Its pending watch events must not bring it back.
            self._gone.add(entry.uid)
        (view, bucket), problem = read
        self._replace(key, _Entry(version, metadata["uid"], view, bucket), problem)
        return True

    def _view_and_bucket(self, manifest: Manifest) -> tuple[T, Hashable | None]:
        view = self._view(manifest)
        hash(bucket := self._index_of(view))  # It must fail here, and not half-way into the cache.
        return view, bucket

    def _entry(self, namespace: str, name: str) -> _Entry[T] | None:
        return self._entries.get(namespace, {}).get(name)

    def _replace(self, key: Key, entry: _Entry[T] | None, problem: str = "") -> T | None:
        namespace, name = key
        if old := self._entry(namespace, name):
            _remove(self._entries, namespace, name)
            if old.bucket is not None:
                _remove(self._index, old.bucket, key)
        if entry:
            self._entries.setdefault(namespace, {})[name] = entry
            if entry.bucket is not None:
                self._index.setdefault(entry.bucket, {})[key] = entry.view
        if problem:
            self.mark_unreadable(key, problem)
        else:
            self.unreadable.pop(key, None)
        self._call(key, self._on_replace, old.view if old else None, entry.view if entry else None)
        return old.view if old else None

    def _changed_to(self, key: Key, old: T | None, new: T | None) -> None:
        self._call(key, self._on_change, key, old, new)

    def _call(self, key: Key | None, function: Callable[..., R], *arguments: Any) -> R | None:
        """Call code of the informer's user. If that raises, log and count it, and return None."""
        try:
            return function(*arguments)
        except Exception as problem:  # One object must never end the watch of all.
            self.errors[type(problem).__name__] += 1
            log.exception("a watch event could not be handled", extra=self._about(key))
            return None

    def _about(self, key: Key | None) -> dict[str, str]:
        return {"resource": str(self.resource), "object": "/".join(filter(None, key or ()))}


NewInformer = Callable[..., Informer[Any]]
"""`Informer`, or what takes its place for a resource that has few objects."""


def informer_for_one(
    client: ApiClient,
    resource: Resource,
    namespace: str,
    name: str,
    on_change: Callable[[Manifest | None], None],
) -> Informer[Manifest]:
    """Return an informer for one object, which needs a permission only for that name."""
    return Informer(
        client,
        resource,
        dict,
        namespace=namespace,
        fields=f"metadata.name={name}",
        on_change=lambda key, old, new: on_change(new),
    )


def _remove(groups: dict[Any, dict[Any, Any]], group: Hashable, member: Hashable) -> None:
    del groups[group][member]
    if not groups[group]:
        del groups[group]
