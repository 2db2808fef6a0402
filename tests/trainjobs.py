"""TrainJobs whose pods differ between releases of Trainer."""

from typing import NamedTuple

from tests.builders import stage, template
from tests.e2e.kinds.manifests import train_job, training_runtime

ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}


class Case(NamedTuple):
    runtime: dict
    job: dict
    charges: dict
    """By each release that takes it: the count of each pod set, and the GPUs of one pod."""


def runtime(gpus=0, replicas=1, **spec):
    made = training_runtime(template(cpu="100m", gpus=gpus, **spec))
    made["spec"]["template"]["spec"]["replicatedJobs"][0]["replicas"] = replicas
    return made


def mpi_runtime(gpus=0, **mpi):
    made, nodes = runtime(), stage("node", template(cpu="100m", gpus=gpus))
    nodes["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "node"
    jobs = made["spec"]["template"]["spec"]["replicatedJobs"]
    jobs[:] = [jobs[0] | {"name": "launcher"}, nodes]
    made["spec"]["mlPolicy"] = {"numNodes": 1, "mpi": {"numProcPerNode": 1} | mpi}
    return made


def patched(pod_spec, **trainer):
    made = train_job(**trainer)
    job = {"name": "node", "template": {"spec": {"template": {"spec": pod_spec}}}}
    patch = {"template": {"spec": {"replicatedJobs": [job]}}}
    made["spec"]["runtimePatches"] = [{"manager": "example.com/me", "trainingRuntimeSpec": patch}]
    return made


CASES = {
    "from 2.3 resourcesPerNode is merged into the runtime's": Case(
        runtime(gpus=2),
        train_job(resourcesPerNode={"requests": {"cpu": "200m"}}),
        {2: [(2, 0)], 3: [(2, 2)], 4: [(2, 2)]},
    ),
    "from 2.4 it is for an MPI job's nodes, and not its launcher": Case(
        mpi_runtime(),
        train_job(numNodes=3, resourcesPerNode=ONE_GPU),
        {2: [(1, 1), (3, 0)], 3: [(1, 1), (3, 0)], 4: [(1, 0), (3, 1)]},
    ),
    "a launcher that is a node gets it too": Case(
        mpi_runtime(gpus=2, runLauncherAsNode=True),
        train_job(numNodes=3, resourcesPerNode={"requests": {"cpu": "200m"}}),
        {2: [(1, 0), (2, 0)], 3: [(1, 0), (2, 2)], 4: [(1, 0), (2, 2)]},
    ),
    "a runtime patch sets a container's resources": Case(
        runtime(), patched({"containers": [{"name": "node", "resources": ONE_GPU}]}), {4: [(2, 1)]}
    ),
    "the nodes are divided among the replicas": Case(
        runtime(gpus=1, replicas=2), train_job(numNodes=4), {4: [(4, 1)]}
    ),
}
