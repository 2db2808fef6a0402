"""When waiting jobs should start, from the objects that a user has read."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.queue_reading import _joined
from kueue_appwrapper.diagnosis.queue import Queues, from_workload
from kueue_appwrapper.diagnosis.shares import cohort_shares, local_shares
from kueue_appwrapper.diagnosis.starts import estimate, replay
from kueue_appwrapper.diagnosis.starts.fair_sharing import FairSharing, fair_sharing_in
from kueue_appwrapper.diagnosis.starts.pod_sets import owner_of
from kueue_appwrapper.k8s.manifest import controller_reference
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.kueue import CONFIG_KEY
from tests import builders as b

NOW = 10_000_000.0
STRICT = {"queueingStrategy": "StrictFIFO"}
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
HOURLY = FairSharing(half_life=3600, interval=60)


def kueue(kind, name, spec=None, **status):
    manifest = b.resource(keys.KUEUE_API_VERSION, kind, name, spec=spec or {}, status=status)
    manifest["metadata"] |= {"namespace": "team", "uid": name}
    return manifest


def queue(name="q", cpus=4, flavors=("a",), status=None, quota=None, **spec):
    each = [{"name": "cpu", "nominalQuota": cpus} | (quota or {})]
    group = {
        "coveredResources": ["cpu"],
        "flavors": [{"name": f, "resources": each} for f in flavors],
    }
    return kueue("ClusterQueue", name, {"resourceGroups": [group]} | spec, **status or {})


def member(name="q", **options):
    return queue(name, cohortName="all", **options)


def reserving(cpus, pending=0):
    flavors = [{"name": "a", "resources": [{"name": "cpu", "total": cpus}]}]
    return {"flavorsReservation": flavors, "pendingWorkloads": pending}


def local(name, used=None, **spec):
    account = {"admissionFairSharingStatus": {"consumedResources": {"cpu": used}}}
    status = {} if used is None else {"fairSharing": account}
    return kueue("LocalQueue", name, {"clusterQueue": "q"} | spec, **status)


def condition(type_, ago=0, status="True", **fields):
    return {"type": type_, "status": status, "lastTransitionTime": format_time(NOW - ago)} | fields


def waits(name, cpus=4, limit=None, priority=0, *, to="q", pods=1, fewest=None, status=(), **pod):
    """A Workload, with Kueue's own time limit. Its pods stop at once unless it says otherwise."""
    template = b.template(cpu=str(cpus), **{"terminationGracePeriodSeconds": 0} | pod)
    pod_set = {"name": "main", "count": pods, "minCount": fewest, "template": template}
    spec = {"queueName": to, "priority": priority, "podSets": [pod_set]}
    return kueue("Workload", name, spec | {"maximumExecutionTimeSeconds": limit}, **dict(status))


def runs(name, cpus=4, limit=None, priority=0, *, on="a", of=None, ago=0, also=(), **options):
    manifest, pods = waits(name, cpus, limit, priority, **options), options.get("pods", 1)
    given = {"name": "main", "count": pods, "flavors": {"cpu": on}}
    given["resourceUsage"] = {"cpu": cpus * pods}
    manifest["status"] |= {
        "admission": {"clusterQueue": of or options.get("to", "q"), "podSetAssignments": [given]},
        "conditions": [condition("QuotaReserved", ago), *also],
    }
    return manifest


def wrapped(name, workload=None, reason="Pending", grace=0, array="", status=(), **annotations):
    """An AppWrapper of 4 CPUs, and its Workload if it has one."""
    job = b.job(name, b.template(cpu="4", terminationGracePeriodSeconds=grace))
    labels = {keys.ARRAY_LABEL: array} if array else {}
    manifest = b.wrapper(name, job, queue="q", labels=labels, **annotations)
    manifest["metadata"] |= {"namespace": "team", "uid": name}
    holds = str(bool(workload and "admission" in workload["status"]))
    entry = {"name": "", "kind": "", "apiVersion": "", "podSets": [b.pod_set(replicas=1)]}
    manifest["status"] = {
        "phase": "Suspended",
        "conditions": [condition("QuotaReserved", status=holds, reason=reason, message="")],
        "componentStatus": [entry],
    } | dict(status)
    if workload:
        workload["metadata"]["ownerReferences"] = [controller_reference(read_wrapper(manifest).ref)]
    return [manifest, *filter(None, [workload])]


