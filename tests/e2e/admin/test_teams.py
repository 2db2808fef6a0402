"""The recipe of `docs/admins/teams.md`, and every command with the rights that it gives."""

import re

import pytest
import yaml

from tests.builders import claim, job, job_set, resource, service, stage, template, wrapper
from tests.commands import run
from tests.e2e.harness import ROOT, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.wrappers import steps


@pytest.fixture
def team(tenant):
    """A client for the new team's namespace."""
    recipe = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/admins/teams.md").read_text(), re.DOTALL
    )[1]
    name = f"{tenant.name}-team"
    text = recipe.replace("team-a", name).replace("default-flavor", tenant.name)
    for manifest in yaml.safe_load_all(text.replace("cohortName: gpus", f"cohortName: {name}")):
        tenant.create(manifest)
    client = tenant.within(name)
    yield client
    client.request("DELETE", client.path("appwrappers"))


def test_a_member_can_use_every_command(team, kubeconfig):
    cli = Commands(kubeconfig, team.namespace)
    cli.flags += ["--as", "ann", "--as-group", team.namespace]

    def works(*words, **options):
        ran = cli(*words, **options)
        assert (ran.code, "may not read" in ran.err) == (0, False), ran
        return ran.out

    wait_for(lambda: team.find("serviceaccounts", "default") and works("queue"))
    parts = [job_set("set", stage("a")), service(), claim()]
    works("submit", "--name", "big", "-f", "-", stdin=parts)
    steps.running_pods(team, "big", 1)
    assert "Pod set-a-0-0" in works("explain", "big")
    works("submit", "--name", "w", "--image", "busybox", "--gpus", "16", "--", "sleep", "infinity")
    works(
        "submit", "--name", "next", "--image", "busybox", "--gpus", "1", "--", "sleep", "infinity"
    )
    wait_for(lambda: "and 0 is free" in works("explain", "next"))
    assert "ann" in works("queue")
    works("validate", "--server", "-", stdin=wrapper("v", job(pods=template()), queue="default"))
    works("list")
    works("suspend", "w")
    steps.end(team, steps.running_pods(team, "next", 1)[0])
    for words in (
        ["wait", "next"],
        ["logs", "next"],
        ["rerun", "next"],
        ["resume", "w"],
        ["usage"],
    ):
        works(*words)
    works("cancel", "big", "w", "next", "--yes")
    assert "forbidden" in cli("list", "--all-namespaces").err


def test_the_built_in_view_role_shows_queues_and_workloads(tenant):
    role = {"kind": "ClusterRole", "name": "view"}
    binding = {"roleRef": role, "subjects": [{"kind": "User", "name": "viewer"}]}
    tenant.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "viewer", **binding))
    viewer = tenant.as_user("viewer")
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
    for plural in ("localqueues", "workloads"):
        asked = {"verb": "list", "group": "kueue.x-k8s.io", "resource": plural}
        spec = {"resourceAttributes": asked | {"namespace": tenant.name}}
        wait_for(lambda spec=spec: viewer.create(review | {"spec": spec})["status"]["allowed"])


def test_a_kubeconfig_that_acts_as_someone_has_only_their_rights(tenant, kubeconfig, tmp_path):
    tenant.create(wrapper("w"))
    login = yaml.safe_load(kubeconfig.read_text())
    login["users"][0]["user"]["as"] = "outsider"
    (path := tmp_path / "kubeconfig").write_text(yaml.safe_dump(login))
    refused = run("suspend", "w", "-n", tenant.name, "--kubeconfig", path)
    assert (refused.code, 'User "outsider" cannot' in refused.err) == (1, True)
    steps.ready(tenant, "w", attempt=1)
