"""Manifests that the webhook would have refused, and settings of the operator's and of Kueue's."""

import json
import subprocess

import pytest

from tests.builders import component, job, pod, pod_set, resource, template, wrapper
from tests.e2e.harness import ApiError, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready, waits

pytestmark = on_bare_sandbox


@pytest.fixture
def t(bare_tenant):
    return bare_tenant


def reserved_resource():
    pods = template()
    pods["spec"]["containers"][0]["resources"]["requests"]["pods"] = "1"
    return job("bad", pods)


CANNOT_WORK = {
    "a bad path": (
        component(job("bad"), pod_set("template.spec.tmplate")),
        "InvalidSpec",
        "template.spec.tmplate",
    ),
    "a Workload that Kueue refuses": (
        reserved_resource(),
        "WorkloadRefused",
        "reserved for internal",
    ),
}


@pytest.mark.parametrize(("part", "reason", "text"), CANNOT_WORK.values(), ids=CANNOT_WORK)
def test_an_unusable_wrapper_says_why_and_blocks_no_other(t, part, reason, text, kueue_mode):
    if (kueue_mode, reason) == ("builtin", "WorkloadRefused"):
        pytest.skip("only Kueue sees the refusal of a Workload that it creates")
    t.create(wrapper("bad", part))
    t.create(wrapper("good"))

    waits(t, "bad", reason, text)
    assert text in steps.event(t, "bad", reason)["message"]
    ready(t, "good")
    t.delete("aw", "bad")
    wait_for(lambda: not t.find("aw", "bad"))


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (job("bad", template(restartPolicy="Always")), "restartPolicy"),
        (resource("v1", "Namespace", "bad"), "cluster-scoped"),
        (resource("v1", "ServiceAccount", "bad"), "forbidden"),
    ],
    ids=["invalid", "cluster-scoped", "beyond our rights"],
)
def test_a_lasting_creation_error_fails_at_once_in_the_servers_words(t, part, text):
    t.create(wrapper("w", job(), part))

    assert text in steps.why_it_failed(t, "w")
    assert t.get("aw", "w")["status"]["resettingCount"] == 0
    t.delete("aw", "w")
    steps.gone(t, "aw", "jobs")


@pytest.mark.parametrize("depth", [300, 2000])
def test_a_wrapper_nested_too_deeply_to_parse_does_not_break_the_watch(t, bare_sandbox, depth):
    text = json.dumps(wrapper("deep", job("bad", nested="HERE")))
    text = text.replace('"HERE"', '{"a":' * depth + "1" + "}" * depth)
    kubectl = [bare_sandbox.kubectl, "--kubeconfig", bare_sandbox.kubeconfig, "-n", t.name]
    subprocess.run([*kubectl, "create", "-f", "-"], input=text, text=True, check=True)

    t.create(wrapper("good"))

    ready(t, "good")
    assert "nested too deeply" in steps.event(t, "deep", "InvalidSpec")["message"]
    subprocess.run([*kubectl, "delete", "aw", "deep"], check=True)


def test_a_missing_gang_crd_is_reported_and_no_pod_runs(t):
    pods = t.record("pods")
    t.create(wrapper("w", podGroup="coscheduling"))

    assert "is its CRD installed?" in steps.why_it_failed(t, "w")
    assert not pods.changes


def test_editing_a_running_wrapper_gains_no_quota(t):
    t.set_quota(cpu=1)
    pods = t.record("pods")
    t.create(wrapper("w", job("small")))
    ready(t, "w")

    t.patch("aw", "w", {"spec": {"components": [component(job("large", parallelism=3))]}})

    waits(t, "w")
    assert steps.workload(t, "w")["spec"]["podSets"][0]["count"] == 3
    assert steps.most_pods_alive(pods) == 1


@pytest.fixture
def widgets(bare_sandbox):
    """A kind with no controller, which the operator may manage."""
    client, name = bare_sandbox.client, "widgets.example.com"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
    }
    client.apply(
        resource(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            name,
            spec=spec | {"versions": [version]},
        )
    )
    rule = {
        "apiGroups": ["example.com"],
        "resources": ["widgets"],
        "verbs": ["get", "list", "watch", "create", "delete", "patch"],
    }
    role = resource("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=[rule])
    role["metadata"]["labels"] = {"workload.codeflare.dev/aggregate-to-operator": "true"}
    client.apply(role)
    operator = client.as_user(
        "system:serviceaccount:appwrapper-system:appwrapper-controller-manager"
    )

    def may_list():
        try:
            return client.serves(name) and operator.list(name) == []
        except ApiError:
            return False

    wait_for(may_list, "the operator's role to take in widgets")


WIDGET = resource(
    "example.com/v1", "Widget", "x", spec={"size": 2, "worker": template("sleep 0.2")}
)


def run_widget(t):
    """Create the Widget's pods, as its controller would."""
    live = wait_for(lambda: t.get("widgets", "x"))
    for index in range(live["spec"]["size"]):
        t.create(steps.owned_by(live, pod(f"x-{index}", live["spec"]["worker"])))


def test_an_unknown_kind_needs_pod_sets_and_is_then_judged_by_its_pods(t, widgets):
    t.create(wrapper("undeclared", WIDGET))
    waits(t, "undeclared", "InvalidSpec", "template.spec.worker looks like a pod template")
    t.create(
        wrapper(
            "w",
            component(WIDGET, pod_set("template.spec.worker", replicasPath="template.spec.size")),
        )
    )

    run_widget(t)

    in_phase(t, "w", "Succeeded")
    assert steps.workload(t, "w")["spec"]["podSets"][0]["count"] == 2


def test_a_kind_described_in_the_config_needs_no_pod_sets_in_the_wrapper(t, widgets, reconfigure):
    pod_sets = [{"path": "template.spec.worker", "replicasPath": "template.spec.size"}]
    described = {"apiVersion": "example.com/v1", "kind": "Widget", "podSets": pod_sets}
    reconfigure(kinds=[described | {"successCondition": "jsonpath={.status.phase}=Done"}])
    wrappers = t.record("aw")
    t.create(wrapper("w", WIDGET))
    run_widget(t)
    wait_for(lambda: len(steps.pods(t, "w", "Succeeded")) == 2)

    done = t.patch("widgets", "x", {"status": {"phase": "Done"}})

    succeeded = wrappers.wait(where=lambda w: w["status"]["phase"] == "Succeeded")
    assert succeeded.version > int(done["metadata"]["resourceVersion"])
    assert steps.workload(t, "w")["spec"]["podSets"][0]["count"] == 2


def test_kueues_own_settings_apply(t, bare_sandbox, kueue_mode, request):
    request.addfinalizer(lambda: bare_sandbox.set_kueue_mode(kueue_mode))
    patient = {"timeout": "3s", "requeuingStrategy": {"backoffBaseSeconds": 1}}
    bare_sandbox.set_kueue_mode(
        kueue_mode, {"manageJobsWithoutQueueName": True, "waitForPodsReady": patient}
    )
    t.create(wrapper("unqueued", job("a"), queue=None))
    t.create(wrapper("unready", job("b", template(nodeSelector={"no": "such-node"}))))

    waits(t, "unqueued", "NoQueue", "queue-name")
    attempts = steps.until(t, "unready", lambda w: w["status"]["attempts"][1])["status"]["attempts"]

    assert attempts[0]["reason"] == "PodsReadyTimeout"
    assert not t.find("jobs", "a")
