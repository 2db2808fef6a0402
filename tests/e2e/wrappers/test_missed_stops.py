"""A pod that starts and is stopped within one outage never has our finalizer."""

from tests.builders import wrapper
from tests.e2e.harness import on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.test_stopped_pods import NO_RETRY, ended, evict


@on_bare_sandbox
def test_its_events_void_a_success_and_excuse_a_failure(bare_sandbox, bare_tenant):
    t, widget = bare_tenant, CustomKind(bare_tenant)
    steps.own_node(t)
    steps.place_on_own_nodes(t)

    def clean_up(t, pod):
        steps.end(t, pod)
        t.delete("pods", steps.name_of(pod))

    cases = {
        "cleaned": (clean_up, "Succeeded"),
        "evicted": (evict, "Succeeded"),
        "drained": (steps.drain, "Failed"),
    }
    for name in cases:
        t.create(wrapper(name, widget.component(name, size=1), **NO_RETRY))
        steps.in_phase(t, name, "Running")

    bare_sandbox.operator.kill()
    try:
        for name, (stop, phase) in cases.items():
            widget.start_pods(f"{name}-0", of=name)
            stop(t, steps.running_pods(t, name, 1)[0])
            steps.gone(t, "pods")
            t.patch(widget.resource, name, {"status": {"phase": phase}})
        wait_for(lambda: len(t.list("events", fields="reason=Killing")) >= 2)
    finally:
        bare_sandbox.operator.start()

    assert ended(t, "cleaned") == ["Succeeded"]
    for name in ("evicted", "drained"):
        status = steps.until(t, name, lambda w: w["status"]["attempts"][0]["reason"])["status"]
        assert status["attempts"][0]["reason"] == "PodDisrupted"
