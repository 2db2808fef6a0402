"""Minimal CRDs for the simulated schedulers: the real names, fields and status behaviour."""

from kueue_appwrapper.kube.blocking import Object, Objects

_ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_INTEGER = {"type": "integer"}
_TEXT = {"type": "string"}


def coscheduling() -> Objects:
    spec = {
        "minMember": _INTEGER | {"minimum": 1},
        "minResources": _ANY,
        "scheduleTimeoutSeconds": _INTEGER,
    }
    return [_crd("PodGroup", "scheduling.x-k8s.io/v1alpha1", spec, status_subresource=True)]


def volcano() -> Objects:
    """With the Queue that the real scheduler creates itself."""
    version = "scheduling.volcano.sh/v1beta1"
    group = {
        "minMember": _INTEGER | {"minimum": 0},
        "minResources": _ANY,
        "minTaskMember": {"type": "object", "additionalProperties": _INTEGER},
        "queue": _TEXT | {"default": "default"},
        "priorityClassName": _TEXT,
        "networkTopology": _ANY,
        "subGroupPolicy": {"type": "array", "items": _ANY},
    }
    queue = {"weight": _INTEGER, "capability": _ANY, "reclaimable": {"type": "boolean"}}
    return [
        _crd("PodGroup", version, group, status_subresource=False),
        _crd("Queue", version, queue, status_subresource=True, scope="Cluster"),
        {"apiVersion": version, "kind": "Queue", "metadata": {"name": "default"}, "spec": {}},
    ]


def _crd(
    kind: str,
    api_version: str,
    spec: Object,
    *,
    status_subresource: bool,
    scope: str = "Namespaced",
) -> Object:
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    properties = {"spec": {"type": "object", "properties": spec}, "status": _ANY}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
        "subresources": {"status": {}} if status_subresource else {},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [served],
        },
    }
