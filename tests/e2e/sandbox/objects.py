"""Plain objects for testing the sandbox itself."""


def pod_spec(command="sleep 3600", cpu="10m", **fields):
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sh", "-c", command],
        "resources": {"requests": {"cpu": cpu}},
    }
    return {"restartPolicy": "Never", "containers": [container], **fields}


def pod(name, command="sleep 3600", *, labels=None, annotations=None, **fields):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    spec = pod_spec(command, **fields)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def custom(api_version, kind, name, spec, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def own_node(tenant, **status):
    """Create a node that only this tenant uses. Returns the fields that send a pod there."""
    taint = {"key": "tenant", "value": tenant.name, "effect": "NoSchedule"}
    node = custom("v1", "Node", tenant.name, {"taints": [taint]}, labels={"tenant": tenant.name})
    tenant.create(node | {"status": status})
    return {"nodeSelector": {"tenant": tenant.name}, "tolerations": [taint]}


def phase(tenant, name):
    return tenant.get("pods", name)["status"]["phase"]
