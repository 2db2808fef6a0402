"""`manifests` against real kustomize, and what its objects do on a cluster."""

import shutil
import subprocess
import sys

import pytest
import yaml

from kueue_appwrapper.install.render import OVERLAYS, config_tree
from kueue_appwrapper.sandbox import toolchain
from tests.builders import resource
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.harness.programs import output_of

SYSTEM = "appwrapper-system"
OPERATOR = f"system:serviceaccount:{SYSTEM}:appwrapper-controller-manager"


def manifests(*flags):
    return output_of(sys.executable, "-m", "kueue_appwrapper", "manifests", *flags)


@pytest.mark.parametrize("namespace", [SYSTEM, "gpu-platform"])
@pytest.mark.parametrize("overlays", [(), OVERLAYS], ids=["default", "every overlay"])
def test_the_renderer_agrees_with_kustomize(tmp_path, overlays, namespace):
    def by_name(text):
        objects = list(yaml.safe_load_all(text))
        for each in objects:
            if each["kind"].startswith("ValidatingAdmissionPolicy"):
                # kustomize takes these for namespaced, and the API server ignores the field.
                each["metadata"].pop("namespace", None)
        return {(o["kind"], o["metadata"]["name"]): o for o in objects}

    shutil.copytree(config_tree(), tmp_path / "config")
    own = {
        "resources": ["config/default"],
        "components": [f"config/overlays/{name}" for name in overlays],
        "images": [{"name": "kueue-appwrapper", "newName": "example.com/aw", "newTag": "v1"}],
    }
    if namespace != SYSTEM:
        own["namespace"] = namespace
        files = (f"config/overlays/{name}/namespace.yaml" for name in overlays)
        own["replacements"] = [{"path": path} for path in files if (tmp_path / path).exists()]
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(own))
    theirs = output_of(toolchain.kubernetes_bin(print) / "kubectl", "kustomize", tmp_path)

    flags = (f"--with={name}" for name in overlays)
    ours = manifests("--image=example.com/aw:v1", f"--namespace={namespace}", *flags)
    assert (SYSTEM in ours) is (namespace == SYSTEM)
    assert by_name(ours) == by_name(theirs)


REFUSALS = {
    "no image": ([], "an install needs the operator's image"),
    "a blank image": (["--image", " "], "is not an image name"),
    "a bad namespace": (["--image=i", '--namespace=a"b'], "lower-case letters"),
    "an unknown overlay": (["--image=i", "--with=../rbac"], "choose from pod-gangs"),
    "the port of the metrics": (["--image=i", "--webhook-port=8443"], "cannot use port 8443"),
    "a port that needs root": (["--image=i", "--webhook-port=443"], "cannot use port 443"),
    "a label with no value": (["--image=i", "--monitoring-label=release"], "is not a label"),
}


