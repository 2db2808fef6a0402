"""Watches Kueue's config, because an upgrade can re-enable its built-in AppWrapper integration."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kueue_appwrapper.api.config import ConfigError, Kueue
from kueue_appwrapper.files.config import kueue_config_from
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.finding_kueue import located
from kueue_appwrapper.kube.informer import Informer, NewInformer, informer_for_one
from kueue_appwrapper.kube.resources import (
    ADMISSION_CHECKS,
    CONFIG_MAPS,
    CRDS,
    DEPLOYMENTS,
    Resource,
)
from kueue_appwrapper.operator.last_good import LastGood
from kueue_appwrapper.operator.metrics import KUEUE_CONFIG_INVALID, MODE_MISMATCH, tracked
from kueue_appwrapper.operator.options import StartError
from kueue_appwrapper.operator.tasks import retry_at_start, together
from kueue_appwrapper.workload import kueue
from kueue_appwrapper.workload.capabilities import Gates, capabilities_of, flags_of
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode

log = logging.getLogger(__name__)

_LAST_GOOD = "appwrapper-kueue-config-last-good"


def _config_in(config_map: Manifest | None) -> KueueConfig | None:
    with suppress(ConfigError):
        return kueue_config_from(config_map) if config_map else None
    return None


class KueueWatch:
    def __init__(
        self, client: ApiClient, settings: Kueue, own_namespace: str, few: NewInformer
    ) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._client, self._few = client, few
        self._config = settings
        self._settings = KueueSettings()
        self._informers: list[Informer[Any]] = []
        self._last_good = LastGood(client, own_namespace, _LAST_GOOD, KUEUE_CONFIG_INVALID)
        self._version = ""

    def settings(self) -> KueueSettings:
        return self._settings

    async def start(self) -> None:
        """Determine the Kueue mode, which then stays fixed until the process exits."""
        place = await retry_at_start(lambda: located(self._client, self._config))
        namespace, name = place.namespace, place.config_map
        config_map, obstacle = await self._follow(
            CONFIG_MAPS, namespace, name, self._config_map_seen
        )
        config = _config_in(config_map)
        if config_map and not (config and config.mode):
            config = _config_in(await self._last_good.before(config_map)) or config
        source = f"ConfigMap {namespace}/{name}"
        unreadable = f"{source} {obstacle or f'has no readable key {kueue.CONFIG_KEY}'}"
        self._settings = KueueSettings(self._mode(config, source, unreadable), namespace=namespace)
        log.info("Kueue mode is %s", self._settings.mode)
        if config is None:
            log.warning("%s, so Kueue's settings are assumed to be its defaults", unreadable)
        else:
            self._config_seen(config)
        self._config_map_seen(config_map)
        crd, _ = await self._follow(CRDS, "", kueue.WORKLOAD_CRD, self._crd_seen)
        self._crd_seen(crd)
        await self._follow_flags(place)
        await self._follow_checks()

    async def run(self) -> None:
        await together(*map(tracked, self._informers), self._last_good.run())

    def _mode(self, config: KueueConfig | None, source: str, unreadable: str) -> Mode:
        if mode := kueue.mode_of(self._config.mode, config):
            return mode
        if config is None:
            raise StartError(
                f"cannot tell who makes Workloads, because {unreadable}: in the operator's config, "
                "set kueue.mode to external or builtin, or point kueue.namespace and "
                "kueue.configMap at Kueue's config"
            )
        raise StartError(
            f"{source} does not list AppWrappers: {kueue.how_to_list_us(config)} and restart "
            "Kueue, or set kueue.mode in the operator's config"
        )

    async def _follow(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        seen: Callable[[Manifest | None], None],
    ) -> tuple[Manifest | None, str]:
        """Return the object, or why it cannot be read. `seen` is called with each later version."""
        try:
            found = await retry_at_start(lambda: self._client.get(resource, namespace, name))
        except ApiError as error:
            if not error.forbidden:
                raise
            return None, "may not be read by the operator"
        self._informers.append(informer_for_one(self._client, resource, namespace, name, seen))
        return found, "" if found else "does not exist"

    async def _follow_flags(self, place: Kueue) -> None:
        flags: dict[str, Gates | None] = {}

        def view(deployment: Manifest) -> Gates:
            return flags_of(deployment, place.config_map)

        def seen(key: tuple[str, str], old: object, new: Gates | None) -> None:
            flags[key[1]] = new
            found: Gates = next(filter(None, flags.values()), frozenset())
            self._change(capabilities=replace(self._settings.capabilities, flags=found))

        with suppress(ApiError):
            for each in await retry_at_start(
                lambda: self._client.list(DEPLOYMENTS, place.namespace)
            ):
                seen(("", each["metadata"]["name"]), None, view(each))
            self._informers.append(
                Informer(self._client, DEPLOYMENTS, view, namespace=place.namespace, on_change=seen)
            )

    async def _follow_checks(self) -> None:
        checks: dict[str, frozenset[str] | None] = {}

        def seen(key: tuple[str, str], old: object, new: frozenset[str] | None) -> None:
            checks[key[1]] = new
            ours = {name: lost for name, lost in checks.items() if lost is not None}
            names, lost = frozenset(ours), frozenset[str]().union(*ours.values())
            self._change(multikueue_checks=names, lost_workers=lost)

        self._informers.append(
            self._few(self._client, ADMISSION_CHECKS, kueue.lost_workers, on_change=seen)
        )
        # The first webhook request must not find them unknown. A cluster may have no Kueue yet.
        with suppress(ApiError):
            for check in await retry_at_start(lambda: self._client.list(ADMISSION_CHECKS)):
                seen(("", check["metadata"]["name"]), None, kueue.lost_workers(check))

    def _config_map_seen(self, config_map: Manifest | None) -> None:
        """Follow Kueue's ConfigMap. Like Kueue, keep the settings if it is deleted or garbled."""
        if config_map is None:
            KUEUE_CONFIG_INVALID.set(0)
            return
        if self._version == (version := config_map["metadata"]["resourceVersion"]):
            return
        self._version = version
        try:
            config = kueue_config_from(config_map)
        except ConfigError as problem:
            message = f"the operator keeps Kueue's last good settings, because {problem}"
            self._last_good.refuse(config_map, message)
            return
        KUEUE_CONFIG_INVALID.set(0)
        if config.mode:
            self._last_good.keep(config_map)
        self._config_seen(config)

    def _config_seen(self, config: KueueConfig) -> None:
        mismatch = kueue.mismatch(self._settings.mode, config)
        if mismatch and mismatch != self._settings.mismatch:
            log.error("no AppWrapper will start: %s", mismatch)
        elif self._settings.mismatch and not mismatch:
            log.info("Kueue's config agrees with the operator's mode again")
        MODE_MISMATCH.set(bool(mismatch))
        self._change(config=config, mismatch=mismatch)

    def _crd_seen(self, crd: Manifest | None) -> None:
        flags = self._settings.capabilities.flags
        self._change(capabilities=replace(capabilities_of(crd), flags=flags))

    def _change(self, **fields: Any) -> None:
        if (settings := replace(self._settings, **fields)) != self._settings:
            self._settings = settings
            self.on_change()
