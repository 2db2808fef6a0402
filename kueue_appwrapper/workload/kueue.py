"""The parts of Kueue's configuration that the operator depends on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

import yaml

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.k8s.fitting import matches
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.times import parse_duration
from kueue_appwrapper.workload.capabilities import Capabilities, Feature, Gates, gates_of
from kueue_appwrapper.workload.device_classes import mapped_classes

CONFIG_KEY = "controller_manager_config.yaml"
BUILTIN_FRAMEWORK = f"{keys.GROUP}/appwrapper"
EXTERNAL_FRAMEWORK = f"{keys.KIND}.v1beta2.{keys.GROUP}"
WORKLOAD_CRD = f"workloads.{keys.KUEUE_GROUP}"
KUEUE_LABEL = "app.kubernetes.io/name=kueue"
_WORKER_LOST_TIMEOUT = 15 * 60.0
_LONGEST_OWN_TIMEOUT = 2 * 3600.0
# Each of these integrations turns on the one for pods.
_NEED_PODS = {"pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"}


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
    queues_pods: bool = True
    """Its integration for plain pods is on."""
    gates: Gates = frozenset()
    """Only those that the config names. `KueueSettings.has` says what is on."""
    pods_ready_timeout: float | None = None
    longest_own_timeout: float | None = None
    """The most that a Workload may ask for in place of that."""
    dispatches_external: bool = False
    """MultiKueue knows AppWrappers as an external framework."""
    worker_lost_timeout: float = _WORKER_LOST_TIMEOUT
    device_classes: Mapping[str, str] = field(default_factory=dict)
    """The resource as which it charges each device of a DeviceClass."""

    def manages(self, namespace_labels: Mapping[str, str]) -> bool:
        wanted = map_at(self.namespace_selector, "matchLabels")
        expressions = maps_at(self.namespace_selector, "matchExpressions")
        return all(namespace_labels.get(key) == value for key, value in wanted.items()) and all(
            matches(expression, namespace_labels) for expression in expressions
        )


def read_kueue_config(config_map: Manifest) -> KueueConfig | None:
    """Return the config in Kueue's ConfigMap, or None if it cannot be read."""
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
    multikueue, waiting = map_at(document, "multiKueue"), map_at(document, "waitForPodsReady")
    dispatched = (entry.get("name") for entry in maps_at(multikueue, "externalFrameworks"))
    return KueueConfig(
        gates=gates_of(map_at(document, "featureGates")),
        pods_ready_timeout=_seconds(waiting, "timeout"),
        longest_own_timeout=_seconds(waiting, "maxTimeoutOnWorkload") or _LONGEST_OWN_TIMEOUT,
        dispatches_external=EXTERNAL_FRAMEWORK in dispatched,
        worker_lost_timeout=_seconds(multikueue, "workerLostTimeout") or _WORKER_LOST_TIMEOUT,
        mode=Mode.BUILTIN if BUILTIN_FRAMEWORK in _texts(document, "frameworks") else mode,
        manage_without_queue=document.get("manageJobsWithoutQueueName") is True,
        namespace_selector=selector
        if isinstance(selector, dict)
        else {"matchExpressions": [outside]},
        labels_to_copy=_texts(document, "labelKeysToCopy"),
        external_frameworks=external,
        device_classes=mapped_classes(document),
        queues_pods=not _NEED_PODS.isdisjoint(_texts(document, "frameworks")),
    )


def _seconds(section: Manifest, key: str) -> float | None:
    with suppress(ValueError):
        return parse_duration(text_at(section, key))
    return None


def _texts(document: Manifest, key: str) -> tuple[str, ...]:
    items = dig(document, "integrations", key)
    return tuple(map(str, items)) if isinstance(items, list) else ()


@dataclass(frozen=True)
class KueueSettings:
    """The operator's mode and Kueue's configuration, as input to the decision code."""

    mode: Mode = DEFAULT_MODE
    config: KueueConfig = field(default_factory=KueueConfig)
    capabilities: Capabilities = field(default_factory=Capabilities)
    mismatch: str = ""
    """How Kueue's config contradicts our mode. While it does, nothing starts."""
    multikueue_checks: frozenset[str] = frozenset()
    """The names of the AdmissionChecks that dispatch to other clusters."""
    lost_workers: frozenset[str] = frozenset()
    """The clusters that those checks cannot reach."""
    namespace: str = ""
    """Kueue's own, which has the kubeconfigs of those clusters."""

    def has(self, feature: Feature) -> bool:
        """Whether the feature is on in this Kueue, by default or by an admin's choice."""
        return self.capabilities.has(feature, self.config.gates)

    @property
    def pods_ready_timeout(self) -> float | None:
        timeout = self.config.pods_ready_timeout or self.capabilities.default_pods_ready_timeout
        return None if self.has(Feature.NO_PODS_READY_TIMEOUT) else timeout

    def dispatches(self, cluster_queue: Manifest | None) -> bool:
        rules = maps_at(cluster_queue, "spec", "admissionChecksStrategy", "admissionChecks")
        return any(rule.get("name") in self.multikueue_checks for rule in rules)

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


_MOST = gates_of(dict.fromkeys({*Feature} - {Feature.NO_PODS_READY_TIMEOUT}, True))
OFFLINE = KueueSettings(capabilities=Capabilities(max_pod_sets=18, flags=_MOST))
"""Where the cluster's Kueue is unknown: nothing is refused that some Kueue can do."""


def lost_workers(check: Manifest) -> frozenset[str] | None:
    """Return the unreachable workers that a MultiKueue check's message names, or else None."""
    if text_at(check, "spec", "controllerName") != keys.MULTIKUEUE:
        return None
    return foreign.lost_clusters(text_at(condition_of(check, "Active"), "message"))
