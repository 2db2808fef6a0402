"""A run, a name and a clock mean one thing: reruns, names used again, and time limits."""

import json
import time

import pytest

from kueue_appwrapper.k8s.times import parse_time
from tests.builders import A, K, component, job, pod_set, pod_template, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, condition, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, waits
from tests.e2e.wrappers.test_dependencies import element, named

SUBMIT = ("submit", "--image", "busybox", "--queue", "user-queue", "--cpus", "1")


def finish(tenant, name):
    end(tenant, running_pods(tenant, name, 1)[0])
    return in_phase(tenant, name, "Succeeded")


def names(tenant):
    return sorted(map(name_of, tenant.list("aw")))


def test_a_pipeline_that_is_run_again_keeps_its_order(tenant, cli):
    tenant.create(named("prepare"))
    tenant.create(named("report", after="prepare"))
    finish(tenant, "prepare")
    finish(tenant, "report")

    assert cli("rerun", "prepare").code == cli("rerun", "report").code == 0

    ready(tenant, "prepare", attempt=2)
    waits(tenant, "report", "AwaitingDependency", "prepare")
    finish(tenant, "prepare")
    ready(tenant, "report", attempt=2)


@pytest.mark.only_in("external", "builtin mode refuses podTemplateRef")
def test_a_rerun_reads_its_pod_template_again_and_is_charged_for_it(tenant, cli):
    bare = job(backoffLimit=0)
    del bare["spec"]["template"]
    tenant.create(pod_template("shape", template("exit 1")))
    tenant.create(wrapper("w", component(bare, pod_set(podTemplateRef="shape")), retryLimit=0))
    in_phase(tenant, "w", "Failed")

    tenant.patch("podtemplates", "shape", {"template": template(cpu="9999")})
    assert cli("rerun", "w").code == 0
    cli.explained("w", "NeverFits")
    tenant.patch("podtemplates", "shape", {"template": template(cpu="2")})
    assert cli("rerun", "w").code == 0

    (running,) = running_pods(tenant, "w", 1)
    (granted,) = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert running["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2"}
    assert granted["resourceUsage"] == {"cpu": "2"}


def test_a_rerun_of_a_waiting_wrapper_gets_all_of_kueues_execution_time_again(tenant, cli):
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("w", labels={K + "max-exec-time-seconds": "3600"}))
    ready(tenant, "w")
    admitted = condition(steps.workload(tenant, "w"), "Admitted")["lastTransitionTime"]
    wait_for(lambda: time.time() > parse_time(admitted) + 1)
    steps.preempt(tenant, 1)
    wait_for(lambda: steps.workload(tenant, "w")["status"]["accumulatedPastExecutionTimeSeconds"])

    wait_for(lambda: cli("rerun", "w", "--image", "newer").code == 0)
    tenant.delete("aw", "urgent")

    ready(tenant, "w", attempt=2)
    assert "accumulatedPastExecutionTimeSeconds" not in steps.workload(tenant, "w")["status"]


def test_an_array_that_is_submitted_again_while_the_old_one_stops_is_whole(tenant, cli):
    tenant.set_quota(cpu=2)
    slow = job("s", template(annotations={TERMINATION_SECONDS: "2"}))
    words = ("submit", "--queue", "user-queue", "--array", "0-3", "-f", "-")
    assert cli(*words, stdin=json.dumps(slow)).code == 0
    wait_for(lambda: len(tenant.list("pods", fields="status.phase=Running")) == 2)
    old = steps.uids(tenant.list("aw"))

    assert cli("cancel", "s").code == cli(*words, stdin=json.dumps(slow)).code == 0

    assert len(steps.uids(tenant.list("aw")) - old) == 4


