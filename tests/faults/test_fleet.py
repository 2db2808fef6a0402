"""A manager and two workers under faults, each a real control plane with Kueue and the operator."""

import os
from contextlib import closing

import pytest

from tests import builders as build
from tests.e2e.harness import wait_for
from tests.e2e.harness.recorder import Change
from tests.faults.bystanders import install_stagers
from tests.faults.chaos import FAULTS, KILLS, MISMATCH
from tests.faults.fleet import FleetChaos, ran_twice_at_once
from tests.faults.test_faults import SEED, shuffled
from tests.faults.witness import start_second_apiserver

_NEED_NO_PODS = ("order", "array", "one Workload", "reclaim", "leftovers")


@pytest.mark.skipif("SOAK" not in os.environ, reason="`make fleet-soak` runs it")
def test_a_wrapper_runs_on_one_worker_at_a_time_and_strands_no_quota(private_sandbox):
    addons = ("jobset", "coscheduling", "volcano", "dra")
    manager = private_sandbox(kueue_mode="external", workers=2, addons=addons)
    clusters = manager, *manager.workers
    for cluster in clusters:
        install_stagers(cluster.client)
    endpoints = [start_second_apiserver(cluster) for cluster in clusters]
    faults = shuffled([*(fault for fault in FAULTS if fault != MISMATCH), *KILLS * 2])

    with closing(FleetChaos(manager, endpoints, SEED, quota=30, in_flight=15)) as chaos:
        chaos.run(int(os.environ.get("WRAPPERS", "150")), faults)
        checkers = [each.replay(server_kills=chaos.server_kills) for each in chaos.workers]
        on_the_manager = chaos.witness.replay()
    print(f"seed {SEED}", chaos.struck, chaos.meddled, *(c.witnessed for c in checkers), sep="\n")

    for checker in (*checkers, on_the_manager):
        checker.check_at_rest()
    problems = [*chaos.wrong_verdicts, *(line for c in checkers for line in c.violations)]
    problems += (line for line in on_the_manager.violations if line.startswith(_NEED_NO_PODS))
    problems += ran_twice_at_once([worker.changes("pods") for worker in chaos.workers])
    assert not problems, "\n".join(problems)
    assert not chaos.witness.changes("pods")
    assert all(checker.witnessed["Succeeded"] for checker in checkers)
    assert on_the_manager.witnessed["after"]
    for cluster in clusters:
        wait_for(lambda c=cluster: not _reserving(c.client, chaos.tenant.name), "free quota")


@pytest.mark.parametrize(("ends_at", "expected"), [(2, set()), (4, {"w"})])
def test_only_pods_that_overlap_count_as_running_twice(ends_at, expected):
    def change(kind, uid, seen_at):
        pod = build.pod("p")
        pod["metadata"] |= {"uid": uid, "labels": {build.WRAPPER_LABEL: "w"}}
        return Change(0, kind, "p", pod, seen_at)

    first = [change("ADDED", "first", 1), change("DELETED", "first", ends_at)]

    assert ran_twice_at_once([first, [change("ADDED", "second", 3)]]) == expected


def _reserving(client, queue):
    return client.get("clusterqueues", queue)["status"]["reservingWorkloads"]
