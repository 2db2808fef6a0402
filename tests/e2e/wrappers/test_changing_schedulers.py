"""`podGroup: auto` as the admin's default, while the cluster's gang scheduler comes and goes."""

import pytest

from tests.builders import job, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.harness.commands import Commands, run
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods

pytestmark = pytest.mark.skipif(
    "not config.getoption('--kai')", reason="`make test-newest` runs it"
)


def test_a_job_keeps_its_progress_when_only_its_schedulers_crd_is_left(
    private_sandbox, new_tenant, tmp_path, kueue_mode
):
    (config := tmp_path / "config.yaml").write_text("appwrapper: {podGroup: {default: auto}}")
    sandbox = private_sandbox(
        kubernetes_version="1.34", kueue_mode=kueue_mode, addons=("kai",), operator_config=config
    )
    tenant = new_tenant(sandbox)
    cli = Commands(sandbox.kubeconfig, tenant.name)
    three = job(parallelism=3, completions=3, completionMode="Indexed")
    tenant.create(wrapper("w", three, keepProgress="true"))
    assert ready(tenant, "w")["status"]["podGroup"]["scheduler"] == "kai"
    end(tenant, running_pods(tenant, "w", 3)[0])
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"])
    steps.set_annotations(tenant, "w", hold="true")
    in_phase(tenant, "w", "Suspended")

    tenant.request("DELETE", "/apis/apps/v1/namespaces/kube-system/deployments/kai-scheduler")
    sandbox.process("kai-scheduler").kill()
    sandbox.process("operator").restart()  # It remembers the schedulers for some seconds.
    steps.set_annotations(tenant, "w", hold="false")

    left = running_pods(tenant, "w", 2)
    steps.warns(tenant, "w", "it runs without a gang")
    assert "it runs without a gang" in cli("explain", "w").err
    said = run("doctor", "--kubeconfig", str(sandbox.kubeconfig)).out
    assert "kai has its CRD, but no Deployment" in said
    assert "GenericWorkload" in said
    for member in left:
        end(tenant, member)
    assert not in_phase(tenant, "w", "Succeeded")["status"].get("resettingCount")
