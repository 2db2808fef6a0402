"""A Client logs in once, and leaves nothing open however it is dropped."""

import gc
import inspect
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from kueue_appwrapper.cli.main import COMMANDS
from kueue_appwrapper.client import Client
from tests.builders import wrapper
from tests.unit.kube.kubeconfigs import write_kubeconfig

PLUGIN = """echo >>"$0"; echo '{"status": {"token": "t"}}'"""


class Answers(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.server.connections += 1
        super().handle()
        self.server.closed.release()

    def do_GET(self):
        items = [] if "array" in self.path else [wrapper("w")]
        body = json.dumps({"items": items} if "?" in self.path else wrapper("w")).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


@pytest.fixture
def server(tmp_path):
    """An API server with one AppWrapper. Its kubeconfig's plugin counts the logins."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Answers) as server:
        server.connections, server.closed = 0, threading.Semaphore(0)
        server.kubeconfig, log = tmp_path / "kubeconfig", tmp_path / "logins"
        server.logins = lambda: log.read_text().count("\n")
        write_kubeconfig(server.kubeconfig, f"http://127.0.0.1:{server.server_port}")
        config = yaml.safe_load(server.kubeconfig.read_text())
        plugin = {"apiVersion": "v1", "command": "sh", "args": ["-c", PLUGIN, str(log)]}
        config["users"][0]["user"] = {"exec": plugin}
        server.kubeconfig.write_text(yaml.safe_dump(config))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_50_calls_make_one_login_and_one_connection(server):
    with Client(kubeconfig=server.kubeconfig) as client:
        names = [client.job("w").status().name for _ in range(50)]

    assert (names, server.logins(), server.connections) == (["w"] * 50, 1, 1)


def test_threads_that_begin_together_share_one_login(server):
    with Client(kubeconfig=server.kubeconfig) as client, ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda name: client.job(name).status(), "w" * 8))) == 1

    assert server.logins() == 1


def test_a_with_closes_the_connection_and_its_job_logs_in_again(server):
    with Client(kubeconfig=server.kubeconfig) as client:
        (listed,), job = client.list(), client.job("w")

    assert server.closed.acquire(timeout=30)
    assert (job.status(), server.logins()) == (listed, 2)
    assert json.loads(json.dumps(asdict(listed)))["name"] == "w"


def test_a_dropped_client_closes_its_connection_once_its_jobs_are_gone_too(server):
    job = Client(kubeconfig=server.kubeconfig).job("w")
    for _ in range(2):
        job.status()
        gc.collect()
    assert server.logins() == 1

    del job
    gc.collect()

    assert server.closed.acquire(timeout=30)


def test_a_job_can_be_sent_to_another_process(server):
    with Client(kubeconfig=server.kubeconfig) as client:
        before = (job := client.job("w")).status()

        assert pickle.loads(pickle.dumps(job)).status() == before


PROGRAMS = {
    "it is kept until the exit": ("", 1),
    "it is dropped just before the exit": ("del job", 1),
    "a forked child leaves its parent's connection alone": (
        "if not os.fork():\n  job.status()\n  sys.exit()\nos.wait()\njob.status()",
        2,
    ),
}


@pytest.mark.parametrize(("rest", "logins"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_with_no_with_exits_cleanly(server, rest, logins):
    program = f"""
import os, sys
from kueue_appwrapper.client import Client
job = Client(kubeconfig=sys.argv[1]).job("w")
job.status()
{rest}
"""
    flags = ["-W", "ignore::DeprecationWarning", "-W", "always::ResourceWarning"]
    command = [sys.executable, *flags, "-c", program, server.kubeconfig]

    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert (ran.returncode, ran.stderr) == (0, "")
    assert (server.logins(), server.connections) == (logins, logins)


def test_the_client_has_every_command_that_needs_a_cluster():
    offline = {"wrap", "render", "run", "config", "manifests", "sandbox"}

    assert {name.replace("-", "_") for name in COMMANDS} - set(dir(Client)) == offline


def test_submit_shows_its_arguments():
    first, *others = inspect.signature(Client().submit).parameters

    assert (first, {"script", "gpus", "after_any", "labels"} <= set(others)) == ("command", True)
