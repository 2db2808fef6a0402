"""Kinds that are known to start no pods."""

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kinds.base import Kind, PodSet, Traits

PODLESS = {
    "": ("ConfigMap", "Endpoints", "Secret", "Service", "ServiceAccount"),
    "gateway.networking.k8s.io": ("GRPCRoute", "HTTPRoute"),
    "monitoring.coreos.com": ("PodMonitor", "ServiceMonitor"),
    "networking.k8s.io": ("Ingress", "NetworkPolicy"),
    "policy": ("PodDisruptionBudget",),
    "rbac.authorization.k8s.io": ("Role", "RoleBinding"),
    "resource.k8s.io": ("ResourceClaim",),
    "route.openshift.io": ("Route",),
    "scheduling.k8s.io": ("PodGroup",),
    "scheduling.run.ai": ("PodGroup",),
    "scheduling.volcano.sh": ("PodGroup",),
    "scheduling.x-k8s.io": ("PodGroup",),
    "trainer.kubeflow.org": ("TrainingRuntime",),
}


class Podless(Kind):
    def __init__(self, retained: bool = False, needed_for_admission: bool = False) -> None:
        self.traits = Traits(retained=retained, needed_for_admission=needed_for_admission)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []


class ComputeDomain(Podless):
    """NVIDIA's, which joins the GPUs of several nodes by NVLink."""

    def __init__(self) -> None:
        field = ("spec", "channel", "resourceClaimTemplate", "name")
        self.traits = Traits(claim_template_field=field)
