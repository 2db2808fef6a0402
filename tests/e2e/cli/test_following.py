"""`wait`, `--follow` and a Job's handle, across deletions and outages."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kueue_appwrapper.client import Client, ClientError
from tests import builders as b
from tests.e2e.cli.front import Front
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps

FLEETING = {"deleteAfterSuccessDuration": "0s", "deleteAfterFailureDuration": "0s", "retryLimit": 0}
SERVER = {"command": ["serve"], "image": "i", "queue": "user-queue", "cpus": 1}


@pytest.fixture
def front(sandbox, tmp_path):
    made = Front(sandbox, tmp_path)
    yield made
    made.close()


@pytest.fixture
def client(front, tenant):
    with Client(tenant.name, kubeconfig=front.kubeconfig) as made:
        yield made


@pytest.fixture
def pool(client):
    made = ThreadPoolExecutor()
    yield made
    made.shutdown(wait=False)


def fleeting(name, **options):
    return b.wrapper(name, b.job(name, backoffLimit=0), **FLEETING, **options)


def end(tenant, name, code=0):
    steps.end(tenant, steps.running_pods(tenant, name, 1)[0], code)


def gone(tenant, *names):
    wait_for(lambda: not any(tenant.find("aw", name) for name in names), f"{names} to go")


def test_submit_follow_exits_by_the_verdict_of_a_job_that_is_deleted_at_once(tenant, cli):
    for code in (0, 1):
        job = b.job(f"exit-{code}", b.template(f"exit {code}"), backoffLimit=0)
        job["metadata"]["annotations"] = b.ours(**FLEETING)

        ran = cli("submit", "-q", "user-queue", "--follow", "-f", "-", stdin=job)

        assert (ran.code, "did not succeed" in ran.err) == (code, bool(code)), ran.err


def test_a_selection_counts_each_member_by_how_it_ended(tenant, front, client, pool):
    names = ("good", "bad", "cancelled", "unselected", "last")
    for name in names:
        tenant.create(fleeting(name, labels={"sweep": "a"}))
    waiting = pool.submit(client.wait, selector="sweep=a", timeout=120)
    wait_for(lambda: front.watches)

    end(tenant, "good")
    end(tenant, "bad", 1)
    tenant.delete("aw", "cancelled")
    steps.label(tenant, "unselected", {"sweep": None})
    gone(tenant, *names[:3])
    end(tenant, "last")

    (status,) = waiting.result()
    assert (status.succeeded, status.message) == (False, "2/4 done, 1 failed, 1 missing")


def test_a_wait_finds_the_ends_that_an_outage_has_hidden(tenant, front, client, pool):
    array = client.submit(**SERVER, name="sweep", array="0-1")
    for name in ("sweep-0", "sweep-1"):
        steps.set_annotations(tenant, name, **FLEETING)
    for name in ("good", "bad", "cancelled"):
        tenant.create(fleeting(name))
    ended = pool.submit(client.wait, "sweep", "good", "bad", timeout=120)
    cancelled = pool.submit(client.wait, "cancelled", timeout=120)
    wait_for(lambda: front.watches >= 5)

    front.stop()
    for name in ("sweep-0", "sweep-1", "good", "bad"):
        end(tenant, name, int(name == "bad"))
    tenant.delete("aw", "cancelled")
    steps.gone(tenant, "aw")
    tenant.create(b.wrapper("cancelled", b.job("other", b.template("exit 0"))))
    steps.in_phase(tenant, "cancelled", "Succeeded")
    front.restart(tenant)

    assert [status.phase for status in ended.result()] == ["Succeeded", "Succeeded", "Failed"]
    with pytest.raises(ClientError, match="AppWrapper cancelled was deleted"):
        cancelled.result()
    assert array.wait(timeout=60).message == "2/2 done"


def test_a_handle_keeps_its_verdict_and_leaves_a_namesake_alone(tenant, front, client, monkeypatch):
    # The revisions that would also tell are kept only for some minutes.
    async def compacted(*arguments):
        return None

    monkeypatch.setattr("kueue_appwrapper.client.members.last_state", compacted)
    job = client.submit(**SERVER, name="w")
    steps.set_annotations(tenant, "w", retryLimit=0, deleteAfterSuccessDuration="0s")
    end(tenant, "w", 1)
    assert job.wait(timeout=60).phase == "Failed"

    job.rerun()
    assert (job.status().ended, job.status().phase != "Failed") == (False, True)
    end(tenant, "w")
    gone(tenant, "w")
    namesake = client.submit(**SERVER, name="w")
    steps.ready(tenant, "w")

    assert (job.wait(timeout=60).succeeded, job.status().phase) == (True, "Succeeded")
    with pytest.raises(ClientError, match="was deleted"):
        job.cancel()
    assert namesake.status().phase == "Running"


def test_a_followed_log_has_each_line_once_despite_cuts_and_an_outage(tenant, front, client, pool):
    def write(second, *texts):
        front.log += [f"2030-01-01T00:00:0{second}.500000000Z {text}\n" for text in texts]

    write(0, "first", "again", "again")
    job, seen = client.submit(**SERVER, name="w"), []
    following = pool.submit(lambda: [seen.append(line.text) for line in job.logs(follow=True)])
    wait_for(lambda: len(seen) >= 3)

    front.stop()
    write(0, "again")
    write(1, "last")
    end(tenant, "w")
    steps.in_phase(tenant, "w", "Succeeded")
    front.restart(tenant)

    following.result(timeout=60)
    assert seen == ["first", "again", "again", "again", "last"]


def test_a_wait_that_starts_late_counts_the_elements_that_have_expired(tenant, cli):
    job = b.job("sweep", b.template("sleep 1"))
    cli("submit", "-q", "user-queue", "--array", "0-2", "-f", "-", stdin=job)
    assert cli("wait", "sweep", "--timeout", "60s").code == 0

    steps.set_annotations(tenant, "sweep-0", **FLEETING)
    gone(tenant, "sweep-0")
    wait_for(lambda: cli("wait", "sweep").out == "Array sweep succeeded: 3/3 done\n")

    tenant.delete("aw", "sweep-1")
    gone(tenant, "sweep-1")
    waited = cli("wait", "sweep")
    assert (waited.code, "is incomplete: 2/3 done, 1 missing" in waited.out) == (1, True)
