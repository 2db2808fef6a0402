"""Finds the pods that Kueue would queue and charge a second time.

Kueue leaves a pod alone only if it can follow the pod's owners up to its AppWrapper, and it follows
only the kinds that it integrates or that its config lists. No mark on a pod exempts it.
"""

from collections.abc import Iterator

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.manifest import Ref, text_at
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.workload.kueue import KueueConfig
from kueue_appwrapper.workload.protocol import References

_KINDS_KUEUE_FOLLOWS = {
    # The AppWrapper itself owns the pods of these two.
    "v1": ("Pod", "PodTemplate"),
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet"),
    "batch/v1": ("Job",),
    "jobset.x-k8s.io/v1alpha2": ("JobSet",),
    "kubeflow.org/v1": ("JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"),
    "kubeflow.org/v2beta1": ("MPIJob",),
    "leaderworkerset.x-k8s.io/v1": ("LeaderWorkerSet",),
    "ray.io/v1": ("RayCluster", "RayJob", "RayService"),
    # KubeRay names an owner by its current version.
    "ray.io/v1alpha1": ("RayCluster", "RayJob", "RayService"),
    "sparkoperator.k8s.io/v1beta2": ("SparkApplication",),
    "trainer.kubeflow.org/v1alpha1": ("TrainJob",),
}
NO_QUEUE = "paid-by-its-appwrapper"
"""The LocalQueue in which a second Workload waits for us. It must not exist."""


def unfollowed_components(plan: Plan, config: KueueConfig) -> list[PlannedComponent]:
    """Return those whose pods and jobs Kueue cannot follow up to the AppWrapper."""
    return [
        each
        for each in plan.components
        if each.pod_sets
        if each.ref.kind not in _KINDS_KUEUE_FOLLOWS.get(each.ref.api_version, ())
        if _framework(each.ref) not in config.external_frameworks
    ]


def hidden_components(plan: Plan, config: KueueConfig) -> list[PlannedComponent]:
    """Return those whose pods Kueue takes for jobs of their own."""
    return unfollowed_components(plan, config) if config.queues_pods else []


def how_to_reveal(ref: Ref) -> str:
    return (
        f"an admin must list {_framework(ref)} in Kueue's integrations.externalFrameworks, "
        "and let Kueue get, list and watch that kind"
    )


def check_second_queueing(plan: Plan, config: KueueConfig, around: References) -> Iterator[Finding]:
    hidden = hidden_components(plan, config)
    for component in hidden if hidden and config.manages(around.namespace_labels) else ():
        problem = f"Kueue would queue the pods of {component.ref} a second time"
        if config.manage_without_queue or around.has_default_queue:
            why = (
                "manageJobsWithoutQueueName is on"
                if config.manage_without_queue
                else f"the namespace has a LocalQueue called {keys.DEFAULT_QUEUE}"
            )
            yield error(component.field, f"{problem}, as {why}: {how_to_reveal(component.ref)}")
        for pod_set in component.pod_sets:
            if text_at(pod_set.template, "metadata", "labels", keys.QUEUE_LABEL):
                field = f"{pod_set.field}.metadata.labels[{keys.QUEUE_LABEL}]"
                yield error(field, f"{problem}: remove this label")


def why_queued_twice(plan: Plan, config: KueueConfig, around: References) -> Cause | None:
    found = next(check_second_queueing(plan, config, around), None)
    return Cause(reasons.QUEUED_TWICE, str(found)) if found else None


def _framework(ref: Ref) -> str:
    group, _, version = ref.api_version.rpartition("/")
    return f"{ref.kind}.{version}.{group}"
