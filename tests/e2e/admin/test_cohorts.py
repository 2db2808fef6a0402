"""What `explain` says in a cohort, against what Kueue does."""

import random
import re
import time

import pytest

from kueue_appwrapper.diagnosis.explain.cohorts import share_of
from kueue_appwrapper.k8s.times import parse_time
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.wrappers import steps


def cpu_quota(flavor, **figures):
    flavors = [{"name": flavor, "resources": [{"name": "cpu"} | figures]}]
    return [{"coveredResources": ["cpu"], "flavors": flavors}]


@pytest.fixture
def teams(new_tenant, kubeconfig):
    """Two teams with 16 CPUs each. A CPU here is a thousandth, so that the nodes have room."""
    both = new_tenant(), new_tenant()
    preemption = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    spec = {"cohortName": both[0].name, "preemption": preemption}
    spec["resourceGroups"] = cpu_quota(both[0].name, nominalQuota="16m")
    for team in both:
        team.patch("clusterqueues", team.name, {"spec": spec})
        team.cli = Commands(kubeconfig, team.name)
    return both


def submit(team, name, cpus, **options):
    team.create(wrapper(name, job(name, template(cpu=f"{cpus}m")), **options))


def test_what_is_free_includes_what_can_be_borrowed_and_excludes_what_is_lent(teams):
    a, b = teams
    submit(b, "b", 24)
    steps.ready(b, "b")
    submit(a, "large", 24)
    a.cli.explained("large", "InsufficientQuota", "asks for 24m cpu, and 8m is free")
    a.delete("aw", "large")
    b.delete("aw", "b")
    submit(b, "small", 8)
    submit(a, "own", 16)
    steps.ready(b, "small"), steps.ready(a, "own")
    submit(a, "more", 12)
    steps.waits(a, "more", "Pending", "4m more needed")
    found = a.cli.explained("more", "InsufficientQuota", "asks for 12m cpu, and 8m is free")
    assert (found["quota"][0]["borrowable"], "4m more needed" in found["detail"]) == ("16m", True)


def test_a_borrower_is_warned_is_told_its_preemptor_and_gets_no_false_hope(teams):
    a, b = teams
    a.priority_class(1000)
    submit(a, "train", 32)
    steps.ready(a, "train")
    wait_for(lambda: "can be preempted" in a.cli.explained("train", "Running")["advice"])
    submit(b, "b", 16)
    steps.ready(b, "b")
    found = a.cli.explained("train", "Preempted", f"AppWrapper {b.name}/b of ClusterQueue {b.name}")
    assert "priority" not in found["advice"]


def test_a_higher_priority_is_advised_where_it_then_helps(teams):
    a, b = teams
    high = a.priority_class(1000)
    submit(b, "b", 16), submit(a, "old", 16)
    steps.ready(b, "b"), steps.ready(a, "old")
    submit(a, "new", 8)
    wait_for(lambda: "higher priority" in a.cli.explained("new", "InsufficientQuota")["advice"])
    steps.label(a, "new", {K + "priority-class": high})
    steps.ready(a, "new")


def test_a_higher_priority_is_not_advised_for_passing_one_that_never_fits(teams):
    a, b = teams
    b.priority_class(1000)
    submit(a, "all", 32)
    steps.ready(a, "all")
    submit(b, "huge", 40)
    b.cli.explained("huge", "NeverFits")
    created = parse_time(steps.workload(b, "huge")["metadata"]["creationTimestamp"])
    wait_for(lambda: time.time() > created + 1, "a later timestamp")
    submit(b, "w", 24)
    assert "priority" not in b.cli.explained("w", "InsufficientQuota")["advice"]


def random_queues(tenant, chance):
    def figures(has_parent):
        own = chance.randint(0, 12)
        limits = {"borrowingLimit": chance.randint(0, 10), "lendingLimit": chance.randint(0, own)}
        kept = {key: value for key, value in limits.items() if has_parent and chance.random() < 0.5}
        return {"resourceGroups": cpu_quota(tenant.name, nominalQuota=own, **kept)}

    # The first cohort has no object.
    cohorts = [f"{tenant.name}-{index}" for index in range(4)]
    for index, name in enumerate(cohorts[1:], start=1):
        parent = {"parentName": chance.choice(cohorts[:index])}
        tenant.create(steps.kueue("Cohort", name, spec=figures(True) | parent))
    names = [f"{tenant.name}-queue-{index}" for index in range(5)]
    for name in names:
        spec = figures(True) | {"cohortName": chance.choice(cohorts), "namespaceSelector": {}}
        tenant.create(steps.kueue("ClusterQueue", name, spec=spec))
        tenant.create(steps.kueue("LocalQueue", name, spec={"clusterQueue": name}))
    return names


@pytest.mark.parametrize("seed", range(4))
def test_kueue_admits_exactly_what_we_call_free(tenant, seed):
    chance, slot = random.Random(seed), (tenant.name, "cpu")
    names, used = random_queues(tenant, chance), 0

    def ask(queue, name, cpus):
        spec = {"queueName": queue, "podSets": [{"count": 1, "template": template(cpu=str(cpus))}]}
        tenant.create(steps.kueue("Workload", name, spec=spec))
        return lambda: condition(tenant.get("workloads", name), "QuotaReserved")

    def counted(queue):
        holders = [*tenant.list("clusterqueues"), *tenant.list("cohorts")]
        share = share_of(next(h for h in holders if steps.name_of(h) == queue), holders, slot)
        shares = (share_of(h, (), slot) for h in holders if steps.name_of(h) in names)
        return sum(each.used for each in shares) == used and share

    for step in range(8):
        queue = chance.choice(names)
        share = wait_for(lambda queue=queue: counted(queue), "the queues' status")
        free, ceiling = int(share.free), int(share.ceiling)
        refusal = rf"maximum capacity \({ceiling}\)" if free == ceiling else ", 1 more needed"
        verdict = ask(queue, f"too-much-{step}", free + 1)
        wait_for(lambda r=refusal, verdict=verdict: re.search(r, verdict()["message"]), refusal)
        tenant.delete("workloads", f"too-much-{step}")
        if cpus := chance.choice([free, free // 2]):
            verdict = ask(queue, f"fits-{step}", cpus)
            wait_for(lambda verdict=verdict: verdict()["status"] == "True", "an admission")
            used += cpus
