"""Reads the operator's config from a file or a ConfigMap."""

from pathlib import Path

import yaml

from kueue_appwrapper.api.config import Config, ConfigError, parse_config
from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.podgroup import config_problems

CONFIG_MAP = "appwrapper-operator-config"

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


def _document(text: str | bytes, source: str) -> object:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as problem:
        raise ConfigError(f"{source} is not YAML: {problem}") from None


def _checked(document: object, source: str) -> Loaded:
    try:
        config, warnings = parse_config(document)
        problems = config_problems(config.appwrapper.pod_group) + _address_problems(config)
    except ConfigError as invalid:
        problems = [str(invalid)]
    except RecursionError:
        problems = ["config: it contains itself, through a YAML anchor"]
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
