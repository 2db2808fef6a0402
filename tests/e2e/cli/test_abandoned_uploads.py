"""An AppWrapper ends if its `submit` dies during the upload, and only then."""

import asyncio

import pytest

from kueue_appwrapper.api.annotations import UPLOADING
from kueue_appwrapper.client import attaching, uploading
from kueue_appwrapper.client.errors import ClientError
from tests.e2e.harness import condition, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.wrappers import steps


@pytest.fixture
def cli(tenant, kubeconfig):
    return Commands(kubeconfig, tenant.name)


@pytest.fixture
def submit(tenant, cli, tmp_path, monkeypatch):
    """Submit code, and call a function before it is stored."""
    (tmp_path / "a.py").touch()
    store = attaching.Attacher.store

    def submit(meanwhile, term, renew_every):
        async def late(self, first_user):
            await asyncio.to_thread(meanwhile)
            await store(self, first_user)

        with monkeypatch.context() as patched:
            patched.setattr(uploading, "_TERM", term)
            patched.setattr(uploading, "_RENEW_EVERY", renew_every)
            patched.setattr(attaching.Attacher, "store", late)
            flags = ("--name", "w", "-q", tenant.queue, "--image", "i", "--code", str(tmp_path))
            return cli("submit", *flags, "--", "sleep", "0")

    return submit


def test_a_killed_upload_fails_until_the_code_is_sent_again(
    tenant, cli, submit, tmp_path, monkeypatch
):
    def killed():
        # A client that is killed deletes nothing.
        monkeypatch.setattr(attaching.Attacher, "_is_user", lambda *_: False)
        raise ClientError("killed")

    submit(killed, term=1, renew_every=60)

    assert condition(steps.in_phase(tenant, "w", "Failed"), "Unhealthy")["reason"] == (
        "UploadAbandoned"
    )
    assert "cut off" in cli("explain", "w").out
    assert cli("rerun", "w").code == 0
    wait_for(lambda: tenant.get("aw", "w")["status"].get("rerun") == 1)
    assert not steps.in_phase(tenant, "w", "Failed")["status"].get("attempts")
    assert cli("rerun", "w", "--code", str(tmp_path)).code == 0
    steps.in_phase(tenant, "w", "Succeeded")


def test_a_slow_upload_outlasts_its_first_term(tenant, cli, submit):
    def slow():
        cli.explained("w", "Held", "is storing its code")
        wait_for(lambda: UPLOADING.read(tenant.get("aw", "w")["metadata"]["annotations"]) > 9)

    assert submit(slow, term=4, renew_every=0.5).code == 0
    assert not UPLOADING.read(
        steps.in_phase(tenant, "w", "Succeeded")["metadata"].get("annotations")
    )


def test_a_client_that_wakes_up_too_late_says_so_and_leaves_nothing(tenant, submit):
    stalled = submit(lambda: steps.in_phase(tenant, "w", "Failed"), term=1, renew_every=60)

    assert (stalled.code, "the upload stalled" in stalled.err) == (1, True)
    steps.gone(tenant, "aw")
