"""The starts that `queue` gives, against Kueue's admissions, over random queues.

`SEED` picks other queues, and `KUEUE_MODE` the mode.
"""

import os
import random
import time
from statistics import median, quantiles

from benchmarks.measuring import PATIENCE, fresh_sandbox, report
from kueue_appwrapper.api import keys
from kueue_appwrapper.client import Client
from kueue_appwrapper.k8s.times import parse_time
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import Tenant, condition, wait_for

_TRIALS, _JOBS, _QUOTA = 8, 10, 8
# Long beside the seconds by which a busy machine delays each admission.
_LIMITS = range(60, 181)
_ON_TIME = 10


def run():
    chance = random.Random(int(os.environ.get("SEED", 1)))
    with fresh_sandbox(kueue_mode=os.environ.get("KUEUE_MODE", "external")) as sandbox:
        trials = {
            whole: [each for _ in range(_TRIALS) for each in _trial(sandbox, chance, whole)]
            for whole in (True, False)
        }
        for whole, queues in trials.items():
            title = "use their whole limits" if whole else "end after 30 to 100% of their limits"
            _report(f"Jobs that {title}, in {len(queues)} queues", queues)


def _trial(sandbox, chance, whole):
    """Fill one queue or a cohort of two, and return what `queue` says and what then happens."""
    teams = [Tenant(sandbox.client) for _ in range(chance.choice((1, 2)))]
    flavors = [team.name for team in teams][: chance.choice((1, 2))]
    for team in teams:
        _configure(team, chance, flavors, cohort=teams[0].name)
    records = [team.record("workloads") for team in teams]
    for team in teams:
        _fill(team, chance, whole)
    views = wait_for(lambda: _settled(sandbox, teams), "the queues to settle", timeout=PATIENCE)
    return [(view, time.time(), record) for view, record in zip(views, records, strict=True)]


def _configure(team, chance, flavors, cohort):
    # A CPU here is a thousandth, so that the nodes have room.
    quota = [{"name": "cpu", "nominalQuota": f"{_QUOTA // len(flavors)}m"}]
    group = {
        "coveredResources": ["cpu"],
        "flavors": [{"name": f, "resources": quota} for f in flavors],
    }
    preemption = {
        "withinClusterQueue": chance.choice(("Never", "LowerPriority")),
        "reclaimWithinCohort": chance.choice(("Never", "Any")),
    }
    strategy = chance.choice(("StrictFIFO", "BestEffortFIFO"))
    spec = {"cohortName": cohort, "queueingStrategy": strategy, "preemption": preemption}
    team.patch("clusterqueues", team.name, {"spec": spec | {"resourceGroups": [group]}})


def _fill(team, chance, whole):
    high, wrapped = {K + "priority-class": team.priority_class(9)}, []
    for name in (f"job-{number}" for number in range(_JOBS)):
        limit, grace = chance.choice(_LIMITS), chance.choice((0, 5, 15))
        early = f"sleep {limit * chance.uniform(0.3, 1):.0f}"
        command, cpu = "trap '' TERM; serve" if whole else early, f"{chance.randint(1, 4)}m"
        manifest = job(name, template(command, cpu, terminationGracePeriodSeconds=grace))
        labels = high if chance.random() < 0.3 else {}
        if chance.random() < 0.2:
            bare = {K + "queue-name": team.queue, keys.MAX_EXEC_TIME_LABEL: str(limit)}
            manifest["metadata"]["labels"] = labels | bare
            team.create(manifest)
            continue
        after = {"afterAny": chance.choice(wrapped)} if wrapped and chance.random() < 0.2 else {}
        team.create(wrapper(name, manifest, labels=labels, timeLimit=f"{limit}s", **after))
        wrapped.append(name)


def _settled(sandbox, teams):
    """Return the queues once they have every job, and Kueue has admitted all that fits."""
    time.sleep(3)
    views = []
    for team in teams:
        with Client(team.name, kubeconfig=sandbox.kubeconfig) as client:
            views += client.queue()
    waiting = [each for view in views for each in view["waiting"] + view["notYetQueued"]]
    seen = len(waiting) + sum(len(view["running"]) for view in views)
    ended = sum(bool(condition(w, "Finished")) for team in teams for w in team.list("workloads"))
    due = any(each["start"]["seconds"] == 0 for each in waiting)
    return seen + ended >= _JOBS * len(teams) and not due and views


def _report(title, queues):
    errors, waits, unknown = [], [], 0
    for view, asked_at, record in queues:
        for each in view["waiting"] + view["notYetQueued"]:
            if (said := parse_time(each["start"]["by"])) is None:
                unknown += 1
                continue
            admitted = _admission(record, each["name"], asked_at - 3)
            errors.append(admitted - said)
            waits.append(admitted - asked_at)
    sizes = sorted(map(abs, errors))
    report(title, f"{len(errors)} starts given, {unknown} not known")
    report("  The real wait: median, longest", f"{median(waits):.0f} s, {max(waits):.0f} s")
    ninth = quantiles(sizes, n=10)[-1]
    report("  The error: median, 90th percentile", f"{median(sizes):.0f} s, {ninth:.0f} s")
    report("  The earliest and the latest", f"{min(errors):+.0f} s, {max(errors):+.0f} s")
    kept = sum(error <= _ON_TIME for error in errors) / len(errors)
    report(f"  Started by then, or within {_ON_TIME} s", f"{kept:.0%}")


def _admission(record, name, after):
    def reserved_at(workload):
        found = condition(workload, "QuotaReserved")
        ours = workload["metadata"]["ownerReferences"][0]["name"] == name
        at = parse_time(found["lastTransitionTime"])
        return ours and found["status"] == "True" and at >= after and at

    return reserved_at(record.wait(where=reserved_at, timeout=PATIENCE).object)
