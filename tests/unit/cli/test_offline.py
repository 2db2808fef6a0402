import json
import os
import subprocess
import sys

import pytest

from kueue_appwrapper.api.findings import error, warning
from kueue_appwrapper.cli import main
from kueue_appwrapper.files.write import as_yaml
from kueue_appwrapper.kube.client import warning_text
from kueue_appwrapper.validation.exchange import Answer, finding_in_warning, findings_in_refusal
from tests import builders as b
from tests.commands import Ran, run

TYPO = f"""\
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: typo
  labels: {{kueue.x-k8s.io/queue-name: q}}
spec:
  components:
  - template:
      apiVersion: v1
      kind: Pod
      metadata: {{name: p}}
      spec:
        containers:
        - name: main
          imag: busybox
---
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: number
  annotations:
    {b.A}retryLimit: 2
spec: {{components: []}}
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else as_yaml(content))
        return name

    return save


def test_validate_names_file_and_line(saved):
    ran = run("validate", saved("a.yaml", TYPO), "-f", saved("b.yaml", b.wrapper("good")))
    first, second = ran.err.splitlines()
    assert first.startswith("a.yaml:15: error: spec.components[0].template.spec.containers[0].imag")
    assert second.startswith("a.yaml:22: error: metadata.annotations[")
    assert second.endswith("put it in quotes")
    assert ran.out.splitlines() == [
        "a.yaml: typo is not valid",
        "a.yaml: number is not valid",
        "b.yaml: good is valid",
    ]
    assert ran.code == 1


def test_validate_reads_a_folder_past_a_broken_file(saved):
    saved("a.yaml", "a:\n\tb: 1"), saved("b.yml", b.wrapper()), saved("notes.txt", "notes")
    ran = run("validate", ".", "-o", "json")
    assert [(r["file"], r["valid"]) for r in ran.json] == [("a.yaml", False), ("b.yml", True)]
    assert (ran.code, ran.json[0]["findings"][0]["line"]) == (1, 2)


def test_validate_exits_with_0_despite_a_warning():
    ran = run("validate", "-", stdin=b.wrapper(retryLimt=1))
    assert (ran.code, "did you mean retryLimit?" in ran.err) == (0, True)


def test_the_admins_config_applies(saved):
    thing = b.wrapper("w", b.job(), b.resource("example.com/v1", "Thing", "t"))
    strict = saved("config.yaml", {"appwrapper": {"strictKinds": True}})
    assert run("validate", "-", stdin=thing).code == 0
    assert "strictKinds" in run("validate", "-", "--config", strict, stdin=thing).err


@pytest.mark.parametrize(("shapes", "code", "warns"), [(8, 0, False), (9, 0, True), (19, 1, False)])
def test_pod_sets_that_only_a_newer_kueue_takes_get_a_warning(shapes, code, warns):
    jobs = (b.job(f"j{n}", b.template(cpu=str(n + 1))) for n in range(shapes))
    ran = run("validate", "-", stdin=b.wrapper("w", *jobs))
    assert (ran.code, "Kueue 0.17 takes only 8" in ran.err) == (code, warns)


def test_the_namespace_must_agree_with_the_file():
    manifest = b.wrapper()
    manifest["metadata"]["namespace"] = "a"
    assert run("-n", "a", "validate", "-", stdin=manifest).code == 0
    assert "--namespace is b" in run("-nb", "validate", "-", stdin=manifest).err


def test_wrap_blames_the_line_in_the_source(saved):
    job = as_yaml(b.job(pods=b.template(restartPolcy="Never")))
    ran = run("wrap", saved("a.yaml", b.service()), saved("b.yaml", job), "--queue", "q")
    assert (ran.code, ran.out) == (1, "")
    place = f"b.yaml:{len(job.splitlines())}"
    assert ran.err.startswith(f"{place}: error: spec.template.spec.restartPolcy: unknown field")


def test_wrap_declares_pod_sets():
    given = b.pod_template("g")
    wrapped = run("wrap", "-", "-q", "q", "--pod-set", "g:template.template=5", stdin=given).out
    assert run("render", "-", stdin=wrapped).out.splitlines()[-1].split()[:2] == ["TOTAL", "5"]


def test_render_totals_what_is_charged():
    job = b.job("train", b.template(cpu="1500m", gpus=2), parallelism=3)
    board = b.component(b.deployment("board"), completion="ignore")
    ran = run("render", "-", stdin=b.wrapper("w", job, board, b.claim(), podGroup="volcano"))
    assert ran.out.splitlines() == [
        "AppWrapper w, queue user-queue",
        "PODSET   COMPONENT          PATH                     PODS   CPU   MEMORY   GPUS",
        "0        Job/train          template.spec.template   3      4.5   0        6",
        "1        Deployment/board   template.spec.template   1      1     0        0",
        "TOTAL                                                4      5.5   0        6",
        "GPUS counts nvidia.com/gpu.",
        "A volcano PodGroup binds no pod until 3 pods can be placed.",
        "Deployment board is a helper: it does not decide success or failure.",
        "PersistentVolumeClaim checkpoints is kept until the AppWrapper is deleted.",
    ]


def test_render_lists_the_objects():
    manifest = b.wrapper("w", b.job(), b.service(), podGroup="volcano")
    listed = run("render", "-", "-o", "json", "-n", "team", stdin=manifest).json
    assert (listed["apiVersion"], listed["kind"]) == ("v1", "List")
    assert [item["kind"] for item in listed["items"]] == ["Workload", "PodGroup", "Job", "Service"]
    assert {item["metadata"]["namespace"] for item in listed["items"]} == {"team"}
    assert listed["items"][2]["spec"]["template"]["spec"]["schedulerName"] == "volcano"


def test_render_takes_a_referenced_template_from_the_files():
    job = b.component(b.job(template=None, parallelism=2), b.pod_set(podTemplateRef="shape"))
    alone = run("render", "-", stdin=b.wrapper("w", job))
    assert (alone.code, "PodTemplate shape: give that file too" in alone.err) == (1, True)
    both = run("render", "-", stdin=[b.wrapper("w", job), b.pod_template(pods=b.template(cpu="3"))])
    assert both.out.splitlines()[-1].split() == ["TOTAL", "2", "6", "0", "0"]


MISUSES = {
    "no file": ["validate"],
    "a missing file": ["render", "absent.yaml"],
    "a missing config": ["validate", "-", "--config", "absent.yaml"],
    "an unknown format": ["render", "-", "-o", "xml"],
    "a malformed pod set": ["wrap", "-", "--pod-set", "4"],
    "a malformed namespace": ["list", "-n", "a/b"],
    "another kind's name": ["explain", "job/a"],
    "a malformed time-out": ["wait", "a", "--timeout", "1d"],
    "no kubeconfig": ["validate", "-", "--server", "--kubeconfig", "absent"],
}


@pytest.mark.parametrize("arguments", MISUSES.values(), ids=MISUSES)
def test_misuse_exits_with_2(arguments):
    ran = run(*arguments, stdin=b.wrapper())
    assert (ran.code, ran.out) == (2, "")
    assert "error" in ran.err.lower()


def test_validate_exits_with_1_for_an_empty_file():
    assert run("validate", "-", stdin="# nothing\n") == (1, "", "error: there is no object in -\n")


def test_escapes_in_a_file_are_shown_as_text():
    ran = run("validate", "-", stdin=b.wrapper("\x1b[2J\x9b", labels={"[red]\x07\n": ""}))
    assert (ran.out + ran.err).replace("\n", "").isprintable()
    assert "\\x1b[2J\\x9b is not valid" in ran.out
    assert "labels[[red]\\x07 ]" in ran.err


def test_an_unexpected_exception_is_reported_in_one_line(monkeypatch, capsys):
    monkeypatch.setattr("kueue_appwrapper.cli.commands.render.read_inputs", lambda *files: 1 / 0)
    ran = as_program(monkeypatch, capsys, "kueue-appwrapper", "render", "-")
    (line,) = ran.err.splitlines()
    assert (ran.code, "this is a bug" in line) == (1, True)


def test_the_servers_words_become_findings():
    for errors in ([error("spec.a[b: c]", "x: y"), error("", "and more")], [error("kind", "z")]):
        refusal = Answer(errors).review("uid")["response"]["status"]
        assert findings_in_refusal(refusal["message"], refusal["details"]["causes"]) == errors
    assert findings_in_refusal("denied: kind: z", []) == [error("", "denied: kind: z")]
    assert finding_in_warning(warning_text('299 - "spec: a \\"b\\""')) == warning("spec", 'a "b"')


def program(*arguments, flags=(), **environment):
    command = [sys.executable, *flags, "-m", "kueue_appwrapper", *arguments]
    given = as_yaml(b.job() if "wrap" in arguments else b.wrapper())
    return subprocess.run(
        command, input=given, capture_output=True, text=True, env=os.environ | environment
    )


NETWORK = {"aiohttp", "asyncio", "cryptography", "kopf", "kubernetes", "rich"}
LIGHT = {
    "--help": NETWORK | {"pydantic", "yaml"},
    "validate -": NETWORK,
    "render -": NETWORK,
    "wrap -": NETWORK,
}


@pytest.mark.parametrize(("command", "heavy"), LIGHT.items(), ids=LIGHT)
def test_offline_commands_import_nothing_heavy(command, heavy):
    ran = program(*command.split(), flags=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "typer" in imported, imported & heavy) == (0, True, set())


@pytest.mark.parametrize("command", main.COMMANDS)
def test_every_command_has_its_help(command):
    ran = run(command, "--help")

    assert (ran.code, main.COMMANDS[command][:30] in ran.out) == (0, True)
    assert "completion" not in ran.out


def test_a_researchers_command_imports_nothing_of_the_admins_or_the_operators():
    ran = program("list", "--help", flags=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    heavy = {"cryptography", "kopf", "rich", "kueue_appwrapper.lifecycle"}
    assert ("aiohttp" in imported, imported & heavy) == (True, set())


def test_no_command_but_sandbox_imports_the_sandbox():
    script = """
