"""`submit` and `logs`, with containers that really execute."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kueue_appwrapper.client import Client
from tests.builders import ours
from tests.e2e.harness.commands import Commands
from tests.node.harness.images import BUSYBOX
from tests.node.harness.jobs import AT_ONCE, CPU
from tests.node.harness.steps import TIMEOUT, ended, pods, wait_for


@pytest.fixture
def cli(sandbox, tenant):
    return Commands(sandbox.kubeconfig, tenant.name)


@pytest.fixture
def submit(cli, tenant, tmp_path):
    def run(name, text, *flags, arguments=()):
        (script := tmp_path / "job.sh").write_text(text, newline="\r\n")
        common = ("--name", name, "--image", BUSYBOX, "--queue", tenant.queue, "--cpus", CPU)
        ran = cli("submit", *common, *flags, script, "--", *arguments)
        assert ran.code == 0, ran.err

    return run


def test_logs_follow_a_script_across_a_retry_and_outlast_its_failure(cli, submit, sandbox, tenant):
    script = 'echo "attempt $APPWRAPPER_ATTEMPT got $1 $(echo ok)"\nsleep 8\nexit 3\n'
    submit("flaky", script, "--after", "gate", arguments=["$(APPWRAPPER_NAME)"])
    settings = {"metadata": {"annotations": ours(retryLimit=1, **AT_ONCE)}}
    tenant.patch("aw", "flaky", settings)
    job = Client(tenant.name, kubeconfig=sandbox.kubeconfig).job("flaky")

    with ThreadPoolExecutor() as pool:
        followed = pool.submit(lambda: [line.text for line in job.logs(follow=True)])
        submit("gate", "true")
        lines = followed.result(2 * TIMEOUT)

    said = [f"attempt {number} got $(APPWRAPPER_NAME) ok" for number in (1, 2)]
    assert lines == said
    wait_for(lambda: not tenant.list("jobs", labels="workload.codeflare.dev/appwrapper=flaky"))
    latest, first = cli("logs", "flaky"), cli("logs", "flaky", "--attempt", "1")
    assert (latest.out.partition("] ")[2], latest.err) == (f"{said[1]}\n", "")
    assert said[0] in first.out
    assert "only the last lines" in first.err
    assert said[0] in cli("explain", "flaky").out


def test_the_time_limit_sends_sigterm_and_waits_for_the_checkpoint(submit, sandbox, tenant):
    script = "trap 'sleep 5; echo saved; exit 0' TERM\necho started\nwhile true; do sleep 1; done\n"
    submit("limited", script, "--time", "20s", "--grace", "2m")

    job = Client(tenant.name, kubeconfig=sandbox.kubeconfig).job("limited")

    assert [line.text for line in job.logs(follow=True)] == ["started", "saved"]
    assert ended(tenant, "limited")["attempts"][-1]["reason"] == "TimeLimit"


def test_two_ranks_meet_at_the_master_address(cli, submit, guest, tenant):
    script = """
        if [ $PET_NODE_RANK = 0 ]; then
            nc -l -p $PET_MASTER_PORT -e head -n 1
            echo "rank 0 of $PET_NNODES has answered"
        else
            until [ "$reply" ]; do
                sleep 2
                reply=$( (echo hello; sleep 2) | nc $PET_MASTER_ADDR $PET_MASTER_PORT 2>/dev/null)
            done
            echo "rank 1 got back $reply"
        fi
    """
    submit("pair", script, "--nodes", "2")

    # The node has no DNS server, so the test stands in for one, with the Service's real endpoints.
    def records():
        slices = tenant.list("endpointslices", labels="kubernetes.io/service-name=pair")
        found = [each for one in slices for each in one["endpoints"] or ()]
        return len(found) == 2 and found

    lines = [f"{each['addresses'][0]} {each['hostname']}.pair" for each in wait_for(records)]
    wait_for(lambda: [pod["status"]["phase"] for pod in pods(tenant, "pair")] == ["Running"] * 2)
    for pod in pods(tenant, "pair"):
        for line in lines:
            guest.run(f"echo {line} >> /var/lib/kubelet/pods/{pod['metadata']['uid']}/etc-hosts")

    assert ended(tenant, "pair")["phase"] == "Succeeded"
    assert cli("logs", "pair", "--rank", "1").out.endswith("] rank 1 got back hello\n")
    assert len(cli("logs", "pair").out.splitlines()) == 2
