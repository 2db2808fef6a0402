"""`doctor` and `uninstall`. Each test breaks the one private sandbox, and mends it again.

The last one uninstalls.
"""

import base64
import shlex
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s import pki
from scripts.crd import custom_resource_definition
from tests import builders as b
from tests.commands import run
from tests.e2e.harness import ApiError, wait_for

pytestmark = pytest.mark.xdist_group("cli-admin")

SYSTEM = "appwrapper-system"
CRD = "appwrappers.workload.codeflare.dev"
VALIDATING = "validatingwebhookconfigurations", "appwrapper-validating-webhook-configuration"
KUEUE_CONFIG = "controller_manager_config.yaml"


@pytest.fixture(scope="module")
def box(module_sandbox):
    return module_sandbox(operator_flags=("--leader-elect",))


def admin(box, *arguments):
    return run(*arguments, "--kubeconfig", box.kubeconfig)


def finds(box, code, words="", *flags):
    def check():
        results = admin(box, "doctor", "-o", "json", *flags).json["results"]
        found = [r for r in results if r["code"] == code and words in r["message"]]
        assert found, results
        assert found[0]["commands"]
        return found[0]

    return wait_for(check, f"doctor to find {code}")


def healthy(box):
    def check():
        ran = admin(box, "doctor", "-o", "json")
        assert [r for r in ran.json["results"] if r["result"] != "ok"] == []
        return ran.code == 0

    wait_for(check, "doctor to find nothing")


def kubectl(box, *words, stdin=None):
    command = [box.path / "bin" / "kubectl", "--kubeconfig", box.kubeconfig, *words]
    subprocess.run(command, input=stdin, text=True, check=True, capture_output=True)


def obey(box, finding):
    for command in finding["commands"]:
        kubectl(box, *shlex.split(command)[1:])


@contextmanager
def patched(box, resource, name, path, value, namespace=None):
    """Replaces the value at a JSON pointer for a while."""
    old = box.client.get(resource, name, namespace)
    for step in path.split("/")[1:]:
        old = old[int(step) if step.isdecimal() else step]
    new = value(old) if callable(value) else value
    box.client.patch(resource, name, [{"op": "replace", "path": path, "value": new}], namespace)
    try:
        yield
    finally:
        box.client.patch(resource, name, [{"op": "replace", "path": path, "value": old}], namespace)


@contextmanager
def existing(box, manifest, namespace=None):
    client = box.client.within(namespace or "default")
    client.create(manifest)
    try:
        yield
    finally:
        client.delete(manifest["kind"], manifest["metadata"]["name"], missing_ok=True)


@contextmanager
def operator_stopped(box):
    box.operator.stop()
    try:
        yield
    finally:
        box.operator.start()


def past_the_webhooks(write):
    """Retry a write until the API server stops calling a webhook that was just removed."""

    def attempt():
        try:
            return write()
        except ApiError as refusal:
            if "failed calling webhook" not in refusal.message:
                raise
            return None

    wait_for(attempt, "the API server to forget a webhook")


def certificate(days_old):
    issued = datetime.now(UTC) - timedelta(days=days_old)
    pair = pki.issue("old", pki.new_authority("other", "", issued), issued)
    return base64.b64encode(pair.certificate).decode()


def running(name, image, **spec):
    return b.deployment(name, b.template(containers=[b.container(image=image)]), **spec)


def operator_config(text):
    return b.resource("v1", "ConfigMap", "appwrapper-operator-config", data={"config.yaml": text})


def test_doctor_finds_nothing_wrong_with_a_sound_install(box):
    healthy(box)
    lines = admin(box, "doctor").out.splitlines()
    assert lines[:2] == ["Mode: external", "ok      CRDs"]


def test_a_user_without_rights_is_told_what_was_skipped(box):
    ran = run("doctor", "-o", "json", "--kubeconfig", box.kubeconfig_for("default", "default"))
    assert (ran.code, {result["result"] for result in ran.json["results"]}) == (1, {"skipped"})


def test_doctor_finds_a_crd_that_drops_our_status(box):
    status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"
    kept = ("phase", "observedGeneration")
    with patched(box, "crd", CRD, status, lambda old: {field: old[field] for field in kept}):
        finds(box, "CRDOutdated")


def test_doctor_finds_an_old_kueue(box):
    with existing(box, running("kueue", "example.com/kueue:v0.15.2", replicas=0), "kueue-system"):
        finds(box, "KueueTooOld", "0.15")


