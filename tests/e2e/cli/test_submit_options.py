"""What `submit` learns from the cluster."""

import secrets

from tests.e2e.harness import wait_for

SUBMIT = ("submit", "--image", "busybox", "--cpus", "1")


def test_a_command_runs_in_a_namespace_that_enforces_the_restricted_level(cli, tenant):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    tenant.patch("namespaces", tenant.name, {"metadata": {"labels": labels}})

    def submits_quietly():
        # The API server learns of the label by a watch.
        ran = cli(*SUBMIT, "-q", tenant.queue, "--", "sleep", "0.1")
        spec = tenant.get("aw", ran.out.strip())["spec"]["components"][0]["template"]["spec"]
        return "securityContext" in spec["template"]["spec"] and ran

    ran = wait_for(submits_quietly)

    assert ran.err == ""
    assert cli("wait", ran.out.strip(), "--timeout", "60s").code == 0


def test_it_says_at_once_what_would_wait_for_ever(cli, tenant):
    ran = cli(*SUBMIT, "-q", tenant.queue, "--nodes", "9000", "--after", "dta", "--", "true")

    assert ran.code == 0
    assert "it asks for 9000 cpu, and the queue's limit is" in ran.err
    assert "there is no AppWrapper or array dta" in ran.err


def test_gpus_of_a_flavor_select_its_nodes(cli, tenant, cluster, request):
    model = f"a100-{secrets.token_hex(3)}"
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    cluster.create(
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "ResourceFlavor",
            "metadata": {"name": f"gpu-{model}"},
            "spec": {"nodeLabels": {"model": model}, "nodeTaints": [taint]},
        }
    )
    request.addfinalizer(lambda: cluster.delete("resourceflavors", f"gpu-{model}"))
    flags = (*SUBMIT, "-q", tenant.queue, "--after", "never")

    unknown = cli(*flags, "--gpus", "h900:2", "--", "true")
    assert (unknown.code, tenant.list("aw")) == (2, [])
    assert "h900 does not name one flavor" in unknown.err

    name = cli(*flags, "--gpus", f"{model}:2", "--", "true").out.strip()
    pod = tenant.get("aw", name)["spec"]["components"][0]["template"]["spec"]["template"]["spec"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"model": model}, [taint])
    assert pod["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "2"}


def test_me_selects_only_ones_own(cli, tenant):
    other = ("--as", "ann@example.com", "--as-group", "system:masters")
    for name, user in (("mine", ()), ("hers", other)):
        cli(*SUBMIT, *user, "-q", tenant.queue, "--name", name, "--after", "never", "--", "true")

    assert [each["name"] for each in cli("list", "--me", *other, "-o", "json").json] == ["hers"]
    assert cli("cancel", "--me").code == 0
    wait_for(lambda: [each["metadata"]["name"] for each in tenant.list("aw")] == ["hers"])
