"""`submit --dry-run`: what reaches the pod, and which flags are refused."""

import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.client import Client, UsageError
from tests.builders import A, job, service
from tests.commands import run

BASE = ("submit", "--dry-run", "-o", "json", "--image", "i", "-q", "q")
AWKWARD = (
    "$(HOME)",
    "$$",
    "$$(HOME)",
    "a b",
    "",
    "'\"",
    "-n",
    "%s\\n",
    "`id`",
    "line\nbreak",
    "é$",
)


def container_of(wrapper):
    return wrapper["spec"]["components"][0]["template"]["spec"]["template"]["spec"]["containers"][0]


def executed(ran, folder):
    """Expand the command by Kubernetes' rules, and run it here."""
    assert ran.code == 0, ran.err

    def expand(word):
        return re.sub(r"\$\$|\$\(HOME\)", lambda found: "$" if found[0] == "$$" else "/root", word)

    words = map(expand, container_of(ran.json)["command"])
    environment = {"PATH": os.environ["PATH"], "TMPDIR": str(folder / "not-yet")}
    return subprocess.run(
        list(words), capture_output=True, check=True, env=environment
    ).stdout.decode()


SCRIPT = '#!/bin/sh\n# café $$ $(HOME)\ncat "$0"\nprintf \'[%s]\' "$@"\n'
SAVED = {
    "plain": SCRIPT.encode(),
    "CRLF": SCRIPT.replace("\n", "\r\n").encode(),
    "CR": SCRIPT.replace("\n", "\r").encode(),
    "BOM": SCRIPT.encode("utf-8-sig"),
    "UTF-16": SCRIPT.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_script_and_its_arguments_arrive_unchanged(tmp_path, data):
    (script := tmp_path / "my job.sh").write_bytes(data)

    ran = run(*BASE, script, "--", *AWKWARD)

    assert executed(ran, tmp_path) == SCRIPT + "".join(f"[{word}]" for word in AWKWARD)
    assert ran.json["metadata"]["name"].startswith("my-job-")


def test_a_commands_words_arrive_unchanged(tmp_path):
    ran = run(*BASE, "--", "printf", "[%s]", *AWKWARD)

    assert executed(ran, tmp_path) == "".join(f"[{word}]" for word in AWKWARD)
    assert "resources" not in container_of(ran.json)


@pytest.mark.parametrize(("name", "text"), [("a.py", "print(6 * 7)"), ("a.sh", "echo $((6 * 7))")])
def test_a_script_with_no_first_line_is_run_by_its_suffix(tmp_path, name, text):
    (script := tmp_path / name).write_text(text)

    assert executed(run(*BASE, script), tmp_path) == "42\n"


def test_sbatch_lines_get_a_warning_that_names_our_flags(tmp_path):
    (script := tmp_path / "a.sh").write_text("#SBATCH -N2 --gres=gpu:2 # -p\n#SBATCH -t 1-0\necho")

    assert "use --nodes for -N, --gpus for --gres, --time for -t" in run(*BASE, script).err


ARRAYS = {"0-3%2": [0, 1, 2, 3], "1,3,7": [1, 3, 7], "0-20:8": [0, 8, 16], "5,1-2,2": [1, 2, 5]}


@pytest.mark.parametrize(("text", "indexes"), ARRAYS.items(), ids=ARRAYS)
def test_each_element_has_its_own_names(text, indexes):
    items = run(*BASE, "--name", "s", "--nodes", "2", "--array", text, "--", "x").json["items"]

    assert [item["metadata"]["annotations"][A + "arrayIndex"] for item in items] == list(
        map(str, indexes)
    )
    for item, index in zip(items, indexes, strict=True):
        names = {part["template"]["metadata"]["name"] for part in item["spec"]["components"]}
        assert names == {item["metadata"]["name"]} == {f"s-{index}"}
        assert {"name": "MASTER_ADDR", "value": f"s-{index}-0.s-{index}"} in container_of(item)[
            "env"
        ]


BAD = {
    "--memory 16": "give a unit",
    "--memory lots": "not a quantity",
    "--cpus 4Gi": "did you mean --memory",
    "--time 1w": "or 7d",
    "--volume a:/x --volume b:/x": "path of its own",
    "--name a.b --nodes 2": "no dot",
    "--name x --array 0-2 --after x-1": "its own elements",
    "--cpus 0": "above 0",
    "--gpus -1": "--gpus",
    "--nodes 0": "--nodes",
    "--time 4": "duration",
    "--time 0s": "above 0",
    "--grace soon": "duration",
    "--env NOVALUE": "KEY=VALUE",
    "--env 1=2": "not the name of a variable",
    "--label a=b/c": "not a label's value",
    "--volume data": "CLAIM:/path",
    "--array=": "expected indexes",
    "--after=": "not the name",
    "--array 5-1": "backwards",
    "--array 0-9%0": "above 0",
    "--array 0-9:0": "expected indexes",
    "--array 0-999999999": "at most 10,000",
    "--name Upper": "not a name",
    "--name 9lives --nodes 2": "start with a letter",
    "--name me --after me": "wait for itself",
    "--after a,,b": "not the name",
    "--pod-group nosuch": "nosuch",
    "nosuch.sh": "cannot read nosuch.sh",
}


@pytest.mark.parametrize(("flags", "words"), BAD.items(), ids=BAD)
def test_a_bad_flag_is_named(flags, words):
    ran = run(*BASE, *flags.split(), "--", "true")

    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err


@pytest.mark.parametrize("command", [("wrap", "-", "-o", "json", "-q", "q"), (*BASE, "-f", "-")])
@pytest.mark.parametrize(("labelled", "warnings"), [("other", 1), ("q", 0)])
def test_a_flag_that_overrides_a_label_says_so(command, labelled, warnings):
    label = "kueue.x-k8s.io/queue-name"
    ran = run(*command, "--label", f"{label}={labelled}", stdin=job())

    assert ran.json["metadata"]["labels"][label] == "q"
    assert ran.err.count("were given: using q") == warnings


WRONG_TYPES = {
    "time": 3600,
    "grace": 30,
    "array": 3,
    "nodes": "2",
    "gpus": 1.5,
    "name": 7,
}


@pytest.mark.parametrize(("option", "value"), WRONG_TYPES.items(), ids=WRONG_TYPES)
def test_python_names_an_argument_of_the_wrong_type(option, value):
    with pytest.raises(UsageError, match=option):
        Client().submit(["true"], image="i", after=None, **{option: value})


@pytest.mark.parametrize(("given", "stored"), [("2d", "48h"), ("1d12h", "36h"), ("90m", "90m")])
def test_a_time_limit_may_be_in_days(given, stored):
    ran = run(*BASE, "--time", given, "--", "true")

    assert ran.json["metadata"]["annotations"][A + "timeLimit"] == stored


SCRIPTS = {
    "not UTF-8": b"echo\necho caf\xe9",
    "empty": b"\n",
    "120 KiB": b"#" * 200_000,
    "NUL": b"echo a\0",
}


@pytest.mark.parametrize(("words", "data"), SCRIPTS.items(), ids=SCRIPTS)
def test_a_script_that_cannot_arrive_whole_is_refused(tmp_path, words, data):
    (script := tmp_path / "a.sh").write_bytes(data)

    ran = run(*BASE, script)

    assert (ran.code, words in ran.err) == (2, True)


def test_flags_apply_to_manifests_too():
    ran = run(*BASE, "-f", "-", "--gpus", "2", "--time", "1h", "--array", "0-1", stdin=job())

    element = ran.json["items"][1]
    assert element["spec"]["components"][0]["template"]["metadata"]["name"] == "job-1"
    assert container_of(element)["resources"]["limits"] == {"nvidia.com/gpu": "2"}
    assert element["metadata"]["annotations"][A + "timeLimit"] == "1h"


def test_an_array_of_several_objects_is_refused():
    listed = {"apiVersion": "v1", "kind": "List", "items": [job(), service()]}

    assert "give one object" in run(*BASE, "-f", "-", "--array", "0-1", stdin=listed).err


_PIECES = ("$", "$$", "$(HOME)", "(", ")", "%s", "\\", "'", '"', "`", "\n", " ", "-", "é", "\t")
texts = st.lists(st.sampled_from(_PIECES) | st.characters(codec="utf-8", min_codepoint=32))


@settings(deadline=None, derandomize=True, max_examples=40)
@given(
    texts.map("".join), st.lists(texts.map("".join), max_size=3), st.sampled_from(("\n", "\r\n"))
)
def test_any_script_and_any_arguments_arrive_unchanged(tmp_path_factory, rest, words, newline):
    folder = tmp_path_factory.mktemp("script")
    text = f'#!/bin/sh\ncat "$0"\nfor w; do printf \'[%s]\' "$w"; done\nexit\n{rest}'
    (script := folder / "job.sh").write_bytes(text.replace("\n", newline).encode())

    ran = run(*BASE, script, "--", *words)

    assert executed(ran, folder) == text + "".join(f"[{word}]" for word in words)