def test_doctor_finds_each_mistake_in_the_operators_config(box):
    with existing(box, operator_config("kueue: {mode: builtin}"), SYSTEM):
        finds(box, "ModeMismatch", "configured for external mode")
    with existing(box, operator_config("kueue: {configMap: absent}"), SYSTEM):
        finds(box, "KueueConfigMissing")
    with existing(box, operator_config("kueue: {mode: sideways}"), SYSTEM):
        finds(box, "ConfigInvalid", "kueue.mode")
    with existing(box, operator_config("appwrapper: {podGroup: {default: volcano}}"), SYSTEM):
        finds(box, "GangCRDMissing", "volcano")


def test_a_change_of_kueues_config_under_a_running_operator_is_reported(box, new_tenant):
    tenant = new_tenant(box)
    config = "configmaps", "kueue-manager-config", f"/data/{KUEUE_CONFIG}"
    with patched(box, *config, "integrations: {}", "kueue-system"):
        finds(box, "KueueIgnoresUs")
    builtin = "integrations: {frameworks: [workload.codeflare.dev/appwrapper]}"
    with patched(box, *config, builtin, "kueue-system"):
        tenant.create(b.wrapper("w", hold="true"))
        finds(box, "ModeMismatch", "the operator is in external mode")
        explain = "explain", "w", "-n", tenant.name, "-o", "json"
        wait_for(lambda: admin(box, *explain).json["code"] == "KueueModeMismatch", "the mismatch")
    with patched(
        box, *config, lambda old: f"{old}manageJobsWithoutQueueName: true\n", "kueue-system"
    ):
        explain = "explain", "queueless", "-n", tenant.name

        def held_back():
            # An AppWrapper created before the operator sees the setting would run.
            created = tenant.create(b.wrapper("queueless", queue=None), dry_run=True)
            return created["spec"]["suspend"]

        wait_for(held_back, "the operator to see the setting")
        tenant.create(b.wrapper("queueless", queue=None))
        wait_for(lambda: admin(box, *explain).out.startswith("It names no queue"), "NoQueue")
        tenant.delete("appwrappers", "queueless")


def test_doctor_finds_missing_permissions(box):
    def without(resource):
        def change(rules):
            kept = ([r for r in rule["resources"] if r != resource] for rule in rules)
            return [rule | {"resources": r} for rule, r in zip(rules, kept, strict=True) if r]

        return change

    with (
        patched(box, "clusterroles", "kueue-manager-role", "/rules", without("appwrappers")),
        patched(box, "clusterroles", "appwrapper-kueue-role", "/rules", []),
    ):
        obey(box, finds(box, "KueueRBAC", "list appwrappers"))
        healthy(box)
    with patched(box, "clusterroles", "appwrapper-manager-role", "/rules", without("workloads")):
        finds(box, "OperatorRBAC", "create workloads")


def test_doctor_finds_another_controller_and_its_webhook(box):
    with existing(box, running("old", "example.com/project-codeflare/appwrapper:v1.2.1")):
        obey(box, finds(box, "AnotherController", "default/old"))
        healthy(box)
    theirs = box.client.get(*VALIDATING) | {"metadata": {"name": "codeflare-webhooks"}}
    with existing(box, theirs):
        finds(box, "AnotherWebhook", "codeflare-webhooks")


def test_doctor_finds_quota_that_is_held_with_no_pods(box, new_tenant):
    tenant = new_tenant(box)
    failing = b.job(pods=b.template("exit 1"), backoffLimit=0)
    tenant.create(b.wrapper("w", failing, retryPausePeriodDuration="1h"))
    found = finds(box, "QuotaWithoutPods", "It pauses before a retry", "--idle", "0")
    healthy(box)
    assert admin(box, *shlex.split(found["commands"][1])[2:]).code == 0
    assert "QuotaWithoutPods" not in admin(box, "doctor", "--idle", "0", "-o", "json").out


def test_doctor_finds_a_dead_operator_broken_webhooks_and_an_orphaned_workload(box, new_tenant):
    tenant = new_tenant(box)
    tenant.create(b.wrapper("w", b.job(parallelism=0)))
    wait_for(lambda: tenant.get("appwrappers", "w")["status"]["phase"] == "Running", "a start")
    secret = "secrets", "appwrapper-webhook-server-cert", "/data/tls.crt"
    with operator_stopped(box):
        finds(box, "OperatorDown", "no operator holds the Lease")
        finds(box, "WebhookUnreachable")
        with patched(box, *secret, certificate(days_old=400), SYSTEM):
            finds(box, "CertificateExpired")
            finds(box, "CertificateUntrusted")
        with patched(box, *secret, certificate(days_old=360), SYSTEM):
            finds(box, "CertificateExpiring")
        with patched(box, *VALIDATING, "/webhooks/0/clientConfig/caBundle", ""):
            finds(box, "CABundleMissing")
        with patched(box, *VALIDATING, "/webhooks", []):
            finds(box, "WebhookMissing")
            unblock = {"metadata": {"finalizers": None}}
            past_the_webhooks(lambda: tenant.patch("appwrappers", "w", unblock))
            tenant.delete("appwrappers", "w")
        obey(box, finds(box, "OrphanedWorkload", f"{tenant.name}/appwrapper-w-"))
        assert tenant.list("workloads") == []
    healthy(box)


