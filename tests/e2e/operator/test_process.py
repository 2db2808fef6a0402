"""The operator as a process: its config, metrics, certificates and failover.

These tests share one private sandbox, and each starts the replicas that it needs.
"""

import base64
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from kueue_appwrapper.install import kustomize
from kueue_appwrapper.install.render import config_tree
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from kueue_appwrapper.sandbox.deploy import WEBHOOK_KINDS
from tests.builders import A, K, job, ours, resource, template, wrapper
from tests.e2e.harness import ApiError, Recorder, wait_for
from tests.e2e.harness.endpoints import get, scrape

pytestmark = pytest.mark.xdist_group("operator-process")

LEASE = "f134c674.codeflare.dev"
SECRET = "appwrapper-webhook-server-cert"
HOST = f"appwrapper-webhook-service.{NAMESPACE}.svc"
VALIDATING = ("validatingwebhookconfigurations", "appwrapper-validating-webhook-configuration")
KUEUE_CONFIG = ("configmaps", "kueue-manager-config")


@pytest.fixture(scope="module")
def idle_sandbox(module_sandbox):
    return module_sandbox(operator=False, addons=("coscheduling",))


@pytest.fixture
def box(idle_sandbox):
    yield idle_sandbox
    for name in ("operator", "second"):
        idle_sandbox.process(name).kill()
        idle_sandbox.process(name).log.unlink(missing_ok=True)
    idle_sandbox.client.delete("leases", LEASE, NAMESPACE, missing_ok=True)


def token_of(box, namespace, account):
    path = box.client.path("serviceaccounts", account, namespace)
    return box.client.request("POST", f"{path}/token", {"spec": {}})["status"]["token"]


def messages(process):
    return [json.loads(line)["message"] for line in process.log.read_text().splitlines()]


def exit_code(process):
    wait_for(lambda: process.pid is None, f"{process.name} to exit")
    return process.stop()


def holder(box):
    return box.client.get("leases", LEASE, NAMESPACE)["spec"]["holderIdentity"]


def accepted(client, manifest):
    """False while the API server has not taken in a change of the webhooks' configuration."""
    try:
        return client.create(manifest, dry_run=True)
    except ApiError as error:
        assert "webhook" in error.message  # noqa: PT017
        return False


def phases(tenant):
    return [w.get("status", {}).get("phase") for w in tenant.list("appwrappers")]


def service_monitors_token(box):
    """Install the monitoring overlay's account, and read its token as Prometheus would."""
    folder = config_tree() / "overlays" / "monitoring"
    for each in kustomize.load(folder / "scraper.yaml"):
        box.client.within("appwrapper-system").create(each)
    [monitor] = kustomize.load(folder / "service-monitor.yaml")
    wanted = monitor["spec"]["endpoints"][0]["authorization"]["credentials"]
    secrets = box.client.within(monitor["metadata"]["namespace"])
    data = wait_for(lambda: secrets.get("secrets", wanted["name"]).get("data"))
    return base64.b64decode(data[wanted["key"]]).decode()


def test_metrics_need_a_token_that_may_read_them(box, new_tenant):
    box.start_operator()
    tenant = new_tenant(box)
    token = token_of(box, tenant.name, "default")
    wait_for(lambda: accepted(tenant, wrapper()))

    def status(offered):
        return get(box, "operator-metrics", "/metrics", offered, secure=True)[0]

    assert [status(None), status("made-up"), status(token)] == [401, 401, 403]
    token = service_monitors_token(box)
    wait_for(lambda: status(token) == 200)

    text = get(box, "operator-metrics", "/metrics", token, secure=True)[1]
    assert "controller_runtime_reconcile_total" in text
    assert 'appwrapper_webhook_duration_seconds_count{result="allowed",webhook="validate"}' in text
    assert 'appwrapper_watch_age_seconds{resource="appwrappers.workload.codeflare.dev"}' in text
    assert 'appwrapper_api_errors_total{code="404",method="GET"}' in text
    assert get(box, "operator-webhook", "/elsewhere", secure=True)[0] == 404
    assert get(box, "operator-health", "/healthz")[0] == 200
    assert box.operator.stop() == 0


