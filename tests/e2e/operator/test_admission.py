"""The AppWrapper webhooks' validation and defaulting, for a user with few permissions."""

import re

import pytest

from tests.builders import (
    A,
    K,
    component,
    deployment,
    indexed_pods,
    job,
    ours,
    pod,
    pod_set,
    pod_template,
    resource,
    service,
    template,
    wrapper,
)
from tests.e2e.harness import ApiError, wait_for

USER = "limited@example.com"
RBAC = "rbac.authorization.k8s.io"
FIRST = "spec.components[0].template"
SECRET_TEXT = "hunter2-is-not-base64!"


@pytest.fixture(autouse=True)
def _needs_webhooks(pytestconfig):
    if pytestconfig.getoption("--no-webhooks"):
        pytest.skip("tests the webhooks")


def allow(tenant, *resources, verb="create"):
    """Let USER use these resources, given as `plural.group`, and return USER's client."""
    user = tenant.as_user(USER)
    for plural, _, group in (name.partition(".") for name in resources):
        name = f"{verb}-{plural}-{group}".replace("*", "all")
        rule = {"apiGroups": [group], "resources": [plural], "verbs": [verb]}
        tenant.create(resource(f"{RBAC}/v1", "Role", name, rules=[rule]))
        role, subject = {"kind": "Role", "name": name}, {"kind": "User", "name": USER}
        tenant.create(resource(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[subject]))
        right = {"namespace": tenant.name, "verb": verb, "group": group, "resource": plural}
        review = {"spec": {"resourceAttributes": right}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        wait_for(lambda: user.request("POST", path, review)["status"]["allowed"])  # noqa: B023
    return user


@pytest.fixture
def user(tenant):
    """May wrap Jobs, Services, Secrets and PodTemplates, but no Pods or Deployments."""
    kinds = ("jobs.batch", "services", "secrets", "podtemplates")
    return allow(tenant, "appwrappers.workload.codeflare.dev", *kinds)


def refusal(request, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        request(*arguments, **options)
    assert "admission webhook" in raised.value.message
    return raised.value.message


def with_metadata(manifest, **fields):
    return manifest | {"metadata": manifest["metadata"] | fields}


def referring_job():
    bare = resource("batch/v1", "Job", "job", spec={})
    return wrapper("w", component(bare, pod_set(podTemplateRef="shape")))


OWNER = {"apiVersion": "v1", "kind": "Pod", "name": "other", "uid": "1"}
PRIORITY = resource("scheduling.k8s.io/v1", "PriorityClass", "top", value=1)
REFUSALS = {
    "a kind that the user may not create": (
        wrapper("w", deployment()),
        f"{FIRST}: user {USER} may not create deployments.apps",
        '{apiGroups: ["apps"], resources: ["deployments"], verbs: [create]}',
    ),
    "indexed pods without the right to create pods": (
        wrapper("w", indexed_pods()),
        "not create pods",
    ),
    "a PodTemplate that the user may not read": (referring_job(), "not get podtemplates/shape"),
    "a kind that the cluster lacks": (
        wrapper("w", job(), resource("example.com/v1", "Widget", "widget")),
        "may not create *.example.com",
    ),
    "a cluster-scoped component": (wrapper("w", job(), PRIORITY), "is cluster-scoped"),
    "another namespace": (
        wrapper("w", with_metadata(job(), namespace="kube-system")),
        f"{FIRST}.metadata.namespace",
    ),
    "a nested wrapper": (wrapper("w", job(), wrapper("inner")), "cannot hold another"),
    "a forged owner": (
        wrapper("w", with_metadata(job(), ownerReferences=[OWNER])),
        f"{FIRST}.metadata.ownerReferences",
    ),
    "a Role": (wrapper("w", job(), resource(f"{RBAC}/v1", "Role", "role")), "allowedRoleKinds"),
    "a path that leads nowhere": (
        wrapper("w", component(job(), pod_set("template.spec.nowhere"))),
        "spec.components[0].podSets[0].path",
    ),
    "a malformed annotation of ours": (wrapper("w", hold="maybe"), f"[{A}hold]"),
    "a typo in the pod spec": (
        wrapper("w", job(pods=template(nodeSelecter={}))),
        "did you mean nodeSelector?",
    ),
    "a typo that only a dry run finds": (
        wrapper("w", job(paralelism=2)),
        f"{FIRST}.spec.paralelism: Job has no such field",
    ),
    "a value that only a dry run refuses": (
        wrapper("w", job(pods=template(restartPolicy="Always"))),
        f"{FIRST}.spec.template.spec.restartPolicy: the API server refuses this",
    ),
    "too many components": (
        wrapper("w", job(), *(service(f"s{i}") for i in range(256))),
        "more than the limit of 256",
    ),
    "several faults at once": (
        wrapper("w", deployment(), with_metadata(job(), namespace="other"), hold="maybe"),
        "3 errors",
    ),
}


def test_each_refusal_names_its_cause(user):
    for case, (manifest, *expected) in REFUSALS.items():
        message = refusal(user.create, manifest, dry_run=True)
        assert all(words in message for words in expected), f"{case}: {message}"


def test_a_valid_wrapper_is_suspended_labelled_with_its_user_and_loses_forged_pod_set_infos(user):
    manifest = wrapper("w", job(), service(), labels={"workload.codeflare.dev/user": "admin"})
    manifest["spec"]["suspend"] = False
    manifest["spec"]["components"][0]["podSetInfos"] = [{"nodeSelector": {"pool": "best"}}]

    stored = user.create(manifest, dry_run=True)

    assert stored["spec"]["suspend"] is True
    assert stored["metadata"]["labels"]["workload.codeflare.dev/user"] == "limited_example.com"
    assert "podSetInfos" not in stored["spec"]["components"][0]
    [dropped] = user.warnings
    assert "podSetInfos: this was dropped" in dropped


def test_a_default_queue_counts_from_the_moment_that_it_exists(tenant):
    unqueued = tenant.create(wrapper(queue=None), dry_run=True)
    assert not unqueued["spec"].get("suspend")
    assert any("no queue is named" in warning for warning in tenant.warnings)

    spec = {"clusterQueue": tenant.name}
    tenant.create(resource(f"{K}v1beta2", "LocalQueue", "default", spec=spec))
    queued = tenant.create(wrapper(queue=None), dry_run=True)

    assert queued["metadata"]["labels"][K + "queue-name"] == "default"
    assert queued["spec"]["suspend"] is True
    assert tenant.warnings == []


def test_a_problem_that_may_be_fixed_before_admission_only_warns(tenant, user, kueue_mode):
    allow(tenant, "*.example.com", "pods")
    allow(tenant, "podtemplates", verb="get")
    tenant.create(service())
    cases = {
        "has no LocalQueue nowhere": wrapper(queue="nowhere"),
        "has no Widget": wrapper("w", job(), resource("example.com/v1", "Widget", "widget")),
        "PodTemplate shape does not exist": referring_job(),
        "Service service exists already": wrapper("w", job(), service()),
        "no PriorityClass with name": wrapper("w", pod(pods=template(priorityClassName="later"))),
        "did you mean retryLimit?": wrapper(retryLimt=1),
    }
    if kueue_mode == "builtin":
        del cases["PodTemplate shape does not exist"]
    for expected, manifest in cases.items():
        user.create(manifest, dry_run=True)
        assert any(expected in warning for warning in user.warnings), user.warnings


def test_a_missing_volcano_queue_warns(tenant, needs):
    needs("queues.scheduling.volcano.sh")
    tenant.create(wrapper(podGroup="volcano", podGroupQueue="nowhere"), dry_run=True)
    assert any("Volcano queue nowhere does not exist" in warning for warning in tenant.warnings)


@pytest.mark.only_in("external", "builtin mode refuses podTemplateRef")
def test_a_referenced_template_is_checked_once_the_user_may_read_it(tenant, user):
    tenant.create(pod_template("shape", template(restartPolicy="Always")))
    assert "restartPolicy" not in refusal(user.create, referring_job(), dry_run=True)

    allow(tenant, "podtemplates", verb="get")

    assert "restartPolicy" in refusal(user.create, referring_job(), dry_run=True)


def test_an_indexed_pod_gets_a_dry_run_of_its_own(tenant):
    # A PodTemplate may hold such an image, and a Pod may not.
    pods = template()
    pods["spec"]["containers"][0]["image"] = " busybox"
    message = refusal(tenant.create, wrapper("w", indexed_pods(pods=pods)), dry_run=True)
    assert f"{FIRST}.template.spec.containers[0].image" in message


def test_a_dry_run_tells_nothing_to_one_who_lacks_the_right(tenant, user):
    tenant.create(deployment(replicas=0))
    message = refusal(user.create, wrapper("w", deployment(), job(paralelism=1)), dry_run=True)
    assert "paralelism" not in message
    assert not any("exists already" in warning for warning in user.warnings)


def test_a_kind_that_the_operator_may_not_manage_names_the_missing_rule(tenant):
    account = resource("v1", "ServiceAccount", "runner")
    message = refusal(tenant.create, wrapper("w", job(), account), dry_run=True)
    assert 'resources: ["serviceaccounts"], verbs: [get, list, watch, create, delete]' in message


def test_a_refusal_never_quotes_a_secret(user, sandbox):
    secret = resource("v1", "Secret", "token", data={"password": SECRET_TEXT})
    message = refusal(user.create, wrapper("w", job(), secret), dry_run=True)
    assert "spec.components[1].template: the API server cannot read this" in message
    assert SECRET_TEXT not in message + sandbox.operator.log.read_text()


def test_updates_may_change_policy_and_nothing_that_decides_quota(tenant, kueue_mode):
    tenant.create(wrapper("w", queue="nowhere"))
    user = allow(tenant, "appwrappers.workload.codeflare.dev", verb="patch")

    def change(patch):
        return user.patch("appwrappers", "w", patch, dry_run=True)

    larger = [{"op": "add", "path": "/spec/components/0/template/spec/parallelism", "value": 9}]
    assert f"{FIRST}.spec.parallelism: this cannot change" in refusal(change, larger)
    assert "podGroup]" in refusal(change, {"metadata": {"annotations": ours(podGroup="volcano")}})
    unsigned = {"metadata": {"labels": {"workload.codeflare.dev/user": None}}}
    assert "who created" in refusal(change, unsigned)
    escape = {"metadata": {"labels": {K + "queue-name": None}}, "spec": {"suspend": False}}
    # In builtin mode Kueue's webhook refuses it too, and either answer may come first.
    either = f"only while the AppWrapper is suspended{'|immutable' * (kueue_mode == 'builtin')}"
    assert re.search(either, refusal(change, escape))

    labels = {K + "queue-name": tenant.queue, K + "priority-class": "high"}
    changed = change({"metadata": {"labels": labels, "annotations": ours(retryLimit=9)}})
    assert changed["metadata"]["annotations"][A + "retryLimit"] == "9"
    assert user.warnings == []


def test_the_queue_label_stays_where_there_is_a_default_queue(tenant, kueue_mode):
    tenant.create(wrapper("w", queue="nowhere"))
    spec = {"clusterQueue": tenant.name}
    tenant.create(resource(f"{K}v1beta2", "LocalQueue", "default", spec=spec))
    removal = {"metadata": {"labels": {K + "queue-name": None}}}
    either = f"cannot be removed{'|must not be empty' * (kueue_mode == 'builtin')}"
    assert re.search(either, refusal(tenant.patch, "appwrappers", "w", removal))
