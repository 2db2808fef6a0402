"""No stop, outage or deletion erases how an attempt ended."""

from tests.builders import container, job, pod, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, condition, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods


def ends(wrapper):
    return [attempt.get("reason") for attempt in wrapper["status"]["attempts"]]


def test_a_preemption_does_not_erase_a_terminal_code_beside_a_proxy(tenant):
    tenant.set_quota(cpu=2)
    pods = template(containers=[container("exit 7"), container(name="proxy")])
    tenant.create(wrapper("w", job(pods=pods), terminalExitCodes="7"))
    steps.says(tenant, "w", "Unhealthy", "FoundFailedPods", "exit code 7")

    steps.preempt(tenant, 1)

    ready(tenant, "urgent")
    assert ends(in_phase(tenant, "w", "Failed")) == ["FoundFailedPods"]


@on_bare_sandbox
def test_what_ends_during_an_outage_keeps_its_verdict(bare_sandbox, bare_tenant):
    t, codes = bare_tenant, {"done": 0, "broken": 1, "stopped": 1}
    widget = CustomKind(t)
    for name in (*codes, "deleted"):
        t.create(wrapper(name, job(name, backoffLimit=0), retryLimit=0))
    t.create(wrapper("abandoned", widget.component(size=1)))
    widget.start_pods("x-0")
    for name in (*codes, "deleted", "abandoned"):
        ready(t, name)

    bare_sandbox.operator.kill()
    try:
        for name, code in codes.items():
            end(t, running_pods(t, name, 1)[0], code)
        for name, code in codes.items():
            wait_for(
                lambda n=name, c=code: condition(t.get("jobs", n), "Failed" if c else "Complete")
            )
        for name in ("done", "broken", "deleted"):
            t.request("DELETE", t.path("jobs", name), {"propagationPolicy": "Foreground"})
        wait_for(lambda: not steps.pods(t, "deleted", "Running"))
        t.patch("workloads", name_of(steps.workload(t, "stopped")), {"spec": {"active": False}})
        steps.workload_says(t, "stopped", "Evicted")
        t.delete("aw", "abandoned")
        t.patch("aw", "abandoned", {"metadata": {"finalizers": None}})
        wait_for(lambda: widget.live()["metadata"]["deletionTimestamp"])
    finally:
        bare_sandbox.operator.start()

    assert ends(in_phase(t, "done", "Succeeded")) == ["Succeeded"]
    assert ends(in_phase(t, "broken", "Failed")) == ["FailedComponent"]
    assert ends(in_phase(t, "stopped", "Failed")) == ["FailedComponent"]
    assert ends(in_phase(t, "deleted", "Failed")) == ["MissingComponent"]
    steps.gone(t, "jobs", widget.resource)


def test_a_custom_kind_runs_for_as_long_as_its_status_says_so(tenant, cli):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("first")
    tenant.patch(widget.resource, "x", {"status": {"phase": "Running"}})
    end(tenant, running_pods(tenant, "w", 1)[0])

    cli.explained("w", "BetweenStages", "successCondition")
    steps.survives_without_grace(tenant, "w")
    tenant.patch(widget.resource, "x", {"status": {"phase": "Succeeded"}})

    assert "status.phase is Succeeded" in str(in_phase(tenant, "w", "Succeeded")["status"])
    assert "deletionTimestamp" not in widget.live()["metadata"]


def test_a_hold_keeps_the_last_lines(tenant, cli):
    slow = template(annotations={TERMINATION_SECONDS: "never"})
    for name, part in (("of-a-job", job(pods=slow)), ("bare", pod(pods=slow))):
        tenant.create(wrapper(name, part))
        (running,) = running_pods(tenant, name, 1)

        steps.set_annotations(tenant, name, hold="true")
        wait_for(lambda p=running: tenant.get("pods", name_of(p))["metadata"]["deletionTimestamp"])
        end(tenant, running, 143, message="step 41\nstep 42\n")
        tenant.request("DELETE", tenant.path("pods"), {"gracePeriodSeconds": 0})

        steps.waits(tenant, name, "Held", "")
        assert "step 42" in cli("logs", name).out
        assert "step 42" in cli("explain", name).out
