"""Code that was written for Slurm runs through the real submitit, in pods that really run.

The functions are local to their tests, so they are pickled whole and the pods import nothing here.
"""

import os
import pickle
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from kueue_appwrapper.client import ClientError
from tests.e2e.harness import wait_for

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def tenant(running_tenant):
    return running_tenant


@pytest.fixture
def shared(sandbox, tenant):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}}
    tenant.create(claim | {"spec": spec})
    folder = sandbox.claims / tenant.name / "shared"
    wait_for(folder.exists)
    return folder


@pytest.fixture
def place(tenant, kubeconfig, shared):
    cluster = {"namespace": tenant.name, "kubeconfig": str(kubeconfig), "queue": tenant.queue}
    return cluster | {"image": "python", "volumes": [f"shared:{shared}"]}


@pytest.fixture
def executor(place, shared):
    made = submitit.AutoExecutor(shared / "logs/%j", cluster="appwrapper", slurm_max_num_timeout=9)
    made.update_parameters(**{f"appwrapper_{key}": value for key, value in place.items()})
    made.update_parameters(name="My_Run", mem_gb=0.5, slurm_partition="gpu", slurm_qos="high")
    return made


def ended(*jobs):
    wait_for(lambda: all(job.done(force_check=True) for job in jobs), "the jobs to end")
    return [job.state for job in jobs]


def test_an_array_gives_results_exceptions_and_logs(executor, tenant, shared, monkeypatch):
    def divide(a, b):
        print("out", os.getcwd(), os.environ["FROM_SETUP"])
        print("err", submitit.JobEnvironment().job_id, file=sys.stderr)
        return a / b

    monkeypatch.chdir(shared)
    executor.update_parameters(
        appwrapper_array_parallelism=1, appwrapper_setup=["export FROM_SETUP=yes"]
    )
    good, bad = executor.map_array(divide, [6, 1], [3, 0])
    calls = good.watcher.num_calls
    assert good.state != "UNKNOWN" != bad.get_info(mode="cache")["State"]
    assert good.watcher.num_calls == calls + 1

    assert ended(good, bad) == ["COMPLETED", "FAILED"]
    assert pickle.loads(pickle.dumps(good)).result() == 2
    assert f"out {shared} yes\n" in good.stdout()
    assert good.stderr() == f"err {good.job_id}\n"
    with pytest.raises(FailedJobError, match="ZeroDivisionError"):
        bad.result()
    [first], [second] = (each["status"]["attempts"] for each in tenant.list("appwrappers"))
    assert first["endedAt"] <= second["startedAt"]
    assert "ZeroDivisionError" in str(second["failedPod"])


def test_the_tasks_of_several_nodes_meet_and_one_failure_is_named(executor):
    def meet(failing):
        import socket

        own, torch = submitit.JobEnvironment(), submitit.helpers.TorchDistributedEnvironment()
        torch.export()
        if failing:
            assert own.node == 0, "the second node is broken"
            time.sleep(600)
        socket.gethostbyname(torch.master_addr)
        return own.node, own.local_rank, int(os.environ["SLURM_PROCID"]), own.num_tasks

    executor.update_parameters(nodes=2, tasks_per_node=2)
    with executor.batch():
        good, bad = executor.submit(meet, False), executor.submit(meet, True)

    assert ended(good, bad) == ["COMPLETED", "FAILED"]
    assert good.results() == [(0, 0, 0, 4), (0, 1, 1, 4), (1, 0, 2, 4), (1, 1, 3, 4)]
    with pytest.raises(FailedJobError, match="the second node is broken"):
        bad.results()


def training(stops):
    """Return a function that returns only after so many checkpoints."""

    class Training:
        saved = 0

        def __call__(self):
            print(f"training after {self.saved}")
            time.sleep(600 if self.saved < stops else 0)
            return self.saved

        def checkpoint(self):
            self.saved += 1
            return submitit.helpers.DelayedSubmission(self)

    return Training()


