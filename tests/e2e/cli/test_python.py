"""The Client's verbs, and what the admin's config decides for a user who cannot read it."""

import pytest

from kueue_appwrapper.client import Client, ClientError
from tests.builders import STAGER_API, job, resource, template
from tests.e2e.harness import wait_for
from tests.e2e.harness.commands import Commands
from tests.faults.bystanders import install_stagers

RBAC = "rbac.authorization.k8s.io"


def test_python_lists_explains_suspends_and_resumes(tenant, kubeconfig):
    with Client(tenant.name, kubeconfig=kubeconfig) as client:
        served = client.submit(["serve"], image="i", queue="user-queue", cpus=1, name="w")
        next(status for status in client.watch() if status.phase == "Running")
        assert [entry["name"] for entry in client.queue("user-queue")[0]["running"]] == ["w"]

        served.suspend()

        assert [(each.name, each.phase) for each in client.list()] == [("w", "Suspended")]
        assert (served.explain()["code"], tenant.list("pods")) == ("Held", [])
        assert [row["wrappers"] for row in client.usage(by="queue")] == [1]
        client.resume("w")
        wait_for(lambda: served.status().phase == "Running")
        with pytest.raises(TimeoutError, match="AppWrapper w has not ended"):
            client.wait("w", timeout=0.01)
        client.cancel("w")
        wait_for(lambda: client.list() == [])


def test_a_team_member_submits_and_reruns_what_the_admin_has_allowed(private_sandbox, new_tenant):
    box = private_sandbox(operator=False)
    roles = {"apiGroups": [RBAC], "resources": ["roles", "rolebindings"], "verbs": ["*"]}
    operators = resource(f"{RBAC}/v1", "ClusterRole", "roles", rules=[roles])
    operators["metadata"]["labels"] = {"workload.codeflare.dev/aggregate-to-operator": "true"}
    box.client.create(operators)
    install_stagers(box.client)
    pods = {"path": "template.spec.worker", "replicasPath": "template.spec.size"}
    described = {"apiVersion": STAGER_API, "kind": "Stager", "podSets": [pods]}
    box.start_operator(config={"appwrapper": {"kinds": [described], "allowedRoleKinds": ["Role"]}})
    team = new_tenant(box)
    team.set_quota(cpu=1)
    rule = {"apiGroups": ["*"], "resources": ["appwrappers", "stagers", "jobs"], "verbs": ["*"]}
    team.create(resource(f"{RBAC}/v1", "Role", "member", rules=[rule, roles]))
    team.create(resource("v1", "ServiceAccount", "member"))
    subjects = [{"kind": "ServiceAccount", "name": "member", "namespace": team.name}]
    bound = {"roleRef": {"kind": "Role", "name": "member"}, "subjects": subjects}
    team.create(resource(f"{RBAC}/v1", "RoleBinding", "member", **bound))
    kubeconfig = box.kubeconfig_for(team.name, "member")
    cli = Commands(kubeconfig, team.name)
    wait_for(lambda: cli("list").code == 0, "the RoleBinding to apply")
    stager = resource(STAGER_API, "Stager", "w", spec={"size": 3, "worker": template()})
    role = resource(f"{RBAC}/v1", "Role", "reader")

    submitted = cli("submit", "-q", "user-queue", "-f", "-", "--image", "a", stdin=[stager, role])
    assert (submitted.code, submitted.out, submitted.err) == (0, "w\n", "")
    wait_for(lambda: cli("rerun", "w", "--image", "b", "--cpus", "100m").code == 0)

    (made,) = wait_for(lambda: team.list("stagers"))
    assert made["spec"]["worker"]["spec"]["containers"][0]["image"] == "b"
    binding = resource(f"{RBAC}/v1", "RoleBinding", "other", **bound)
    with Client(team.name, kubeconfig=kubeconfig) as client:
        with pytest.raises(ClientError, match="allowedRoleKinds"):
            client.submit(manifests=[job(), binding], queue="user-queue")
        assert [each.name for each in client.list()] == ["w"]
