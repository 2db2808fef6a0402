"""A sandbox touches only its own files and processes, and explains each refusal."""

import os
import signal
import subprocess
import sys

import orjson
import pytest

from kueue_appwrapper.sandbox import launch
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.options import Options

IDLE = [sys.executable, "-c", "import signal; signal.pause()"]


@pytest.fixture
def empty(tmp_path):
    sandbox = Folder(tmp_path)
    sandbox.create()
    yield sandbox
    sandbox.down()


def test_another_handle_sees_and_stops_a_program(empty):
    pid = empty.process("idle").define(IDLE).start().pid
    other = Folder(empty.path).process("idle")

    assert other.pid == pid
    assert other.stop() == -signal.SIGTERM
    assert other.pid is None


def test_a_program_has_its_own_session_though_python_lacks_posix_spawn(empty, monkeypatch):
    monkeypatch.delattr(os, "posix_spawn")
    pid = empty.process("idle").define(IDLE).start().pid

    assert os.getsid(pid) == pid


def test_down_spares_a_process_that_reuses_a_recorded_pid(empty):
    empty.process("idle").define(IDLE)
    record = empty.path / "processes" / "idle.json"
    with subprocess.Popen(IDLE) as stranger:
        stale = {"pid": stranger.pid, "birth": "before the last boot"}
        record.write_bytes(orjson.dumps(orjson.loads(record.read_bytes()) | stale))
        stopped, survived = empty.down(), stranger.poll() is None
        stranger.kill()
    assert (stopped, survived) == ([], True)


def test_a_program_that_exits_early_shows_its_log(empty):
    broken = [sys.executable, "-c", "raise SystemExit('bad flag')"]
    with pytest.raises(SandboxError, match=r"(?s)broken exited.*bad flag"):
        empty.process("broken").define(broken, health_port=empty.port("health")).start()


def test_a_name_keeps_its_port(empty):
    first, second = empty.port("first"), empty.port("second")
    assert Folder(empty.path).port("first") == first != second


def test_a_sandbox_that_listens_nowhere_yet_keeps_its_ports(empty, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("kueue_appwrapper.sandbox.ports._STARTS", [empty.port("first")])

    with pytest.raises(SandboxError, match="found no 50 free loopback ports"):
        Folder(tmp_path_factory.mktemp("other")).create()


REFUSALS = {
    "someone's folder": (["up"], "neither an empty folder nor a sandbox"),
    "no sandbox to stop": (["down"], "there is no sandbox in"),
    "an unknown add-on": (["up", "--with", "ray"], "unknown add-on 'ray': choose from jobset"),
    "no version": (["up", "--kueue-version", "latest"], "'latest' is no Kueue version"),
    "an unknown mode": (["up", "--kueue-mode", "auto"], "choose from external, builtin"),
    "a missing config": (["up", "--operator-config", "absent"], "there is no file absent"),
    "a file with no CRD": (["up", "--crd", "notes.txt"], "something other than CRDs"),
}


@pytest.mark.parametrize(("arguments", "want"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_one_line_and_leaves_the_folder_untouched(tmp_path, arguments, want):
    (tmp_path / "notes.txt").write_text("mine")
    line = [sys.executable, "-m", "kueue_appwrapper", "sandbox", *arguments, "--dir", "."]
    refused = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert want in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_crd_with_no_name_is_refused(tmp_path):
    (file := tmp_path / "crd.yaml").write_text("kind: CustomResourceDefinition")

    with pytest.raises(SandboxError, match="a CRD with no name"):
        launch.up(tmp_path / "sandbox", Options(crds=(file,)))