def test_a_preemption_and_a_drain_of_the_second_node_each_leave_a_checkpoint(executor, tenant):
    tenant.set_quota(cpu=2)
    executor.update_parameters(
        nodes=2, cpus_per_task=1, timeout_min=5, appwrapper_max_num_timeout=0
    )
    job = executor.submit(training(stops=2))
    wait_for(lambda: (job.stdout() or "").count("training after 0") == 2)
    assert job.get_info()["State"] == "RUNNING"

    executor.update_parameters(nodes=1, appwrapper_priority_class=tenant.priority_class(9))
    urgent = executor.submit(time.sleep, 600)
    wait_for(urgent.stdout)
    assert job.get_info()["State"] == "PENDING"
    urgent.cancel()
    with pytest.raises(UncompletedJobError, match="state: CANCELLED"):
        urgent.result()

    wait_for(lambda: job.stdout().count("training after 1") == 2)
    [pod] = tenant.list("pods", labels="batch.kubernetes.io/job-completion-index=1")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
    name = pod["metadata"]["name"]
    path = f"{tenant.path('pods', name)}/eviction"
    tenant.request("POST", path, body=eviction | {"metadata": {"name": name}})
    assert (ended(job), job.results()) == (["COMPLETED"], [2, 2])
    assert not tenant.get("appwrappers", job.job_id)["status"].get("resettingCount")


def test_the_time_limit_requeues_only_what_has_a_checkpoint_and_only_so_often(executor):
    executor.update_parameters(
        timeout_min=1, appwrapper_signal_delay_s=58, appwrapper_max_num_timeout=1
    )
    jobs = executor.submit_array([training(stops=1), training(stops=9), lambda: time.sleep(600)])

    assert ended(*jobs) == ["COMPLETED", "TIMEOUT", "TIMEOUT"]
    assert jobs[0].result() == 1
    assert "timed-out too many times" in str(jobs[1].exception())
    assert "timed-out and not checkpointable" in str(jobs[2].exception())


def test_a_module_is_sent_with_the_code(executor, tmp_path):
    (tmp_path / "model.py").write_text("SIZE = 7")
    executor.update_parameters(appwrapper_code=tmp_path, stderr_to_stdout=True)
    job = executor.submit(lambda: print(__import__("model").SIZE, "layers", file=sys.stderr))
    assert ended(job) == ["COMPLETED"]
    assert ("7 layers" in job.stdout(), job.stderr()) == (True, None)


def test_an_image_without_submitit_is_named_as_the_cause(executor):
    executor.update_parameters(appwrapper_python="python3 -S")
    job = executor.submit(abs, 1)
    assert ended(job) == ["FAILED"]
    assert "No module named 'submitit'" in str(job.exception())


def test_a_refused_submission_leaves_no_pickle(executor, shared):
    executor.update_parameters(appwrapper_namespace="no-such-namespace")
    with pytest.raises(ClientError, match="no-such-namespace"):
        executor.map_array(abs, [1, 2])
    assert list(shared.rglob("*.pkl")) == []


SWEEP = """
import hydra

@hydra.main()
def main(config):
    folder = hydra.core.hydra_config.HydraConfig.get().runtime.output_dir
    open(f"{folder}/square", "w").write(str(config.x**2))

main()
"""


def test_a_hydra_multirun(place, shared):
    (shared / "sweep.py").write_text(SWEEP)
    path = Path(find_spec("hydra").origin).parents[1]
    options = [f"++hydra.launcher.{key}={value}" for key, value in place.items()]
    options += [f"+hydra.launcher.env={{PYTHONPATH:{path}}}", "hydra.sweep.dir=runs"]
    launcher = "hydra/launcher=submitit_appwrapper"
    command = [sys.executable, "sweep.py", "--multirun", launcher, *options, "+x=2,3"]
    subprocess.run(command, cwd=shared, check=True, timeout=300)
    assert [(shared / f"runs/{n}/square").read_text() for n in (0, 1)] == ["4", "9"]
