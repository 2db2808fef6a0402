"""The operator's config, which follows its ConfigMap."""

import logging
from collections.abc import Callable
from pathlib import Path

from kueue_appwrapper.api.config import AppWrapperConfig, Config, ConfigError, needing_a_restart
from kueue_appwrapper.files.config import CONFIG_MAP, config_from_config_map, config_from_file
from kueue_appwrapper.k8s.manifest import Manifest, ref_of
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import CONFIG_MAPS
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.operator.options import StartError
from kueue_appwrapper.operator.tasks import patiently, together, tracked
from kueue_appwrapper.operator.wrappers.events import Events

log = logging.getLogger(__name__)


class ConfigWatch:
    def __init__(self, client: Client, namespace: str, file: Path | None) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.at_start = self._latest = Config()
        self._client, self._namespace, self._file = client, namespace, file
        self._events = Events(client)
        self._data: object = None

    def current(self) -> AppWrapperConfig:
        return self._latest.appwrapper

    async def start(self) -> None:
        """Raises ConfigError, as there is no earlier config to fall back on."""
        if self._file:
            self._accept(*config_from_file(self._file))
        elif found := await self._read():
            self._data = found.get("data")
            self._accept(*config_from_config_map(found))
        self.at_start = self._latest

    async def run(self) -> None:
        informer: Informer[Manifest] = Informer(
            self._client,
            CONFIG_MAPS,
            dict,
            namespace=self._namespace,
            fields=f"metadata.name={CONFIG_MAP}",
            on_change=lambda key, old, new: self._seen(new or {}),
        )
        await together(*(() if self._file else (tracked(informer), self._events.run())))

    async def _read(self) -> Manifest | None:
        try:
            return await patiently(
                lambda: self._client.get(CONFIG_MAPS, self._namespace, CONFIG_MAP)
            )
        except ApiError as error:
            source = f"ConfigMap {self._namespace}/{CONFIG_MAP}"
            raise StartError(f"cannot read {source}: {error}") from None

    def _seen(self, config_map: Manifest) -> None:
        if config_map and config_map.get("data", {}) == self._data:
            return
        self._data = config_map.get("data")
        try:
            self._accept(*config_from_config_map(config_map) if config_map else (Config(), []))
        except ConfigError as problem:
            message = f"the last good config stays in use, because {problem}"
            log.error("%s", message)
            metrics.CONFIG_INVALID.set(1)
            refusal = Announcement("ConfigInvalid", message)
            self._events.post(self._namespace, ref_of(config_map), refusal)
            return
        log.info("the config has changed")
        if keys := needing_a_restart(self.at_start.fixed_keys(), self._latest):
            log.warning("config: %s will apply only after a restart", ", ".join(keys))
        self.on_change()

    def _accept(self, config: Config, warnings: list[str]) -> None:
        self._latest = config
        metrics.CONFIG_INVALID.set(0)
        for warning in warnings:
            log.warning("config: %s", warning)