def element(index, workload=None):
    options = {"array": "sweep", "arrayIndex": index, "arrayLimit": 1, "timeLimit": "100s"}
    return wrapped(f"e{index}", workload, "Pending" if workload else "ArrayLimit", **options)


def dependent(name, after, **options):
    return wrapped(name, reason="AwaitingDependency", after=after, **options)


def parked(workload):
    workload["spec"]["active"] = False
    workload["metadata"]["annotations"] = {keys.PARKED: "true"}
    return workload


def growing(name, pods):
    workload = waits("larger", 1, pods=pods)
    workload["metadata"]["annotations"] = {keys.REPLACES: f"team/{name}"}
    return workload


def seen(*objects, **fields):
    """Workloads are as old as their order. Each ClusterQueue has a LocalQueue of its own name."""
    flat = [each for o in objects for each in (o if isinstance(o, list) else [o])]
    by_name = {"ResourceFlavor": {}, "LocalQueue": {}, "Workload": {}, "AppWrapper": {}}
    by_name["ResourceFlavor"] = {
        name: kueue("ResourceFlavor", name, {"nodeLabels": {"pool": name}}) for name in "ab"
    }
    holders = [each for each in flat if each["kind"] not in by_name] or [queue()]
    for each in holders:
        name = each["metadata"]["name"]
        by_name["LocalQueue"][name] = local(name, clusterQueue=name)
    for age, each in enumerate(flat, start=-len(flat)):
        each["metadata"]["creationTimestamp"] = format_time(NOW + age)
        by_name.get(each["kind"], {})[each["metadata"]["name"]] = each
    owners = {uid: owner_of(read_wrapper(each), {}) for uid, each in by_name["AppWrapper"].items()}
    found = (from_workload(each, NOW) for each in by_name["Workload"].values())
    entries, later = _joined(found, owners, {}, NOW)
    queues = {("team", name): each for name, each in by_name["LocalQueue"].items()}
    flavors = by_name["ResourceFlavor"]
    return Queues(NOW, "team", queues, holders, flavors, entries, later, owners, **fields)


def on(pool):
    return {"nodeSelector": {"pool": pool, "a-label-of-no-flavor": "x"}}


def slow(seconds):
    return {"terminationGracePeriodSeconds": seconds}


ORDER = {
    "it starts when the limit of what runs is over": (
        seen(runs("r", limit=100, ago=30), waits("w")),
        {"w": 70},
    ),
    "what fits starts now": (seen(runs("r", 2), waits("w", 2)), {"w": 0}),
    "each waits for those ahead": (
        seen(runs("r", limit=100), waits("x", limit=50), waits("w")),
        {"x": 100, "w": 150},
    ),
    "a higher priority goes first": (
        seen(runs("r", limit=100), waits("w", limit=9), waits("high", limit=50, priority=1)),
        {"high": 100, "w": 150},
    ),
    "a small job passes a large one, and delays it": (
        seen(runs("r", 2, 100), waits("large"), waits("small", 2, 300)),
        {"small": 0, "large": 300},
    ),
    "but not under StrictFIFO": (
        seen(queue(**STRICT), runs("r", 2, 100), waits("large", 4, 10), waits("small", 2, 300)),
        {"large": 100, "small": 110},
    ),
    "one that never fits holds up no other": (
        seen(waits("huge", 5), waits("w")),
        {"huge": "DoesNotFit", "w": 0},
    ),
    "except under StrictFIFO": (
        seen(queue(**STRICT), waits("huge", 5), waits("w")),
        {"huge": "DoesNotFit", "w": "Blocked"},
    ),
    "a job with no limit may run for ever": (
        seen(runs("r", 2), runs("s", 2, 100), waits("large"), waits("w", 2), waits("last", 2)),
        {"large": "NoTimeLimit", "w": 100, "last": "NoTimeLimit"},
    ),
    "a back-off is waited out": (
        seen(waits("w", status={"requeueState": {"requeueAt": format_time(NOW + 40)}})),
        {"w": 40},
    ),
    "earlier admissions have used part of a limit": (
        seen(waits("x", 4, 100, status={"accumulatedPastExecutionTimeSeconds": 70}), waits("w")),
        {"x": 0, "w": 30},
    ),
}

