"""Runs the commands on each task page. The nodes are simulated, so the test ends each pod."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.builders import pod, template, wrapper
from tests.e2e.harness import ROOT, ApiError, wait_for
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import devices, steps

PAGES = (
    "multi-node",
    "sweeps",
    "pipelines",
    "checkpoints",
    "device-claims",
    "slurm",
    "python",
    "gitops",
    "monitoring",
)
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def commands_on(page):
    (file,) = ROOT.glob(f"docs/*/{page}.md")
    return re.findall(r"```(sh|python)\n(.*?)```", file.read_text(), re.DOTALL)


def with_our_commands(sandbox, kubeconfig):
    folders = (Path(sys.executable).parent, Path(sandbox.kubectl).parent, os.environ["PATH"])
    return os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": ":".join(map(str, folders))}


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_work(tenant, sandbox, tmp_path, page):
    blocks = commands_on(page)
    login = yaml.safe_load(sandbox.kubeconfig.read_text())
    login["contexts"][0]["context"]["namespace"] = tenant.name
    (kubeconfig := tmp_path / "kubeconfig").write_text(yaml.safe_dump(login))
    environment = with_our_commands(sandbox, kubeconfig)
    wrappers = tenant.record("aw")
    if page == "device-claims":
        devices.offer(tenant, 4)
    if page == "monitoring":
        tenant.create(wrapper())

    with (tmp_path / "output").open("w+") as output:
        command = [*INTERPRETERS[blocks[0][0]], "".join(text for _, text in blocks)]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=output, stderr=output
        )

        def has_ended():
            for running in tenant.list("pods", fields="status.phase=Running"):
                with suppress(ApiError):
                    steps.end(tenant, running)
            return process.poll() is not None

        try:
            wait_for(has_ended, timeout=180)
        finally:
            process.kill()

    assert process.wait() == 0, (tmp_path / "output").read_text()
    wrappers.wait("ADDED")


def test_the_commands_that_drain_a_node_move_a_job_with_no_retry(tenant, sandbox):
    for _ in range(2):
        steps.own_node(tenant)
    tenant.create(
        wrapper(
            "w", pod(pods=template(**steps.on_own_nodes(tenant))), retryLimit=0, **steps.AT_ONCE
        )
    )
    node = steps.running_pods(tenant, "w", 1)[0]["spec"]["nodeName"]
    script = commands_on("draining")[0][1]
    environment = with_our_commands(sandbox, sandbox.kubeconfig)
    output_of(*INTERPRETERS["sh"], script.replace("NODE", node), env=environment)
    assert steps.ready(tenant, "w", attempt=2)["status"]["resettingCount"] == 0
