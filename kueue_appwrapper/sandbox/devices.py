"""`--with dra`: GPUs that the real scheduler allocates to claims, and that Kueue charges for."""

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.sandbox.nodes import CAPACITY
from kueue_appwrapper.workload.capabilities import capabilities_of
from kueue_appwrapper.workload.device_classes import mapped_classes
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD

ADDON = "dra"
DEVICE_CLASS = "gpu.nvidia.com"
RESOURCE = "dra.example.com/gpu"
# Kubernetes turns these on from 1.36.
GATES = ("--feature-gates=DRADeviceTaints=true,ResourceHealthStatus=true",)
API_FLAGS = (*GATES, "--runtime-config=resource.k8s.io/v1alpha3=true")
_PER_NODE = int(CAPACITY["nvidia.com/gpu"])


def kueue_settings(given: Manifest, kueue_manifests: list[Manifest]) -> Manifest:
    """Add what Kueue needs to the user's own settings, which take precedence."""
    crd = next(each for each in kueue_manifests if each["metadata"]["name"] == WORKLOAD_CRD)
    gate = {"DynamicResourceAllocation": True} if capabilities_of(crd).release < (0, 18) else {}
    mappings = maps_at(given, "resources", "deviceClassMappings")
    if DEVICE_CLASS not in mapped_classes(given):
        mappings = [*mappings, {"name": RESOURCE, "deviceClassNames": [DEVICE_CLASS]}]
    return given | {
        "featureGates": gate | map_at(given, "featureGates"),
        "resources": map_at(given, "resources") | {"deviceClassMappings": mappings},
    }


def quota(settings: Manifest, nodes: int) -> dict[str, str]:
    return {mapped_classes(settings)[DEVICE_CLASS] or RESOURCE: str(_PER_NODE * nodes)}


def device_class(name: str = DEVICE_CLASS) -> Manifest:
    selector = {"cel": {"expression": f"device.driver == '{name}'"}}
    return _object("DeviceClass", name, {"selectors": [selector]})


def resource_slice(node: str, driver: str = DEVICE_CLASS) -> Manifest:
    spec = {
        "driver": driver,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{index}"} for index in range(_PER_NODE)],
    }
    return _object("ResourceSlice", f"{node}-{driver}", spec)


def _object(kind: str, name: str, spec: Manifest) -> Manifest:
    metadata = {"name": name}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
