"""Fixtures for tests that need a cluster.

Tests run in parallel on one cluster, each in its own `tenant`. A test that stops a program or
changes anything cluster-wide takes a `private_sandbox`. There is one shared cluster for each of
Kueue's modes, and a test runs on both unless it has the mark `only_in`.
"""

import secrets
import tempfile
from functools import cache
from pathlib import Path

import pytest

from kueue_appwrapper.sandbox.options import KUEUE_MODES, Options
from tests.e2e.harness import SandboxClient, Tenant
from tests.e2e.harness.commands import Commands
from tests.e2e.harness.sandbox import Sandbox
from tests.e2e.harness.shared_sandbox import FOLDER, RUN_PREFIX, chosen_kueue, shared_sandbox

_client_for = cache(SandboxClient.from_kubeconfig)


def pytest_generate_tests(metafunc):
    if "kueue_mode" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("only_in")
        metafunc.parametrize("kueue_mode", mark.args[:1] if mark else KUEUE_MODES)


@pytest.fixture
def kubeconfig(pytestconfig, kueue_mode):
    """The shared cluster's kubeconfig."""
    named = pytestconfig.getoption("--cluster-kubeconfig")
    return named.resolve() if named else shared_sandbox(pytestconfig, kueue_mode).kubeconfig


@pytest.fixture
def cluster(kubeconfig):
    """The administrator's SandboxClient for the shared cluster."""
    return _client_for(kubeconfig)


@pytest.fixture
def sandbox(kubeconfig):
    """The shared Sandbox, for its logs, ports and kubectl. Skips on any other cluster."""
    found = Sandbox(kubeconfig.parent)
    if not found.exists:
        pytest.skip("needs a sandbox, and --cluster-kubeconfig names another cluster")
    return found


@pytest.fixture
def needs(cluster):
    """`needs("jobsets")` skips unless the shared cluster serves these resources."""

    def check(*resources):
        if missing := [resource for resource in resources if not cluster.serves(resource)]:
            pytest.skip(f"the cluster has no CRD for {', '.join(missing)}")

    return check


@pytest.fixture
def new_tenant(request):
    """`new_tenant()` makes a Tenant in the shared cluster, `new_tenant(sandbox)` in another."""

    def make(private=None):
        if private:
            return Tenant(private.client)  # It is removed with its sandbox.
        made = Tenant(request.getfixturevalue("cluster"))
        if request.config.getoption("--cluster-kubeconfig"):
            request.addfinalizer(lambda: made.delete("namespaces", made.name))
        request.addfinalizer(made.close)
        return made

    return make


@pytest.fixture
def tenant(cluster, new_tenant):
    """A Tenant: a SandboxClient for this test's own namespace, queue and quota."""
    return new_tenant()


@pytest.fixture
def cli(kubeconfig, tenant):
    """The command line, in the tenant's namespace."""
    return Commands(kubeconfig, tenant.name)


@pytest.fixture
def running_tenant(sandbox, cluster):
    """A Tenant whose pods really run their commands, with this Python first on their PATH."""
    if not sandbox.setting("runner"):
        pytest.skip("needs a sandbox with --run-commands, and so bubblewrap")
    made = Tenant(cluster, RUN_PREFIX + secrets.token_hex(4))
    yield made
    made.close()


@pytest.fixture
def running_cli(kubeconfig, running_tenant):
    """The command line, in the namespace of `running_tenant`."""
    return Commands(kubeconfig, running_tenant.name)


def sandbox_factory(request):
    def start(**options):
        parent = request.config.stash[FOLDER]
        folder = Path(tempfile.mkdtemp(prefix=f"{Path(request.node.path).stem}-", dir=parent))
        options.setdefault("kubernetes_version", request.config.getoption("--kubernetes-version"))
        started = Sandbox.up(folder, Options(**chosen_kueue(request.config) | options))
        request.addfinalizer(started.down)
        return started

    return start


@pytest.fixture
def private_sandbox(request):
    """`private_sandbox(**fields of Options)` starts a Sandbox for this test alone."""
    return sandbox_factory(request)


@pytest.fixture(scope="module")
def module_sandbox(request):
    """`private_sandbox` for a whole module. Keep its tests on one worker with `xdist_group`."""
    return sandbox_factory(request)
