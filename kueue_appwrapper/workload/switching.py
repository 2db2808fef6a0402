"""Kueue's config as each mode needs it, and what a switch does to running AppWrappers."""

from typing import Any

from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at
from kueue_appwrapper.workload.kueue import BUILTIN_FRAMEWORK, EXTERNAL_FRAMEWORK, Mode

_DEFAULT_FRAMEWORKS = ["batch/job"]
_DISPATCHED = {"name": EXTERNAL_FRAMEWORK}
FATE_OF_RUNNING = {
    Mode.EXTERNAL: "keep their pods and their quota",
    Mode.BUILTIN: (
        "will be stopped and queued again, because Kueue replaces each Workload that it did not "
        "build itself"
    ),
}


def config_for(mode: Mode, config: Manifest, is_manager: bool) -> Manifest:
    """Return Kueue's config with only the changes that `mode` needs.

    A switch to external mode also tells MultiKueue, so that the cluster can become a manager.
    Kueue does not start with that entry beside its own integration.
    """
    frameworks = _list(config, "integrations", "frameworks")
    if mode is Mode.BUILTIN:
        if BUILTIN_FRAMEWORK not in frameworks:
            listed = [*(frameworks or _DEFAULT_FRAMEWORKS), BUILTIN_FRAMEWORK]
            config = _with_list(config, "integrations", "frameworks", listed)
        config = _without(config, "integrations", "externalFrameworks", EXTERNAL_FRAMEWORK)
        return _without(config, "multiKueue", "externalFrameworks", _DISPATCHED)
    switched = _with(config, "integrations", "externalFrameworks", EXTERNAL_FRAMEWORK)
    switched = _without(switched, "integrations", "frameworks", BUILTIN_FRAMEWORK)
    if is_manager or switched != config:
        return _with(switched, "multiKueue", "externalFrameworks", _DISPATCHED)
    return config


def _list(config: Manifest, section: str, key: str) -> list[Any]:
    items = dig(config, section, key)
    return items if isinstance(items, list) else []


def _with(config: Manifest, section: str, key: str, item: object) -> Manifest:
    items = _list(config, section, key)
    return config if item in items else _with_list(config, section, key, [*items, item])


def _without(config: Manifest, section: str, key: str, item: object) -> Manifest:
    items = _list(config, section, key)
    others = [each for each in items if each != item]
    return config if others == items else _with_list(config, section, key, others)


def _with_list(config: Manifest, section: str, key: str, items: list[Any]) -> Manifest:
    """Set a list. An empty one is left out, and so is a section that has nothing else."""
    content = {k: v for k, v in (map_at(config, section) | {key: items}).items() if k != key or v}
    return {k: v for k, v in (config | {section: content}).items() if k != section or v}