def test_upstreams_config_map_is_used_as_it_is(box, new_tenant, request):
    settings = {
        "appwrapper": {
            "defaultQueueName": "from-upstream",
            "faultTolerance": {"admissionGracePeriod": 60_000_000_000},
            "enableKueueIntegrations": True,
        },
        "controllerManager": {"leaderElection": True},
    }
    name, system = "appwrapper-operator-config", box.client.within(NAMESPACE)
    system.create(resource("v1", "ConfigMap", name, data={"any-name": yaml.safe_dump(settings)}))
    request.addfinalizer(lambda: system.delete("configmaps", name))
    box.start_operator()

    tenant = new_tenant(box)
    stored = wait_for(lambda: accepted(tenant, wrapper(queue=None)))

    assert stored["metadata"]["labels"][K + "queue-name"] == "from-upstream"
    assert holder(box)
    assert any("enableKueueIntegrations: unknown key" in m for m in messages(box.operator))


def test_auto_refuses_to_guess_and_an_explicit_mode_needs_no_config_map(box):
    unreadable = {"configMap": "not-ours-to-read"}
    box.start_operator(config={"kueue": unreadable}, wait=False)
    assert exit_code(box.operator) == 1
    assert "set kueue.mode to external or builtin" in messages(box.operator)[-1]

    box.start_operator("--no-webhooks", config={"kueue": unreadable | {"mode": "external"}})
    assert any("has the operator's rights" in message for message in messages(box.operator))
    assert "appwrapper_kueue_mode_mismatch 0.0" in scrape(box)


def test_a_change_of_kueues_mode_raises_the_alarm(box):
    box.start_operator()
    kueue = box.client.within("kueue-system")
    before = kueue.get(*KUEUE_CONFIG)["data"]
    builtin = {"integrations": {"frameworks": ["workload.codeflare.dev/appwrapper"]}}
    kueue.patch(*KUEUE_CONFIG, {"data": dict.fromkeys(before, yaml.safe_dump(builtin))})
    try:
        wait_for(lambda: "appwrapper_kueue_mode_mismatch 1.0" in scrape(box))
        assert any("no AppWrapper will start" in message for message in messages(box.operator))
    finally:
        kueue.patch(*KUEUE_CONFIG, {"data": before})
    wait_for(lambda: "appwrapper_kueue_mode_mismatch 0.0" in scrape(box))


def bundle(box):
    encoded = box.client.get(*VALIDATING)["webhooks"][0]["clientConfig"]["caBundle"]
    return base64.b64decode(encoded).decode()


def presented(box, replica, trusted):
    """The certificate of a new connection, checked as the API server checks it."""
    tls = ssl.create_default_context(cadata=trusted)
    with (
        socket.create_connection(("127.0.0.1", box.port(f"{replica}-webhook")), 30) as link,
        tls.wrap_socket(link, server_hostname=HOST) as secured,
    ):
        return ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True))


