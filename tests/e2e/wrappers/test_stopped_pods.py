"""A pod that was told to stop has finished nothing, even if it exits with 0."""

import pytest

from kueue_appwrapper.api import keys
from tests.builders import indexed_pods, job, pod, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods

SAVES = "trap 'exit 0' TERM; serve"
NO_RETRY = {"retryLimit": 0, **steps.AT_ONCE}


def saving(**fields):
    return template(SAVES, cpu="100m", **fields)


def sweep(name, pods=None, **spec):
    spec = {"completionMode": "Indexed", "completions": 3, "backoffLimit": 0} | spec
    return job(name, pods or saving(), **spec)


def evict(tenant, victim):
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(victim)},
    }
    tenant.request("POST", tenant.path("pods", name_of(victim)) + "/eviction", eviction)


def delete(tenant, victim):
    tenant.delete("pods", name_of(victim))


def index_of(pod):
    return pod["metadata"]["annotations"].get("batch.kubernetes.io/job-completion-index")


def successor(tenant, name, *earlier):
    """Wait for a running pod that is none of the earlier ones."""

    def found():
        pods = steps.pods(tenant, name, "Running")
        return [p for p in pods if p["metadata"]["uid"] not in steps.uids(earlier)]

    return wait_for(found, f"another pod of {name}")[0]


def ended(tenant, name):
    status = in_phase(tenant, name, "Succeeded")["status"]
    return [attempt["reason"] for attempt in status["attempts"]]


@pytest.mark.parametrize("stop", [evict, delete])
def test_a_job_runs_again_and_its_dependent_waits(tenant, cli, stop):
    tenant.create(wrapper("w", job("j", saving()), **NO_RETRY))
    tenant.create(wrapper("next", job("next", template("exit 0")), after="w"))
    (first,) = running_pods(tenant, "w", 1)

    stop(tenant, first)

    second = successor(tenant, "w", first)
    assert not tenant.find("jobs", "next")
    # A Job that sees a deletion before the pod's exit just replaces it, as a bare one does.
    if stop is evict or not tenant.get("jobs", "j")["status"].get("failed"):
        wait_for(lambda: name_of(first) in cli("explain", "w").out)
    end(tenant, second)
    in_phase(tenant, "next", "Succeeded")
    wait_for(lambda: not any(p["metadata"].get("finalizers") for p in tenant.list("pods")))


@pytest.mark.parametrize("mode", ["Indexed", "NonIndexed"])
def test_a_sweep_redoes_only_what_was_stopped_and_gives_back_no_quota_for_it(tenant, mode):
    batch = sweep("j", completionMode=mode, parallelism=2)
    tenant.create(wrapper("w", batch, reclaim="true", **NO_RETRY))
    done, victim = running_pods(tenant, "w", 2)
    end(tenant, done)
    other, workloads = successor(tenant, "w", done, victim), tenant.record("workloads")
    delete(tenant, done)

    evict(tenant, victim)

    wait_for(lambda: not tenant.find("pods", name_of(victim)), "the drain to end")
    assert steps.uids([other]) <= steps.uids(steps.pods(tenant, "w", "Running"))
    assert not workloads.matching(where=lambda w: w["status"]["reclaimablePods"])
    end(tenant, other)
    again = successor(tenant, "w", victim, other)
    assert index_of(again) == index_of(victim)
    end(tenant, again)
    in_phase(tenant, "w", "Succeeded")


def test_a_sweep_replaces_a_pod_that_takes_time_to_save_and_stops_no_other(tenant):
    slow = saving(annotations={TERMINATION_SECONDS: "2"})
    tenant.create(wrapper("w", sweep("j", slow, parallelism=2), **NO_RETRY))
    victim, other = running_pods(tenant, "w", 2)
    ready(tenant, "w")

    evict(tenant, victim)

    replacement = successor(tenant, "w", victim, other)
    assert index_of(replacement) == index_of(victim)
    assert steps.uids(running_pods(tenant, "w", 2)) == steps.uids([replacement, other])


def test_a_sweep_that_is_written_by_hand_keeps_its_completions_through_a_hold_and_a_reboot(tenant):
    node = steps.own_node(tenant)
    tenant.create(wrapper("w", sweep("j", saving(**steps.on_own_nodes(tenant))), **NO_RETRY))
    (first,) = running_pods(tenant, "w", 1)
    end(tenant, first)
    held = successor(tenant, "w", first)

    steps.set_annotations(tenant, "w", hold="true")
    steps.waits(tenant, "w", "Held", "")
    steps.set_annotations(tenant, "w", hold="false")
    rebooted = successor(tenant, "w", held)
    tenant.patch_status("nodes", node, {"nodeInfo": {"bootID": "second"}})

    assert [index_of(rebooted), index_of(successor(tenant, "w", rebooted))] == ["1", "1"]


