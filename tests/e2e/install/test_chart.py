"""The Helm chart under real Helm, and the release workflow."""

import shutil
from contextlib import nullcontext

import pytest
import yaml

from kueue_appwrapper.api.config import ConfigError
from kueue_appwrapper.files.config import config_from_file
from kueue_appwrapper.install.render import OVERLAYS, as_yaml, render
from kueue_appwrapper.sandbox.appwrapper import SERVICE_ACCOUNT
from tests.builders import deployment, job, resource, template, wrapper
from tests.commands import run
from tests.e2e.harness import ROOT, ApiError, wait_for
from tests.e2e.harness.programs import helm, output_of, program
from tests.e2e.wrappers import steps

CHART, NAMESPACE = ROOT / "charts" / "kueue-appwrapper", "gpu-platform"
EVERYTHING = "overlays.podGangs=true,overlays.secrets=true,overlays.monitoring=true"
EVERYTHING += ",overlays.multikueueManager=true,overlays.multikueueWorker=true"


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


def test_the_webhooks_port_and_the_monitors_labels_can_be_chosen(tmp_path):
    values = "overlays.monitoring=true,webhook.port=10250,monitoring.labels.release=stack"
    chart = templated(tmp_path, "--set", values)
    flags = ("--with=monitoring", "--webhook-port=10250", "--monitoring-label=release=stack")
    printed = by_name(yaml.safe_load_all(run("manifests", "--image=i", *flags).out))
    for objects in (chart, printed):
        [container] = objects["Deployment", SERVICE_ACCOUNT]["spec"]["template"]["spec"][
            "containers"
        ]
        [port] = objects["Service", "appwrapper-webhook-service"]["spec"]["ports"]
        assert {p["name"]: p["containerPort"] for p in container["ports"]}[
            port["targetPort"]
        ] == 10250
        assert "--webhook-bind-address=:10250" in container["args"]
        labelled = [
            k for (k, _), o in objects.items() if o["metadata"].get("labels", {}).get("release")
        ]
        assert sorted(labelled) == ["PrometheusRule", "ServiceMonitor"]


def tolerating(**periods):
    return {"appwrapper": {"faultTolerance": periods}}


def describing(**fields):
    return {"appwrapper": {"kinds": [{"apiVersion": "a/v1", "kind": "A", **fields}]}}


READY = """jsonpath='{.status.conditions[?(@.type=="Ready")].status}'=True"""
CONFIGS = [
    (tolerating(gracePeriodCeiling="2m"), False),
    (tolerating(gracePeriodCeiling="10m"), True),
    (tolerating(gracePeriodCeiling="9m59.5s"), False),
    (tolerating(gracePeriodCeiling=600 * 10**9), True),
    (tolerating(gracePeriodCeiling=600), False),
    (tolerating(admissionGracePeriod="6m"), False),
    (tolerating(admissionGracePeriod="6m", warmupGracePeriod="1h"), True),
    (tolerating(successTTLCeiling="0"), False),
    (tolerating(deleteAfterSuccess="7d"), False),
    (tolerating(deleteAfterSuccess="-1h"), False),
    (tolerating(deleteAfterSuccess=-1), False),
    (tolerating(deleteAfterSuccess="1h30m"), True),
    ({"appwrapper": {"podGroup": {"default": "yunikorn"}}}, False),
    (
        {"appwrapper": {"podGroup": {"default": "volcano", "schedulerNames": {"volcano": "v"}}}},
        True,
    ),
    ({"appwrapper": {"podGroup": {"schedulerNames": {"vulcano": "v"}}}}, False),
    ({"controllerManager": {"metrics": {"bindAddress": "8443"}}}, False),
    ({"controllerManager": {"health": {"bindAddress": ":65536"}}}, False),
    (
        {"controllerManager": {"metrics": {"bindAddress": "0"}, "health": {"bindAddress": ":1"}}},
        True,
    ),
    (describing(podSets=[{"path": "spec.template"}]), False),
    (describing(podSets=[{"path": "template.spec.jobs[0].template"}]), True),
    (describing(successCondition="status.phase == Done"), False),
    (describing(successCondition="jsonpath={.status[}=Done"), False),
    (describing(successCondition="condition=Done", failureCondition=READY), True),
]


@pytest.mark.parametrize(("config", "is_usable"), CONFIGS, ids=str)
def test_the_chart_and_the_operator_refuse_the_same_configs(tmp_path, config, is_usable):
    (values := tmp_path / "values.yaml").write_text(yaml.safe_dump({"config": config}))
    (own := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    said = helm(tmp_path, "template", CHART, "--values", values, fails=not is_usable)
    assert ("of the schema" in said or "config.appwrapper" in said) is not is_usable
    with nullcontext() if is_usable else pytest.raises(ConfigError):
        config_from_file(own)


def test_an_install_says_what_to_do_next(tmp_path):
    flags = ("--dry-run=client", "--set=overlays.monitoring=true", f"--namespace={NAMESPACE}")
    notes = helm(tmp_path, "install", "aw", CHART, *flags).partition("NOTES:")[2]
    for words in (f"-n {NAMESPACE} rollout status", "kueue-appwrapper doctor", "monitoring.labels"):
        assert words in notes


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
