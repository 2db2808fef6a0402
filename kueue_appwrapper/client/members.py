"""Keeps track of a target's AppWrappers by their UIDs, also after they are deleted."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from http import HTTPStatus
from weakref import WeakValueDictionary

from kueue_appwrapper.api import foreign
from kueue_appwrapper.api.annotations import ARRAY_INDEX
from kueue_appwrapper.api.appwrapper import AppWrapper, Metadata
from kueue_appwrapper.api.reasons import EXPIRED
from kueue_appwrapper.api.status import COMPLETE, FAILED, Phase, Status
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Target, for_each
from kueue_appwrapper.diagnosis.arrays import Tally
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.blocking import in_background
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.history import last_state
from kueue_appwrapper.kube.informer import WATCH_SECONDS
from kueue_appwrapper.kube.resources import APPWRAPPERS, EVENTS

log = logging.getLogger(__name__)

DELETED = "Deleted"
"""The phase that we give an AppWrapper that was deleted before it ended."""
_LONGEST_PAUSE = 2.0


def pause_after(count: int) -> float:
    """Return the seconds for which to gather changes, after a look at so many AppWrappers.

    To look at all of an array after each element's change would take quadratic time.
    """
    return count // 100 / 100


class Departed(AppWrapper):
    """What is left of a deleted AppWrapper. Its phase is Succeeded, Failed or Deleted."""

    @classmethod
    def of(cls, last: AppWrapper) -> "Departed":
        status = last.status
        # The phase Terminating replaces a verdict, but leaves its condition.
        if status.phase == Phase.TERMINATING and (status.holds(COMPLETE) or status.holds(FAILED)):
            status = status.but(phase=Phase.SUCCEEDED if status.holds(COMPLETE) else Phase.FAILED)
        if not last.but(status=status).has_ended:
            status = status.but(phase=DELETED, conditions=[])
        metadata = last.metadata.but(deletion_timestamp=None)
        return cls.model_construct(metadata=metadata, spec=last.spec, status=status)


async def with_expired(client: ApiClient, target: Target) -> Target:
    """Add the elements that an array lacks, as far as Events tell how they ended."""
    if not (target.is_array and Tally.of(target.wrappers).missing):
        return target
    phases, expired = {reason: phase for phase, reason in EXPIRED.items()}, {}
    # An earlier Event is about an earlier array of this name.
    began = min(each.metadata.creation_timestamp or "" for each in target.wrappers)
    for event in await Reader(client).all(EVENTS, target.namespace, labels=target.selector):
        if event.get("reason") in phases and text_at(event, "lastTimestamp") > began:
            name, uid = (text_at(event, "involvedObject", key) for key in ("name", "uid"))
            own = Metadata(name=name, uid=uid, namespace=target.namespace, resource_version="0")
            expired[name] = Departed(metadata=own, status=Status(phase=phases[event["reason"]]))
    gone = expired.keys() - {each.name for each in target.wrappers}
    return target._replace(wrappers=[*target.wrappers, *map(expired.__getitem__, sorted(gone))])


class Members:
    """The latest known state of some AppWrappers of one namespace. Use it on one event loop."""

    def __init__(self, namespace: str, labels: str = "", fields: str = "") -> None:
        self.by_uid: dict[str, AppWrapper] = {}
        self._namespace, self._labels, self._fields = namespace, labels, fields

    def note(self, wrappers: Iterable[AppWrapper]) -> None:
        """Add these states, except where a later one is known."""
        for new in wrappers:
            if new.metadata.deletion_timestamp and (departed := Departed.of(new)).has_ended:
                new = departed
            self.by_uid[new.metadata.uid] = max(
                new, self.by_uid.get(new.metadata.uid, new), key=_recency
            )

    async def refresh(self, client: ApiClient) -> str:
        """Read them again, and return the version to watch from."""
        missing = {uid: w for uid, w in self.by_uid.items() if not isinstance(w, Departed)}
        listed: list[Manifest] = []
        scope = {"labels": self._labels, "fields": self._fields}
        async for page in client.pages(APPWRAPPERS, self._namespace, **scope):
            # Only the last page is sure to have one.
            version = text_at(page, "metadata", "resourceVersion")
            for manifest in page["items"]:
                if missing.pop(manifest["metadata"]["uid"], None):
                    self._see(manifest)
                elif self._labels:
                    listed.append(manifest)

        async def recover(wrapper: AppWrapper) -> None:
            between = int(wrapper.metadata.resource_version), int(version)
            last = await last_state(client, APPWRAPPERS, self._namespace, wrapper.ref, *between)
            await self._lose(client, read_wrapper(last) if last else wrapper)

        await for_each(missing.values(), recover)
        for manifest in listed:
            self._see(manifest)
        return version

    async def changes(self, client: ApiClient) -> AsyncGenerator[None]:
        """Yield once they are up to date, and after each change. This outlasts any outage."""
        version, failures = "", 0
        scope = {"labels": self._labels, "fields": self._fields}
        while True:
            try:
                if not version:
                    version = await self.refresh(client)
                    yield
                events = client.watch(
                    APPWRAPPERS, self._namespace, version=version, seconds=WATCH_SECONDS[0], **scope
                )
                async with aclosing(events):
                    async for type_, manifest in events:
                        if type_ == "DELETED":
                            await self._lose(client, read_wrapper(manifest))
                        elif type_ != "BOOKMARK":
                            self._see(manifest)
                        version, failures = manifest["metadata"]["resourceVersion"], 0
                        yield
            except ApiError as error:
                too_old = foreign.is_about_a_resource_version(error.message)
                if error.status == HTTPStatus.GONE or too_old:
                    version = ""
                elif not (error.transient or error.premature):
                    raise
                if (failures := failures + 1) == 3:
                    log.warning("cannot watch %s, and will keep trying: %s", APPWRAPPERS, error)
                await asyncio.sleep(min(0.1 * failures, _LONGEST_PAUSE))

    def _see(self, manifest: Manifest) -> None:
        known = self.by_uid.get(manifest["metadata"]["uid"])
        if known and known.metadata.resource_version == manifest["metadata"]["resourceVersion"]:
            return
        if known or self._joins(manifest):
            self.note([read_wrapper(manifest)])

    def _joins(self, manifest: Manifest) -> bool:
        return False

    async def _lose(self, client: ApiClient, last: AppWrapper) -> None:
        if last.metadata.uid in self.by_uid:
            self.note([Departed.of(last)])


class TargetMembers(Members):
    """A selection gains and loses members with their labels. An array gains no namesake."""

    def __init__(self, target: Target) -> None:
        fields = "" if target.selector else f"metadata.name={target.wrappers[0].name}"
        super().__init__(target.namespace, target.selector, fields)
        self._first, self._stale, self._names = target._replace(wrappers=[]), False, set[str]()
        self.note(sorted(target.wrappers, key=_index) if target.is_array else target.wrappers)

    @property
    def target(self) -> Target:
        return self._first._replace(wrappers=list(self.by_uid.values()))

    def note(self, wrappers: Iterable[AppWrapper]) -> None:
        super().note(wrappers := list(wrappers))
        self._names.update(each.name for each in wrappers)

    async def catch_up(self, client: ApiClient) -> None:
        """Read them again before `states`, which does so itself if the server is down now."""
        self._stale = True
        with suppress(ApiError):
            await self.refresh(client)
            self._stale = False

    async def states(self, client: ApiClient) -> AsyncGenerator[Target]:
        """Yield the target now, and after each change. Those of a large target come together."""
        if not self._stale:
            yield self.target
        changed = asyncio.Event()

        async def follow() -> None:
            async with aclosing(self.changes(client)) as changes:
                async for _ in changes:
                    changed.set()
                    await asyncio.sleep(0)

        following = asyncio.create_task(follow())
        following.add_done_callback(lambda _: changed.set())
        try:
            while await changed.wait() and not following.done():
                changed.clear()
                yield self.target
                if pause := pause_after(len(self.by_uid)):
                    await asyncio.sleep(pause)
            following.result()
        finally:
            following.cancel()

    def _joins(self, manifest: Manifest) -> bool:
        if self._first.is_array:
            all_gone = all(isinstance(each, Departed) for each in reversed(self.by_uid.values()))
            return not (all_gone or manifest["metadata"]["name"] in self._names)
        return bool(self._first.selector)

    async def _lose(self, client: ApiClient, last: AppWrapper) -> None:
        own = last.metadata
        if self._first.selector and not (self._first.is_array or own.deletion_timestamp):
            found = await client.get(APPWRAPPERS, own.namespace, own.name)
            if found and found["metadata"]["uid"] == own.uid:
                self.by_uid.pop(own.uid, None)
        await super()._lose(client, last)


class Submitted(Members):
    """Watches for all the Jobs that a Client has submitted, so that none misses its end."""

    def __init__(self, client: ApiClient, namespace: str) -> None:
        super().__init__(namespace)
        self._jobs = WeakValueDictionary[str, TargetMembers]()
        self.watching = in_background(self._watch(client))

    async def add(self, client: ApiClient, job: TargetMembers) -> None:
        self._jobs.update(dict.fromkeys(job.by_uid, job))
        self.note(job.target.wrappers)
        # The watch may have passed a deletion already.
        await job.refresh(client)

    def note(self, wrappers: Iterable[AppWrapper]) -> None:
        for wrapper in wrappers:
            if job := self._jobs.get(uid := wrapper.metadata.uid):
                job.note([wrapper])
            if job and not isinstance(wrapper, Departed):
                self.by_uid[uid] = wrapper
            else:
                self.by_uid.pop(uid, None)

    async def _watch(self, client: ApiClient) -> None:
        async for _ in self.changes(client):
            pass


def _index(element: AppWrapper) -> int:
    return ARRAY_INDEX.read(element.metadata.annotations) or 0


def _recency(wrapper: AppWrapper) -> tuple[bool, int]:
    return isinstance(wrapper, Departed), int(wrapper.metadata.resource_version)
