"""Our own CA and certificate, kept in a Secret that every replica shares.

Guarantees:
- Replicas agree: each write is conditional on the resourceVersion, and the loser reads again.
- No request fails during a rotation. A new CA is first added to every caBundle. A replica presents
  the new certificate only once the API servers have had time to load that CA, and the old CA is
  removed from the bundles long after that.
"""

import asyncio
import base64
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from kueue_appwrapper.api.config import CertManagement
from kueue_appwrapper.k8s import pki
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.writes import at_version, put
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import informer_for_one
from kueue_appwrapper.kube.resources import (
    MUTATING_WEBHOOKS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Resource,
)
from kueue_appwrapper.operator.certificates.base import Certificate
from kueue_appwrapper.operator.certificates.rotation import Material, bundle_with, renewed
from kueue_appwrapper.operator.metrics import tracked
from kueue_appwrapper.operator.options import POD_GANGS, RunOptions
from kueue_appwrapper.operator.tasks import together

log = logging.getLogger(__name__)

POD_GANG_CONFIGURATION = "appwrapper-pod-gang-webhook-configuration"
_SETTLE_SECONDS = 5.0
_OVERLAP_SECONDS = 300.0
_EXPIRY_CHECK_SECONDS = 3600.0
_RETRY_SECONDS = 2.0

Named = tuple[Resource, str]


def webhook_configurations(settings: CertManagement, options: RunOptions) -> list[Named]:
    """Return the webhook configurations whose webhooks this process serves."""
    mutating, validating = MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
    found = [(mutating, POD_GANG_CONFIGURATION)] if POD_GANGS in options.controllers else []
    if options.runs_wrappers:
        found.append((mutating, settings.mutating_webhook_config_name))
        found.append((validating, settings.validating_webhook_config_name))
    return found


class Managed(Certificate):
    def __init__(
        self,
        client: ApiClient,
        settings: CertManagement,
        own_namespace: str,
        configurations: Sequence[Named],
    ) -> None:
        super().__init__()
        self._client = client
        self._settings = settings
        self._namespace = settings.namespace or own_namespace
        self._configurations = configurations
        self._changed = asyncio.Event()
        self._authority = b""
        self._trusted_since = 0.0

    async def run(self) -> None:
        watched = [(SECRETS, self._settings.webhook_secret_name), *self._configurations]
        # A change only triggers a reconcile. Those are rare, so they use live reads.
        watches = (
            informer_for_one(self._client, r, self._namespace, name, lambda _: self._changed.set())
            for r, name in watched
        )
        await together(self._maintain(), *map(tracked, watches))

    async def _maintain(self) -> None:
        complaint = ""
        while True:
            self._changed.clear()
            try:
                wait, complaint = await self._reconcile(), ""
            except ApiError as error:
                wait = _RETRY_SECONDS
                if not error.conflict and complaint != error.message:
                    complaint = error.message
                    log.error("cannot keep the webhooks' certificate current: %s", complaint)
            except Exception:  # The certificate in use stays, whatever the Secret has come to hold.
                wait = _EXPIRY_CHECK_SECONDS if self.loaded.is_set() else _RETRY_SECONDS
                log.exception("cannot use the certificate in the webhooks' Secret")
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    async def _reconcile(self) -> float:
        """Renew and publish the certificate, and return the seconds until the next reconcile."""
        # Read the bundles before the Secret, so that a stale Secret never makes us drop a new CA.
        found = [(r, await self._client.get(r, "", name)) for r, name in self._configurations]
        material = await self._current_material()
        authority = material.authority.certificate
        age = time.monotonic() - self._trusted_since if authority == self._authority else 0.0
        bundles: list[bytes] = []
        for resource, live in found:
            if live:
                bundles += await self._trust(resource, live, authority, age < _OVERLAP_SECONDS)
        if authority != self._authority:
            self._authority, self._trusted_since = authority, time.monotonic()
        if age < _SETTLE_SECONDS and self._can_wait_for(material, bundles):
            return _SETTLE_SECONDS - age
        self._present(material.serving)
        return _OVERLAP_SECONDS - age if age < _OVERLAP_SECONDS else _EXPIRY_CHECK_SECONDS

    def _can_wait_for(self, material: Material, bundles: Sequence[bytes]) -> bool:
        """Return whether the certificate in use is from an earlier CA that all bundles trust."""
        if self._pair is None:
            return False
        presented = pki.certificates_in(self._pair.certificate)[0]
        accepted = all(pki.is_trusted(presented, bundle) for bundle in bundles)
        return accepted and not pki.is_trusted(presented, material.authority.certificate)

    async def _current_material(self) -> Material:
        namespace, name = self._namespace, self._settings.webhook_secret_name
        secret = await self._client.get(SECRETS, namespace, name)
        if secret is None:
            problem = f"Secret {namespace}/{name} does not exist: apply the manifests again"
            raise ApiError(404, problem)
        stored = Material.of({k: base64.b64decode(v) for k, v in map_at(secret, "data").items()})
        host = f"{self._settings.webhook_service_name}.{namespace}.svc"
        # Generating and checking keys is slow enough to delay the webhooks, so use a thread.
        wanted = await asyncio.to_thread(renewed, stored, host, self._settings, datetime.now(UTC))
        if wanted != stored:
            patch = {
                "metadata": {"resourceVersion": secret["metadata"]["resourceVersion"]},
                "data": {key: _encoded(content) for key, content in wanted.files().items()},
            }
            await self._client.patch(SECRETS, namespace, name, patch)
            log.info("stored a new certificate in Secret %s/%s", namespace, name)
        return wanted

    async def _trust(
        self, resource: Resource, live: Manifest, authority: bytes, keep_others: bool
    ) -> list[bytes]:
        """Put the CA into each webhook's bundle, and return the bundles."""
        bundles, patch = [], []
        for index, webhook in enumerate(maps_at(live, "webhooks")):
            present = base64.b64decode(text_at(webhook, "clientConfig", "caBundle"))
            bundles.append(wanted := bundle_with(authority, present, keep_others=keep_others))
            if wanted != present:
                path = f"/webhooks/{index}/clientConfig/caBundle"
                patch.append(put(path, _encoded(wanted)))
        if patch:
            name, version = live["metadata"]["name"], live["metadata"]["resourceVersion"]
            await self._client.patch(resource, "", name, at_version(version, *patch))
            log.info("wrote the CA bundle of %s %s", resource.kind, name)
        return bundles


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