@pytest.mark.parametrize("stop", ["drain", "hold"])
def test_a_work_queue_is_not_done_while_a_worker_was_stopped(tenant, stop):
    queue = job("j", template(cpu="100m"), parallelism=2)
    tenant.create(wrapper("w", queue, keepProgress="true", **NO_RETRY))
    done, victim = running_pods(tenant, "w", 2)
    end(tenant, done)
    wait_for(lambda: tenant.get("jobs", "j")["status"]["succeeded"])

    if stop == "drain":
        evict(tenant, victim)
    else:
        steps.set_annotations(tenant, "w", hold="true")
        steps.waits(tenant, "w", "Held", "")
        steps.set_annotations(tenant, "w", hold="false")

    ready(tenant, "w", attempt=2)


def has_counted_its_pod(live):
    """On Kubernetes 1.34 the Job completes and deletes itself. On 1.37 it counts a failure."""
    return live["metadata"].get("deletionTimestamp") or live["status"].get("failed")


@on_bare_sandbox
def test_an_outage_hides_neither_a_stop_nor_a_success(bare_sandbox, bare_tenant):
    t = bare_tenant
    cases = {
        "drained": (job("drained", saving()), evict),
        "deleted": (job("deleted", saving(), ttlSecondsAfterFinished=0), delete),
        "killed": (job("killed", template(cpu="100m"), backoffLimit=0), evict),
        "indexed": (indexed_pods("indexed", 1, saving()), delete),
        "bare": (pod("bare", saving()), delete),
        "collected": (job("collected", saving()), lambda *args: (end(*args), delete(*args))),
        "sweep": (sweep("sweep"), end),
    }
    for name, (part, _) in cases.items():
        t.create(wrapper(name, part, **NO_RETRY | {"retryLimit": int(name == "indexed")}))
    first = {name: ready(t, name) and running_pods(t, name, 1)[0] for name in cases}

    bare_sandbox.operator.kill()
    for name, (_, stop) in cases.items():
        stop(t, first[name])
    unseen = successor(t, "sweep", first["sweep"])
    delete(t, first["sweep"])
    evict(t, unseen)
    last = successor(t, "sweep", unseen)
    wait_for(lambda: has_counted_its_pod(t.get("jobs", "deleted")))
    bare_sandbox.operator.start()

    for name in ("drained", "deleted", "killed", "indexed"):
        successor(t, name, first[name])
    end(t, last)
    assert index_of(successor(t, "sweep", last)) == "1"
    assert ended(t, "collected") == ["Succeeded"]
    assert in_phase(t, "bare", "Failed")["status"]["attempts"][0]["reason"] == "MissingComponent"
    for name in cases:
        t.delete("aw", name)
    steps.gone(t, "aw", "jobs", "pods")


def test_no_pod_is_left_with_our_finalizer_by_a_copy_or_an_orphaning_delete(tenant):
    tenant.create(wrapper("w", job("j", saving())))
    (own,) = running_pods(tenant, "w", 1)
    shape = tenant.get("jobs", "j")["spec"]["template"]
    labels = shape["metadata"]["labels"]
    shape["metadata"]["labels"] = {key: labels[key] for key in labels if key.startswith(keys.GROUP)}
    tenant.create(job("copy", shape))
    copy = successor(tenant, "w", own)
    assert keys.VERDICT_FINALIZER in copy["metadata"]["finalizers"]

    tenant.delete("jobs", "copy")
    wait_for(lambda: not tenant.find("pods", name_of(copy)), "the copy's pod to go")
    tenant.request("DELETE", tenant.path("aw", "w"), {"propagationPolicy": "Orphan"})

    steps.gone(tenant, "aw", "jobs", "pods")


def test_our_finalizer_holds_up_neither_a_forced_deletion_nor_a_namespaces(tenant):
    stuck = saving(annotations={TERMINATION_SECONDS: "never"})
    tenant.create(wrapper("w", sweep("j", stuck)))
    tenant.create(wrapper("other", job("k", saving())))
    (victim,) = running_pods(tenant, "w", 1)

    tenant.request("DELETE", tenant.path("pods", name_of(victim)), {"gracePeriodSeconds": 0})
    replacement = successor(tenant, "w", victim)
    assert not tenant.find("pods", name_of(victim))
    steps.annotate(tenant, "pods", name_of(replacement), {TERMINATION_SECONDS: None})
    tenant.delete("namespaces", tenant.name)

    steps.gone(tenant, "aw", "jobs", "pods")