@pytest.mark.parametrize(("flags", "want"), REFUSALS.values(), ids=REFUSALS)
def test_bad_flags_are_refused_with_exit_code_2(flags, want):
    line = [sys.executable, "-m", "kueue_appwrapper", "manifests", *flags]
    refused = subprocess.run(line, capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert want in refused.stderr


def test_an_uninstall_leaves_a_namespace_that_the_admin_chose():
    assert "kind: Namespace" in manifests("--no-crd")
    assert "kind: Namespace" not in manifests("--no-crd", "--namespace=gpu-platform")


@pytest.fixture(scope="module")
def bare(module_sandbox):
    """A cluster with one AppWrapper, on which kubectl installs as an administrator would."""
    started = module_sandbox(operator=False, webhooks=False)
    template = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inner"}}
    started.client.create(
        {
            "apiVersion": "workload.codeflare.dev/v1beta2",
            "kind": "AppWrapper",
            "metadata": {"name": "kept"},
            "spec": {"components": [{"template": template}]},
        }
    )
    return started


def kubectl(sandbox, verb, objects):
    flags = ["--server-side"] if verb == "apply" else ["--ignore-not-found"]
    line = [sandbox.kubectl, "--kubeconfig", sandbox.kubeconfig, verb, *flags, "--filename=-"]
    output_of(*line, stdin=objects)


@pytest.fixture(scope="module")
def installed(bare):
    kubectl(bare, "delete", manifests("--no-crd", "--with=pod-gangs", "--with=secrets"))
    kubectl(bare, "apply", manifests("--image=operator"))
    return bare.client.within(SYSTEM)


def operator_may(client, verb, resource, group="", name="", namespace="default"):
    attributes = {"verb": verb, "resource": resource, "group": group}
    attributes |= {"name": name, "namespace": namespace}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
    spec = {"user": OPERATOR, "resourceAttributes": attributes}
    return client.create(review | {"spec": spec})["status"]["allowed"]


@pytest.mark.xdist_group("install")
class TestInstall:
    """In order: the first runs before the install, and the last uninstalls."""

    def test_only_the_operators_updates_pass_a_dead_webhook(self, bare):
        objects = yaml.safe_load_all(manifests("--no-crd"))
        [validating] = [o for o in objects if o["kind"] == "ValidatingWebhookConfiguration"]
        validating["webhooks"][0]["clientConfig"] = {"url": f"https://{bare.address('unserved')}"}
        bare.client.create(validating)

        def refusal(client):
            try:
                client.patch(
                    "aw", "kept", {"metadata": {"labels": {"edited": "yes"}}}, dry_run=True
                )
            except ApiError as error:
                return error.message
            return ""

        wait_for(lambda: 'failed calling webhook "vappwrapper.kb.io"' in refusal(bare.client))
        assert refusal(bare.client.as_user(OPERATOR)) == ""
        namesake = OPERATOR.replace(SYSTEM, "default")
        role = {"kind": "ClusterRole", "name": "cluster-admin"}
        binding = {"roleRef": role, "subjects": [{"kind": "User", "name": namesake}]}
        bare.client.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "n", **binding))
        wait_for(lambda: "failed calling webhook" in refusal(bare.client.as_user(namesake)))
        bare.client.delete(validating["kind"], validating["metadata"]["name"])

    def test_two_replicas_meet_the_restricted_pod_standard(self, installed):
        wait_for(lambda: len(installed.list("pods")) == 2)
        level = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        installed.patch("namespaces", SYSTEM, level)
        assert installed.warnings == []

    def test_the_operator_reads_no_secret_but_its_own(self, installed):
        own = {"name": "appwrapper-webhook-server-cert", "namespace": SYSTEM}
        assert operator_may(installed, "patch", "secrets", **own)
        assert not operator_may(installed, "get", "secrets", name="other", namespace=SYSTEM)
        assert not operator_may(installed, "list", "secrets")

    def test_a_labelled_role_adds_a_kind(self, installed):
        assert not operator_may(installed, "create", "widgets", "example.com")
        labels = {"workload.codeflare.dev/aggregate-to-operator": "true"}
        installed.create(
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "ClusterRole",
                "metadata": {"name": "widgets", "labels": labels},
                "rules": [{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["create"]}],
            }
        )
        wait_for(lambda: operator_may(installed, "create", "widgets", "example.com"))

    def test_applying_again_keeps_the_certificates(self, bare, installed):
        operator, filled = installed.as_user(OPERATOR), "ZmlsbGVk"
        hooks = ("mutatingwebhookconfigurations", "appwrapper-mutating-webhook-configuration")
        secret = ("secrets", "appwrapper-webhook-server-cert")
        bundle = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": filled}
        operator.patch(*hooks, [bundle])
        operator.patch(*secret, {"data": {"tls.crt": filled}})

        kubectl(bare, "apply", manifests("--image=operator:next", "--with=pod-gangs"))
        assert installed.get(*hooks)["webhooks"][0]["clientConfig"]["caBundle"] == filled
        assert installed.get(*secret)["data"] == {"tls.crt": filled}

    def test_an_uninstall_leaves_only_the_crd(self, bare, installed):
        kubectl(bare, "delete", manifests("--no-crd", "--with=pod-gangs"))

        kinds = ["crds", "namespaces", "clusterroles", "clusterrolebindings"]
        kinds += ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]
        names = [o["metadata"]["name"] for kind in kinds for o in installed.list(kind)]
        ours = [name for name in names if name.startswith("appwrapper")]
        assert ours == ["appwrappers.workload.codeflare.dev"]
        assert "deletionTimestamp" not in installed.get("aw", "kept", "default")["metadata"]
