"""Runs the commands on each task page. The nodes are simulated, so the test ends each pod."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.e2e.harness import ROOT, ApiError, wait_for
from tests.e2e.wrappers import steps

PAGES = ("multi-node", "sweeps", "pipelines", "checkpoints", "slurm", "python")
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_work(tenant, sandbox, tmp_path, page):
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL
    )
    login = yaml.safe_load(sandbox.kubeconfig.read_text())
    login["contexts"][0]["context"]["namespace"] = tenant.name
    (kubeconfig := tmp_path / "kubeconfig").write_text(yaml.safe_dump(login))
    folders = (Path(sys.executable).parent, Path(sandbox.kubectl).parent, os.environ["PATH"])
    environment = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": ":".join(map(str, folders))}
    wrappers = tenant.record("aw")

    with (tmp_path / "output").open("w+") as output:
        command = [*INTERPRETERS[blocks[0][0]], "".join(text for _, text in blocks)]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=output, stderr=output
        )

        def has_ended():
            for pod in tenant.list("pods", fields="status.phase=Running"):
                with suppress(ApiError):
                    steps.end(tenant, pod)
            return process.poll() is not None

        try:
            wait_for(has_ended, timeout=180)
        finally:
            process.kill()

    assert process.wait() == 0, (tmp_path / "output").read_text()
    wrappers.wait("ADDED")