AMOUNTS = {
    "reclaimed pods hold nothing": (
        seen(
            runs("r", 1, pods=4, status={"reclaimablePods": [{"name": "main", "count": 3}]}),
            waits("w", 3),
        ),
        {"w": 0},
    ),
    "a partial admission takes what there is": (
        seen(runs("r", 1), waits("part", 1, 50, pods=8, fewest=2), waits("w", 1)),
        {"part": 0, "w": 50},
    ),
    "Kueue's count of the requests holds, also for a job that asks for the same": (
        seen(
            waits(
                "x", 1, 50, status={"resourceRequests": [{"name": "main", "resources": {"cpu": 4}}]}
            ),
            waits("w", 1),
        ),
        {"x": 0, "w": 50},
    ),
    "an elastic job needs only what it grows by": (
        seen(runs("r", 1, pods=2), runs("s", 2, 50), growing("r", 4)),
        {"larger": 50},
    ),
    "and does not grow into its own quota after its end": (
        seen(runs("r", 1, 30, pods=2), runs("s", 2, 50), growing("r", 4)),
        {"larger": "EndsFirst"},
    ),
    "a growth that can never fit blames no other job": (
        seen(runs("s", 2), runs("r", 1, pods=2), growing("r", 5)),
        {"larger": "DoesNotFit"},
    ),
    "claimed devices are not guessed from a job that claims none": (
        seen(runs("r", 1), waits("w", 1, resourceClaims=[{"resourceClaimTemplateName": "gpu"}])),
        {"w": "Devices"},
    ),
    "a resource that the queue lacks": (seen(waits("w", gpus=1)), {"w": "DoesNotFit"}),
    "the flavor that is free first": (
        seen(queue(flavors="ab"), runs("r", 4, 100), runs("s", 4, 50, on="b"), waits("w")),
        {"w": 50},
    ),
    "two flavors do not add up": (
        seen(queue(flavors="ab"), runs("r", 2, 100), runs("s", 2, 50, on="b"), waits("w")),
        {"w": 50},
    ),
    "a selector rules out a flavor": (
        seen(queue(flavors="ab"), runs("r", 4, 100), waits("w", **on("a")), waits("x", **on("c"))),
        {"w": 100, "x": "DoesNotFit"},
    ),
    "and so does a taint, unless it is tolerated": (
        seen(
            queue(flavors="ab"),
            kueue("ResourceFlavor", "b", {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}),
            runs("r", 4, 100),
            waits("w"),
            waits("x", tolerations=[{"key": "spot", "operator": "Exists"}]),
        ),
        {"w": 100, "x": 0},
    ),
}

PREEMPTION = {
    "a victim keeps its quota for its grace period": (
        seen(queue(**PREEMPTS), runs("r", **slow(20)), waits("w", priority=1)),
        {"w": 20},
    ),
    "a victim queues again for the rest of its limit": (
        seen(queue(**PREEMPTS), runs("r", 4, 100, ago=40), waits("high", 4, 10, 1), waits("w")),
        {"high": 0, "w": 70},
    ),
    "nothing is preempted until that is enough": (
        seen(queue(**PREEMPTS), runs("low", 2), runs("top", 2, 100, 2), waits("w", priority=1)),
        {"w": 100},
    ),
    "only the newest of the lowest is preempted": (
        seen(
            queue(**PREEMPTS),
            runs("old", 2, ago=9, **slow(50)),
            runs("new", 2, **slow(5)),
            waits("w", 2, priority=1),
        ),
        {"w": 5},
    ),
    "an eviction that has begun is counted from then": (
        seen(
            queue(**PREEMPTS),
            runs("r", also=[condition("Evicted", 15)], **slow(20)),
            waits("w", priority=1),
        ),
        {"w": 5},
    ),
    "a free flavor is better than a preemption": (
        seen(queue(flavors="ab", **PREEMPTS), runs("r", **slow(20)), waits("w", priority=1)),
        {"w": 0},
    ),
    "an older job may preempt a newer one": (
        seen(
            queue(preemption={"withinClusterQueue": "LowerOrNewerEqualPriority"}),
            waits("older"),
            runs("r", **slow(7)),
        ),
        {"older": 7},
    ),
}

