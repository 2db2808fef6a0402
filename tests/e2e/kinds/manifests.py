"""A job of each kind whose real controller the sandbox runs, with two pods unless stated."""

from tests.builders import FOREVER, container, job_set, resource, stage, stateful_set, template

CPU = "100m"


def pods(command=FOREVER, cpu=CPU, name="main", **spec):
    return template(containers=[container(command, cpu, name=name)], **spec)


def kubeflow(kind, field, container_name, *, spec=None, policy="Never", **roles):
    """Each role is a command, or (replicas, pod template)."""
    specs = {}
    for role, given in roles.items():
        replicas, shape = (1, pods(given)) if isinstance(given, str) else given
        shape["spec"]["containers"][0]["name"] = container_name
        specs[role] = {"replicas": replicas, "restartPolicy": policy, "template": shape}
    return resource("kubeflow.org/v1", kind, "x", spec={field: specs} | (spec or {}))


def pytorch(**fields):
    return kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", **fields)


def tensorflow(**fields):
    return kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", **fields)


def mpi(command):
    roles = {"Launcher": {"template": pods(command)}, "Worker": {"replicas": 1, "template": pods()}}
    spec = {"mpiReplicaSpecs": roles, "runPolicy": {"backoffLimit": 0}}
    return resource("kubeflow.org/v2beta1", "MPIJob", "x", spec=spec)


def ray_spec(shape=None, *, workers=None, **fields):
    group = {"groupName": "g", "replicas": 1, "maxReplicas": 4, "template": shape or pods()}
    head = {"template": shape or pods()}
    return {"headGroupSpec": head, "workerGroupSpecs": [group | (workers or {})]} | fields


def ray_cluster(spec=None):
    return resource("ray.io/v1", "RayCluster", "x", spec=spec or ray_spec())


def ray_job(command="sleep 3600", cluster=None, **spec):
    spec = {"entrypoint": command, "rayClusterSpec": cluster or ray_spec()} | spec
    return resource("ray.io/v1", "RayJob", "x", spec=spec)


def ray_service(cluster=None):
    applications = "applications: [{name: default, import_path: 'a:b'}]"
    spec = {"serveConfigV2": applications, "rayClusterConfig": cluster or ray_spec()}
    return resource("ray.io/v1", "RayService", "x", spec=spec)


def volcano_job(*shapes, replicas=1, **spec):
    tasks = [
        {"name": f"t{index}", "replicas": replicas, "template": shape}
        for index, shape in enumerate(shapes)
    ]
    spec = {"schedulerName": "volcano", "tasks": tasks} | spec
    return resource("batch.volcano.sh/v1alpha1", "Job", "x", spec=spec)


def leader_worker_set():
    group = {"size": 2, "workerTemplate": pods(restartPolicy="Always")}
    spec = {"replicas": 1, "leaderWorkerTemplate": group}
    return resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec=spec)


TRAINER = "trainer.kubeflow.org/v1alpha1"


def training_runtime(shape=None, *first, nodes=2):
    """`first` are replicated Jobs that come before the nodes."""
    shape = shape or pods()
    shape["spec"]["containers"][0]["name"] = "node"
    node = {"spec": {"backoffLimit": 0, "template": shape}}
    node["metadata"] = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    jobs = [*first, {"name": "node", "template": node}]
    spec = {"mlPolicy": {"numNodes": nodes}, "template": {"spec": {"replicatedJobs": jobs}}}
    return resource(TRAINER, "TrainingRuntime", "runtime", spec=spec)


def train_job(**trainer):
    spec = {"runtimeRef": {"kind": "TrainingRuntime", "name": "runtime"}}
    return resource(TRAINER, "TrainJob", "x", spec=spec | ({"trainer": trainer} if trainer else {}))


FINISHING = {
    "PyTorchJob": lambda command: pytorch(Master=command, Worker=command),
    "TFJob": lambda command: tensorflow(Chief=command, Worker=command),
    "XGBoostJob": lambda command: kubeflow(
        "XGBoostJob", "xgbReplicaSpecs", "xgboost", Master=command, Worker=command
    ),
    "PaddleJob": lambda command: kubeflow(
        "PaddleJob", "paddleReplicaSpecs", "paddle", Worker=(2, pods(command))
    ),
    "JAXJob": lambda command: kubeflow(
        "JAXJob", "jaxReplicaSpecs", "jax", Worker=(2, pods(command))
    ),
    "MPIJob": mpi,
    "JobSet": lambda command: job_set("x", stage("a", pods(command), size=2)),
    "RayJob": lambda command: ray_job(command, submissionMode="HTTPMode"),
    "Volcano Job": lambda command: volcano_job(pods(command), replicas=2),
}
SERVING = {
    "RayCluster": ray_cluster,
    "RayService": ray_service,
    "LeaderWorkerSet": leader_worker_set,
}


LONGEST_NAMES = {
    "PyTorchJob": (FINISHING["PyTorchJob"](FOREVER), 54),
    "TFJob": (FINISHING["TFJob"](FOREVER), 54),
    "XGBoostJob": (FINISHING["XGBoostJob"](FOREVER), 54),
    "PaddleJob": (FINISHING["PaddleJob"](FOREVER), 54),
    "JAXJob": (FINISHING["JAXJob"](FOREVER), 54),
    "MPIJob": (mpi(FOREVER), 54),
    "JobSet": (FINISHING["JobSet"](FOREVER), 51),
    "RayJob": (FINISHING["RayJob"]("sleep 3600"), 47),
    "RayCluster": (ray_cluster(), 53),
    "RayService": (ray_service(), 47),
    "Volcano Job": (FINISHING["Volcano Job"](FOREVER), 58),
    "LeaderWorkerSet": (leader_worker_set(), 50),
    "StatefulSet": (stateful_set("x", pods(), replicas=2), 52),
}


def named(manifest, name):
    return manifest | {"metadata": {"name": name}}


def plural(manifest):
    return f"{manifest['kind'].lower()}s.{manifest['apiVersion'].partition('/')[0]}"
