"""The README's first command trains a model from a folder, through a preemption and a drain."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from kueue_appwrapper.api.annotations import RETRY_PAUSE
from kueue_appwrapper.sandbox import toolchain
from tests.e2e.harness import ROOT, wait_for
from tests.e2e.sandbox.objects import custom

TORCH = "2.14"


@pytest.fixture
def tenant(running_tenant):
    """A tenant with two GPUs of quota on two nodes of its own, which can be drained."""
    tenant, own = running_tenant, {"tenant": running_tenant.name}
    taint = {"key": "tenant", "value": tenant.name, "effect": "NoSchedule"}
    for letter in "ab":
        name = f"{tenant.name}-{letter}"
        labels = own | {"kubernetes.io/hostname": name}
        tenant.create(custom("v1", "Node", name, {"taints": [taint]}, labels=labels))
    flavor = {"nodeLabels": own, "tolerations": [taint]}
    tenant.patch("resourceflavors", tenant.name, {"spec": flavor})
    tenant.set_quota(gpu=2)
    size = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    tenant.create(custom("v1", "PersistentVolumeClaim", "checkpoints", size))
    return tenant


@pytest.fixture
def train(sandbox, tenant, running_cli, monkeypatch):
    cli = running_cli

    def set_pause(seconds):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pace"}}
        tenant.apply(secret | {"stringData": {"PAUSE": str(seconds)}})

    def first_step(after):
        """Wait until both ranks have started at one step, which is later than `after`."""

        def check():
            said = re.findall(r"rank (\d) of 2 starts at step (\d+)", cli("logs", "train").out)
            later = sorted((rank, int(step)) for rank, step in said if int(step) > after)
            assert later == [("0", later[0][1]), ("1", later[0][1])]
            return later

        return wait_for(check, f"both ranks to start after step {after}", timeout=300)[0][1]

    def run(folder, *flags, program):
        [line] = re.findall(r"^kubectl appwrapper (.* torchrun train\.py)$", _readme(), re.M)
        *options, _, _, script = shlex.split(line)
        options += ["--name", "train", "--gpus", "1", "--volume", "checkpoints:/ckpt", *flags]
        options += ["--annotation", f"{RETRY_PAUSE.key}=0s"]
        monkeypatch.chdir(folder)
        # It cannot finish at this pace. Each attempt reads the Secret anew.
        set_pause(1)
        submitted = cli(*options, "--secret", "pace", "--", program, script)
        assert submitted.code == 0, submitted.err
        assert first_step(after=-1) == 0

        urgent = ["--name", "urgent", "--priority-class", tenant.priority_class(100), "--gpus", "2"]
        assert cli("submit", "-q", tenant.queue, "--image", "i", *urgent, "--", "true").code == 0
        preempted_at = first_step(after=0)

        set_pause(0)
        running = [p for p in tenant.list("pods") if p["status"]["phase"] == "Running"]
        drain = ["drain", running[-1]["spec"]["nodeName"], "--delete-emptydir-data"]
        subprocess.run(
            [sandbox.kubectl, "--kubeconfig", sandbox.kubeconfig, *drain], check=True, timeout=120
        )
        first_step(after=preempted_at)

        ended = cli("wait", "train", "--timeout", "5m")
        assert ended.code == 0, ended.err
        attempts = tenant.get("appwrappers", "train")["status"]["attempts"]
        ends = [attempt["reason"] for attempt in attempts]
        assert ends == ["Preempted", "PodDisrupted", "Succeeded"], cli("explain", "train").out
        scores = re.findall(r"finished at step 300 with accuracy (\S+)", cli("logs", "train").out)
        assert (len(scores), len(set(scores)), float(scores[0]) > 0.95) == (2, 1, True), scores

    return run


def _readme():
    return (ROOT / "README.md").read_text().replace("\\\n", "")


def test_a_python_script_trains(train):
    train(Path(__file__).with_name("two_ranks"), program="python")


@pytest.mark.skipif(not os.environ.get("TORCH"), reason="run by `make torch-test`")
def test_pytorch_trains(train, sandbox, tenant):
    programs = toolchain.conda_bin(f"pytorch-{TORCH}", [f"pytorch-cpu={TORCH}"], print)
    path = f"PATH={programs}:/usr/bin:/bin"
    train(ROOT / "examples" / "pytorch", "--env", path, program="torchrun")
    assert (sandbox.claims / tenant.name / "checkpoints" / "checkpoint.pt").stat().st_size
