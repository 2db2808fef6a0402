"""Manifests of the kinds that only table-driven tests need."""

from tests.builders import resource, template


def roles(kind, field, api_version="kubeflow.org/v1", spec=None, **replicas):
    specs = {
        role: {"template": template()} | ({} if n is None else {"replicas": n})
        for role, n in replicas.items()
    }
    return resource(api_version, kind, "x", spec={field: specs} | (spec or {}))


def pytorch(spec=None, **replicas):
    return roles("PyTorchJob", "pytorchReplicaSpecs", spec=spec, **replicas)


def mpi(spec=None, **replicas):
    return roles("MPIJob", "mpiReplicaSpecs", "kubeflow.org/v2beta1", spec, **replicas)


def _cluster(autoscaling, group):
    workers = [{"template": template(), **group}]
    return {
        "enableInTreeAutoscaling": autoscaling,
        "headGroupSpec": {"template": template()},
        "workerGroupSpecs": workers,
    }


def ray_cluster(autoscaling=False, **group):
    return resource("ray.io/v1", "RayCluster", "x", spec=_cluster(autoscaling, group))


def ray_job(spec=None, autoscaling=False, **group):
    return resource(
        "ray.io/v1",
        "RayJob",
        "x",
        spec={"rayClusterSpec": _cluster(autoscaling, group)} | (spec or {}),
    )


def ray_service(autoscaling=False, **group):
    return resource(
        "ray.io/v1", "RayService", "x", spec={"rayClusterConfig": _cluster(autoscaling, group)}
    )


def leader_worker_set(leader=True, **spec):
    templates = {"size": 3, "workerTemplate": template()} | (
        {"leaderTemplate": template()} if leader else {}
    )
    spec = {"replicas": 2, "leaderWorkerTemplate": templates} | spec
    return resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec=spec)


def volcano_job(*tasks, **spec):
    tasks = [{"template": template()} | task for task in tasks]
    return resource("batch.volcano.sh/v1alpha1", "Job", "x", spec={"tasks": tasks} | spec)


def cron_job():
    return resource(
        "batch/v1", "CronJob", "x", spec={"jobTemplate": {"spec": {"template": template()}}}
    )