import sys
from kueue_appwrapper.cli.main import COMMANDS, app
for name in COMMANDS:
    app([name, "--help"], standalone_mode=False)
    if "kueue_appwrapper.sandbox" in sys.modules:
        sys.exit(name)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (ran.stderr, list(main.COMMANDS)[-1]) == ("sandbox\n", "sandbox")


def test_version_prints_the_name_and_version():
    assert run("--version").out.startswith("kueue-appwrapper 0.")


def test_the_shell_completes_commands():
    variables = {"COMP_WORDS": "kueue-appwrapper val", "COMP_CWORD": "1"}
    variables["_KUEUE_APPWRAPPER_COMPLETE"] = "complete_bash"
    assert program(**variables).stdout.split() == ["validate"]


def as_program(monkeypatch, capsys, *argv):
    monkeypatch.setattr(main, "_start_quickly", lambda command: None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", list(argv))
    with pytest.raises(SystemExit) as ended:
        main.main()
    return Ran(ended.value.code, *capsys.readouterr())


COMPLETIONS = {
    "a command": (["val"], ["validate"]),
    "an option": (["wrap", "--que"], ["--queue"]),
    "a value": (["render", "-o", ""], ["json", "yaml"]),
    "after a flag before the command": (["-n", "team", "list", "--wa"], ["--watch"]),
    "the operator, which is not started": (["run", "--leader"], ["--leader-elect"]),
    "a file, which is left to the shell": (["wrap", "my jo"], []),
}


@pytest.mark.parametrize(("words", "want"), COMPLETIONS.values(), ids=COMPLETIONS)
def test_kubectl_completes(monkeypatch, capsys, words, want):
    ran = as_program(monkeypatch, capsys, "/bin/kubectl_complete-appwrapper", *words)
    assert (ran.code, ran.out.split()) == (0, want)


SPELLINGS = {
    "list -o=json -l=a=b": "list -o json -l a=b",
    "-n=team wrap -f=a.yaml -q=q": "-n team wrap -f a.yaml -q q",
    "list --output=json -ojson": "list --output=json -ojson",
    "validate -- -f=a.yaml": "validate -- -f=a.yaml",
}


@pytest.mark.parametrize(("given", "want"), SPELLINGS.items())
def test_a_short_option_may_have_an_equals_sign(given, want):
    assert main.without_equals(given.split()) == want.split()


def test_the_program_takes_kubectls_spellings():
    listed = json.loads(program("-n=team", "render", "-f=-", "-o=json").stdout)
    assert {item["metadata"]["namespace"] for item in listed["items"]} == {"team"}


def test_a_closed_standard_input_is_misuse(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)
    ran = as_program(monkeypatch, capsys, "kueue-appwrapper", "validate", "-")
    assert ran == (2, "", "error: cannot read -: standard input is closed\n")