def test_uninstall_keeps_jobs_running_and_then_a_takeover_is_previewed(box, new_tenant):
    tenant = new_tenant(box)
    parts = b.job(ttlSecondsAfterFinished=60, backoffLimit=0), b.pod(), b.indexed_pods(size=2)
    tenant.create(b.wrapper("w", *parts))

    def pods():
        found = tenant.list("pods", labels=keys.WRAPPER_LABEL, fields="status.phase=Running")
        return {p["metadata"]["uid"] for p in found if "deletionTimestamp" not in p["metadata"]}

    wait_for(lambda: len(pods()) == 4, "the pods")
    before = pods()
    refused = admin(box, "uninstall")
    assert (refused.code, refused.out) == (1, "")
    assert "holds the Lease" in refused.err
    assert VALIDATING[1] in refused.err

    box.operator.stop()
    manifests = run("manifests", "--no-crd", "--with", "pod-gangs", "--with", "secrets").out
    kubectl(box, "delete", "--ignore-not-found", "--wait=false", "-f", "-", stdin=manifests)
    gates = [{"name": "example.com/theirs"}, {"name": keys.POD_GROUP_GATE}]
    gated = b.pod("gated", b.template(labels=b.ours(podGroup="volcano"), schedulingGates=gates))
    past_the_webhooks(lambda: tenant.create(gated))
    past_the_webhooks(lambda: tenant.patch("appwrappers", "w", {}))
    past_the_webhooks(lambda: tenant.create(b.wrapper("probe"), dry_run=True))
    planned = admin(box, "uninstall", "--hand-over", "--dry-run").out
    done = admin(box, "uninstall", "--hand-over")
    assert (done.code, done.out) == (0, planned.replace("Would remove", "Removed"))

    for resource in ("appwrappers", "workloads", "jobs", "pods"):
        for found in tenant.list(resource):
            assert set(found["metadata"].get("finalizers", ())) <= {
                "batch.kubernetes.io/job-tracking"
            }
    assert tenant.get("pods", "gated")["spec"]["schedulingGates"] == gates[:1]
    for resource in (VALIDATING[0], "mutatingwebhookconfigurations"):
        assert not [c for c in box.client.list(resource) if "appwrapper" in c["metadata"]["name"]]
    assert pods() == before
    assert admin(box, "uninstall", "--hand-over").out == "No finalizer or gate of ours is left.\n"

    # With no operator installed, these are stored as another controller would have left them.
    tenant.create(b.wrapper("waves", b.job(parallelism=2, completions=8)))
    tenant.create(b.wrapper("nested", b.job(backoffLimit=0), b.wrapper("inner")))
    tenant.create(b.wrapper("under", b.job(parallelism=4, backoffLimit=0)))
    stored = {"name": "", "kind": "", "apiVersion": "", "podSets": [b.pod_set(replicas=3)]}
    tenant.patch_status("appwrappers", "under", {"componentStatus": [stored]})
    previewed = admin(box, "doctor", "--takeover", "-o", "json")
    assert previewed.code == 1
    assert {(d["name"], d["aspect"]) for d in previewed.json if d["namespace"] == tenant.name} == {
        ("waves", "failure handling"),
        ("nested", "acceptance"),
        ("under", "charge"),
        ("w", "failure handling"),
    }

    assert admin(box, "explain", "waves", "-n", tenant.name).out.startswith("The operator has not")

    tenant.delete("appwrappers", "w")
    wait_for(lambda: not pods() and not tenant.list("workloads"), "an ordinary deletion")
    box.client.delete("crd", CRD)
    finds(box, "CRDMissing")
    assert "no AppWrapper CRD" in admin(box, "list").err
    mcad = custom_resource_definition()
    mcad["spec"]["versions"][0]["name"] = "v1beta1"
    box.client.create(mcad)
    finds(box, "CRDIsMCAD")
