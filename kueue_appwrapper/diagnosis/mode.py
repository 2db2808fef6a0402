"""Decides what a switch of mode has left to do, from the cluster's state alone.

Nothing records a switch in progress, so a second run finishes one that was interrupted, or that
was begun by hand or by Helm.
"""

import difflib
from dataclasses import dataclass

import yaml

from kueue_appwrapper.k8s.managers import Manager, manager_of
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at
from kueue_appwrapper.k8s.rollouts import Rollout, data_written_at
from kueue_appwrapper.k8s.yaml_edits import rewritten
from kueue_appwrapper.workload.kueue import CONFIG_KEY, Mode
from kueue_appwrapper.workload.switching import config_for


@dataclass(frozen=True)
class Install:
    kueue_config_map: Manifest
    kueue: Rollout
    operator: Rollout
    pinning_config_map: Manifest | None = None
    """The operator's ConfigMap, if it sets `kueue.mode` to one of the modes."""
    running_mode: Mode | None = None
    """What the operator says on its Lease. One without leader election says nothing."""
    is_manager: bool = False


@dataclass(frozen=True)
class Change:
    """A new text for one key of a ConfigMap."""

    config_map: Manifest
    key: str
    text: str

    def __str__(self) -> str:
        metadata = self.config_map["metadata"]
        return f"ConfigMap {metadata['namespace']}/{metadata['name']}"

    @property
    def old_text(self) -> str:
        return str(self.config_map["data"][self.key])

    @property
    def manager(self) -> Manager | None:
        return manager_of(self.config_map)

    def diff(self) -> list[str]:
        old, new, name = self.old_text.splitlines(), self.text.splitlines(), f"{self}: {self.key}"
        return list(difflib.unified_diff(old, new, name, name, lineterm=""))

    def values(self) -> Manifest:
        """Return what to set where its manager takes it from: a chart's values, or the data."""
        if not (self.manager and self.manager.is_helm):
            return {"data": {self.key: self.text}}
        if self.key == CONFIG_KEY:
            return {"managerConfig": {"controllerManagerConfigYaml": self.text}}
        return {"config": {"kueue": {"mode": yaml.safe_load(self.text)["kueue"]["mode"]}}}


@dataclass(frozen=True)
class Switch:
    mode: Mode
    changes: tuple[Change, ...]
    kueue: Rollout
    operator: Rollout
    restarts: list[Rollout]
    """Any other's pods have the right config, and we only wait for them."""

    @property
    def done(self) -> bool:
        settled = self.kueue.done and self.operator.done
        return settled and not (self.changes or self.restarts)


def switch_to(mode: Mode, install: Install) -> Switch:
    of_kueue, pin = _kueue_change(mode, install), _pin_change(mode, install.pinning_config_map)
    written = data_written_at(install.kueue_config_map)
    # Both programs read their mode only as they start.
    kueue_is_stale = bool(of_kueue) or install.kueue.predates(written)
    if install.running_mode:
        operator_is_stale = install.running_mode is not mode
    else:
        pinned = data_written_at(install.pinning_config_map or {})
        operator_is_stale = install.operator.predates(max(written, pinned))
    changes = tuple(filter(None, (of_kueue, pin)))
    stale = (install.kueue, kueue_is_stale), (install.operator, changes or operator_is_stale)
    restarts = [rollout for rollout, is_stale in stale if is_stale or rollout.failed]
    return Switch(mode, changes, install.kueue, install.operator, restarts)


def _kueue_change(mode: Mode, install: Install) -> Change | None:
    text = install.kueue_config_map["data"][CONFIG_KEY]
    config = yaml.safe_load(text)
    wanted = config_for(mode, config, install.is_manager)
    if wanted == config:
        return None
    return Change(install.kueue_config_map, CONFIG_KEY, rewritten(text, wanted))


def _pin_change(mode: Mode, config_map: Manifest | None) -> Change | None:
    if config_map is None:
        return None
    [(key, text)] = config_map["data"].items()
    config = yaml.safe_load(text)
    if dig(config, "kueue", "mode") == mode:
        return None
    wanted = config | {"kueue": map_at(config, "kueue") | {"mode": mode.value}}
    return Change(config_map, key, rewritten(text, wanted))
