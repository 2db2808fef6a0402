"""The command line, pointed at a test's own namespace."""

import pytest

from tests.commands import run
from tests.e2e.harness import wait_for


class Commands:
    def __init__(self, kubeconfig, namespace):
        self.flags = ["--kubeconfig", str(kubeconfig), "-n", namespace]

    def __call__(self, *arguments, stdin=None):
        return run(*arguments, *self.flags, stdin=stdin)

    def explained(self, name, code, words=""):
        """Waits until `explain` gives this code, and these words in its cause or detail."""

        def check():
            found = self("explain", name, "-o", "json").json
            assert found["code"] == code, found
            assert words in found["cause"] + found["detail"], found
            return found

        return wait_for(check, f"{name} to be explained as {code}")


@pytest.fixture
def cli(kubeconfig, tenant):
    return Commands(kubeconfig, tenant.name)


@pytest.fixture
def researcher(sandbox, tenant):
    """Someone who may do anything to this namespace's AppWrappers, and nothing else."""
    account = {"kind": "ServiceAccount", "name": "researcher"}
    tenant.create({"apiVersion": "v1", "kind": account["kind"], "metadata": {"name": "researcher"}})
    tenant.create(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "researcher"},
            "roleRef": {"kind": "ClusterRole", "name": "appwrapper-editor-role"},
            "subjects": [account | {"namespace": tenant.name}],
        }
    )
    commands = Commands(sandbox.kubeconfig_for(tenant.name, "researcher"), tenant.name)
    wait_for(lambda: commands("list").code == 0, "the RoleBinding to apply")
    return commands
