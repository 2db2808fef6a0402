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
    "scheduling.volcano.sh": ("PodGroup",),
    "scheduling.x-k8s.io": ("PodGroup",),
    "trainer.kubeflow.org": ("TrainingRuntime",),
}


class Podless(Kind):
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []


class PersistentVolumeClaim(Podless):
    # It may hold the checkpoint that a preempted job resumes from.
    traits = Traits(retained=True)


class ResourceClaimTemplate(Podless):
    traits = Traits(retained=True, needed_for_admission=True)