COHORTS = {
    "it borrows what another queue frees": (
        seen(member(), member("p"), runs("r"), runs("s", 4, 60, to="p"), waits("w")),
        {"w": 60},
    ),
    "but no more than its limit": (
        seen(member(quota={"borrowingLimit": 1}), member("p"), runs("r", 4, 90), waits("w")),
        {"w": 90},
    ),
    "the owner goes before a borrower": (
        seen(
            *(member(), member("p"), runs("r"), runs("s", 4, 60, to="p")),
            *(waits("w", priority=9), waits("owner", 4, 30, to="p")),
        ),
        {"owner": 60, "w": 90},
    ),
    "lent quota comes back when the borrower ends": (
        seen(member(), member("p"), runs("s", 8, 60, to="p"), waits("w")),
        {"w": 60},
    ),
    "or by preemption": (
        seen(member(**RECLAIMS), member("p"), runs("s", 8, 60, to="p", **slow(5)), waits("w")),
        {"w": 5},
    ),
    "which a job that would borrow may not use": (
        seen(member(**RECLAIMS), member("p"), runs("s", 8, 60, to="p"), waits("w", 5)),
        {"w": 60},
    ),
    "unless its queue allows that": (
        seen(
            member(
                preemption={
                    "reclaimWithinCohort": "LowerPriority",
                    "borrowWithinCohort": {"policy": "LowerPriority"},
                }
            ),
            *(member("p"), runs("s", 8, 60, to="p"), waits("w", 5, priority=1)),
        ),
        {"w": 0},
    ),
    "a blocked StrictFIFO queue keeps its quota from borrowers": (
        seen(
            *(member(**STRICT), member("p"), runs("s", 6, 60, to="p")),
            *(waits("w", 4, 10), waits("x", 2, to="p")),
        ),
        {"w": 60, "x": 60},
    ),
    "each queue's first job is tried before any queue's second": (
        seen(
            *(member(), member("p"), runs("r", 4, 90), runs("s", 4, 60, to="p")),
            *(waits("w", 2), waits("x", 2, to="p"), waits("y", 2, to="p")),
        ),
        {"x": 60, "w": 60, "y": 90},
    ),
    "cohorts lend to each other through their parent": (
        seen(
            *(
                member(),
                queue("p", cohortName="top"),
                kueue("Cohort", "all", {"parentName": "top"}),
            ),
            *(runs("s", 4, 60, to="p"), waits("w", 8)),
        ),
        {"w": 60},
    ),
    "who borrows under fair sharing is not known": (
        seen(
            *(member(status={"fairSharing": {}}), member("p"), member("idle")),
            *(waits("w", 8), waits("x", 8, to="p")),
        ),
        {"w": "Borrows", "x": "Borrows"},
    ),
}

WRAPPERS = {
    "our limit is followed by the grace period": (
        seen(wrapped("r", runs("r"), timeLimit="100s", grace=30), waits("w")),
        {"w": 130},
    ),
    "Kueue's limit is not": (
        seen(wrapped("r", runs("r", limit=110), timeLimit="100s", grace=30), waits("w")),
        {"w": 110},
    ),
    "a queue's limit counts, less the time used": (
        seen(
            wrapped("x", waits("x"), status={"timeLimitSeconds": 90, "secondsRun": 40}), waits("w")
        ),
        {"x": 0, "w": 50},
    ),
    "a failed job is held for debugging": (
        seen(
            wrapped(
                "r",
                runs("r"),
                status={"phase": "Failed", "finishedAt": format_time(NOW - 20)},
                deletionOnFailureGracePeriodDuration="10m",
            ),
            waits("w"),
        ),
        {"w": 580},
    ),
    "a job that should be gone is stuck": (
        seen(runs("r", limit=100, ago=500), waits("w")),
        {"w": "Overdue"},
    ),
    "a dependent joins the back of the queue": (
        seen(wrapped("r", runs("r"), timeLimit="100s"), dependent("d", "r"), waits("w", 4, 10)),
        {"w": 100, "d": 110},
    ),
    "but is tried before the jobs that Kueue has passed, unless it is like them": (
        seen(
            wrapped("r", runs("r"), timeLimit="100s"),
            dependent("d", "r", timeLimit="10s"),
            waits("w", priority=9),
        ),
        {"d": 100, "w": 110},
    ),
    "or keeps the age of its parked Workload": (
        seen(
            wrapped("r", runs("r"), timeLimit="100s"),
            dependent("d", "r", workload=parked(waits("d")), timeLimit="10s"),
            waits("w"),
        ),
        {"d": 100, "w": 110},
    ),
    "a dependency that is held, or missing, has no end": (
        seen(wrapped("held", reason="Held"), dependent("d", "held"), dependent("e", "none")),
        {"d": "AwaitsOthers", "e": "AwaitsOthers"},
    ),
    "an array runs up to its limit, and is awaited whole": (
        seen(
            queue(cpus=99), element(0, runs("e0")), element(2), element(1), dependent("d", "sweep")
        ),
        {"e1": 100, "e2": 200, "d": 300},
    ),
}

