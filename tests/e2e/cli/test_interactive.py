"""`exec`, `port-forward` and `shell`. kubectl is simulated: it records its arguments."""

import os
import signal
import subprocess
import sys

import pytest

from tests.builders import ours
from tests.e2e.harness import wait_for

KUBECTL = """#!/bin/sh
printf '%s\\n' "$@" >"$0.new" && mv "$0.new" "$0.arguments"
[ -z "$STAY" ] || exec sleep 600
exit 7
"""
JOB = ("--image", "busybox", "--queue", "user-queue", "--gpus", "1")


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """`asked()` gives the arguments of kubectl's latest run."""
    (tmp_path / "kubectl").write_text(KUBECTL)
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    record = tmp_path / "kubectl.arguments"
    return lambda: record.read_text().splitlines() if record.exists() else []


@pytest.fixture
def shell(cli, asked, tmp_path):
    """A `shell` in a process of its own, whose kubectl never ends."""
    command = [sys.executable, "-m", "kueue_appwrapper", "shell", "--name", "mine", *JOB]
    started = []
    # A test run in the background ignores SIGINT, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start():
        with (tmp_path / "said").open("w") as said:
            options = {"env": os.environ | {"STAY": "1"}, "stderr": said}
            started.append(subprocess.Popen([*command, *cli.flags], **options))
        return started[-1]

    yield start
    signal.signal(signal.SIGINT, before)
    for process in started:
        process.terminate()
        process.wait(60)


def test_kubectl_gets_the_ranks_pod_and_our_login(cli, tenant, kubeconfig, asked):
    cli("submit", "--name", "pair", "--nodes", "2", *JOB, "--", "sleep", "600")
    wait_for(lambda: len(tenant.list("pods", fields="status.phase=Running")) == 2)
    first, second = sorted(f"pod/{pod['metadata']['name']}" for pod in tenant.list("pods"))
    login, place = f"--kubeconfig={kubeconfig}", f"--namespace={tenant.name}"

    assert cli("exec", "-it", "pair", "--rank", "1", "--", "ls", "-n", "$a b").code == 7
    command = ["--container=main", "--stdin", "--", "ls", "-n", "$a b"]
    assert asked() == ["exec", login, place, second, *command]

    admin = ["--as=ada", "--as-group=system:masters"]
    assert cli("port-forward", "pair", "8888", "9000:6006", *admin).code == 7
    assert asked() == ["port-forward", login, *admin, place, first, "8888", "9000:6006"]

    assert "no running pod of rank 2. These run: 0, 1" in cli("exec", "pair", "--rank", "2").err
    assert cli("port-forward", "pair", "65536").code == 2
    cli("suspend", "pair", "--no-wait")
    wait_for(lambda: "has no running pod. " in cli("exec", "pair").err)


def test_a_shell_passes_on_the_exit_code_and_leaves_nothing(cli, tenant, asked):
    wrappers = tenant.record("aw")

    ran = cli("shell", *JOB, "--", "ipython")

    assert (ran.code, asked()[-2:]) == (7, ["--", "ipython"]), ran.err
    wrappers.wait("DELETED")
    wait_for(lambda: not tenant.list("pods") and not tenant.list("workloads"))


def test_a_shell_says_why_it_waits_until_ctrl_c(tenant, shell, asked, tmp_path):
    tenant.set_quota(gpu=0)
    process = shell()
    wait_for(lambda: "Suspended: " in (said := (tmp_path / "said").read_text()) and "gpu" in said)
    settings = tenant.get("aw", "mine")["metadata"]["annotations"]

    process.send_signal(signal.SIGINT)

    assert (process.wait(60), asked()) == (130, [])
    assert settings.items() >= ours(retryLimit=0, timeLimit="1h").items()
    wait_for(lambda: not tenant.list("aw"))


def test_a_hang_up_ends_the_shells_job(tenant, shell, asked):
    process = shell()
    wait_for(asked)

    process.send_signal(signal.SIGHUP)

    assert process.wait(60) == 129
    wait_for(lambda: not tenant.list("aw") and not tenant.list("pods"))


@pytest.mark.only_in("external", "the client refuses these")
def test_a_refused_shell_creates_and_deletes_nothing(cli, tenant, asked, monkeypatch):
    cli("submit", "--name", "taken", "--array", "1", *JOB, "--", "sleep", "600")

    assert "exists already" in cli("shell", "--name", "taken", *JOB).err
    assert "cannot be an array" in cli("shell", "--array", "0-1", *JOB).err
    assert "name one element, such as taken-1" in cli("exec", "taken").err
    monkeypatch.setenv("PATH", "")
    assert "needs kubectl" in cli("shell", *JOB).err
    assert [each["metadata"]["name"] for each in tenant.list("aw")] == ["taken-1"]
