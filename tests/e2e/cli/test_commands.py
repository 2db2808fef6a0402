import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.files.write import as_yaml
from tests import builders as b
from tests.commands import run
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.scalars import HEAD, READINGS

PROGRAM = [sys.executable, "-m", "kueue_appwrapper"]


@contextmanager
def in_background(cli, output, *arguments):
    with output.open("w") as file:
        process = subprocess.Popen([*PROGRAM, *arguments, *cli.flags], stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def kubectl(sandbox, *words, stdin=None):
    command = [sandbox.path / "bin" / "kubectl", "--kubeconfig", sandbox.kubeconfig, *words]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def test_kubectl_reads_values_as_we_do_and_as_we_write_them(sandbox):
    def read_by_kubectl(text):
        words = ("label", "--local", "-f", "-", "a=b", "-o", "json")
        return json.loads(kubectl(sandbox, *words, stdin=HEAD + text))["x"]

    assert read_by_kubectl("x:\n" + "".join(f"- {text}\n" for text in READINGS)) == [
        *READINGS.values()
    ]
    assert read_by_kubectl(as_yaml({"x": [*READINGS]})) == [*READINGS]


def test_an_exported_job_can_be_wrapped_and_run(sandbox, tenant, cli):
    job = b.job(pods=b.template("sleep 0"))
    job["metadata"]["labels"] = {b.K + "queue-name": tenant.queue}
    tenant.create(job)
    tenant.create(b.resource("v1", "Service", "job", spec={"ports": [{"port": 80}]}))
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"], "the Job to run")
    exported = kubectl(sandbox, "-n", tenant.name, "get", "jobs,services", "-o", "yaml")
    tenant.delete("jobs", "job")
    tenant.delete("services", "job")
    wrapped = run("wrap", "-", stdin=exported)
    assert wrapped.err == ""
    kubectl(sandbox, "create", "-f", "-", stdin=wrapped.out)
    assert cli("wait", "job", "--timeout", "60s")[:2] == (0, "AppWrapper job succeeded\n")


def test_validate_adds_the_servers_findings_with_their_lines(pytestconfig, tenant, cli):
    manifest = as_yaml(
        b.wrapper("w", b.job(completionMode="Sideways"), queue="absent", retryLimt=1)
    )
    assert run("validate", "-", stdin=manifest).code == 0
    (result,) = cli("validate", "-", "--server", "-o", "json", stdin=manifest).json
    lines = manifest.splitlines()
    found = sorted((f["severity"], lines[f["line"] - 1].split()[-1]) for f in result["findings"])
    from_webhook = [("error", "Sideways"), ("warning", '"1"'), ("warning", "absent")]
    assert found == (from_webhook[1:2] if pytestconfig.getoption("--no-webhooks") else from_webhook)
    assert cli("validate", "-", "--server", stdin=b.wrapper()) == (
        0,
        "<stdin>: wrapper is valid\n",
        "",
    )
    assert tenant.list("appwrappers") == []


def test_list_shows_what_is_held_and_reclaimed(tenant, cli, researcher):
    assert cli("list") == (0, "", f"No AppWrappers in namespace {tenant.name}.\n")
    quick = b.job("quick", b.template("sleep 0", cpu="2"))
    tenant.create(
        b.wrapper("mixed", quick, b.job("slow"), labels={"team": tenant.name}, reclaim="true")
    )
    tenant.create(b.wrapper("lost", queue="absent"))

    def listed():
        header, lost, mixed = (line.split(None, 9) for line in researcher("list").out.splitlines())
        assert header[4:6] == ["HELD", "RECLAIMED"]
        assert lost[9] == "Its LocalQueue absent does not exist."
        assert mixed[:7] == ["mixed", "Running", "user-queue", "1/1", "cpu=1", "cpu=2", "0"]
        return True

    wait_for(listed, "both lines")
    everywhere = cli("list", "-A", "-l", f"team={tenant.name}", "-o", "json").json
    assert (tenant.name, "mixed") in [(row["namespace"], row["name"]) for row in everywhere]
    assert {row["name"] for row in everywhere} == {"mixed"}
    refused = researcher("list", "-A")
    assert (refused.code, "forbidden" in refused.err) == (1, True)


def test_a_long_list_is_whole_and_keeps_to_its_selector(tenant, cli, monkeypatch):
    monkeypatch.setattr("kueue_appwrapper.kube.client._PAGE_SIZE", 1)
    tenant.set_quota(cpu=0)
    teams = {"first": "a", "second": "a", "third": "b"}
    for name, team in teams.items():
        tenant.create(b.wrapper(name, labels={"team": team}))

    def names(rows):
        return sorted(row["name"] for row in rows)

    wait_for(lambda: names(cli("list", "-l", "team=a", "-o", "json").json) == ["first", "second"])
    wait_for(lambda: names(cli("queue", "-o", "json").json[0]["waiting"]) == [*teams])


@pytest.mark.parametrize("reader", ["cli", "lister"])
def test_the_queue_shows_what_a_workload_does_not_tell(request, tenant, reader):
    tenant.set_quota(cpu=1)
    tenant.create(b.wrapper("running", timeLimit="1h"))
    steps.running_pods(tenant, "running", 1)
    for name in ("labelled", "unlabelled"):
        user = tenant.create(b.wrapper(name))["metadata"]["labels"][keys.USER_LABEL]
        steps.waits(tenant, name)
    workload = steps.workload(tenant, "unlabelled")["metadata"]
    assert workload["labels"][keys.USER_LABEL] == user
    tenant.patch("workloads", workload["name"], {"metadata": {"labels": {keys.USER_LABEL: None}}})

    (seen,) = request.getfixturevalue(reader)("queue", "-o", "json").json

    assert [each["user"] for each in seen["waiting"] + seen["running"]] == [user] * 3
    assert 3000 < seen["running"][0]["secondsLeft"] <= 3600


def test_a_watch_and_a_wait_see_a_deletion(tenant, cli, tmp_path):
    watched, waited = tmp_path / "watch", tmp_path / "wait"
    tenant.create(b.wrapper("w"))
    with (
        in_background(cli, watched, "list", "--watch"),
        in_background(cli, waited, "wait", "w") as waiting,
    ):
        for output in (watched, waited):
            wait_for(lambda: "It is running" in output.read_text(), "a line")  # noqa: B023
        tenant.delete("appwrappers", "w")
        wait_for(lambda: "It was deleted." in watched.read_text(), "the last line")
        assert waiting.wait(60) == 1
    assert waited.read_text().endswith("error: AppWrapper w was deleted\n")
    assert watched.read_text().count("NAME") == 1


def test_a_watch_does_not_call_a_wrapper_deleted_that_has_lost_the_label(tenant, cli, tmp_path):
    watched = tmp_path / "watch"
    tenant.create(b.wrapper("w", labels={"sweep": "lr"}))
    with in_background(cli, watched, "list", "--watch", "-l", "sweep=lr"):
        wait_for(lambda: "It is running" in watched.read_text(), "a line")
        tenant.patch("appwrappers", "w", {"metadata": {"labels": {"sweep": None}}})
        wait_for(lambda: "no longer matches" in watched.read_text(), "the last line")
    assert "eleted" not in watched.read_text()


def test_wait_times_out_or_sees_a_verdict_that_is_deleted_at_once(tenant, researcher, tmp_path):
    job = b.job(pods=b.template("sleep 0"))
    tenant.create(b.wrapper("w", job, hold="true", deleteAfterSuccessDuration="0s"))
    timed_out = researcher("wait", "w", "--timeout", "10ms")
    assert (timed_out.code, "has not ended after 10ms" in timed_out.err) == (1, True)
    with in_background(researcher, tmp_path / "wait", "wait", "w") as waiting:
        wait_for((tmp_path / "wait").read_text, "its first line")
        tenant.patch("appwrappers", "w", {"metadata": {"annotations": b.ours(hold="false")}})
        assert waiting.wait(60) == 0


def test_suspend_stops_the_pods_and_resume_starts_a_new_attempt(tenant, researcher):
    tenant.create(b.wrapper("w"))
    researcher.explained("w", "Running")
    assert researcher("resume", "w").out == "AppWrapper w was not suspended\n"
    assert researcher("suspend", "w") == (0, "AppWrapper w is suspended\n", "")
    assert tenant.list("pods") == []
    assert [workload["spec"]["active"] for workload in tenant.list("workloads")] == [False]
    researcher.explained("w", "Held")
    assert researcher("resume", "w") == (0, "AppWrapper w is resumed\n", "")
    assert len(researcher.explained("w", "Running")["attempts"]) == 2


def test_resume_replaces_a_workload_that_kueue_deactivated(tenant, researcher):
    tenant.create(b.wrapper("w", labels={b.K + "max-exec-time-seconds": "1"}))
    researcher.explained("w", "Deactivated", "maximum execution time")
    (old,) = tenant.list("workloads")
    tenant.patch(
        "appwrappers", "w", {"metadata": {"labels": {b.K + "max-exec-time-seconds": None}}}
    )
    assert researcher("resume", "w").code == 0
    researcher.explained("w", "Running")
    assert [w["metadata"]["uid"] != old["metadata"]["uid"] for w in tenant.list("workloads")] == [
        True
    ]


def test_resume_starts_a_suspended_wrapper_that_has_no_queue(tenant, cli):
    manifest = b.wrapper("w", queue=None)
    manifest["spec"]["suspend"] = True
    tenant.create(manifest)
    cli.explained("w", "Suspended")
    assert cli("resume", "w").code == 0
    cli.explained("w", "RunningWithoutQueue")


def test_the_shell_completes_names(tenant, cli):
    for name in ("train", "other"):
        tenant.create(b.wrapper(name, hold="true"))
    words = ["kueue-appwrapper", "explain", *cli.flags, "tr"]
    variables = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
    variables["_KUEUE_APPWRAPPER_COMPLETE"] = "complete_bash"
    ran = subprocess.run(PROGRAM, env=os.environ | variables, capture_output=True, text=True)
    assert ran.stdout.split() == ["train"]
