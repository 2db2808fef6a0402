"""The admin's limits, and each way round them that a member of a team has."""

import pytest
import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.files.config import CONFIG_MAP
from tests.builders import K, component, deployment, job, ours, resource, template, wrapper
from tests.e2e.harness import (
    TERMINATION_SECONDS,
    ApiError,
    on_bare_sandbox,
    wait_for,
)
from tests.e2e.harness.commands import run
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready, running_pods, set_annotations, until, waits

PRIORITY = K + "priority-class"
IGNORES_SIGTERM = template(
    annotations={TERMINATION_SECONDS: "3600"}, terminationGracePeriodSeconds=86400
)


def limit(tenant, plural="clusterqueues", **values):
    name = tenant.name if plural == "clusterqueues" else tenant.queue
    steps.annotate(tenant, plural, name, ours(**values))


def has_limit(tenant, name, seconds):
    __tracebackhide__ = True
    return until(tenant, name, lambda w: w["status"].get("timeLimitSeconds") == seconds, "limit")


def timed_out(tenant, name):
    __tracebackhide__ = True
    steps.says(tenant, name, "Unhealthy", "TimeLimit")
    return in_phase(tenant, name, "Failed")["status"]


def short_queue(tenant, maximum):
    queue = steps.kueue("LocalQueue", "short", spec={"clusterQueue": tenant.name})
    queue["metadata"]["annotations"] = ours(maxTimeLimit=maximum)
    tenant.create(queue)


@pytest.fixture
def vetted(tenant, pytestconfig):
    if pytestconfig.getoption("--no-webhooks"):
        pytest.skip("tests the webhooks")
    return tenant


def test_a_request_above_the_lower_maximum_is_refused_however_it_comes(vetted, cli):
    limit(vetted, maxTimeLimit="2h", defaultTimeLimit="30m")
    short_queue(vetted, "1h")
    submit = "submit", "--image", "i", "--queue", "short"

    refused = cli(*submit, "--time", "90m", "--array", "0-3", "--", "true")
    assert refused.code
    assert "maxTimeLimit of LocalQueue short, which is 1h" in refused.err
    assert not vetted.list("appwrappers")
    given = cli(*submit, "--name", "given", "--", "sleep", "infinity")
    assert "time limit of 30m, and allows up to 1h" in given.err
    has_limit(vetted, "given", 1800)
    assert " 30m " in cli("list").out
    assert "Its time limit is 30m" in cli("explain", "given").out

    vetted.create(wrapper("w", timeLimit="90m", hold="true"))
    waits(vetted, "w", "Held", "")
    for edit in (
        {"annotations": ours(timeLimit="3h")},
        {"annotations": ours(timeLimit="3h", rerun="1")},
        {"labels": {K + "queue-name": "short"}},
    ):
        with pytest.raises(ApiError, match="above the maxTimeLimit"):
            vetted.patch("aw", "w", {"metadata": edit})


def test_no_hold_or_change_of_queue_renews_the_time(either_tenant):
    t = either_tenant
    limit(t, "localqueues", maxTimeLimit="1h")
    short_queue(t, "3s")
    t.create(wrapper("w"))
    ready(t, "w")
    set_annotations(t, "w", hold="true")
    waits(t, "w", "Held", "")
    used = until(t, "w", lambda w: w["spec"]["suspend"])["status"].get("secondsRun", 0)

    steps.label(t, "w", {K + "queue-name": "short"})
    has_limit(t, "w", used + 3)
    set_annotations(t, "w", hold="false")

    status = timed_out(t, "w")
    assert (status["timeLimitSeconds"], len(status["attempts"])) == (used + 3, 2)


def test_work_in_a_helper_ends_at_the_maximum(tenant):
    limit(tenant, maxTimeLimit="1s")
    gated = job("main", template(schedulingGates=[{"name": "example.com/never"}]))
    helper = component(deployment("work"), completion="ignore")
    tenant.create(wrapper("w", gated, helper, warmupGracePeriodDuration="24h"))

    assert "maxTimeLimit of 1s" in timed_out(tenant, "w")["attempts"][-1]["message"]


def test_a_member_gets_no_long_grace_period_under_a_maximum(vetted):
    role = {"kind": "ClusterRole", "name": "appwrapper-team-role"}
    binding = {"roleRef": role, "subjects": [{"kind": "User", "name": "ann"}]}
    vetted.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "members", **binding))
    limit(vetted, maxTimeLimit="4m")
    slow = job("slow", IGNORES_SIGTERM)

    vetted.create(wrapper("w", slow, forcefulDeletionGracePeriodDuration="24h"))

    assert any("30s to stop" in text for text in vetted.warnings)
    (pod,) = running_pods(vetted, "w", 1)
    assert pod["spec"]["terminationGracePeriodSeconds"] == 30
    ann, path = vetted.as_user("ann"), vetted.path("pods", steps.name_of(pod))
    wait_for(lambda: ann.request("DELETE", path, {"dryRun": ["All"]}))
    with pytest.raises(ApiError, match="at most --grace-period=30"):
        ann.request("DELETE", path, {"gracePeriodSeconds": 86400})
    vetted.request("DELETE", path, {"gracePeriodSeconds": 86400, "dryRun": ["All"]})


