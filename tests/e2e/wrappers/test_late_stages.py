"""A silent custom kind that begins another stage after its success."""

from tests.builders import wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind


def test_it_runs_again_under_quota_and_then_waits_for_its_next_stage(tenant):
    def stage(name):
        widget.start_pods(name)
        (pod,) = steps.running_pods(tenant, "w", 1)
        steps.end(tenant, pod)

    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1), admissionGracePeriodDuration="3s"))
    stage("first")
    steps.in_phase(tenant, "w", "Succeeded")
    old = steps.uids([widget.live()])

    widget.start_pods("late")

    wait_for(lambda: steps.uids(tenant.list(widget.resource)) - old, "it to be created again")
    assert not tenant.find("pods", "late")
    stage("first-again")
    steps.warns(tenant, "w", "20s after each stage")
    stage("second")
    steps.workload_says(tenant, "w", "Admitted")
    tenant.patch(widget.resource, "x", {"status": {"phase": "Succeeded"}})
    status = steps.in_phase(tenant, "w", "Succeeded")["status"]
    assert [attempt["reason"] for attempt in status["attempts"]] == ["LateStage", "Succeeded"]
    assert status["resettingCount"] == 0
