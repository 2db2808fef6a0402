"""The simulated nodes' objects."""

import time

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time

CAPACITY = {"cpu": "64", "memory": "256Gi", "nvidia.com/gpu": "8", "pods": "250"}


def node(name: str) -> Manifest:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": ready_status({})}


def ready_status(status: Manifest) -> Manifest:
    """Return the status of a node that has joined, keeping any capacity in `status`."""
    capacity = CAPACITY | {"ephemeral-storage": "1Ti"} | status.get("capacity", {})
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Simulated",
        "message": "This node runs nothing.",
        "lastTransitionTime": format_time(time.time()),
    }
    return {
        "capacity": capacity,
        "allocatable": capacity | status.get("allocatable", {}),
        "conditions": [*status.get("conditions", []), ready],
        "nodeInfo": {"kubeletVersion": "simulated"},
    }


def total_quota(count: int) -> dict[str, str]:
    return {
        "cpu": str(64 * count),
        "memory": f"{256 * count}Gi",
        "nvidia.com/gpu": str(8 * count),
    }