def test_a_later_limit_spares_what_runs_and_a_malformed_one_stops_nothing(tenant, cli, cluster):
    tenant.create(wrapper("old"))
    ready(tenant, "old")

    limit(tenant, maxTimeLimit="1s", defaultTimeLimit="2 days")
    steps.warns(tenant, "old", "now gives it a time limit of 1s")
    tenant.create(wrapper("new", job("new")))
    timed_out(tenant, "new")

    assert len(ready(tenant, "old")["status"]["attempts"]) == 1
    of_the_queue = steps.event(cluster.within("default"), tenant.name, "MalformedLimit")
    assert "'2 days', which is ignored" in of_the_queue["message"]
    flags = "--kubeconfig", cli.flags[1]
    results = run("doctor", *flags, "-o", "json").json["results"]
    found = {each["code"] for each in results if tenant.name in each["message"]}
    assert found == {"MalformedLimit", "AdmittedBeforeLimit"}
    steps.preempt(tenant, cpu=16)
    assert len(timed_out(tenant, "old")["attempts"]) == 2


def test_a_long_retry_pause_gives_its_quota_to_one_that_waits(tenant):
    tenant.set_quota(cpu=1)
    failing = job("a", template("exit 1"), backoffLimit=0)
    tenant.create(wrapper("w", failing, retryLimit=1, retryPausePeriodDuration="24h"))
    steps.says(tenant, "w", "ResourcesDeployed", "Resetting")

    tenant.create(wrapper("next", job("b")))

    ready(tenant, "next")
    waits(tenant, "w", "RetryPause", "gave its quota back")
    set_annotations(tenant, "w", retryPausePeriodDuration="0s")
    waits(tenant, "w")
    tenant.delete("aw", "next")
    status = in_phase(tenant, "w", "Failed")["status"]
    assert (status["resettingCount"], len(status["attempts"])) == (1, 2)


def test_a_forbidden_priority_class_is_refused_by_label_and_in_a_template(vetted, cluster, request):
    low, high = vetted.priority_class(10), vetted.priority_class(1000)
    vetted.create(wrapper("w", labels={PRIORITY: low}))

    # Other tests share this operator, so the config is about this namespace alone.
    config = {"appwrapper": {"limits": {"priorityClasses": {vetted.name: [low]}}}}
    system = cluster.within(keys.USUAL_NAMESPACE)
    system.create(
        resource("v1", "ConfigMap", CONFIG_MAP, data={"config.yaml": yaml.safe_dump(config)})
    )
    request.addfinalizer(lambda: system.delete("configmaps", CONFIG_MAP))

    until(vetted, "w", lambda w: w["status"]["priorityClass"] == low)
    critical = job("x", template(priorityClassName="system-cluster-critical"))
    for attempt in (
        lambda: vetted.create(wrapper("x", job("x"), labels={PRIORITY: high})),
        lambda: vetted.create(wrapper("x", critical, labels={PRIORITY: low})),
        lambda: steps.label(vetted, "w", {PRIORITY: high}),
    ):
        with pytest.raises(ApiError, match=f"may not use priority class .*: use {low}"):
            attempt()


@on_bare_sandbox
def test_the_limits_hold_without_the_webhooks(bare_tenant, reconfigure):
    t = bare_tenant
    low, high = t.priority_class(10), t.priority_class(1000)
    caps = {"retryLimit": 1, "retryPause": "0s", "terminationGracePeriod": "1s"}
    caps |= {"deleteAfterSuccess": "0s", "deleteAfterFailure": "3s"}
    reconfigure(limits=caps | {"priorityClasses": {t.name: [low]}})
    limit(t, maxTimeLimit="1h")
    keep = dict.fromkeys(("deleteAfterSuccessDuration", "deleteAfterFailureDuration"), "87600h")
    greedy = keep | {"retryLimit": 1000000, "retryPausePeriodDuration": "24h"}
    changes = t.record("appwrappers")

    t.create(wrapper("fails", job("a", template("exit 1"), backoffLimit=0), **greedy))
    t.create(wrapper("succeeds", job("b", template("exit 0")), **keep))
    by_kueue = {K + "max-exec-time-seconds": "2"}
    t.create(wrapper("stopped", job("c", IGNORES_SIGTERM), labels=by_kueue, **keep))
    t.create(wrapper("long", job("d"), timeLimit="2h"))
    t.create(wrapper("urgent", job("e"), labels={PRIORITY: high}))
    t.create(wrapper("edited", job("f"), labels={PRIORITY: low}))

    waits(t, "long", "AboveTimeLimit", "which is 1h")
    waits(t, "urgent", "PriorityClassNotAllowed", high)
    ready(t, "edited")
    steps.label(t, "edited", {PRIORITY: high})
    set_annotations(t, "edited", timeLimit="99h")
    edited = steps.warns(t, "edited", "its time limit is 1h")
    assert edited["status"]["timeLimitSeconds"] == 3600
    until(t, "edited", lambda w: w["metadata"]["labels"][PRIORITY] == low)
    wait_for(lambda: steps.workload(t, "edited")["spec"]["priority"] == 10)
    wait_for(lambda: {steps.name_of(w) for w in t.list("aw")} == {"long", "urgent", "edited"})
    ends = [c.object["status"] for c in changes.changes if steps.phase(c.object) == "Failed"]
    assert {status["resettingCount"] for status in ends} == {1}
    assert len(t.list("pods")) == 1
    set_annotations(t, "long", timeLimit="1h")
    ready(t, "long")
