"""What people type, and what they keep in files, as `submit --dry-run` shows it."""

import json
from datetime import timedelta

import pytest

from kueue_appwrapper.client import Client, UsageError, submitting
from kueue_appwrapper.wrap.submission import Submission
from tests.builders import A, job
from tests.commands import run

DRY = ("submit", "--dry-run", "-o", "json")
BASE = (*DRY, "--image", "i", "-q", "q")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / ".git").mkdir()
    (tmp_path / "kueue-appwrapper").mkdir()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(folder)
    return folder


def pod_of(wrapper):
    return wrapper["spec"]["components"][0]["template"]["spec"]["template"]["spec"]


def submitted(*flags, base=BASE):
    ran = run(*base, *flags, "--", "true")
    assert ran.code == 0, ran.err
    return ran.json


def container(*flags, base=BASE):
    return pod_of(submitted(*flags, base=base))["containers"][0]


def variables(*flags, base=BASE):
    return {each["name"]: each["value"] for each in container(*flags, base=base)["env"]}


def refusal(*flags):
    ran = run(*BASE, *flags, "--", "true")
    assert (ran.code, ran.out) == (2, "")
    return ran.err


TIMES = {
    "4:00:00": "4h",
    "1-00:00:00": "24h",
    "2-12": "60h",
    "0-1:30": "1h30m",
    "90:30": "1h30m30s",
}


@pytest.mark.parametrize(("typed", "stored"), TIMES.items())
def test_a_time_limit_may_be_slurms(typed, stored):
    assert submitted("--time", typed)["metadata"]["annotations"][f"{A}timeLimit"] == stored


@pytest.mark.parametrize(("typed", "stored"), [("16GB", "16Gi"), ("512 mb", "512Mi"), ("2G", "2G")])
def test_memory_may_be_in_bytes_as_people_write_them(typed, stored):
    assert container("--mem", typed)["resources"]["limits"] == {"memory": stored}


def test_the_options_for_a_pod_reach_it(monkeypatch):
    monkeypatch.setenv("MINE", "a=b")
    flags = "--grace 5m --env MINE --volume data:/d:ro --pull-secret hub --gpus a100:2"
    wrapper = submitted(*flags.split(), "--retries", "0", "--annotation", "a/b=c")

    pod = pod_of(wrapper)
    assert wrapper["metadata"]["annotations"] == {f"{A}retryLimit": "0", "a/b": "c"}
    assert {each["name"]: each["value"] for each in pod["containers"][0]["env"]} == {
        "PET_NPROC_PER_NODE": "2",
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "300",
        "MINE": "a=b",
    }
    assert pod["containers"][0]["volumeMounts"] == [
        {"name": "claim-0", "mountPath": "/d", "readOnly": True},
        {"name": "shm", "mountPath": "/dev/shm"},
    ]
    assert pod["volumes"][1] == {"name": "shm", "emptyDir": {"medium": "Memory"}}
    assert pod["imagePullSecrets"] == [{"name": "hub"}]


def test_a_volume_at_dev_shm_takes_the_place_of_ours():
    assert [m["name"] for m in container("--volume", "a:/dev/shm/")["volumeMounts"]] == ["claim-0"]


BAD = {
    "--time 1:2:3:4": "4:00:00",
    "--time 0:00": "above 0",
    "--gpus a100": "a100:2",
    "--gpus -1": "whole number",
    "--retries -1": "not negative",
    "--volume a:/p:rx": "CLAIM:/path:ro",
    "--env NOT_SET_HERE": "not one of your variables",
    "--pull-secret No": "name of a Secret",
    "--env-file nosuch": "cannot read nosuch",
    "--args-file .": "cannot read .",
}


@pytest.mark.parametrize(("flags", "words"), BAD.items(), ids=BAD)
def test_a_bad_flag_is_named(flags, words):
    assert words in refusal(*flags.split())


