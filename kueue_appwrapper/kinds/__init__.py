"""The registry of wrapped kinds, and the only module here that other packages may import.

To add a kind, add a module and a line here.
"""

from collections.abc import Sequence

from kueue_appwrapper.api.config import DescribedKind
from kueue_appwrapper.k8s.manifest import group_of
from kueue_appwrapper.kinds.apps import Deployment, Replicated, StatefulSet
from kueue_appwrapper.kinds.base import (
    Groups,
    Kind,
    PodSet,
    Ranks,
    Stops,
    SuspendsInPlace,
    UsesRuntime,
)
from kueue_appwrapper.kinds.custom import Described, Unknown, likely_pod_templates
from kueue_appwrapper.kinds.elastic import (
    ELASTIC_KINDS,
    Elastic,
    as_elastic,
    asks_to_be_elastic,
    gate_pods,
)
from kueue_appwrapper.kinds.fields import MalformedError, count
from kueue_appwrapper.kinds.job import INDEX_LABEL as JOB_INDEX
from kueue_appwrapper.kinds.job import BatchJob
from kueue_appwrapper.kinds.jobset import JobSet
from kueue_appwrapper.kinds.kubeflow import MPIJob, TrainingJob
from kueue_appwrapper.kinds.leaderworkerset import LeaderWorkerSet
from kueue_appwrapper.kinds.pod import BarePod, PodTemplate
from kueue_appwrapper.kinds.podless import PODLESS, ComputeDomain, Podless
from kueue_appwrapper.kinds.ray import RayCluster, RayJob, RayService
from kueue_appwrapper.kinds.spark import SparkApplication
from kueue_appwrapper.kinds.trainjob import TrainJob
from kueue_appwrapper.kinds.uncountable import Uncountable
from kueue_appwrapper.kinds.usual_status import is_silent, says_it_runs, usual_verdict
from kueue_appwrapper.kinds.volcano import VolcanoJob

__all__ = [
    "ELASTIC_KINDS",
    "JOB_INDEX",
    "Elastic",
    "Groups",
    "Kind",
    "MalformedError",
    "PodSet",
    "Ranks",
    "Stops",
    "SuspendsInPlace",
    "UsesRuntime",
    "as_elastic",
    "asks_to_be_elastic",
    "count",
    "counted_kinds",
    "gate_pods",
    "is_silent",
    "kind_of",
    "known_kinds",
    "likely_pod_templates",
    "says_it_runs",
    "usual_verdict",
]

_SCHEDULED = Uncountable("it starts new runs on a schedule and never ends")

# Keyed by API group, or by apiVersion where a group's versions are different APIs.
_KINDS: dict[tuple[str, str], Kind] = {
    ("", "Pod"): BarePod(),
    ("", "PodTemplate"): PodTemplate(),
    # A claim may hold the checkpoint that a preempted job resumes from.
    ("", "PersistentVolumeClaim"): Podless(retained=True),
    ("", "ReplicationController"): Replicated(),
    ("apps", "Deployment"): Deployment(),
    ("apps", "ReplicaSet"): Replicated(),
    ("apps", "StatefulSet"): StatefulSet(),
    ("apps", "DaemonSet"): Uncountable("it runs one pod on every matching node"),
    ("batch", "Job"): BatchJob(),
    ("batch", "CronJob"): _SCHEDULED,
    ("batch.volcano.sh", "Job"): VolcanoJob(),
    ("batch.volcano.sh", "CronJob"): _SCHEDULED,
    ("jobset.x-k8s.io", "JobSet"): JobSet(),
    ("kubeflow.org/v1", "JAXJob"): TrainingJob("jaxReplicaSpecs"),
    ("kubeflow.org/v1", "PaddleJob"): TrainingJob("paddleReplicaSpecs"),
    ("kubeflow.org/v1", "PyTorchJob"): TrainingJob("pytorchReplicaSpecs"),
    ("kubeflow.org/v1", "TFJob"): TrainingJob("tfReplicaSpecs"),
    ("kubeflow.org/v1", "XGBoostJob"): TrainingJob("xgbReplicaSpecs"),
    ("kubeflow.org/v2beta1", "MPIJob"): MPIJob("mpiReplicaSpecs"),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): LeaderWorkerSet(),
    ("ray.io", "RayCluster"): RayCluster(),
    ("ray.io", "RayJob"): RayJob(),
    ("ray.io", "RayService"): RayService(),
    ("ray.io", "RayCronJob"): _SCHEDULED,
    ("resource.k8s.io", "ResourceClaimTemplate"): Podless(retained=True, needed_for_admission=True),
    ("resource.nvidia.com", "ComputeDomain"): ComputeDomain(),
    ("sparkoperator.k8s.io", "SparkApplication"): SparkApplication(),
    ("sparkoperator.k8s.io", "ScheduledSparkApplication"): _SCHEDULED,
    ("trainer.kubeflow.org", "TrainJob"): TrainJob(),
    **{(group, kind): Podless() for group, kinds in PODLESS.items() for kind in kinds},
}
_UNKNOWN = Unknown()


def kind_of(api_version: str, kind: str, described: Sequence[DescribedKind] = ()) -> Kind:
    """Look up a kind. A description in the admin's config overrides our own module."""
    for description in described:
        if (description.api_version, description.kind) == (api_version, kind):
            return Described(description)
    return _KINDS.get((api_version, kind)) or _KINDS.get((group_of(api_version), kind), _UNKNOWN)


def counted_kinds() -> list[tuple[str, str]]:
    """Return the group and plural of each kind whose pods we count, for the operator's role."""
    return [
        (api.partition("/")[0], kind.traits.plural or f"{name.lower()}s")
        for (api, name), kind in _KINDS.items()
        if not isinstance(kind, Podless | Uncountable)
    ]


def known_kinds(api_version: str) -> list[str]:
    return [kind for api, kind in _KINDS if api in (api_version, group_of(api_version))]
