"""A manifest that is applied again and again, and the tools that read an AppWrapper's status."""

import pytest
import yaml

from tests.builders import container, job, resource, template, wrapper
from tests.e2e.harness import ROOT, condition, wait_for
from tests.e2e.harness.programs import helm, output_of, program
from tests.e2e.wrappers import steps

SIDES = {"server": ["--server-side"], "client": []}


@pytest.fixture
def kubectl(sandbox, tenant):
    flags = ("--kubeconfig", sandbox.kubeconfig, "--namespace", tenant.name)
    return lambda *words, **options: output_of(sandbox.kubectl, *flags, *words, **options)


@pytest.mark.parametrize("suspend", [{}, {"suspend": True}, {"suspend": False}], ids=str)
@pytest.mark.parametrize("side", SIDES)
def test_an_unchanged_manifest_applies_in_every_phase_with_no_drift(tenant, kubectl, side, suspend):
    manifest = wrapper("w", job(parallelism=2))
    manifest["spec"] |= suspend
    steps.applies_in_every_phase(tenant, kubectl, manifest, SIDES[side])


def test_a_manifest_with_no_label_of_its_own_applies_again(tenant, kubectl):
    spec = {"clusterQueue": tenant.name}
    tenant.create(resource("kueue.x-k8s.io/v1beta2", "LocalQueue", "default", spec=spec))
    text = yaml.safe_dump(wrapper("w") | {"metadata": {"name": "w"}})
    kubectl("apply", "--server-side", "-f-", stdin=text)
    steps.ready(tenant, "w")

    kubectl("apply", "--server-side", "-f-", stdin=text)

    assert steps.workload(tenant, "w")["spec"]["queueName"] == "default"
    assert not kubectl("diff", "--server-side", "-f-", stdin=text)


def test_a_changed_manifest_is_still_refused(tenant, kubectl):
    kubectl("apply", "--server-side", "-f-", stdin=yaml.safe_dump(wrapper("w")))
    steps.ready(tenant, "w")
    larger = yaml.safe_dump(wrapper("w", job(parallelism=2)))
    assert "cannot change" in kubectl("apply", "--server-side", "-f-", stdin=larger, fails=True)


def test_kubectl_waits_and_selects_by_phase(tenant, kubectl):
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("first", job("a")))
    kubectl("wait", "aw/first", "--for=condition=Ready", "--timeout=60s")
    tenant.create(wrapper("second", job("b", template("exit 0"))))
    steps.waits(tenant, "second")
    selected = kubectl("get", "aw", "--field-selector=status.phase=Suspended", "-oname")
    assert selected.split("/")[1:] == ["second\n"]
    tenant.delete("aw", "first")
    kubectl("wait", "aw/second", "--for=condition=Complete", "--timeout=60s")


def test_helm_waits_by_kstatus_and_upgrades_a_running_wrapper(tenant, sandbox, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: job, version: 1.0.0}")
    flags = ("--kubeconfig", sandbox.kubeconfig, "--namespace", tenant.name, "--wait")

    def install(manifest, *more, **options):
        (tmp_path / "templates" / "job.yaml").write_text(yaml.safe_dump(manifest))
        name = steps.name_of(manifest)
        return helm(tmp_path, "upgrade", "--install", name, tmp_path, *flags, *more, **options)

    install(wrapper("w", job("a")))
    assert condition(tenant.get("aw", "w"), "PodsReady")["status"] == "True"
    install(wrapper("w", job("a"), labels={"release": "2"}))
    assert steps.ready(tenant, "w", attempt=1)["metadata"]["labels"]["release"] == "2"
    broken = job(
        "b", template("exit 1", initContainers=[container("exit 1", name="i")]), backoffLimit=0
    )
    refusal = install(wrapper("bad", broken, retryLimit=0), "--timeout=60s", fails=True)
    assert "Failed" in refusal


def lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{lua(key)}]={lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua, value)) + "}"
    return f"([==[{value}]==])" if isinstance(value, str) else str(value).lower()


def argo_health(found):
    """Argo CD's check, run by Lua itself."""
    data = yaml.safe_load((ROOT / "config" / "argocd" / "argocd-cm.yaml").read_text())["data"]
    (script,) = (text for key, text in data.items() if ".health." in key)
    seen = {"metadata": {"generation": found["metadata"]["generation"]}, "status": found["status"]}
    text = f"obj = {lua(seen)}\nprint((function() {script} end)().status)"
    return output_of(program("lua"), "-", stdin=text).strip()


def test_argo_cds_health_check_follows_a_wrappers_life(tenant):
    def becomes(health):
        wait_for(lambda: argo_health(tenant.get("aw", "w")) == health, health)

    assert (
        argo_health(tenant.create(wrapper("w", job(backoffLimit=0), retryLimit=0))) == "Progressing"
    )
    becomes("Healthy")
    steps.set_annotations(tenant, "w", hold="true")
    becomes("Suspended")
    steps.set_annotations(tenant, "w", hold="false")
    steps.end(tenant, steps.running_pods(tenant, "w", 1)[0], 1)
    becomes("Degraded")