def test_two_replicas_rotate_the_ca_with_no_request_failing(box, new_tenant):
    replicas = [
        box.start_operator("--leader-elect", name=n, wait=False) for n in ("operator", "second")
    ]
    for replica in replicas:
        replica.wait_ready()
    tenant, done = new_tenant(box), threading.Event()
    wait_for(lambda: accepted(tenant, wrapper()))
    old_bundle = bundle(box)
    old = presented(box, "operator", old_bundle)

    def keep_submitting():
        while not done.wait(0.1):
            tenant.create(wrapper(), dry_run=True)

    def both_switched():
        stored = box.client.get("secrets", SECRET, NAMESPACE)["data"]["tls.crt"]
        seen = {presented(box, replica.name, bundle(box)) for replica in replicas}
        return seen == {base64.b64decode(stored).decode()} != {old}

    with ThreadPoolExecutor() as pool:
        submitting = pool.submit(keep_submitting)
        try:
            box.client.patch("secrets", SECRET, {"data": None}, NAMESPACE)
            wait_for(both_switched, "both replicas to present the new certificate")
        finally:
            done.set()
        submitting.result()
    assert old_bundle in bundle(box)

    # Manifests that are replaced, not applied, lose their bundle.
    box.client.patch(*VALIDATING, [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
    assert presented(box, "second", wait_for(lambda: bundle(box))) != old


def test_sigterm_hands_over_at_once_and_a_lost_lease_ends_the_leader(box, request):
    box.start_operator("--leader-elect")
    second = box.start_operator("--leader-elect", name="second")
    first, leases = holder(box), Recorder(box.client.within(NAMESPACE), "leases")
    request.addfinalizer(leases.close)

    assert box.operator.stop() == 0

    def taken_over():
        if get(box, "second-health", "/readyz")[0] != 200:
            raise RuntimeError("the new leader dropped out of the webhook Service")
        return holder(box) not in ("", first)

    wait_for(taken_over)
    leases.wait(where=lambda lease: lease["spec"]["holderIdentity"] == "")
    assert get(box, "second-health", "/readyz")[0] == 200

    box.client.patch("leases", LEASE, {"spec": {"holderIdentity": "another"}}, NAMESPACE)
    assert exit_code(second) == 1
    assert "the Lease is lost" in messages(second)[-1]
    assert holder(box) == "another"


def test_nothing_is_created_twice_when_the_leader_is_killed_while_wrappers_start(box, new_tenant):
    box.start_operator("--leader-elect", name="second")
    box.start_operator("--leader-elect")
    tenant = new_tenant(box)
    tenant.set_quota(cpu=0)
    jobs, workloads = tenant.record("jobs"), tenant.record("workloads")
    unnamed = job(pods=template(cpu="10m")) | {"metadata": {"generateName": "part-"}}
    wait_for(lambda: accepted(tenant, wrapper()))
    for index in range(6):
        tenant.create(wrapper(f"w{index}", *[unnamed] * 4))
    workloads.wait("ADDED", count=6)

    with ThreadPoolExecutor() as pool:
        pool.submit(tenant.set_quota, cpu=1)
        jobs.wait("ADDED")
        box.process("second").kill()
    tenant.create(wrapper("late", job("late", template(cpu="10m"))))

    wait_for(lambda: phases(tenant) == ["Running"] * 7, "the standby to finish the work")
    jobs.wait("ADDED", count=25)
    assert len(tenant.list("jobs")) == len(jobs.matching("ADDED")) == 25
    assert len(tenant.list("workloads")) == len(workloads.matching("ADDED")) == 7
    assert jobs.matching("DELETED") == workloads.matching("DELETED") == []


def test_a_wrapper_near_etcds_limit_can_be_updated_and_deleted(box, new_tenant):
    box.start_operator()
    tenant = new_tenant(box)
    halves = (resource("v1", "ConfigMap", name, data={"a": "x" * 770_000}) for name in "ab")
    huge = wrapper("huge", job(), *halves)
    box.client.delete(*VALIDATING)
    try:
        wait_for(lambda: accepted(tenant, huge))
        tenant.create(huge)
    finally:
        box.route_webhooks("operator")
    wait_for(lambda: not accepted(tenant, wrapper(hold="maybe")) and accepted(tenant, wrapper()))
    with pytest.raises(ApiError, match="more than the limit"):
        tenant.create(huge | {"metadata": {"name": "another"}})
    wait_for(lambda: phases(tenant) == ["Running"])

    changed = tenant.patch("appwrappers", "huge", {"metadata": {"annotations": ours(retryLimit=1)}})
    assert changed["metadata"]["annotations"][A + "retryLimit"] == "1"
    # The garbage collector's removal of its own finalizer passes through the webhook.
    tenant.delete("appwrappers", "huge", propagation="Foreground")
    wait_for(lambda: phases(tenant) == [])


def test_pod_gangs_run_alone_without_kueue_or_the_crd(box):
    """The last test here, because it takes the sandbox apart."""
    cluster = box.client
    box.process("kueue").kill()
    for kind in WEBHOOK_KINDS:
        for name in (found["metadata"]["name"] for found in cluster.list(kind)):
            if "pod-gang" not in name:
                cluster.delete(kind, name)
    cluster.delete(*KUEUE_CONFIG, "kueue-system")
    for plural in ("appwrappers.workload.codeflare.dev", "workloads.kueue.x-k8s.io"):
        for found in cluster.within(None).list(plural):
            name, namespace = found["metadata"]["name"], found["metadata"]["namespace"]
            cluster.patch(plural, name, {"metadata": {"finalizers": None}}, namespace)
        cluster.delete("customresourcedefinitions", plural)
        wait_for(lambda: not cluster.find("customresourcedefinitions", plural))  # noqa: B023

    box.start_operator("--controllers=pod-gangs")
    members = template("exit 0", "10m", labels={A + "podGroup": "coscheduling"})
    cluster.create(job(pods=members, parallelism=2, completions=2))

    wait_for(lambda: cluster.get("jobs", "job")["status"]["succeeded"] == 2)
    assert len(cluster.list("podgroups.scheduling.x-k8s.io")) == 1
    assert {json.loads(line)["level"] for line in box.operator.tail(100).splitlines()} == {"info"}
