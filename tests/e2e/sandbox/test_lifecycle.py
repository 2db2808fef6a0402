"""`sandbox up`, the handle on a running sandbox, and `sandbox down`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.e2e.harness import wait_for
from tests.e2e.harness.sandbox import Sandbox
from tests.e2e.harness.shared_sandbox import FOLDER
from tests.e2e.sandbox.objects import custom, phase, pod, pod_spec

pytestmark = pytest.mark.xdist_group("sandbox-lifecycle")


def command(*arguments):
    line = [sys.executable, "-m", "kueue_appwrapper", "sandbox", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.fixture(scope="module")
def own(pytestconfig):
    folder = pytestconfig.stash[FOLDER] / "a folder's name"
    flags = [
        "--no-operator",
        "--no-webhooks",
        "--nodes=2",
        "--audit",
        "--with=jobset",
        "--with=mpi",
    ]
    started = command("up", "--dir", folder, *flags)
    assert started.returncode == 0, started.stderr
    yield Sandbox(folder)
    Sandbox(folder).down()


def test_it_comes_with_kubectl_nodes_and_a_queue(own):
    line = [own.kubectl, "--kubeconfig", own.kubeconfig, "get", "nodes,localqueues", "-o", "name"]
    names = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()
    assert names == ["node/node-0", "node/node-1", "localqueue.kueue.x-k8s.io/user-queue"]


def test_it_listens_on_loopback_only(own):
    sockets = set()
    for process in own.processes():
        for descriptor in Path(f"/proc/{process.pid}/fd").glob("*"):
            sockets.add(os.path.realpath(descriptor).rpartition("socket:")[2].strip("[]"))
    tables = [path for name in ("tcp", "tcp6") if (path := Path("/proc/net", name)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = {row[1].split(":")[0] for row in rows if row[3] == "0A" and row[9] in sockets}
    assert listening == {"0100007F"}


def test_a_second_up_leaves_the_first_running(own):
    again = command("up", "--dir", own.path)
    assert (again.returncode, "a sandbox is running" in again.stderr) == (1, True)
    assert own.process("apiserver").pid


def test_the_audit_log_holds_writes_only(own):
    writes = own.writes("admin")
    assert {"create", "patch"} <= {event["verb"] for event in writes}
    assert not {"get", "list", "watch"} & {event["verb"] for event in writes}


def test_kueues_own_integration_can_be_switched_on(own, new_tenant):
    def integrations():
        data = own.client.get("configmaps", "kueue-manager-config", "kueue-system")["data"]
        return yaml.safe_load(data["controller_manager_config.yaml"])["integrations"]

    assert integrations()["externalFrameworks"] == ["AppWrapper.v1beta2.workload.codeflare.dev"]
    own.set_kueue_mode("builtin")
    assert "workload.codeflare.dev/appwrapper" in integrations()["frameworks"]

    tenant = new_tenant(own)
    spec = {"components": [{"template": custom("v1", "Pod", "inner", pod_spec())}]}
    labels = {"kueue.x-k8s.io/queue-name": tenant.queue}
    tenant.create(custom("workload.codeflare.dev/v1beta2", "AppWrapper", "aw", spec, labels=labels))
    [workload] = wait_for(lambda: tenant.list("workloads"))
    assert workload["metadata"]["ownerReferences"][0]["kind"] == "AppWrapper"


def test_pods_run_after_the_api_server_and_kubelet_restart(own, new_tenant):
    before = own.process("apiserver").pid
    own.restart_apiserver()
    own.process("kubelet").restart()
    tenant = new_tenant(own)
    # Kueue's webhook refuses the pod until its watch of namespaces is back.
    wait_for(lambda: tenant.create(pod("survivor", "exit 0", nodeName="node-0")))

    wait_for(lambda: phase(tenant, "survivor") == "Succeeded")
    assert own.process("apiserver").pid not in (before, None)


def test_down_stops_everything_and_keeps_the_logs(own):
    pids = [pid for process in own.processes() if (pid := process.pid)]
    assert len(pids) == 8
    assert command("down", "--dir", own.path).returncode == 0

    def command_line(pid):
        path = Path(f"/proc/{pid}/cmdline")
        return path.read_bytes() if path.exists() else b""

    assert not any(map(command_line, pids))
    assert own.process("kueue").log.stat().st_size
    assert not own.private.exists()
