"""AppWrappers that wait for others: `after`, `afterAny`, and the limit of an array."""

import signal

import pytest

from tests.builders import (
    A,
    K,
    job,
    template,
    wrapper,
)
from tests.e2e.harness import (
    condition,
    on_bare_sandbox,
    wait_for,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods, waits


def named(name, command="serve", **annotations):
    return wrapper(name, job(name, template(command), backoffLimit=0), retryLimit=0, **annotations)


def element(index, size, limit, command="sleep 0.3"):
    settings = {"arrayIndex": index, "arraySize": size, "arrayLimit": limit}
    return named(f"sweep-{index}", command, labels={A + "array": "sweep"}, **settings)


def ever_queued(workloads):
    """The AppWrappers that have had an active Workload, in a recording of Workloads."""
    active = workloads.matching(where=lambda workload: workload["spec"]["active"])
    return {change.object["metadata"]["ownerReferences"][0]["name"] for change in active}


def test_a_wrapper_stays_out_of_the_queue_for_one_that_is_missing_and_then_running(tenant):
    workloads = tenant.record("workloads")
    tenant.create(named("second", after="first"))
    waits(tenant, "second", "AwaitingDependency", "first to succeed (it does not exist)")

    tenant.create(named("first", deleteAfterSuccessDuration="0s"))
    (running,) = running_pods(tenant, "first", 1)
    steps.until(tenant, "second", lambda w: "exist" not in condition(w, "QuotaReserved")["message"])
    assert ever_queued(workloads) == {"first"}
    end(tenant, running)

    ready(tenant, "second")
    wait_for(lambda: not tenant.find("aw", "first"))


def test_a_met_dependency_stays_met_when_it_is_deleted(tenant):
    tenant.create(named("quick", "exit 0"))
    tenant.create(named("last", after="quick, slow"))
    steps.until(tenant, "last", lambda w: w["status"]["dependenciesMet"] == ["quick"])

    tenant.delete("aw", "quick")
    tenant.create(named("slow", "exit 0"))

    ready(tenant, "last")


def test_a_failure_fails_the_chain_after_it_and_starts_what_runs_after_any_end(tenant):
    workloads = tenant.record("workloads")
    for name, settings in {
        "b": {"after": "a"},
        "c": {"after": "b"},
        "d": {"afterAny": "a,c"},
    }.items():
        tenant.create(named(name, **settings))

    tenant.create(named("a", "exit 1"))

    steps.says(tenant, "c", "Unhealthy", "DependencyFailed", "after b")
    ready(tenant, "d")
    assert ever_queued(workloads) == {"a", "d"}


def test_what_waits_for_another_preempts_nobody_until_its_turn(tenant):
    tenant.set_quota(cpu=2)
    workloads, wrappers = tenant.record("workloads"), tenant.record("aw")
    for name in ("first", "bystander"):
        tenant.create(named(name))
        ready(tenant, name)
    urgent = {K + "priority-class": tenant.priority_class(10)}

    tenant.create(wrapper("next", job("next", parallelism=2), labels=urgent, after="first"))

    waits(tenant, "next", "AwaitingDependency", "first")
    end(tenant, running_pods(tenant, "first", 1)[0])
    ready(tenant, "next")
    preempted = workloads.wait(where=lambda w: condition(w, "Evicted")["reason"] == "Preempted")
    assert "bystander" in preempted.name
    ended = wrappers.wait(name="first", where=lambda w: steps.phase(w) == "Succeeded")
    finished = workloads.wait(where=lambda w: condition(w, "Finished"))
    queued = workloads.wait(where=lambda w: "next" in steps.name_of(w) and w["spec"]["active"])
    assert ended.version < finished.version < queued.version < preempted.version


def test_a_queue_that_is_changed_while_it_waits_is_the_one_that_admits_it(tenant):
    tenant.create(steps.kueue("LocalQueue", "other", spec={"clusterQueue": tenant.name}))
    tenant.create(named("second", after="first"))
    waits(tenant, "second", "AwaitingDependency", "first")

    steps.label(tenant, "second", {K + "queue-name": "other"})
    tenant.create(named("first", "exit 0"))

    ready(tenant, "second")
    assert steps.workload(tenant, "second")["spec"]["queueName"] == "other"


def test_a_cycle_is_reported_on_each_of_its_wrappers_and_can_be_broken(tenant):
    for name, after in ("ab", "bc", "ca"):
        tenant.create(named(name, after=after))

    for name in "abc":
        waits(tenant, name, "DependencyCycle", "and so for itself")
    steps.annotate(tenant, "aw", "c", {A + "after": None})

    ready(tenant, "c")
    waits(tenant, "a", "AwaitingDependency", "b")


def test_an_array_keeps_to_its_limit_and_is_met_only_when_it_is_whole(tenant):
    workloads = tenant.record("workloads")
    tenant.create(named("report", after="sweep"))

    for index in range(5, 0, -1):
        tenant.create(element(index, 6, 2))
    for index in range(1, 6):
        in_phase(tenant, f"sweep-{index}", "Succeeded")
    waits(tenant, "report", "AwaitingDependency", "some of its elements do not exist")
    assert steps.most_in_the_queue(workloads) == 2
    tenant.create(element(0, 6, 2))

    ready(tenant, "report")


@on_bare_sandbox
@pytest.mark.only_in("external", "builtin mode needs the webhook, and the chaos run covers it")
def test_the_limit_holds_across_crashes(bare_tenant, bare_sandbox):
    t, workloads = bare_tenant, bare_tenant.record("workloads")
    for index in range(12):
        t.create(element(index, 12, 3))

    for count in (2, 5, 8):
        workloads.wait("ADDED", count=count)
        bare_sandbox.operator.restart(signal.SIGKILL)

    wait_for(lambda: {steps.phase(w) for w in t.list("aw")} == {"Succeeded"})
    assert steps.most_in_the_queue(workloads) == 3


def test_a_held_element_gives_its_slot_to_the_next(tenant):
    for index in range(2):
        tenant.create(element(index, 2, 1, "serve"))
    waits(tenant, "sweep-1", "ArrayLimit", "at most 1")

    steps.set_annotations(tenant, "sweep-0", hold="true")
    ready(tenant, "sweep-1")
    steps.set_annotations(tenant, "sweep-0", hold="false")
    waits(tenant, "sweep-0", "ArrayLimit", "")
    end(tenant, running_pods(tenant, "sweep-1", 1)[0])

    ready(tenant, "sweep-0")
