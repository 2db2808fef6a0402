"""Fixtures for the tests on a real node. They share one guest, and run one at a time."""

import sys
import time

import pytest

from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.options import Options
from tests.e2e.harness import Tenant
from tests.e2e.harness.sandbox import Sandbox
from tests.e2e.harness.shared_sandbox import FOLDER
from tests.node.harness import cluster, disk, host, images, jobs
from tests.node.harness.guest import Guest


def pytest_addoption(parser):
    parser.addoption(
        "--base-image", default="", help="build the operator's image on this, not on a stand-in"
    )


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    """A sandbox in which the guest is the only node, and runs the operator."""
    began = time.monotonic()

    def progress(text):
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            print(f"node: {time.monotonic() - began:4.0f} s  {text}", file=sys.stderr, flush=True)

    try:
        host.prepare(progress)
        parts = disk.build(progress)
        base_image = pytestconfig.getoption("--base-image")
        archives = [images.busybox(parts), images.operator(base_image, progress)]
        options = Options(nodes=0, operator=False, webhooks=False)
        # The plugin that owns this folder brings the sandbox down, however the run ends.
        started = Sandbox.up(pytestconfig.stash[FOLDER] / "node", options, progress)
        cluster.clear_for_real_node(started)
        progress("Booting the guest, which imports the images")
        Guest(started).start(parts, archives)
        cluster.wait_for_node(started, Guest(started))
    except SandboxError as error:
        pytest.fail(f"cannot run the node tests: {error}", pytrace=False)
    progress("Installing the operator")
    cluster.install(started, images.OPERATOR)
    cluster.wait_for_rollout(started)
    progress("Ready")
    return started


@pytest.fixture
def guest(sandbox):
    return Guest(sandbox)


@pytest.fixture
def tenant(sandbox):
    """A Tenant. What it prints at the end is shown only if its test has failed."""
    made = Tenant(sandbox.client)
    yield made
    print(cluster.kubectl(sandbox, "get", "appwrappers,pods", "-n", made.name, "-o", "yaml"))
    print(cluster.kubectl(sandbox, "events", "-n", made.name))
    print(cluster.kubectl(sandbox, "get", "pods", "-n", NAMESPACE))
    made.close()


@pytest.fixture
def logs(sandbox, tenant):
    """`logs(pod)` gives the lines that `kubectl logs` prints."""

    def read(pod):
        name = pod["metadata"]["name"]
        return cluster.kubectl(sandbox, "logs", "-n", tenant.name, name).splitlines()

    return read


@pytest.fixture
def touch(guest, tenant):
    """`touch(name)` makes the file that `jobs.wait_for_file(name)` waits for."""
    return lambda name: guest.run(f"touch {jobs.shared_folder(tenant)}/{name}")
