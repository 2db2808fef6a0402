"""The REST resources that we know without asking the API server."""

from typing import NamedTuple
from urllib.parse import quote

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import group_of


def api_root(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"/apis/{_segment(group)}/{_segment(version)}" if group else f"/api/{_segment(version)}"


def _segment(text: str) -> str:
    """Escape text that may come from a user, so that it stays one segment of the URL path."""
    return quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def url(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = ("namespaces", namespace) if namespace and self.namespaced else ()
        parts = (*scope, self.plural, name, subresource)
        return "/".join((api_root(self.api_version), *(_segment(part) for part in parts if part)))


APPWRAPPERS = Resource(keys.API_VERSION, keys.KIND, "appwrappers")
WORKLOADS = Resource(keys.KUEUE_API_VERSION, "Workload", "workloads")
LOCAL_QUEUES = Resource(keys.KUEUE_API_VERSION, "LocalQueue", "localqueues")
CLUSTER_QUEUES = Resource(keys.KUEUE_API_VERSION, "ClusterQueue", "clusterqueues", False)
COHORTS = Resource(keys.KUEUE_API_VERSION, "Cohort", "cohorts", False)
MULTIKUEUE_CLUSTERS = Resource(
    keys.KUEUE_API_VERSION, "MultiKueueCluster", "multikueueclusters", False
)
FLAVORS = Resource(keys.KUEUE_API_VERSION, "ResourceFlavor", "resourceflavors", False)
ADMISSION_CHECKS = Resource(keys.KUEUE_API_VERSION, "AdmissionCheck", "admissionchecks", False)
WORKLOAD_PRIORITIES = Resource(
    keys.KUEUE_API_VERSION, "WorkloadPriorityClass", "workloadpriorityclasses", False
)
POD_PRIORITIES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
PODS = Resource("v1", "Pod", "pods")
POD_TEMPLATES = Resource("v1", "PodTemplate", "podtemplates")
LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
SECRETS = Resource("v1", "Secret", "secrets")
EVENTS = Resource("v1", "Event", "events")
NODES = Resource("v1", "Node", "nodes", False)
NAMESPACES = Resource("v1", "Namespace", "namespaces", False)
CRDS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS = (
    Resource("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", False)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
DEFAULT_QUEUES = f"metadata.name={keys.DEFAULT_QUEUE}"
"""The field selector for each namespace's default LocalQueue."""
