"""What `submit` says about local files and secrets, and how `rerun` orders its work."""

import base64

import pytest

from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client import ClientError
from kueue_appwrapper.client.rerunning import _downstream, _in_order
from kueue_appwrapper.wrap.command import script_command
from kueue_appwrapper.wrap.fixes import Fix
from tests.builders import A, wrapper
from tests.commands import run


@pytest.fixture
def submit(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    for name in ("a.py", "local.yaml", "src/b.py"):
        (tmp_path / name).write_text("pass")
    (tmp_path / ".gitignore").write_text("local.yaml")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEN", "hunter2")
    return lambda *words: run("submit", "--dry-run", "-o", "json", "--image", "i", *words)


FILES = {
    "no code": ((), ["python", "a.py"], "'a.py' is a local file, and is not sent"),
    "in a shell's command": ((), ["sh", "-c", "cd . && python a.py"], "'a.py' is a local file"),
    "ignored": (("--code", "."), ["x", "--config=local.yaml"], "'local.yaml' is not sent"),
    "outside": (("--code", "src"), ["python", "a.py"], "'a.py' is not sent"),
    "by another path": (("--code", "src"), ["python", "src/b.py"], "is 'b.py' there"),
    "sent": (("--code", "."), ["python", "./src/b.py"], ""),
    "the image's own": ((), ["/bin/sh", "other.py"], ""),
}


@pytest.mark.parametrize(("flags", "command", "words"), FILES.values(), ids=FILES)
def test_a_local_file_that_is_not_sent_gets_a_warning(submit, flags, command, words):
    ran = submit(*flags, "--", *command)
    assert (ran.code, "command:" in ran.err, words in ran.err) == (0, bool(words), True)


SECRETS = {
    "a name": (["--secret-env", "TOKEN"], 0),
    "a name that --env has too": (["--env", "TOKEN", "--secret-env", "TOKEN"], 0),
    "a value": (["--secret-env", "hunter2"], 2),
    "a pair": (["--secret-env", "TOKEN=hunter2"], 2),
    "a pair for --secret": (["--secret", "TOKEN=hunter2"], 2),
    "a name that is not set": (["--secret-env", "NOT_SET"], 2),
}


@pytest.mark.parametrize(("flags", "code"), SECRETS.values(), ids=SECRETS)
def test_no_secret_is_printed(submit, flags, code):
    ran = submit(*flags, "--", "true")
    assert ran.code == code
    assert "hunter2" not in ran.out + ran.err
    assert base64.b64encode(b"hunter2").decode() not in ran.out


def test_the_unpacker_passes_the_policies_that_the_command_passes(submit):
    ran = submit("--code", ".", "--gpus", "1", "--memory", "1Gi", "--", "true")
    pod = ran.json["spec"]["components"][0]["template"]["spec"]["template"]["spec"]
    pod["containers"][0]["securityContext"] = {"runAsUser": 7}

    Fix(image="newer", memory="2Gi").apply_to_pod(pod)

    (unpacker,), memory = pod["initContainers"], {"memory": "2Gi"}
    assert (unpacker["image"], unpacker["securityContext"]) == ("newer", {"runAsUser": 7})
    assert unpacker["resources"] == {"requests": memory, "limits": memory}


def test_a_new_script_keeps_the_arguments():
    pod = {"containers": [{"command": script_command("a.sh", "old", ["$$(X)"])}]}
    Fix(script="b.py", script_text="new $(Y)").apply_to_pod(pod)
    assert pod["containers"][0]["command"] == script_command("b.py", "new $$(Y)", ["$$(X)"])


def step(name, phase="Succeeded", array="", met=(), **annotations):
    made = wrapper(name, labels={A + "array": array} if array else {}, **annotations)
    made["spec"]["suspend"] = True
    return read_wrapper(made | {"status": {"phase": phase, "dependenciesMet": list(met)}})


def test_downstream_is_all_that_has_counted_the_last_run_and_goes_in_order():
    everyone = [
        step("a-report", afterAny="start,train"),
        step("queued", "Suspended", met=["start"], after="start"),
        start := step("start"),
        step("train-0", "Failed", "train", after="start"),
        step("unrelated"),
        step("waiting", "Suspended", after="train"),
    ]
    later = _downstream({"start": start}, everyone)
    order = [each.name for batch in _in_order([*later, start]) for each in batch]
    assert order == ["start", "queued", "train-0", "a-report"]


def test_a_running_step_downstream_refuses_the_rerun():
    everyone = [start := step("start"), step("train", "Running", after="start")]
    with pytest.raises(ClientError, match="runs downstream: train"):
        _downstream({"start": start}, everyone)
