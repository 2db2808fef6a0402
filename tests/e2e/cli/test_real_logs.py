"""`logs` and `submit --output`, with commands that really run."""

import pytest

from kueue_appwrapper.client import Client, UsageError
from tests.e2e.harness import wait_for

pytestmark = pytest.mark.only_in("external", "the logs do not depend on Kueue")

SIZE = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
JOB = {"image": "busybox", "queue": "user-queue", "name": "w"}


@pytest.fixture
def client(kubeconfig, running_tenant):
    with Client(running_tenant.name, kubeconfig=kubeconfig) as made:
        yield made


@pytest.fixture
def claim(sandbox, running_tenant):
    """The folder of the claim `kept`."""
    kind = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
    running_tenant.create(kind | {"metadata": {"name": "kept"}, "spec": SIZE})
    return sandbox.claims / running_tenant.name / "kept"


def texts(lines):
    return [line.text for line in lines]


def test_a_tail_begins_with_the_last_lines_and_repeats_none(client, running_cli, claim):
    script = "seq 500; until [ -e /kept/go ]; do sleep 0.1; done; echo next; printf last"
    job = client.submit(["sh", "-c", script], volumes=["kept:/kept"], **JOB)
    wait_for(lambda: texts(job.logs(tail=2)) == ["499", "500"])
    whole, tailed = job.logs(follow=True), job.logs(follow=True, tail=2)
    assert (next(whole).text, next(tailed).text) == ("1", "499")

    (claim / "go").touch()

    assert texts(tailed) == ["500", "next", "last"]
    assert texts(whole) == [*map(str, range(2, 501)), "next", "last"]
    for flags in ((), ("--follow",)):
        assert running_cli("logs", "w", "--tail", "2", *flags).out.split()[1::2] == ["next", "last"]
        assert running_cli("logs", "w", "--tail", "0", *flags) == (0, "", "")
    with pytest.raises(UsageError, match="tail"):
        texts(job.logs(tail=-1))


def test_each_rank_and_attempt_keeps_its_whole_log(client, running_tenant, claim, tmp_path):
    (script := tmp_path / "job.sh").write_text("""
        trap 'seq 20000 >&2; echo "saved $NODE_RANK"; exit 0' TERM
        echo "began $1"
        [ $APPWRAPPER_ATTEMPT = 1 ] || { seq 20000; printf done; exit; }
        while :; do sleep 0.1; done
    """)
    job = client.submit(["$(a) $$"], script=script, nodes=2, output="kept:/my $(logs)", **JOB)
    wait_for(lambda: texts(job.logs()) == ["began $(a) $$"] * 2)

    job.suspend()
    job.resume()

    assert job.wait(60).succeeded
    start = "began $(a) $$\n" + "".join(f"{number + 1}\n" for number in range(20000))
    assert {file.name: file.read_text() for file in (claim / "my $(logs)" / "w").iterdir()} == {
        "attempt-1-rank-0.log": f"{start}saved 0\n",
        "attempt-1-rank-1.log": f"{start}saved 1\n",
        "attempt-2-rank-0.log": f"{start}done",
        "attempt-2-rank-1.log": f"{start}done",
    }
    assert texts(job.logs(tail=2)) == ["20000", "done"] * 2


def test_each_element_keeps_its_log_and_its_exit_code(client, running_tenant, claim):
    command = ["sh", "-c", "echo oops $APPWRAPPER_ARRAY_INDEX; exit 4$APPWRAPPER_ARRAY_INDEX"]
    client.submit(command, array="1-2", output="kept:/", volumes=["kept:/data:ro"], **JOB)

    def failure(index):
        attempts = running_tenant.get("aw", f"w-{index}").get("status", {}).get("attempts")
        return attempts and attempts[0].get("failedPod")

    for index in (1, 2):
        pod = wait_for(lambda index=index: failure(index))
        assert (pod["exitCode"], pod["log"]) == (40 + index, f"oops {index}")
        assert (claim / f"w-{index}" / "attempt-1-rank-0.log").read_text() == f"oops {index}\n"


def test_a_job_that_exits_with_0_at_its_time_limit_keeps_its_last_lines(client, running_cli):
    script = "trap 'sleep 1; echo saved; exit 0' TERM; echo began; while :; do sleep 0.1; done"
    job = client.submit(["sh", "-c", script], time="3s", **JOB)

    assert not job.wait(60).succeeded
    wait_for(lambda: "The last lines of pod" in running_cli("explain", "w").out)
    assert running_cli("logs", "w").out.split()[1::2] == ["began", "saved"]
