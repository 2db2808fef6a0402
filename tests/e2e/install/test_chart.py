"""The Helm chart under real Helm, and the release workflow."""

import shutil

import pytest
import yaml

from kueue_appwrapper.install.render import OVERLAYS, as_yaml, render
from kueue_appwrapper.sandbox.appwrapper import SERVICE_ACCOUNT
from tests.builders import deployment, job, resource, template, wrapper
from tests.commands import run
from tests.e2e.harness import ROOT, ApiError, wait_for
from tests.e2e.harness.programs import helm, output_of, program
from tests.e2e.wrappers import steps

CHART, NAMESPACE = ROOT / "charts" / "kueue-appwrapper", "gpu-platform"
EVERYTHING = "overlays.podGangs=true,overlays.secrets=true,overlays.monitoring=true"
EVERYTHING += ",overlays.multikueueWorker=true"


def by_name(objects):
    return {(o["kind"], o["metadata"]["name"]): o for o in objects if o}


def templated(folder, *flags):
    text = helm(folder, "template", "aw", CHART, "--namespace", NAMESPACE, *flags)
    return by_name(yaml.safe_load_all(text))


@pytest.mark.parametrize("overlays", [(), OVERLAYS], ids=["default", "every overlay"])
def test_the_chart_gives_the_same_objects_as_the_manifests(tmp_path, overlays):
    values = "image.repository=example.com/aw,image.tag=v1,kueue.namespace=k,kueue.serviceAccount=a"
    more = f",{EVERYTHING},certManager.enabled=true" if overlays else ""
    options = {"overlays": overlays, "namespace": NAMESPACE, "kueue_account": ("k", "a")}
    wanted = by_name(render("example.com/aw:v1", **options))
    del wanted["Namespace", NAMESPACE]
    crd = wanted["CustomResourceDefinition", "appwrappers.workload.codeflare.dev"]
    crd["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    assert templated(tmp_path, "--set", values + more) == wanted


def test_values_place_and_size_the_operator(tmp_path):
    values = "replicas=3,resources.limits.memory=2Gi,tolerations[0].key=infra,nodeSelector.pool=a"
    spec = templated(tmp_path, "--set", values)["Deployment", SERVICE_ACCOUNT]["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["tolerations"]) == (3, [{"key": "infra"}])
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux", "pool": "a"}
    assert pod["containers"][0]["resources"]["limits"] == {"memory": "2Gi"}


@pytest.mark.parametrize(
    ("value", "want"),
    [
        ("replica=3", "replica"),
        ("replicas=many", "integer"),
        ("overlays.gangs=true", "gangs"),
        ("config.appwrapper.faultTolerance.retrylimit=1", "retrylimit"),
        ("config.kueue.mode=sideways", "builtin"),
    ],
)
def test_the_schema_refuses_a_wrong_value(tmp_path, value, want):
    assert want in helm(tmp_path, "template", CHART, "--set", value, fails=True)


def test_actionlint_accepts_the_release_workflow():
    output_of(program("actionlint"), ROOT / ".github" / "workflows" / "release.yaml")


def routed_chart(box, folder):
    """The chart, with its webhooks sent to the sandbox's operator, which is no pod."""
    shutil.copytree(CHART, folder)
    path = folder / "templates" / "operator.yaml"
    service = "      name: appwrapper-webhook-service\n"
    text = path.read_text().replace(
        service, f"{service}      port: {box.port('operator-webhook')}\n"
    )
    ports = "  ports:\n  - port: 443\n"
    path.write_text(
        text.replace(ports, f"  type: ExternalName\n  externalName: localhost\n{ports}")
    )
    return folder


def move_kueues_config(box):
    """Leave it as Kueue's own chart does for a release called batch."""
    kueue = box.client.within("kueue-system")
    data = kueue.get("configmaps", "kueue-manager-config")["data"]
    kueue.create(resource("v1", "ConfigMap", "batch-kueue-manager-config", data=data))
    kueue.delete("configmaps", "kueue-manager-config")
    kueue.delete("deployments", "kueue-controller-manager")
    volume = {"name": "manager-config", "configMap": {"name": "batch-kueue-manager-config"}}
    account = {"serviceAccountName": "kueue-controller-manager"}
    pods = template(volumes=[volume], **account)
    manager = deployment("batch-kueue-controller-manager", pods, replicas=0)
    manager["metadata"]["labels"] = {"app.kubernetes.io/name": "kueue"}
    kueue.create(manager)


def test_a_job_survives_an_install_an_upgrade_a_rollback_and_an_uninstall(
    private_sandbox, new_tenant, tmp_path
):
    box = private_sandbox()
    tenant, login = new_tenant(box), ("--kubeconfig", box.kubeconfig)
    tenant.create(wrapper("w", job(parallelism=2)))
    pods = steps.uids(steps.running_pods(tenant, "w", 2))
    box.operator.stop()
    shipped = as_yaml(render(crd=False, overlays=("pod-gangs", "secrets")))
    output_of(
        box.kubectl, *login, "delete", "--ignore-not-found", "--wait=false", "-f-", stdin=shipped
    )
    move_kueues_config(box)
    chart = routed_chart(box, tmp_path / "chart")

    def release(*words):
        helm(tmp_path, *words, "--namespace", NAMESPACE, *login)

    def default_queue():
        try:
            created = tenant.create(wrapper("probe", queue=None), dry_run=True)
        except ApiError as refusal:
            return refusal.message
        return created["metadata"].get("labels", {}).get("kueue.x-k8s.io/queue-name")

    configured = "config.appwrapper.faultTolerance.resetPause=1s,config.appwrapper.defaultQueueName"
    taking = ("--create-namespace", "--take-ownership", "--force-conflicts")
    release("install", "aw", chart, *taking, f"--set={configured}=first")
    flags = (f"--namespace={NAMESPACE}", "--leader-elect", "--controllers=appwrapper,orphans,nodes")
    operator = box.start_operator(*flags, kubeconfig=box.kubeconfig_for(NAMESPACE, SERVICE_ACCOUNT))
    pid = operator.pid
    wait_for(lambda: default_queue() == "first")
    wait_for(
        lambda: {r["result"] for r in run("doctor", "-ojson", *login).json["results"]} == {"ok"}
    )

    release("upgrade", "aw", chart, f"--set={configured}=second,image.tag=next")
    wait_for(lambda: default_queue() == "second")
    release("rollback", "aw", "1")
    wait_for(lambda: default_queue() == "first")
    tenant.create(wrapper("later", job("later", template("exit 0"))))
    steps.in_phase(tenant, "later", "Succeeded")
    assert operator.pid == pid

    operator.stop()
    release("uninstall", "aw")
    assert not [
        r for r in box.client.list("clusterroles") if "appwrapper-manager" in steps.name_of(r)
    ]
    assert [steps.name_of(w) for w in tenant.list("aw")] == ["later", "w"]
    assert steps.uids(steps.running_pods(tenant, "w", 2)) == pods