TWO_TEAMS = (queue(**BY_USAGE), local("busy", used=3), local("idle", used=0))
FAIR_SHARING = {
    "the least used LocalQueue goes first, whatever the priority": (
        seen(
            *(*TWO_TEAMS, runs("r", 4, 100, to="busy", of="q")),
            *(waits("w", 4, 10, 9, to="busy"), waits("x", 4, 10, to="idle")),
            fair_sharing=HOURLY,
        ),
        {"x": 100, "w": 110},
    ),
    "until it has used more": (
        seen(
            *(*TWO_TEAMS, waits("w", 4, 10, to="busy")),
            *(waits("x", 4, 7200, to="idle"), waits("y", 4, 10, to="idle")),
            fair_sharing=HOURLY,
        ),
        {"x": 0, "w": 7200, "y": 7210},
    ),
    "which takes Kueue's settings to tell": (
        seen(*TWO_TEAMS, waits("w", to="busy"), waits("x", to="idle")),
        {"w": "FairSharing", "x": "FairSharing"},
    ),
    "unless only one LocalQueue waits": (seen(*TWO_TEAMS, waits("w", to="busy")), {"w": 0}),
    "with preemption, it loops": (
        seen(
            *(queue(**BY_USAGE, **PREEMPTS), *TWO_TEAMS[1:]),
            *(runs("x", to="idle", of="q", **slow(1)), waits("w", priority=1, to="busy")),
            fair_sharing=HOURLY,
        ),
        {"w": "PreemptionLoop"},
    ),
}

OWN = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team"}}}
MEMBERS = {
    "a queue's totals show that nothing is hidden": (
        seen(queue(status=reserving(4, 1)), runs("r", 4, 60), waits("w"), everywhere=False),
        {"w": 60},
    ),
    "a hidden job may run for ever": (
        seen(
            *(queue(status=reserving(4, 2)), runs("r", 2, 60), waits("w", 2, 5), waits("large")),
            everywhere=False,
        ),
        {"w": 60, "large": "Hidden"},
    ),
    "a hidden job that waits may go first": (
        seen(queue(status=reserving(4, 2)), runs("r", 4, 60), waits("w"), everywhere=False),
        {"w": "Hidden"},
    ),
    "unless Kueue says that it is behind, under StrictFIFO": (
        seen(
            *(queue(status=reserving(4, 2), **STRICT), runs("r", 4, 60), waits("w")),
            everywhere=False,
            positions={("team", "w"): 0},
        ),
        {"w": 60},
    ),
    "a team's own quota comes back from a hidden borrower": (
        seen(
            *(member(**OWN, **RECLAIMS), member("p", status=reserving(8, 3)), waits("w")),
            everywhere=False,
        ),
        {"w": 30},
    ),
    "but it counts on no loan that hidden jobs want too": (
        seen(
            *(member(**OWN), member("p", status=reserving(0, 3)), runs("r", 4, 60), waits("w")),
            everywhere=False,
        ),
        {"w": 60},
    ),
    "without the quota, nothing is known": (seen(waits("w"), readable=False), {"w": "Hidden"}),
}

SELECTOR = "Workload namespace doesn't match ClusterQueue selector"
OBSTACLES = {
    "a stopped ClusterQueue": (seen(queue(stopPolicy="Hold"), waits("w")), {"w": "QueueStopped"}),
    "a stopped LocalQueue": (
        seen(local("l", stopPolicy="Hold"), waits("x", to="l"), waits("w")),
        {"x": "QueueStopped", "w": 0},
    ),
    "a missing queue": (seen(waits("w", to="none")), {"w": "QueueMissing"}),
    "a namespace that is not allowed": (
        seen(
            waits(
                "x", status={"conditions": [condition("QuotaReserved", 0, "", message=SELECTOR)]}
            ),
            waits("w"),
        ),
        {"x": "Refused", "w": 0},
    ),
    "an admission check": (
        seen(queue(admissionChecksStrategy={"admissionChecks": [{"name": "c"}]}), waits("w")),
        {"w": "AdmissionChecks"},
    ),
    "a topology": (
        seen(kueue("ResourceFlavor", "a", {"topologyName": "racks"}), waits("w")),
        {"w": "Topology"},
    ),
}
CASES = ORDER | AMOUNTS | PREEMPTION | COHORTS | WRAPPERS | FAIR_SHARING | MEMBERS | OBSTACLES


