"""Users with few rights."""

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.commands import Commands

_RBAC = "rbac.authorization.k8s.io/v1"


def _user_with(sandbox, tenant, name, role):
    tenant.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    tenant.create(
        {
            "apiVersion": _RBAC,
            "kind": "RoleBinding",
            "metadata": {"name": name},
            "roleRef": role,
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": tenant.name}],
        }
    )
    commands = Commands(sandbox.kubeconfig_for(tenant.name, name), tenant.name)
    wait_for(lambda: commands("list").code == 0, "the RoleBinding to apply")
    return commands


@pytest.fixture
def researcher(sandbox, tenant):
    """Someone who may do anything to this namespace's AppWrappers, and nothing else."""
    role = {"kind": "ClusterRole", "name": "appwrapper-editor-role"}
    return _user_with(sandbox, tenant, "researcher", role)


@pytest.fixture
def lister(sandbox, tenant):
    """Someone who may list this namespace's AppWrappers and Workloads, and get none by name."""
    rule = {"apiGroups": ["*"], "resources": ["appwrappers", "workloads"], "verbs": ["list"]}
    role = {"kind": "Role", "metadata": {"name": "lister"}, "rules": [rule]}
    tenant.create({"apiVersion": _RBAC} | role)
    return _user_with(sandbox, tenant, "lister", {"kind": "Role", "name": "lister"})
