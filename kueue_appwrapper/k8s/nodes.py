"""The fields of a Node that the operator keeps in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kueue_appwrapper.k8s.manifest import Manifest, condition_of, map_at, text_at
from kueue_appwrapper.k8s.times import parse_time

HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    not_ready_since: float | None = None
    cordoned: bool = False
    other_hostname: str = ""
    """Its hostname label, where that is not its name."""


def node_of(manifest: Manifest, label_keys: frozenset[str]) -> Node:
    """Return a node's view, with only the labels that mark a resource's health."""
    ready = condition_of(manifest, "Ready")
    down = bool(ready) and ready.get("status") != "True"
    name = text_at(manifest, "metadata", "name")
    hostname = text_at(manifest, "metadata", "labels", HOSTNAME)
    return Node(
        name=name,
        cordoned=bool(map_at(manifest, "spec").get("unschedulable")),
        other_hostname="" if hostname == name else hostname,
        labels={k: v for k, v in map_at(manifest, "metadata", "labels").items() if k in label_keys},
        not_ready_since=(parse_time(ready.get("lastTransitionTime")) or 0.0) if down else None,
    )
