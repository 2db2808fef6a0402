"""`submit --output`: the flag, and the script that it puts before the command."""

import os
import signal
import subprocess
import sys

import pytest

from kueue_appwrapper.sandbox.kubelet import script
from tests.builders import job
from tests.commands import run

SUBMIT = ("submit", "--dry-run", "--image", "python")


def pod_for(*words):
    wrapper = run(*SUBMIT, "-o", "json", *words).json
    return wrapper["spec"]["components"][0]["template"]["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("flags", "start"),
    [("-o json", "{"), ("--output json", "{"), ("--output=json", "{"), ("--output yaml", "a")],
)
def test_a_format_is_still_a_format(flags, start):
    ran = run(*SUBMIT, "--output", "kept:/logs", *flags.split(), "--", "echo", "--output=json")

    assert (ran.out[0], "claimName" in ran.out, "--output=json" in ran.out) == (start, True, True)


@pytest.mark.parametrize("value", ["job.log", "kept:logs", ":/a", "kept:/a/../..", "kept:/a:ro"])
def test_a_bad_place_is_refused(value):
    ran = run(*SUBMIT, "--output", value, "--", "true")

    assert (ran.code, "--output: expected CLAIM:/folder" in ran.err) == (2, True)


def test_manifests_are_refused():
    ran = run(*SUBMIT, "--output", "kept:/", "-f", "-", stdin=job())

    assert (ran.code, "needs a script or a command" in ran.err) == (2, True)


def test_a_claim_is_one_volume():
    pod = pod_for("--output", "kept:/logs", "--volume", "kept:/data", "--", "true")

    assert sum("persistentVolumeClaim" in volume for volume in pod["volumes"]) == 1


def test_a_simulated_node_sees_only_the_command():
    (container,) = pod_for("--output", "kept:/", "--", "sh", "-c", "sleep 2; exit 3")["containers"]

    assert (script.read(container, {}), script.on_sigterm(container, {})) == ((2, 3), None)


@pytest.fixture(params=["sh", "bash"])
def start(request, tmp_path):
    launcher = pod_for("--output", "kept:/", "--", "true")["containers"][0]["command"][1:4]
    own = {"APPWRAPPER_NAME": "w", "APPWRAPPER_ATTEMPT": "1", "TMPDIR": str(tmp_path)}

    def start(*command):
        words = [request.param, *launcher, tmp_path, *command]
        words[2] = words[2].replace("patience=10", "patience=1")
        # Under nohup, a shell would inherit an ignored SIGHUP, which it cannot trap.
        words[:0] = "env", "--default-signal"
        return subprocess.Popen(words, env=os.environ | own, stdout=subprocess.PIPE, text=True)

    return start


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_its_code_comes_back(start, tmp_path, number):
    program = f"""
import signal
signal.alarm(60)
signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
print("up", flush=True)
print(int(signal.sigwait([{number}])))
exit(9)
"""
    with start(sys.executable, "-c", program) as process:
        first = process.stdout.readline()
        process.send_signal(number)
        shown = first + process.stdout.read()

    kept = (tmp_path / "w" / "attempt-1-rank-0.log").read_text()
    assert (process.returncode, shown, kept) == (9, f"up\n{number}\n", shown)


def test_a_daemon_that_is_left_behind_does_not_keep_the_job_running(start):
    with start("sh", "-c", "sleep 600 & echo $!") as process:
        daemon = int(process.stdout.readline())
        try:
            assert process.wait(30) == 0
        finally:
            os.kill(daemon, signal.SIGKILL)


def test_a_log_that_cannot_be_created_fails_the_job_before_it_works(start, tmp_path):
    (tmp_path / "w").touch()

    with start("echo", "worked") as process:
        assert (process.stdout.read(), process.wait()) == ("", 1)
