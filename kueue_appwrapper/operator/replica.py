"""One replica of the operator. All serve webhooks, and the leader also runs the controllers."""

import logging
import secrets
import socket
from datetime import UTC, datetime

import orjson

from kueue_appwrapper.api.keys import LEASE_HOLDER, LEASE_NAME, VERSION
from kueue_appwrapper.k8s import pki
from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.kopf_watches import KopfWatches
from kueue_appwrapper.kube.lease import Lease
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.operator.certificates.base import Certificate
from kueue_appwrapper.operator.certificates.managed import Managed, webhook_configurations
from kueue_appwrapper.operator.certificates.mounted import Mounted
from kueue_appwrapper.operator.config_watch import ConfigWatch
from kueue_appwrapper.operator.kueue_watch import KueueWatch
from kueue_appwrapper.operator.memory import collect_garbage
from kueue_appwrapper.operator.options import POD_GANGS, RunOptions
from kueue_appwrapper.operator.pod_gangs.controller import PodGangController
from kueue_appwrapper.operator.probes import probes_app
from kueue_appwrapper.operator.quotas import Quotas
from kueue_appwrapper.operator.scrapes import metrics_app
from kueue_appwrapper.operator.servers import serving
from kueue_appwrapper.operator.tasks import together
from kueue_appwrapper.operator.webhooks.offers import offer_webhook
from kueue_appwrapper.operator.webhooks.pods import member_webhook, pod_webhook
from kueue_appwrapper.operator.webhooks.server import Webhook, webhooks_app
from kueue_appwrapper.operator.webhooks.workloads import workload_webhooks
from kueue_appwrapper.operator.webhooks.wrappers import WrapperWebhooks
from kueue_appwrapper.operator.wrappers.billing import Billing
from kueue_appwrapper.operator.wrappers.controller import WrapperController

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self,
        client: ApiClient,
        config: ConfigWatch,
        watches: KopfWatches,
        options: RunOptions,
        namespace: str,
    ) -> None:
        self._client, self._few = client, watches.informer
        self._config, self._config_watch = config.at_start, config
        self._options = options
        self._namespace = namespace
        self._serves_webhooks = options.webhooks and self._config.webhooks_enabled
        self._kueue = KueueWatch(client, self._config.kueue, namespace, self._few)
        self._stood_by = False
        self._controllers: list[WrapperController | PodGangController] = []

    def is_ready(self) -> bool:
        """Return whether to get traffic. A standby that takes over must go on serving webhooks."""
        synced = [controller.synced.is_set() for controller in self._controllers]
        return self._stood_by or (bool(synced) and all(synced))

    async def run(self) -> None:
        given = self._options.health_address or self._config.controller_manager.health.bind_address
        async with serving("probes", probes_app(self.is_ready), Address.parse_optional(given)):
            if self._options.runs_wrappers:
                await self._kueue.start()
            certificate = self._certificate()
            watches = self._config_watch.run(), self._kueue.run(), certificate.run()
            await together(collect_garbage(), *watches, self._serve(certificate))

    def _certificate(self) -> Certificate:
        settings = self._config.cert_management
        if self._options.cert_dir:
            return Mounted(self._options.cert_dir)
        if not self._serves_webhooks:
            return Certificate(pki.self_signed("localhost", datetime.now(UTC)))
        configurations = webhook_configurations(settings, self._options)
        return Managed(self._client, settings, self._namespace, configurations)

    async def _serve(self, certificate: Certificate) -> None:
        options, manager = self._options, self._config.controller_manager
        await certificate.loaded.wait()
        if not self._serves_webhooks:
            self._warn_of_no_webhooks()
        for_webhooks = options.webhook_address if self._serves_webhooks else None
        for_metrics = Address.parse_optional(
            options.metrics_address or manager.metrics.bind_address
        )
        async with (
            serving("webhooks", webhooks_app(self._webhooks()), for_webhooks, certificate.tls),
            serving("metrics", metrics_app(self._client), for_metrics, certificate.tls),
        ):
            if options.leader_elect or manager.leader_election:
                await self._lead_when_elected()
            else:
                await self._lead(self._client)

    def _webhooks(self) -> list[Webhook]:
        webhooks: list[Webhook] = []
        config = self._config_watch.current
        if self._options.runs_wrappers:
            wrappers = WrapperWebhooks(self._client, config, self._kueue.settings)
            webhooks += wrappers.webhooks()
            webhooks += workload_webhooks(self._client, config, self._kueue.settings)
            webhooks += (offer_webhook(self._client), member_webhook())
        if POD_GANGS in self._options.controllers:
            webhooks.append(pod_webhook(self._client, config))
        return webhooks

    def _warn_of_no_webhooks(self) -> None:
        if self._options.runs_wrappers:
            log.warning(
                "webhooks are off: whoever may create an AppWrapper has the operator's rights"
            )
        if POD_GANGS in self._options.controllers:
            log.warning("webhooks are off: labelled pods are not put into gangs")

    async def _lead_when_elected(self) -> None:
        identity = f"{socket.gethostname()}_{secrets.token_hex(8)}"
        about = {"holder": identity, "version": VERSION, "config": self._config.fixed_keys()}
        if self._options.runs_wrappers:
            about["mode"] = self._kueue.settings().mode
        annotations = {LEASE_HOLDER: orjson.dumps(about).decode()}
        lease = Lease(self._client, self._namespace, LEASE_NAME, identity, annotations)
        try:
            await lease.acquire(on_waiting=self._stand_by)
            log.info("took the Lease", extra={"identity": identity})
            await together(lease.keep(), self._lead(self._client.variant(may_write=lease.held)))
        finally:
            await lease.release()

    def _stand_by(self) -> None:
        if not self._stood_by:
            log.info("standing by, because another replica holds the Lease")
        self._stood_by = True

    async def _lead(self, client: ApiClient) -> None:
        """Run the controllers. They are new, so that their caches have the last leader's writes."""
        options, config = self._options, self._config_watch.current
        if options.runs_wrappers:
            billing = Billing(client, self._namespace)
            wrappers = WrapperController(
                client, config, self._kueue.settings, options.controllers, self._few, billing
            )
            self._kueue.on_change = self._config_watch.on_change = wrappers.settings_changed
            self._controllers.append(wrappers)
        if POD_GANGS in options.controllers:
            self._controllers.append(PodGangController(client, config))
        metrics.LEADER.set(1)
        quotas = [Quotas(client).run()] if options.runs_wrappers else []
        await together(*quotas, *(controller.run() for controller in self._controllers))
