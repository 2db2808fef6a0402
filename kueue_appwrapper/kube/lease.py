"""Leader election by a Lease, in the form that client-go uses, so that the two exclude each other.

Guarantees:
- `held` turns false `_RENEW_DEADLINE` after the last renewal was *sent*, even in a process that was
  frozen meanwhile. Others wait the longer `_DURATION` from when they *saw* it, by their own clocks.
- If several replicas try at once, one wins: taking over is conditional on the resourceVersion.
- A Lease that was released is taken as soon as the watch shows it.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from kueue_appwrapper.k8s.manifest import Manifest, dig, text_at
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import informer_for_one
from kueue_appwrapper.kube.resources import Resource

log = logging.getLogger(__name__)

LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
_DURATION, _RENEW_DEADLINE, _RENEW_EVERY = 15, 10.0, 2.0


class LeaseLostError(Exception):
    """Another replica may be the leader now."""


class Lease:
    def __init__(
        self, client: ApiClient, namespace: str, name: str, identity: str, annotations: Manifest
    ) -> None:
        self._client, self._annotations = client, annotations
        self._writer = client.variant(tries=1, timeout=_RENEW_DEADLINE / 3, concurrency=1)
        self._namespace, self._name, self._identity = namespace, name, identity
        self._held_until = 0.0
        self._free_at = 0.0

    def held(self) -> bool:
        return time.monotonic() < self._held_until

    async def acquire(self, on_waiting: Callable[[], None] = lambda: None) -> None:
        """Wait until we hold the Lease. `on_waiting` is called while another replica holds it."""
        changed = asyncio.Event()

        def seen(new: Manifest | None) -> None:
            # If the Lease was deleted, its holder may not know yet, so wait until it expires.
            if new is not None:
                self._free_at = time.monotonic() + self._term_of(new)
            changed.set()

        informer = informer_for_one(self._client, LEASES, self._namespace, self._name, seen)
        async with asyncio.TaskGroup() as group:
            watch = group.create_task(informer.run())
            await informer.synced.wait()
            while True:
                changed.clear()
                if (wait := self._free_at - time.monotonic()) > 0:
                    on_waiting()
                elif await self._take(informer.get(self._namespace, self._name)):
                    break
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait if wait > 0 else _RENEW_EVERY):
                        await changed.wait()
            watch.cancel()

    async def keep(self) -> None:
        """Renew until cancelled. Raises LeaseLostError once `held` is false for good."""
        pause = _RENEW_EVERY
        while True:
            await asyncio.sleep(pause)
            if not self.held():
                raise LeaseLostError(f"it was not renewed for {_RENEW_DEADLINE:g} s")
            sent_at = time.monotonic()
            try:
                await self._change_if_ours({"renewTime": _now()})
            except ApiError as error:
                if error.not_found or error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
                    self._held_until = 0.0
                    raise LeaseLostError("it was deleted or given to another") from None
                log.warning("cannot renew the Lease: %s", error)
                pause = _RENEW_EVERY / 4
            else:
                if self.held():
                    self._held_until = sent_at + _RENEW_DEADLINE
                pause = _RENEW_EVERY

    async def release(self) -> None:
        """Call this after the last write. If the release fails, the Lease simply expires."""
        if self.held():
            self._held_until = 0.0
            with suppress(ApiError):
                await self._change_if_ours({"holderIdentity": "", "leaseDurationSeconds": 1})

    def _term_of(self, lease: Manifest) -> float:
        # The Lease already names us if the response to our own take-over was lost.
        if text_at(lease, "spec", "holderIdentity") in ("", self._identity):
            return 0.0
        return float(dig(lease, "spec", "leaseDurationSeconds") or _DURATION)

    async def _take(self, lease: Manifest | None) -> bool:
        sent_at, now = time.monotonic(), _now()
        transitions = (dig(lease, "spec", "leaseTransitions") or 0) + 1 if lease else 0
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _DURATION,
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": min(transitions, INT32_MAX),
        }
        notes = {"annotations": self._annotations}
        try:
            if lease is None:
                metadata = {"namespace": self._namespace, "name": self._name} | notes
                await self._writer.create(LEASES, {"metadata": metadata, "spec": spec})
            else:
                guard = {"resourceVersion": lease["metadata"]["resourceVersion"]}
                patch = {"metadata": guard | notes, "spec": spec}
                await self._writer.patch(LEASES, self._namespace, self._name, patch)
        except ApiError as error:
            if not error.conflict:
                log.warning("cannot take the Lease: %s", error)
            return False
        self._held_until = sent_at + _RENEW_DEADLINE
        return True

    async def _change_if_ours(self, spec: Manifest) -> None:
        patch = [{"op": "test", "path": "/spec/holderIdentity", "value": self._identity}]
        patch += [{"op": "add", "path": f"/spec/{key}", "value": spec[key]} for key in spec]
        await self._writer.patch(LEASES, self._namespace, self._name, patch)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