def test_no_name_hides_another(tenant, cli):
    tenant.set_quota(cpu=0)
    assert cli(*SUBMIT, "--name", "lr-1", "--array", "0-1", "--", "true").code == 0
    refused = cli(*SUBMIT, "--name", "lr", "--array", "0-1", "--", "true")
    assert "lr-1 would have the name of an array" in refused.err

    tenant.create(named("lr-1", labels={A + "array": "lr"}))
    tenant.create(named("lr"))
    assert "say appwrapper/lr or array/lr" in cli("cancel", "lr").err
    assert cli("cancel", "lr-1").out == "Array lr-1 is cancelled\n"
    assert cli("cancel", "appwrapper/lr").out == "AppWrapper lr is cancelled\n"

    wait_for(lambda: names(tenant) == ["lr-1"])


def test_a_dependency_that_is_deleted_as_it_succeeds_is_met_for_every_element(tenant):
    wrappers = tenant.record("aw")
    tenant.create(named("prepare"))
    for index in range(30):
        settings = {"arrayIndex": index, "arraySize": 30, "arrayLimit": 1, "after": "prepare"}
        tenant.create(named(f"s-{index}", labels={A + "array": "s"}, **settings))

    end(tenant, running_pods(tenant, "prepare", 1)[0])
    wrappers.wait(name="prepare", where=lambda w: steps.phase(w) == "Succeeded")
    tenant.delete("aw", "prepare")

    wait_for(
        lambda: [w["status"]["dependenciesMet"] for w in tenant.list("aw")] == [["prepare"]] * 30
    )
    ready(tenant, "s-0")


def test_deleted_elements_count_by_how_they_ended(tenant, cli):
    for index in range(3):
        tenant.create(element(index, 3, 1, "serve"))
    tenant.create(named("report", after="sweep"))
    tenant.create(named("tidy", afterAny="sweep"))
    finish(tenant, "sweep-0")
    wait_for(lambda: tenant.get("aw", "sweep-2")["metadata"]["finalizers"])

    assert cli("cancel", "sweep-0", "sweep-2").code == 0

    advice = cli.explained("report", "Failed", "its element sweep-2 was cancelled")["advice"]
    assert "Submit that one again" in advice
    wait_for(lambda: names(tenant) == ["report", "sweep-1", "tidy"])
    waits(tenant, "tidy", "AwaitingDependency", "sweep to end")
    finish(tenant, "sweep-1")
    ready(tenant, "tidy")


@on_bare_sandbox
def test_an_outage_changes_no_clock_and_loses_no_end(bare_sandbox, bare_tenant):
    t, limit = bare_tenant, 8
    failing = job("failing", template("sleep 3; exit 1"), backoffLimit=0)
    t.create(named("prepare"))
    t.create(named("report", after="prepare"))
    t.create(named("held", hold="true"))
    t.create(named("tidy", afterAny="held"))
    # Its pod can start only during the outage.
    gated = template(schedulingGates=[{"name": "example.com/later"}])
    t.create(wrapper("late", job("late", gated), timeLimit="4s"))
    (prepare,) = running_pods(t, "prepare", 1)
    (late,) = wait_for(lambda: steps.pods(t, "late"))
    wait_for(lambda: t.get("aw", "held")["metadata"]["finalizers"])
    t.create(wrapper("failing", failing, timeLimit=f"{limit}s", retryPausePeriodDuration="1h"))
    clock = steps.until(t, "failing", lambda w: w["status"]["attempts"][0]["runningAt"])

    bare_sandbox.operator.kill()
    try:
        t.patch("pods", name_of(late), {"spec": {"schedulingGates": None}})
        end(t, prepare)
        wait_for(lambda: condition(t.get("jobs", "prepare"), "Complete"))
        t.delete("aw", "prepare")
        t.delete("aw", "held")
        began = parse_time(clock["status"]["attempts"][0]["runningAt"])
        wait_for(lambda: time.time() > began + limit + 1)
    finally:
        bare_sandbox.start_operator()

    assert in_phase(t, "failing", "Resetting")["status"]["secondsRun"] == 3
    timed_out = in_phase(t, "late", "Failed")["status"]
    started = parse_time(timed_out["attempts"][0]["runningAt"])
    assert (timed_out["attempts"][0]["reason"], started < began + limit) == ("TimeLimit", True)
    ready(t, "report")
    ready(t, "tidy")
