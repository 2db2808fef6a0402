"""The simulated nodes' objects."""

from datetime import UTC, datetime

from kueue_appwrapper.k8s.manifest import Manifest

CAPACITY = {"cpu": "64", "memory": "256Gi", "nvidia.com/gpu": "8", "pods": "250"}


def node(name: str) -> Manifest:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": ready_status({})}


def ready_status(status: Manifest) -> Manifest:
    """The status that a kubelet reports when its node joins. Any capacity in `status` is kept."""
    capacity = CAPACITY | {"ephemeral-storage": "1Ti"} | status.get("capacity", {})
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Simulated",
        "message": "This node runs nothing.",
        "lastTransitionTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    return {
        "capacity": capacity,
        "allocatable": capacity | status.get("allocatable", {}),
        "conditions": [*status.get("conditions", []), ready],
        "nodeInfo": {"kubeletVersion": "simulated"},
    }


def readiness(node: Manifest) -> str | None:
    """The status of the node's Ready condition, or None if it has never reported one."""
    conditions = node.get("status", {}).get("conditions", [])
    return next((c["status"] for c in conditions if c["type"] == "Ready"), None)


def total_quota(count: int) -> dict[str, str]:
    return {
        "cpu": str(64 * count),
        "memory": f"{256 * count}Gi",
        "nvidia.com/gpu": str(8 * count),
    }
