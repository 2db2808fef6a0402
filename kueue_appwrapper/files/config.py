"""Reads the operator's config from a file or a ConfigMap."""

from pathlib import Path

import yaml

from kueue_appwrapper.api.config import Config, ConfigError, parse_config
from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.podgroup import config_problems
from kueue_appwrapper.workload.kueue import CONFIG_KEY, KueueConfig, read_kueue_config

CONFIG_MAP = "appwrapper-operator-config"
_MAX_VALUES = 100_000

Loaded = tuple[Config, list[str]]
"""A config and its warnings."""


def config_from_file(path: Path) -> Loaded:
    try:
        document = _document(path.read_bytes(), str(path))
    except OSError as problem:
        raise ConfigError(f"cannot read {path}: {problem.strerror}") from None
    if isinstance(document, dict) and document.get("kind") == "ConfigMap":
        return config_from_config_map(document)
    return _checked(document, str(path))


def config_from_config_map(config_map: Manifest) -> Loaded:
    source = f"ConfigMap {text_at(config_map, 'metadata', 'name')}"
    texts = list(map_at(config_map, "data").values())
    if len(texts) != 1 or not isinstance(texts[0], str):
        raise ConfigError(f"{source} must hold exactly one key, with the config as its text")
    return _checked(_document(texts[0], source), source)


def kueue_config_from(config_map: Manifest) -> KueueConfig:
    """Read Kueue's config. Raises ConfigError if that cannot be done."""
    source = f"ConfigMap {text_at(config_map, 'metadata', 'name')}"
    _document(text_at(config_map, "data", CONFIG_KEY), source)
    if config := read_kueue_config(config_map):
        return config
    raise ConfigError(f"{source} has no readable key {CONFIG_KEY}")


def _document(text: str | bytes, source: str) -> object:
    try:
        if _is_bounded(yaml.compose(text, yaml.SafeLoader)):
            return yaml.safe_load(text)
    except Exception as problem:  # For a value that contradicts its tag, PyYAML raises anything.
        raise ConfigError(f"{source} is not YAML: {problem}") from None
    raise ConfigError(
        f"{source} contains itself through a YAML anchor, or has over {_MAX_VALUES:,} values"
    )


def _is_bounded(root: yaml.Node | None) -> bool:
    """Return whether a document stays small once its aliases are written out."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += (part for entry in node.value for part in entry)
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > _MAX_VALUES:
            return False
    return True


def _checked(document: object, source: str) -> Loaded:
    try:
        config, warnings = parse_config(document)
        problems = config_problems(config.appwrapper.pod_group) + _address_problems(config)
    except ConfigError as invalid:
        problems = [str(invalid)]
    except RecursionError:
        problems = ["config: it is nested too deeply"]
    if problems:
        raise ConfigError("\n".join((f"{source} cannot be used:", *problems)))
    return config, warnings


def _address_problems(config: Config) -> list[str]:
    manager, problems = config.controller_manager, []
    given = {"metrics": manager.metrics.bind_address, "health": manager.health.bind_address}
    for name, address in given.items():
        try:
            Address.parse_optional(address)
        except ValueError as problem:
            problems.append(f"controllerManager.{name}.bindAddress: {problem}")
    return problems
