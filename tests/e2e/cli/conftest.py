"""A user with few rights."""

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.commands import Commands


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
