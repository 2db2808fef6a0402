"""Reconciles each gang: creates and sizes its PodGroup, and only then ungates its pods."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import Manifest, dig, ref_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError, NotLeaderError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.gang_queues import queue_problem
from kueue_appwrapper.kube.resources import PODS, Resource
from kueue_appwrapper.kube.workqueue import Key, WorkQueue, work_on
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.operator.options import POD_GANGS
from kueue_appwrapper.operator.pod_gangs.caches import GangCaches
from kueue_appwrapper.operator.tasks import together
from kueue_appwrapper.podgroup import ordinary
from kueue_appwrapper.podgroup.ordinary import Group, Member, Notice
from kueue_appwrapper.podgroup.permitted import check_settings

log = logging.getLogger(__name__)

_WORKERS, _WORKERS_PER_NAMESPACE = 16, 4
_RELEASES_AT_ONCE = 16
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"


class _BlockedError(Exception):
    """The PodGroup cannot be created for now. Its pods stay gated, and an Event says why."""


class PodGangController:
    def __init__(self, client: ApiClient, config: Callable[[], AppWrapperConfig]) -> None:
        self._client, self._config = client, config
        self._queue = WorkQueue(_WORKERS, _WORKERS_PER_NAMESPACE)
        self._caches = GangCaches(client, self._queue, lambda: config().pod_group)
        self._events = Events(client)
        self._reported: dict[Key, set[Notice]] = {}
        self.synced = self._caches.pods.synced

    async def run(self) -> None:
        workers = (self._work() for _ in range(_WORKERS))
        await together(self._caches.run(), self._events.run(), *workers)

    async def _work(self) -> None:
        await self.synced.wait()
        await work_on(self._queue, self._reconcile, self._failed)

    def _failed(self, key: Key, problem: Exception) -> None:
        blocked, about = isinstance(problem, _BlockedError), {"group": "/".join(key)}
        metrics.RECONCILES.labels(POD_GANGS, "requeue" if blocked else "error").inc()
        if isinstance(problem, ApiError):
            routine = problem.conflict or problem.transient or problem.not_found
            log.log(logging.DEBUG if routine else logging.WARNING, "%s", problem, extra=about)
        elif not (blocked or isinstance(problem, NotLeaderError)):
            log.error("a reconcile failed", exc_info=problem, extra=about)
            if lead := ordinary.newest_active_pod(self._caches.members(key)):
                why = f"the operator raised {type(problem).__name__}: please report this"
                self._report(key, lead, [Notice("GangBlocked", f"the pods wait: {why}")])

    async def _reconcile(self, key: Key) -> None:
        if leaver := self._caches.leavers.get(*key):
            await self._let_go(leaver)
        else:
            await self._reconcile_gang(key)
        metrics.RECONCILES.labels(POD_GANGS, "success").inc()

    async def _reconcile_gang(self, key: Key) -> None:
        members = self._caches.members(key)
        if (lead := ordinary.newest_active_pod(members)) is None:
            self._reported.pop(key, None)
            return
        owner = None
        if lead.owner and lead.owner[:2] in ordinary.SIZED_OWNERS:
            owner = await self._read_owner(lead)
            if owner is None:
                # The garbage collector is about to delete its pods, or to orphan them.
                return
        group = ordinary.plan_group(members, lead, owner, self._config().pod_group)
        group = ordinary.with_reminder(group, members, now := time.time())
        if owner is None and group.min_member > 1:
            resource = await self._client.discover(*group.ref[:2])
            cache = resource and self._caches.groups(resource, group.scheduler)
            cached = cache.get(group.namespace, group.name) if cache else None
            group = ordinary.without_lost_members(group, members, cached, now)
        if math.isfinite(group.changes_at):
            self._queue.add_after(key, group.changes_at - now)
        asked = ordinary.asked_settings(lead.scheduler, lead.pod.labels, lead.pod.annotations)
        try:
            # The webhook has checked this, but a pod's annotations can be edited afterwards.
            for refusal in check_settings(lead.scheduler, asked, key[0], self._config().pod_group):
                raise _BlockedError(refusal.message)
            live = await self._ensure(group)
        except _BlockedError as blocked:
            self._report(key, lead, [Notice("GangBlocked", f"the pods wait: {blocked}")])
            raise
        if group.scheduler.has_accepted(live):
            await self._release([member for member in members if member.gated])
        self._report(key, lead, group.notices)

    async def _let_go(self, leaver: Member) -> None:
        """Ungate a pod whose label is gone. It stays in a PodGroup of ours, which counts it."""
        resource = await self._client.discover(*leaver.scheduler.ref(leaver.group)[:2])
        live = resource and await self._client.get(resource, leaver.pod.namespace, leaver.group)
        if not dig(live, "metadata", "labels", ordinary.LABEL):
            leaver, alone = replace(leaver, group=""), ordinary.group_of_one(leaver)
            with suppress(_BlockedError):
                await self._ensure(alone)
                leaver = replace(leaver, group=alone.name)
        await self._ungate(leaver)

    async def _read_owner(self, lead: Member) -> Manifest | None:
        """Read the pods' controller live. A size older than the pods could let half a gang bind."""
        if not (lead.owner and (resource := await self._client.discover(*lead.owner[:2]))):
            return None
        self._caches.follow_owners(resource)
        owner = await self._client.get(resource, lead.pod.namespace, lead.owner.name)
        stays = owner and not dig(owner, "metadata", "deletionTimestamp")
        return owner if owner and stays and ref_of(owner) == lead.owner else None

    async def _ensure(self, group: Group) -> Manifest:
        api_version, kind = group.ref[:2]
        if (resource := await self._client.discover(api_version, kind)) is None:
            raise _BlockedError(f"the cluster has no {kind} CRD in {api_version}")
        cache = self._caches.groups(resource, group.scheduler)
        cached = cache.get(group.namespace, group.name)
        live = cached or await self._create(resource, group)
        if not group.is_same_as(live):
            raise _BlockedError(f"{group.ref} exists, and has another owner")
        if patch := group.patch_for(live):
            live = await self._client.patch(resource, group.namespace, group.name, patch)
        if live is not cached:
            cache.remember(live)
        return live

    async def _create(self, resource: Resource, group: Group) -> Manifest:
        if why := await queue_problem(
            self._client, group.scheduler, group.settings, group.namespace
        ):
            raise _BlockedError(why)
        try:
            created = await self._client.create(resource, group.manifest(), strict=True)
        except ApiError as error:
            if not (error.conflict or error.transient):
                raise _BlockedError(f"{group.ref} was refused: {error}") from None
            if existing := await self._client.get(resource, group.namespace, group.name):
                return existing
            raise
        about = {"group": f"{group.namespace}/{group.scheduler.name}/{group.name}"}
        log.info("created a %s of %d", resource.kind, group.min_member, extra=about)
        return created

    async def _release(self, gated: Sequence[Member]) -> None:
        limit = asyncio.Semaphore(_RELEASES_AT_ONCE)

        async def release(member: Member) -> None:
            async with limit:
                self._caches.pods.remember(await self._ungate(member))

        # One pod that is gone, or whose patch is refused, must not leave the others gated.
        active = (member for member in gated if member.pod.active)
        for outcome in await asyncio.gather(*map(release, active), return_exceptions=True):
            if outcome and not (isinstance(outcome, ApiError) and outcome.not_found):
                raise outcome

    async def _ungate(self, member: Member) -> Manifest:
        url = PODS.url(member.pod.namespace, member.pod.name)
        return await self._client.request(
            "PATCH", url, ordinary.release_patch(member), _STRATEGIC_PATCH
        )

    def _report(self, key: Key, lead: Member, notices: Sequence[Notice]) -> None:
        for notice in set(notices) - self._reported.pop(key, set()):
            log.warning("%s", notice.message, extra={"group": "/".join(key)})
            subject = lead.owner or lead.pod.ref
            self._events.post(lead.pod.namespace, subject, Announcement(*notice, warning=True))
        if notices:
            self._reported[key] = set(notices)
