"""What the runner makes of a pod's spec, of its output, and of a machine that cannot run it."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from kueue_appwrapper.sandbox import toolchain
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.runner import bubblewrap, volumes
from kueue_appwrapper.sandbox.runner.environment import NotReadyError, command_of, variables_of
from kueue_appwrapper.sandbox.runner.logs import Log
from tests.commands import run
from tests.e2e.harness import wait_for

SOURCES = {("configMap", "c"): {"data": {"A": "1"}}, ("secret", "gone"): None}


def variables(*env, **fields):
    container = {"name": "main", "env": list(env), **fields}
    pod = {"metadata": {"annotations": {"a.b/c": "7"}}, "spec": {"containers": [container]}}
    return variables_of(container, pod, SOURCES)


def taken(**source):
    return {"name": "X", "valueFrom": source}


VARIABLES = {
    "a reference sees only earlier variables": (
        [{"name": "X", "value": "$(Y)"}, {"name": "Y", "value": "$(X)!"}],
        {"X": "$(Y)", "Y": "$(Y)!"},
    ),
    "an annotation may have dots in its key": (
        [taken(fieldRef={"fieldPath": "metadata.annotations['a.b/c']"})],
        {"X": "7"},
    ),
    "a missing limit is the node's capacity": (
        [taken(resourceFieldRef={"resource": "limits.memory", "divisor": "1Gi"})],
        {"X": "256"},
    ),
    "an optional key of a missing Secret sets nothing": (
        [taken(secretKeyRef={"name": "gone", "key": "k", "optional": True})],
        {},
    ),
}


@pytest.mark.parametrize(("env", "want"), VARIABLES.values(), ids=VARIABLES)
def test_variables(env, want):
    assert variables(*env) == want


def test_a_missing_source_keeps_the_container_waiting():
    with pytest.raises(NotReadyError, match='secret "gone" not found'):
        variables(envFrom=[{"secretRef": {"name": "gone"}}])
    with pytest.raises(NotReadyError, match="couldn't find key B"):
        variables(taken(configMapKeyRef={"name": "c", "key": "B"}))


def test_a_command_is_expanded_once():
    container = {"command": ["$(A)", "$$(A)"], "args": ["$A $(date) $$$$"]}
    assert command_of(container, {"A": "$(B)", "B": "no"}) == ["$(B)", "$(A)", "$A $(date) $$"]


def test_a_sub_path_stays_in_its_volume(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    container = {"volumeMounts": [{"name": "v", "mountPath": "/v", "subPath": "link"}]}
    with pytest.raises(NotReadyError, match="leads out"):
        list(volumes.mounts_of(container, {"v": volumes.Volume(tmp_path)}, {}))


def read(*writes, **options):
    async def all_of():
        log = Log()
        for output in writes:
            log.write(output)
        log.close()
        return b"".join([part async for part in log.read(**options)])

    return asyncio.run(all_of())


LONG = b"x" * 20_000


def test_a_line_counts_once_however_it_was_written():
    writes = b"a\nb", b"\r\xff\n", LONG, LONG + b"\nend"
    assert read(*writes) == b"".join(writes)
    assert [read(*writes, tail=n) for n in (0, 1, 2)] == [b"", b"end", 2 * LONG + b"\nend"]
    stamped = [line.split(b"Z ") for line in read(*writes, stamps=True).split(b"\n")]
    assert [text for _, text in stamped] == [b"a", b"b\r\xff", 2 * LONG, b"end"]


def test_a_log_keeps_its_last_ten_mebibytes():
    line = b"x" * (2**20 - 1) + b"\n"
    assert read(b"first\n", *[line] * 11) == line * 10


def test_up_says_what_to_do_where_bubblewrap_is_refused(tmp_path, monkeypatch):
    refusing = tmp_path / "bwrap"
    refusing.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolchain, "conda_bin", lambda *_: tmp_path)
    with pytest.raises(bubblewrap.UnusableError, match=r"Permission denied.*user namespaces"):
        bubblewrap.find(print)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    ran = run("sandbox", "up", "--run-commands", "--dir", tmp_path / "sandbox")
    assert (ran.code, "user namespaces" in ran.err) == (1, True)
    assert not (tmp_path / "sandbox").exists()


def test_down_ends_what_the_kubelet_has_started(tmp_path):
    folder = Folder(tmp_path)
    folder.create()
    grandchild = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(60)"
    kubelet = folder.process("kubelet")
    kubelet.define(["sh", "-c", '("$0" -c "$1"; :); :', sys.executable, grandchild]).start()
    command_line = Path("/proc", wait_for(kubelet.tail), "cmdline")
    assert command_line.read_bytes()
    folder.down()
    assert not (os.path.exists(command_line) and command_line.read_bytes())
