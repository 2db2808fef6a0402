"""Builds the snapshot that a decision is made from: from the caches, or from a live read."""

import asyncio
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.policy import Policy, policy_of
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES
from kueue_appwrapper.api.unreadable import problem_of, read_wrapper
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.debounce import may_debounce
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.deployed import DeployedReader
from kueue_appwrapper.operator.wrappers.last_logs import LastLogs
from kueue_appwrapper.operator.wrappers.lookups import LookupReader
from kueue_appwrapper.operator.wrappers.stored import StoredWrapper, wrapper_json
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.plan.references import referenced_memory
from kueue_appwrapper.validation.review import Review, review
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.slices import was_replaced

_PARSED_BYTES = 32 * 2**20
_REVIEWED_BYTES = 48 * 2**20
_SECONDS_TO_REFRESH = 5
_NO_REVIEW = Review(Plan((), (), ()), None, ())


class UnreadableError(Exception):
    """An AppWrapper, or one of its objects, has a field that cannot be read. No value is quoted."""


class Failures(NamedTuple):
    """What has gone wrong earlier in a reconcile. `Observed` describes each field."""

    refusals: dict[Ref, Refusal]
    failed_writes: dict[Ref, Refusal]
    fault: str = ""


class _Reviewed(NamedTuple):
    inputs: object
    review: Review
    policy: Policy
    size: int


