"""The operator's config, which follows its ConfigMap."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kueue_appwrapper.api.config import AppWrapperConfig, Config, ConfigError, needing_a_restart
from kueue_appwrapper.files.config import CONFIG_MAP, config_from_config_map, config_from_file
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import informer_for_one
from kueue_appwrapper.kube.resources import CONFIG_MAPS
from kueue_appwrapper.operator.last_good import LastGood
from kueue_appwrapper.operator.metrics import CONFIG_INVALID, tracked
from kueue_appwrapper.operator.options import StartError
from kueue_appwrapper.operator.tasks import retry_at_start, together

log = logging.getLogger(__name__)

_STAYS = "the last good config stays in use"


class ConfigWatch:
    def __init__(self, client: ApiClient, namespace: str, file: Path | None) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.at_start = self._latest = Config()
        self._client, self._namespace, self._file = client, namespace, file
        self._last_good = LastGood(client, namespace, f"{CONFIG_MAP}-last-good", CONFIG_INVALID)
        self._data: object = None

    def current(self) -> AppWrapperConfig:
        return self._latest.appwrapper

    async def start(self) -> None:
        """Read the config. Only a `--config` file that cannot be used raises ConfigError."""
        if self._file:
            self._accept(*config_from_file(self._file))
        elif found := await self._read():
            self._data = found.get("data")
            try:
                self._use(found)
            except ConfigError as problem:
                fallback = "the defaults are used"
                if earlier := await self._last_good.before(found):
                    with suppress(ConfigError):
                        self._accept(*config_from_config_map(earlier))
                        fallback = _STAYS
                self._last_good.refuse(found, f"{fallback}, because {problem}")
        self.at_start = self._latest

    async def run(self) -> None:
        watch = informer_for_one(self._client, CONFIG_MAPS, self._namespace, CONFIG_MAP, self._seen)
        if self._file:
            await together()
        await together(tracked(watch), self._last_good.run())

    async def _read(self) -> Manifest | None:
        try:
            return await retry_at_start(
                lambda: self._client.get(CONFIG_MAPS, self._namespace, CONFIG_MAP)
            )
        except ApiError as error:
            source = f"ConfigMap {self._namespace}/{CONFIG_MAP}"
            raise StartError(f"cannot read {source}: {error}") from None

    def _seen(self, found: Manifest | None) -> None:
        config_map = found or {}
        if self._data and config_map.get("data") == self._data:
            return
        self._data = config_map.get("data")
        try:
            self._use(config_map)
        except ConfigError as problem:
            self._last_good.refuse(config_map, f"{_STAYS}, because {problem}")
            return
        log.info("the config has changed")
        if keys := needing_a_restart(self.at_start.fixed_keys(), self._latest):
            log.warning("config: %s will apply only after a restart", ", ".join(keys))
        self.on_change()

    def _use(self, config_map: Manifest) -> None:
        self._accept(*config_from_config_map(config_map) if config_map else (Config(), []))
        if config_map:
            self._last_good.keep(config_map)

    def _accept(self, config: Config, warnings: list[str]) -> None:
        self._latest = config
        CONFIG_INVALID.set(0)
        for warning in warnings:
            log.warning("config: %s", warning)