@pytest.fixture(autouse=True)
def _no_handover(monkeypatch):
    monkeypatch.setattr(estimate, "HANDOVER", 0)


def starts(queues):
    return {uid: start.code or start.seconds for uid, start in estimate.starts_in(queues).items()}


@pytest.mark.parametrize(("queues", "want"), CASES.values(), ids=CASES)
def test_starts(queues, want):
    assert starts(queues) == want


def test_an_elastic_job_has_run_since_its_first_slice():
    running = {
        "phase": "Running",
        "conditions": [condition("QuotaReserved", 600, reason="Any", message="")],
    }

    (entry,) = seen(wrapped("r", runs("slice", ago=5), status=running)).entries

    assert entry.since == NOW - 600


def test_the_job_without_a_limit_is_named():
    (start,) = estimate.starts_in(seen(runs("r"), waits("w"))).values()

    assert start.message == "it waits for the quota of Workload team/r, which has no time limit"


def test_a_long_queue_is_played_only_so_far(monkeypatch):
    monkeypatch.setattr(replay, "MOST_WORK", 200)

    found = starts(seen(*(waits(f"w{number}", limit=10) for number in range(100))))

    assert (found["w5"], found["w99"]) == (50, "TooFarBack")


def test_the_order_is_kueues_own_or_else_by_usage_priority_and_age():
    jobs = waits("old", to="busy"), waits("high", priority=1, to="busy"), waits("new", to="idle")
    queues = seen(*TWO_TEAMS, *jobs)
    told = replace(queues, positions={("team", "old"): 3, ("team", "new"): 7})

    orders = [[entry.name for entry in q.in_turn("q", q.entries)] for q in (queues, told)]

    assert orders == [["new", "high", "old"], ["old", "new", "high"]]


def test_a_share_is_a_part_of_the_recent_usage_and_the_weight_decides_the_turn():
    teams = local("q", used=1), local("large", used=3, fairSharing={"weight": "6"})
    queues = seen(queue(**BY_USAGE), *teams, runs("r"), waits("w", to="large"), fair_sharing=HOURLY)

    rows = local_shares(queues, "q", queues.entries)

    assert [(r["queue"], r["usageShare"], r["waiting"], r["holds"]) for r in rows] == [
        ("large", 0.75, 1, {}),
        ("q", 0.25, 0, {"cpu": "4"}),
    ]


def test_a_cohorts_shares_add_up_the_flavors():
    (row,) = cohort_shares([member(flavors="ab", status=reserving(3, 2))])

    assert (row["quota"], row["holds"], row["waiting"]) == ({"cpu": "8"}, {"cpu": "3"}, 2)


SETTINGS = {
    "admissionFairSharing: {usageHalfLifeTime: 1h, resourceWeights: {cpu: 0}}": (
        FairSharing(3600, 300, {"cpu": 0})
    ),
    "admissionFairSharing: {usageHalfLifeTime: soon}": None,
    "[": None,
    "": None,
}


@pytest.mark.parametrize(("text", "want"), SETTINGS.items())
def test_kueues_settings_for_fair_sharing(text, want):
    assert fair_sharing_in({"data": {CONFIG_KEY: text}}) == want


RUNS = {"phase": "Running", "clock": {"since": format_time(NOW - 400), "pod": "p"}}
STALLS = {
    "its pods run": (400, RUNS, {}, ""),
    "its pods are starting": (60, {"phase": "Running"}, {}, ""),
    "its pods have not started for long": (400, {"phase": "Running"}, {}, "NotCounting"),
    "its admission checks take long": (400, {}, {}, "NotCounting"),
    "it makes a short pause": (400, {"phase": "Resetting"}, {}, ""),
    "or a long one": (9, {"phase": "Resetting"}, {"retryPausePeriodDuration": "1h"}, "NotCounting"),
}


@pytest.mark.parametrize(("ago", "status", "asked", "code"), STALLS.values(), ids=STALLS)
def test_a_time_limit_that_stands_still_gives_no_start(ago, status, asked, code):
    ahead = wrapped("r", runs("r", ago=ago), status=status, timeLimit="1h", **asked)

    assert estimate.starts_in(seen(ahead, waits("w")))["w"].code == code
