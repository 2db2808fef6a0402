"""`exec`, `port-forward` and `shell`, with the real kubectl and a real kubelet."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.node.harness.images import BUSYBOX
from tests.node.harness.jobs import CPU
from tests.node.harness.steps import TIMEOUT, pods, wait_for

JOB = ("--image", BUSYBOX, "--queue", "user-queue", "--cpus", CPU)


@pytest.fixture
def start(sandbox, tenant):
    """`start(*words)` starts the command line in a process, because kubectl takes its streams."""
    started = []
    path = f"{Path(sandbox.kubectl).parent}:{os.environ['PATH']}"
    variables = os.environ | {"KUBECONFIG": str(sandbox.kubeconfig), "PATH": path}

    def start(*words):
        command = [sys.executable, "-m", "kueue_appwrapper", "-n", tenant.name, *words]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=variables, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.terminate()


def outcome(process, typed=""):
    return process.communicate(typed, TIMEOUT)[0], process.returncode


def test_a_shell_runs_what_is_typed_and_then_goes(start, tenant):
    shell = start("shell", "--name", "mine", *JOB)

    assert outcome(shell, "echo in $APPWRAPPER_NAME\nexit 5\n") == ("in mine\n", 5)
    wait_for(lambda: not tenant.list("aw") and not pods(tenant, "mine"))


def test_exec_and_port_forward_reach_a_rank(start, tenant):
    serve = "while :; do echo rank $NODE_RANK | nc -l -p 8888; done"
    submit = start("submit", "--name", "pair", "--nodes", "2", *JOB, "--", "sh", "-c", serve)
    assert outcome(submit) == ("pair\n", 0)
    wait_for(lambda: [pod["status"]["phase"] for pod in pods(tenant, "pair")] == ["Running"] * 2)

    inside = start("exec", "pair", "--rank", "1", "--", "sh", "-c", "echo $NODE_RANK; exit 3")
    assert outcome(inside) == ("1\n", 3)

    forward = start("port-forward", "pair", ":8888", "--rank", "1")
    port = int(re.search(r":(\d+) ->", forward.stdout.readline())[1])
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
        assert connection.recv(100) == b"rank 1\n"