SAVED = {
    "plain": str.encode,
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_each_line_of_arguments_is_a_trial(project, save):
    (project / "grid").write_bytes(save("--lr 0.1\n\n# no\n--name 'é b' #1 $(A)\n"))

    items = submitted("--args-file", "grid", "--array", "%1", "--name", "s")["items"]

    assert {w["metadata"]["name"]: pod_of(w)["containers"][0]["command"] for w in items} == {
        "s-0": ["true", "--lr", "0.1"],
        "s-1": ["true", "--name", "é b", "#1", "$$(A)"],
    }
    assert items[0]["metadata"]["annotations"][f"{A}arrayLimit"] == "1"


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_of_variables_yields_to_flags(project, save):
    (project / "vars").write_bytes(save("A=1\nexport B='é $A' # why\n\nC=\n"))

    assert variables("--env-file", "vars", "--env", "A=2") == {"A": "2", "B": "é $A", "C": ""}


BAD_FILES = {
    "an open quote": ("--args-file", b"a\n'b\n", "f:2: no closing quotation"),
    "no trial": ("--args-file", b"# a\n", "expected 1 to 10,000"),
    "Latin-1": ("--args-file", b"caf\xe9\n", "f:1: this is not UTF-8"),
    "a long line": ("--args-file", b"a" * 70_000, "limit of 64 KiB"),
    "a bare secret": ("--env-file", b"A=1\n\nhunter2\n", "f:3: expected NAME=VALUE"),
}


@pytest.mark.parametrize(("flag", "data", "words"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_its_line(project, flag, data, words):
    (project / "f").write_bytes(data)

    assert words in (said := refusal(flag, "f"))
    assert "hunter2" not in said


WARNINGS = {
    "no shell": (["python", "--seed", "$APPWRAPPER_ARRAY_INDEX"], "this very text"),
    "Kubernetes' form": (["python", "--seed=$(APPWRAPPER_ARRAY_INDEX)"], "this very text"),
    "a shell": (["bash", "-lc", "echo $APPWRAPPER_ARRAY_INDEX"], ""),
    "Slurm's": (["sh", "-c", "echo ${SLURM_NODEID}"], "NODE_RANK for SLURM_NODEID"),
}


@pytest.mark.parametrize(("command", "words"), WARNINGS.values(), ids=WARNINGS)
def test_a_variable_that_would_not_work_gets_a_warning(command, words):
    said = run(*BASE, "--array", "0-1", "--", *command).err

    assert words in said if words else said == ""


def test_so_does_a_script_with_slurms_variables_and_a_token_in_the_open(project):
    (project / "a.sh").write_text('echo "$SLURM_ARRAY_TASK_ID"')

    said = run(*BASE, "--env", "HF_TOKEN=x", "a.sh").err

    assert "APPWRAPPER_ARRAY_INDEX for SLURM_ARRAY_TASK_ID" in said
    assert "--secret-env HF_TOKEN" in said


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_flags_win_over_the_project_and_that_over_the_user(project, monkeypatch, save):
    users = 'image = "u"\nqueue = "u"\ncpus = 1\nnodes = 2\nenv = {A = "u", B = "u", C = "u"}'
    (project.parent / "kueue-appwrapper" / "appwrapper.toml").write_text(users)
    (project / "appwrapper.toml").write_bytes(save('image = "p"\ncpus = 2\nenv-file = "vars"\n'))
    (project / "vars").write_text("A=p\nB=p")
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")

    wrapper = submitted("--cpus", "3", "--nodes", "1", "--env", "A=f", base=DRY)

    (made,) = pod_of(wrapper)["containers"]
    assert (made["image"], made["resources"]) == ("p", {"requests": {"cpu": "3"}})
    assert {each["name"]: each["value"] for each in made["env"]} == {"A": "f", "B": "p", "C": "u"}
    assert wrapper["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "u"}


def test_manifests_take_only_the_default_queue(project):
    (project / "appwrapper.toml").write_text('image = "p"\nqueue = "p"\nnodes = 2')

    wrapper = run(*DRY, "-f", "-", stdin=job()).json

    assert pod_of(wrapper)["containers"][0]["image"] != "p"
    assert wrapper["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "p"}


def test_a_file_above_the_project_is_not_read(project):
    (project.parent / "appwrapper.toml").write_text("cpus = 2")

    assert "resources" not in container()


BAD_DEFAULTS = {
    'secret-env = ["HOME"]': "cannot ask for secrets",
    'secret = ["a"]': "cannot ask for secrets",
    'pull_secrets = ["a"]': "cannot ask for secrets",
    'env = ["HOME"]': "expected Mapping",
    'code = ".."': "outside the project",
    'env-file = "~/.profile"': "outside the project",
    'env-file = "link"': "outside the project",
    'script = "/etc/passwd"': "no flag of submit",
    'name = "a"': "no flag of submit",
    "time = 4": "expected str or timedelta",
    "image = ": "not TOML",
}


@pytest.mark.parametrize(("text", "words"), BAD_DEFAULTS.items(), ids=BAD_DEFAULTS)
def test_a_project_cannot_ask_for_what_is_not_its_own(project, text, words):
    (project / "link").symlink_to(project.parent / "elsewhere")
    (project / "appwrapper.toml").write_text(text)

    assert words in (said := refusal())
    assert "appwrapper.toml" in said


def test_python_takes_a_timedelta_and_a_range():
    given = Submission(["true"], image="i", time=timedelta(days=1), array=range(6, 0, -3), name="s")

    made = submitting.prepared(given, "").wrappers

    assert [each["metadata"]["name"] for each in made] == ["s-3", "s-6"]
    assert made[0]["metadata"]["annotations"][f"{A}timeLimit"] == "24h"


WRONG = {
    "file names": {"manifests": ["job.yaml"]},
    "one manifest": {"manifests": {"kind": "Job"}},
    "a function": {"command": print},
    "no value": {"env": {"A": None}},
    "a misspelt name": {"gpu": 1},
    "a truth value": {"nodes": True},
    "an empty range": {"array": range(0)},
    "a vast range": {"array": range(10**30)},
    "a number for a label": {"labels": {"a": 1}},
    "a number for a dependency": {"after": 5},
}


@pytest.mark.parametrize("arguments", WRONG.values(), ids=WRONG)
def test_python_gives_a_usage_error_for_a_wrong_argument(arguments):
    with pytest.raises(UsageError, match=f"^{next(iter(arguments))}"):
        Client().submit(**{"command": ["true"], "image": "i"} | arguments)


def test_an_array_holds_its_script_once(project):
    (project / "a.sh").write_text("echo $(date)\n" * 7000)

    made = submitting.prepared(Submission(script="a.sh", image="i", array="0-9"), "").wrappers

    assert len({id(pod_of(each)["containers"][0]["command"][3]) for each in made}) == 1


@pytest.mark.parametrize("what", [("-f", "job.json"), ("--image", "i", "--", "true")])
def test_a_queue_from_a_label_wins_over_a_saved_one(project, what):
    (project / "appwrapper.toml").write_text('queue = "saved"')
    (project / "job.json").write_text(json.dumps(job()))
    ran = run(*DRY, "--label", "kueue.x-k8s.io/queue-name=given", *what)
    assert ran.json["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "given"


@pytest.mark.parametrize("name", ["trials", "flavor_spec", "restricted", "attached"])
def test_what_the_client_fills_in_is_no_option(name):
    with pytest.raises(UsageError, match=f"{name}: there is no such option"):
        Client().submit(["true"], image="i", **{name: ()})


@pytest.mark.parametrize("words", [("rerun", "w"), ("shell", "--image", "i")], ids=str)
def test_a_command_gives_the_client_only_what_it_takes(words, monkeypatch, project):
    (project / "kubectl").touch(0o755)
    monkeypatch.setenv("PATH", str(project))
    assert "there is no kubeconfig" in run(*words, "--kubeconfig", "absent").err
