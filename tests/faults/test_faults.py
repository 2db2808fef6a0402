"""The operator under faults, on a real control plane with real Kueue."""

import os
import random
import re
import statistics
from contextlib import ExitStack, closing
from itertools import cycle, islice

import pytest

from kueue_appwrapper.sandbox import control_plane, kueue
from kueue_appwrapper.sandbox.options import KUEUE_MODES
from tests import builders as build
from tests.e2e.harness import TERMINATION_SECONDS, Tenant, wait_for
from tests.e2e.wrappers.steps import (
    end,
    gone,
    preempt,
    ready,
    running_pods,
    says,
    set_annotations,
    until,
    warns,
)
from tests.faults import mix, sabotage
from tests.faults.chaos import FAULTS, KILLS, MISMATCH, Chaos
from tests.faults.checker import EXERCISED, holds, phase
from tests.faults.proxy import EXPIRY, SILENCE, Proxy
from tests.faults.witness import Witness

pytestmark = pytest.mark.xdist_group("faults")

SEED = int(os.environ.get("SEED", "1"))
_FEATURES = {"rerun", "namesake", "time limit", "devices", "failed dependency"}
# A shorter soak ends before the operator's caches are full.
_WRAPPERS_TO_SHOW_A_LEAK = 3000


def survive(sandbox, endpoint, wrappers, faults, mode="external", **load):
    builtin, stuck = mode == "builtin", []
    with closing(Chaos(sandbox, endpoint, SEED, mode=mode, **load)) as chaos:
        try:
            chaos.run(wrappers, faults)
        except AssertionError as error:
            # One leftover must not cost the checker's findings on a whole soak.
            stuck.append(str(error))
        checker = chaos.witness.replay(
            server_kills=chaos.server_kills,
            builtin=builtin,
            webhook_may_miss=True,
            time_limits=mix.TIME_LIMITS,
        )
    checker.check_at_rest()
    print(
        f"seed {SEED}", chaos.struck, chaos.proxy.hits, chaos.meddled, checker.witnessed, sep="\n"
    )
    print(f"Private MB of the last leader, in fifths: {fifths(chaos.leaders_memory)}")

    # Only the loss of its Lease may end the operator.
    crashes = ("a reconcile raised", "because a task failed", "because a request failed")
    logs = "".join(operator.log.read_text() for operator in chaos.operators)
    crashed = [crash for crash in crashes if crash in logs]
    problems = [*checker.violations, *chaos.wrong_verdicts, *stuck, *crashed]
    if problems:
        keep_evidence(sandbox, chaos, problems, logs)
    assert not problems, "\n".join(problems)
    assert set(chaos.proxy.hits) == set(FAULTS) - {*KILLS, MISMATCH}
    assert set(+checker.witnessed) >= EXERCISED | _FEATURES
    assert set(chaos.meddled) >= {"Foreground", "delete Workload"}
    return chaos, checker.witnessed


def keep_evidence(sandbox, chaos, problems, logs):
    """A fault may not come again, and the next test empties the operator's log."""
    kept = sandbox.operator.log.with_name(chaos.tenant.name)
    kept.with_suffix(".log").write_text(logs)
    chaos.witness.save(kept.with_suffix(".jsonl"), set(re.findall(r"\bw\d+", " ".join(problems))))
    print(f"The operator's log and the history of these AppWrappers are in {kept}.*")


def fifths(samples):
    parts = (samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5] for n in range(5))
    return [round(statistics.median(part), 1) for part in parts if part]


def shuffled(faults):
    return random.Random(SEED).sample(faults, len(faults))


@pytest.fixture(autouse=True)
def _fresh_log(sandbox):
    sandbox.operator.log.write_text("")


@pytest.fixture
def switch_to(sandbox):
    """`switch_to(mode)` sets Kueue's mode for the length of the test."""
    with ExitStack() as stack:

        def switch(mode):
            if mode != "external":
                stack.callback(sandbox.set_kueue_mode, "external")
                sandbox.set_kueue_mode(mode)

        yield switch


def test_the_promises_hold_under_every_fault(sandbox, endpoint):
    survive(sandbox, endpoint, 60, shuffled([*FAULTS, KILLS[0]]), quota=30, in_flight=20)


def test_the_promises_hold_on_a_stock_kueue_with_two_replicas(sandbox, endpoint, switch_to):
    switch_to("builtin")
    load = {"quota": 30, "in_flight": 20, "replicas": 2}
    survive(sandbox, endpoint, 45, shuffled(FAULTS), mode="builtin", **load)


