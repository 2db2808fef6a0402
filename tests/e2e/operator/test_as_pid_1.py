"""The operator as a container runtime starts it.

It runs the shipped Deployment's command as PID 1 of a new PID namespace, under a UID that has no
passwd entry, and with no HOME, USER or LOGNAME.
"""

import json
import os
import pwd
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kueue_appwrapper.install.render import render
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from tests.builders import job, template, wrapper
from tests.e2e.harness import ROOT, ApiError, wait_for

pytestmark = pytest.mark.xdist_group("as-pid-1")

LEASE = "f134c674.codeflare.dev"
TERMINATED = 128 + signal.SIGTERM
UID = next(uid for uid in range(54321, 60000) if uid not in {e.pw_uid for e in pwd.getpwall()})
# The new UID is mapped to ours, so it can read whatever we can.
UNSHARE = ("unshare", f"--map-user={UID}", f"--map-group={UID}", "--pid", "--kill-child")

# Python runs `sitecustomize` before our code. These scripts pause it until stdin is closed.
PAUSE = "import os; os.write(1, b'paused'); os.read(0, 1)"
PAUSE_AT_IMPORT = """
import sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == {!r} and exec({!r}))
"""


def shipped_container():
    [deployment] = [o for o in render() if o["kind"] == "Deployment"]
    return deployment["spec"]["template"]["spec"]["containers"][0]


class Contained:
    def __init__(self, folder, flags):
        container = shipped_container()
        path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
        self._log = folder / "operator.log"
        with self._log.open("w") as log:
            self.parent = subprocess.Popen(
                [*UNSHARE, *container["command"], *container["args"], *flags],
                env={"PATH": path, "PYTHONPATH": os.pathsep.join((str(folder), str(ROOT)))},
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def until(self, check, what):
        def holds():
            if self.parent.poll() is not None:
                pytest.fail(f"it exited with {self.parent.returncode}:\n{self.output}")
            return check()

        return wait_for(holds, what)

    def terminate(self):
        """Send SIGTERM from outside its namespace, as a runtime does, and give its exit code."""
        parent = self.parent.pid
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        assert re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
        os.kill(pid, signal.SIGTERM)
        self.parent.stdin.close()
        wait_for(lambda: self.parent.poll() is not None, "the operator to obey SIGTERM")
        return self.parent.returncode


@pytest.fixture
def start(tmp_path):
    tried = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"needs user and PID namespaces: {tried.stderr.strip()}")
    started = []

    def contained(*flags):
        started.append(Contained(tmp_path, flags))
        return started[-1]

    yield contained
    for operator in started:
        with operator.parent:
            operator.parent.kill()


@pytest.fixture
def silent_server(tmp_path):
    """An API server that never answers, and the flag that names its kubeconfig."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        cluster = {"server": f"https://127.0.0.1:{server.getsockname()[1]}"}
        config = {
            "current-context": "silent",
            "contexts": [{"name": "silent", "context": {"cluster": "silent", "user": "silent"}}],
            "clusters": [{"name": "silent", "cluster": cluster}],
            "users": [{"name": "silent", "user": {"token": "none"}}],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        yield server, f"--kubeconfig={tmp_path / 'kubeconfig'}"


@pytest.fixture(scope="module")
def box(module_sandbox):
    return module_sandbox(operator=False)


def flags_for(box):
    """The kubeconfig, the namespace and the loopback ports that the sandbox's operator has."""
    command = box.operator.command
    return command[command.index("run") + 1 :]


def test_the_image_and_the_deployment_start_it_alike():
    entrypoint = re.search(r"^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert json.loads(entrypoint[1]) == shipped_container()["command"]


def test_it_runs_a_job_and_gives_up_the_lease_on_sigterm(start, box, new_tenant):
    operator, tenant = start(*flags_for(box)), new_tenant(box)

    def accepted():
        try:
            return tenant.create(wrapper("short", job(pods=template("exit 0"))))
        except ApiError as error:
            assert "webhook" in error.message  # noqa: PT017

    operator.until(accepted, "the webhooks to answer")
    operator.until(lambda: tenant.get("aw", "short")["status"]["phase"] == "Succeeded", "success")
    assert box.client.get("leases", LEASE, NAMESPACE)["spec"]["holderIdentity"]

    assert operator.terminate() == 0
    assert box.client.get("leases", LEASE, NAMESPACE)["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize(
    "pause",
    [PAUSE, PAUSE_AT_IMPORT.format("typer", PAUSE), PAUSE_AT_IMPORT.format("kopf", PAUSE)],
    ids=["before our first line", "while the command line loads", "while the operator loads"],
)
def test_sigterm_ends_it_early_in_its_start(start, silent_server, tmp_path, pause):
    (tmp_path / "sitecustomize.py").write_text(pause)
    operator = start(silent_server[1])
    operator.until(lambda: "paused" in operator.output, "Python to pause")

    assert operator.terminate() == TERMINATED


def test_sigterm_ends_its_wait_for_the_api_server(start, silent_server):
    server, flag = silent_server
    operator = start(flag)
    operator.until(lambda: select.select([server], [], [], 0)[0], "a connection")

    assert operator.terminate() == TERMINATED


def test_sigterm_stops_it_cleanly_once_kopf_has_taken_over(start, box):
    operator = start(*flags_for(box))
    operator.until(lambda: "serving probes" in operator.output, "its first server")

    assert operator.terminate() == 0
    assert json.loads(operator.output.splitlines()[-1])["message"] == "stopped"