class Observer:
    def __init__(
        self,
        client: ApiClient,
        caches: Caches,
        config: Callable[[], AppWrapperConfig],
        kueue: Callable[[], KueueSettings],
    ) -> None:
        self._client, self._caches, self._config, self._kueue = client, caches, config, kueue
        self._references = LookupReader(client, caches)
        self.deployed = DeployedReader(client, caches)
        self.last_logs = LastLogs(client, caches.enqueue)
        # A reconcile reads the same version of its AppWrapper several times.
        self._parsed: LRUCache[Key, tuple[StoredWrapper, AppWrapper]] = LRUCache(
            _PARSED_BYTES, lambda entry: min(entry[0].size * 4, _PARSED_BYTES // 2)
        )
        self._reviews: LRUCache[Key, _Reviewed] = LRUCache(
            _REVIEWED_BYTES, lambda entry: min(entry.size * 4, _REVIEWED_BYTES // 2)
        )

    def forget(self, key: Key) -> None:
        self._parsed.pop(key, None)
        self._reviews.pop(key, None)
        self.deployed.lineage.forget(key)
        self._caches.forget(key)

    async def observe(self, key: Key, name: str, live: bool, failures: Failures) -> Observed | None:
        """Return the snapshot, or None if the AppWrapper is gone or another controller's."""
        caches, fault = self._caches, failures.fault
        if live:
            await asyncio.gather(
                caches.wrappers.read(key[0], name), self._read_workloads(key, name)
            )
        found = await self._wrapper(key, name)
        if found is None or not found[1].is_managed:
            return None
        stored, wrapper = found
        self._require_readable(key, wrapper, fault)
        # Set before the look-ups, so that an object which appears meanwhile wakes us.
        caches.wake_for_new_references(key, True)
        config, kueue = self._config(), self._kueue()
        templates = {} if fault else await self._references.pod_templates(wrapper)
        known = None if fault else self._review(stored, wrapper, config, kueue, templates)
        observed = Observed(
            wrapper=wrapper,
            review=known.review if known else _NO_REVIEW,
            policy=known.policy if known else policy_of(wrapper.metadata.annotations, config),
            config=config,
            kueue=kueue,
            now=time.time(),
            workloads=self._caches.workloads_of(stored),
            **failures._asdict(),
        )
        if _may_have_objects(observed):
            observed = await self.deployed.read(key, observed, live)
            self._require_readable(key, wrapper, fault)
        lookups = await self._references.look_up(observed, templates, live)
        observed = replace(
            observed,
            lookups=lookups,
            relations=caches.peers.look_up(wrapper),
            followed_log=self.last_logs.look_up(key, observed),
            now=time.time(),
        )
        caches.wake_for_new_references(key, _awaits_an_object(observed))
        caches.debounce(key, may_debounce(observed))
        return observed

    async def refresh(self, key: Key, observed: Observed) -> None:
        """Update the cached components and pods, as far as the API server answers soon."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_REFRESH):
                await self.deployed.read(key, observed, live=True)

    def _require_readable(self, key: Key, wrapper: AppWrapper, fault: str) -> None:
        """Raise if an object was read in part. That is enough to stop a job, not to judge it."""
        own = problem_of(wrapper)
        problem = f"in {wrapper.ref}, {own}" if own else self._caches.unreadable_under(key)
        if problem and not fault:
            raise UnreadableError(problem)

    async def _wrapper(self, key: Key, name: str) -> tuple[StoredWrapper, AppWrapper] | None:
        stored, known = self._caches.wrappers.get(key[0], name), self._parsed.get(key)
        if stored is None:
            return None
        if known and known[0].version == stored.version:
            return known
        if stored.compressed:
            text = zlib.decompress(stored.compressed)
        else:
            if (manifest := await self._client.get(APPWRAPPERS, key[0], name)) is None:
                return None
            self._caches.remember(APPWRAPPERS, manifest)
            stored = self._caches.wrappers.view_of(manifest)
            text = salvage(wrapper_json, manifest)[0]
        self._parsed[key] = known = stored, read_wrapper(text)
        if problem := problem_of(known[1]):
            self._caches.wrappers.mark_unreadable((key[0], name), problem)
        return known

    def _review(
        self,
        stored: StoredWrapper,
        wrapper: AppWrapper,
        config: AppWrapperConfig,
        kueue: KueueSettings,
        templates: dict[str, Manifest],
    ) -> _Reviewed:
        metadata, entries = wrapper.metadata, wrapper.status.component_status
        generated = [
            entry.name
            for entry, component in zip(entries, wrapper.spec.components, strict=False)
            if not dig(component.template, "metadata", "name")
        ]
        inputs = (
            metadata.uid,
            metadata.generation,
            metadata.labels,
            metadata.annotations,
            generated,
            templates,
            config,
            kueue,
        )
        known = self._reviews.get(stored.key)
        if known is None or known.inputs != inputs:
            size = stored.size + referenced_memory(wrapper, templates)
            policy = policy_of(metadata.annotations, config)
            known = _Reviewed(inputs, review(wrapper, config, kueue, templates), policy, size)
            self._reviews[stored.key] = known
        return known

    async def _read_workloads(self, key: Key, name: str) -> None:
        stored, informer = self._caches.wrappers.get(key[0], name), self._caches.workloads
        if stored is None:
            return
        known = [await informer.read(key[0], w.ref.name) for w in self._caches.workloads_of(stored)]
        # The cache may lack the slice that has replaced one.
        if not any(each and not was_replaced(each) for each in known):
            await informer.read_all(key[0], f"{keys.JOB_UID_LABEL}={stored.uid}", None)


def _may_have_objects(observed: Observed) -> bool:
    status = observed.status
    named = any(component.name for component in status.component_status)
    started = named or status.holds(QUOTA_RESERVED) or status.phase not in WAITING_PHASES
    early = any(c.kind.traits.needed_for_admission for c in observed.review.plan.components)
    return (started or early) and observed.way.runs_here


def _awaits_an_object(observed: Observed) -> bool:
    """Whether a new object could unblock it: a LocalQueue, say, or a flavor after its admission."""
    awaits_kueue = observed.workload is not None and not observed.workload.admitted
    awaits_us = observed.status.phase in WAITING_PHASES and not awaits_kueue
    return awaits_us or bool(observed.lookups.missing_priority or observed.spec_obstacle)
