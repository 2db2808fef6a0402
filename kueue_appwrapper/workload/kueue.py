"""The parts of Kueue's configuration that the operator depends on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.fitting import matches
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at

CONFIG_KEY = "controller_manager_config.yaml"
BUILTIN_FRAMEWORK = f"{keys.GROUP}/appwrapper"
EXTERNAL_FRAMEWORK = f"{keys.KIND}.v1beta2.{keys.GROUP}"
WORKLOAD_CRD = f"workloads.{keys.KUEUE_GROUP}"
KUEUE_LABEL = "app.kubernetes.io/name=kueue"
DEFAULT_MAX_POD_SETS = 8


class Mode(StrEnum):
    EXTERNAL = "external"
    BUILTIN = "builtin"


DEFAULT_MODE = Mode.EXTERNAL
"""What the command line assumes where it cannot ask a cluster."""


@dataclass(frozen=True)
class KueueConfig:
    mode: Mode | None = None
    """None where Kueue knows nothing of AppWrappers."""
    manage_without_queue: bool = False
    namespace_selector: Manifest = field(default_factory=dict)
    labels_to_copy: tuple[str, ...] = ()
    external_frameworks: tuple[str, ...] = ()

    def manages(self, namespace_labels: Mapping[str, str]) -> bool:
        wanted = map_at(self.namespace_selector, "matchLabels")
        expressions = maps_at(self.namespace_selector, "matchExpressions")
        return all(namespace_labels.get(key) == value for key, value in wanted.items()) and all(
            matches(expression, namespace_labels) for expression in expressions
        )


def read_kueue_config(config_map: Manifest) -> KueueConfig | None:
    """None where the ConfigMap holds nothing that we can read."""
    try:
        document = yaml.safe_load(map_at(config_map, "data").get(CONFIG_KEY, ""))
    except yaml.YAMLError:
        return None
    if not isinstance(document, dict):
        return None
    external = _texts(document, "externalFrameworks")
    mode = Mode.EXTERNAL if EXTERNAL_FRAMEWORK in external else None
    own_namespace = document.get("namespace") or dig(config_map, "metadata", "namespace")
    outside = {
        "key": "kubernetes.io/metadata.name",
        "operator": "NotIn",
        "values": ["kube-system", own_namespace],
    }
    selector = document.get("managedJobsNamespaceSelector")
    return KueueConfig(
        mode=Mode.BUILTIN if BUILTIN_FRAMEWORK in _texts(document, "frameworks") else mode,
        manage_without_queue=document.get("manageJobsWithoutQueueName") is True,
        namespace_selector=selector
        if isinstance(selector, dict)
        else {"matchExpressions": [outside]},
        labels_to_copy=_texts(document, "labelKeysToCopy"),
        external_frameworks=external,
    )


def _texts(document: Manifest, key: str) -> tuple[str, ...]:
    items = dig(document, "integrations", key)
    return tuple(map(str, items)) if isinstance(items, list) else ()


def max_pod_sets(workload_crd: Manifest | None) -> int:
    for version in maps_at(workload_crd, "spec", "versions"):
        if keys.KUEUE_API_VERSION.endswith(f"/{version.get('name')}"):
            spec = dig(version, "schema", "openAPIV3Schema", "properties", "spec", "properties")
            return int(dig(spec, "podSets", "maxItems") or DEFAULT_MAX_POD_SETS)
    return DEFAULT_MAX_POD_SETS


@dataclass(frozen=True)
class KueueSettings:
    """The operator's mode and Kueue's configuration, as input to the decision code."""

    mode: Mode = DEFAULT_MODE
    config: KueueConfig = field(default_factory=KueueConfig)
    max_pod_sets: int = DEFAULT_MAX_POD_SETS
    mismatch: str = ""
    """How Kueue's config contradicts our mode. While it does, nothing starts."""

    def queues(self, names_a_queue: bool, namespace_labels: Mapping[str, str]) -> bool:
        """Whether a new AppWrapper needs an admission."""
        wanted = names_a_queue or self.config.manage_without_queue
        return wanted and self.config.manages(namespace_labels)

    def default_queue(
        self, configured: str, namespace_labels: Mapping[str, str], has_default_queue: bool
    ) -> str:
        """The queue for an AppWrapper that names none: the admin's, or else `default`."""
        found = has_default_queue and self.config.manages(namespace_labels)
        return configured or (keys.DEFAULT_QUEUE if found else "")


def mode_of(setting: str, config: KueueConfig | None) -> Mode | None:
    """The mode that our `kueue.mode` setting means. None where `auto` finds no answer."""
    if setting != "auto":
        return Mode(setting)
    return config.mode if config else None


def how_to_list_us(config: KueueConfig) -> str:
    if any(entry.startswith("appwrappers.") for entry in config.external_frameworks):
        return (
            "it has AppWrappers by their plural, as Red Hat's operator writes them, which Kueue "
            "does not match: list AppWrapper among that operator's own frameworks instead"
        )
    return f"add {EXTERNAL_FRAMEWORK} to integrations.externalFrameworks"


def mismatch(mode: Mode, config: KueueConfig | None) -> str:
    if config is None or config.mode is mode:
        return ""
    if config.mode is None:
        return f"Kueue's config does not list AppWrappers, and the operator is in {mode} mode"
    return (
        f"Kueue is configured for {config.mode} mode, and the operator is in {mode} mode: "
        "correct Kueue's config and restart Kueue, or restart the operator in the other mode"
    )


OFFLINE = KueueSettings(max_pod_sets=18)
"""Where the cluster's Kueue is unknown: the highest limit of any version."""