@pytest.mark.skipif("SOAK" not in os.environ, reason="`make soak` runs it")
@pytest.mark.parametrize("kueue_mode", KUEUE_MODES)
def test_soak(sandbox, endpoint, switch_to, kueue_mode):
    wrappers = int(os.environ.get("WRAPPERS", "5000"))
    # These come early, since they end the leader, and a restart would hide a leak.
    fatal = KILLS[0], KILLS[2]
    early = shuffled([*islice(cycle(FAULTS), max(wrappers * 13 // 1000, len(FAULTS)))])
    others = cycle(fault for fault in FAULTS if fault not in fatal)
    late = shuffled([*islice(others, max(wrappers // 25 - len(early), 0))])
    in_flight = min(60, wrappers // 4)
    load = {"quota": 2 * in_flight, "in_flight": in_flight, "replicas": 2}
    # The operator caches each Warning Event until it expires, which by default takes an hour.
    sandbox.restart_with("apiserver", "--event-ttl=10m")
    control_plane.wait_for_apiserver(sandbox)
    kueue.wait_ready(sandbox)
    switch_to(kueue_mode)

    chaos, witnessed = survive(sandbox, endpoint, wrappers, early + late, kueue_mode, **load)

    assert witnessed["exit 0 when told to stop"]
    assert witnessed["growth"] or kueue_mode == "builtin"
    if wrappers >= _WRAPPERS_TO_SHOW_A_LEAK:
        memory = chaos.leaders_memory
        assert len(memory) > chaos.submissions // 2
        # The first fifth fills the caches.
        assert fifths(memory)[-1] < 1.05 * fifths(memory)[1]


def test_a_job_that_ends_and_is_deleted_behind_a_silent_watch_keeps_its_verdict(sandbox):
    with closing(Proxy(sandbox, SEED)) as proxy:
        operator = sandbox.start_operator(kubeconfig=proxy.kubeconfig)
        tenant = Tenant(sandbox.client)
        tenant.create(build.wrapper("w", build.job("job", parallelism=1, completions=1)))
        ready(tenant, "w")
        proxy.spoil_watches(SILENCE, "jobs")
        end(tenant, *running_pods(tenant, "w", 1))
        wait_for(lambda: holds(tenant.get("jobs", "job"), "Complete"))
        tenant.delete("jobs", "job", propagation="Orphan")
        wait_for(lambda: "orphan" not in tenant.get("jobs", "job")["metadata"]["finalizers"])

        # A stop begins with live reads, which find the deletion before the watch reports anything.
        set_annotations(tenant, "w", hold="true")

        left = until(tenant, "w", lambda wrapper: phase(wrapper) != "Running")
        operator.kill()
    tenant.close()
    assert phase(left) == "Succeeded"


def test_kopf_reports_a_new_priority_class_after_each_fault(sandbox):
    tenant = Tenant(sandbox.client)
    with closing(Proxy(sandbox, SEED)) as proxy:
        operator = sabotage.start_operator(
            sandbox, sabotage.trust_kopf, kubeconfig=proxy.kubeconfig
        )

        def rotate():
            proxy.rotate_token()
            proxy.spoil_watches(EXPIRY, "priorityclasses")

        for number, fault in enumerate((lambda: None, rotate, sandbox.restart_apiserver)):
            name = f"{tenant.name}-{number}"
            pods = build.template(priorityClassName=name)
            tenant.create(build.wrapper(name, build.job(name, pods)))
            says(tenant, name, "QuotaReserved", "PriorityClassMissing", name)
            fault()
            tenant.create(build.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=7))

            wait_for(lambda n=number: tenant.list("workloads")[n], "its Workload", timeout=120)
        for wrapper in tenant.list("aw"):
            tenant.delete("aw", wrapper["metadata"]["name"])
        gone(tenant, "aw")
        operator.kill()
    tenant.close()


def test_the_checker_catches_an_operator_that_frees_quota_early(sandbox, endpoint):
    sabotage.start_operator(sandbox, sabotage.release_early)
    tenant = Tenant(sandbox.client)
    with closing(Witness(endpoint, tenant.name)) as witness:
        pods = build.template(annotations={TERMINATION_SECONDS: "never"})
        tenant.create(build.wrapper("slow", build.job("slow", pods)))
        wait_for(lambda: phase(tenant.list("pods")[0]) == "Running")
        tenant.patch("aw", "slow", {"metadata": {"annotations": build.ours(hold="true")}})
        wait_for(lambda: "admission" not in tenant.list("workloads")[0]["status"])
        violations = witness.replay().violations
    tenant.close()

    assert violations
    assert all(line.startswith("quota: slow: ") for line in violations)


def test_wrappers_that_make_the_reconciler_raise_harm_no_other(sandbox):
    sabotage.start_operator(sandbox, sabotage.raise_on_poison)
    tenant = Tenant(sandbox.client)
    # More failing AppWrappers than the operator has workers.
    for name in (f"{sabotage.POISON}-{number}" for number in range(20)):
        tenant.create(build.wrapper(name, build.job(name)))
    tenant.create(build.wrapper("healthy", build.job("healthy", build.template("sleep 0"))))

    wait_for(lambda: phase(tenant.get("aw", "healthy")) == "Succeeded")
    about = f"reason=ReconcileError,involvedObject.name={sabotage.POISON}-0"
    [event] = wait_for(lambda: tenant.list("events", fields=about))
    assert "RuntimeError" in event["message"]
    assert len(tenant.list("workloads")) == 1
    says(tenant, f"{sabotage.POISON}-0", "QuotaReserved", "ReconcileError", "RuntimeError")
    tenant.close()


def test_a_running_wrapper_that_makes_the_reconciler_raise_can_be_preempted(sandbox):
    sabotage.start_operator(sandbox, sabotage.raise_on_poison)
    tenant = Tenant(sandbox.client)
    tenant.set_quota(cpu=1)
    tenant.create(build.wrapper("w", build.claim(), build.job()))
    ready(tenant, "w")

    tenant.patch("aw", "w", {"metadata": {"labels": {sabotage.POISON: "yes"}}})
    warns(tenant, "w", "its health is not being checked")
    preempt(tenant, 1)

    ready(tenant, "urgent")
    assert len(tenant.list("pvc")) == 1
    tenant.delete("aw", "w")
    wait_for(lambda: not tenant.find("aw", "w"))
    tenant.close()
