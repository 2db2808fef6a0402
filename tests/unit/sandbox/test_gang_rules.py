"""The simulated schedulers' rules, above all where the two differ."""

import itertools

import pytest

from kueue_appwrapper.sandbox.gangs import coscheduling, volcano
from kueue_appwrapper.sandbox.gangs.cycle import Cluster
from kueue_appwrapper.sandbox.gangs.room import Room

_names = (f"pod-{number}" for number in itertools.count())


def pod(phase="Pending", *, cpu="1", group="gang", role="", terminating=False, **spec):
    metadata = {"name": next(_names), "namespace": "ns"}
    if group:
        metadata["labels"] = {coscheduling.LABEL: group}
        metadata["annotations"] = {volcano.ANNOTATION: group, "volcano.sh/task-spec": role}
    if terminating:
        metadata["deletionTimestamp"] = "now"
    if phase != "Pending":
        spec["nodeName"] = "node"
    spec["containers"] = [{"resources": {"requests": {"cpu": cpu} if cpu else {}}}]
    return {"metadata": metadata, "spec": spec, "status": {"phase": phase}}


def node(labels=None, **spec):
    status = {"allocatable": {"cpu": "4", "pods": "9"}}
    return {"metadata": {"name": "node", "labels": labels or {}}, "spec": spec, "status": status}


def decide(scheduler, pods, *, phase="Inqueue", state="Open", capability=None, **spec):
    pods = [p | {"spec": p["spec"] | {"schedulerName": scheduler.SCHEDULER}} for p in pods]
    metadata = {"name": "gang", "namespace": "ns"}
    group = {"metadata": metadata, "spec": {"minMember": 3, **spec}, "status": {"phase": phase}}
    queue = {"metadata": {"name": "default"}, "spec": {"capability": capability}}
    return scheduler.decide(
        Cluster([node()], pods, [group], [queue | {"status": {"state": state}}])
    )


def three(**fields):
    return [pod(**fields) for _ in range(3)]


GATED = {"schedulingGates": [{"name": "wait"}]}

# name: (pods of a gang with minMember 3 on 4 CPUs, bound by coscheduling, bound by Volcano)
BINDINGS = {
    "a whole gang binds": (three(), 3, 3),
    "too few pods": ([pod(), pod()], 0, 0),
    "too little room": (three(cpu="2"), 0, 0),
    "others take the room": ([*three(), pod("Running", cpu="2", group="")], 0, 0),
    "pods beyond the minimum bind while they fit": (three() + three(), 4, 4),
    "a gate holds the gang": ([pod(), pod(), pod(**GATED)], 0, 0),
    "a replacement joins running pods": ([pod("Running"), pod("Running"), pod()], 1, 1),
    "only Volcano counts a succeeded pod": ([pod("Succeeded"), pod("Running"), pod()], 0, 1),
    "neither counts a failed pod": ([pod("Failed"), pod("Running"), pod()], 0, 0),
    "only coscheduling counts a terminating pod": (
        [pod("Running", terminating=True), pod("Running"), pod()],
        1,
        0,
    ),
    "only Volcano counts a gated pod that requests nothing": (
        [pod(), pod(), pod(cpu=None, **GATED)],
        0,
        2,
    ),
    "only coscheduling binds a pod with no group": ([pod(group="")], 1, 0),
    "a missing group holds its pods": (three(group="missing"), 0, 0),
}


@pytest.mark.parametrize(("pods", "first", "second"), BINDINGS.values(), ids=BINDINGS)
def test_bindings(pods, first, second):
    bound = [len(decide(scheduler, pods).bind) for scheduler in (coscheduling, volcano)]
    assert bound == [first, second]


VOLCANO_HOLDS = {
    "a group that is not enqueued": {"phase": "Pending"},
    "a missing queue": {"queue": "missing"},
    "a closed queue": {"state": "Closed"},
    "a full queue": {"capability": {"cpu": "2"}},
    "a missing role": {"minTaskMember": {"launcher": 1}},
}


@pytest.mark.parametrize("settings", VOLCANO_HOLDS.values(), ids=VOLCANO_HOLDS)
def test_volcano_binds_nothing_for(settings):
    assert decide(volcano, three(role="worker"), **settings).bind == []


@pytest.mark.parametrize(("cpu", "want"), [("4", 3), ("5", 0)])
def test_coscheduling_checks_min_resources(cpu, want):
    assert len(decide(coscheduling, three(), minResources={"cpu": cpu}).bind) == want


PHASES = {
    "volcano enqueues with no pods": (volcano, [], {"phase": "Pending"}, "Inqueue"),
    "volcano overcommits": (
        volcano,
        [],
        {"phase": "Pending", "minResources": {"cpu": "4.5"}},
        "Inqueue",
    ),
    "but only so far": (volcano, [], {"phase": "Pending", "minResources": {"cpu": "5"}}, "Pending"),
    "volcano runs": (volcano, three(phase="Running"), {}, "Running"),
    "volcano completes": (volcano, three(phase="Succeeded"), {}, "Completed"),
    "volcano loses members": (volcano, [pod("Running"), pod()], {}, "Unknown"),
    "coscheduling waits": (coscheduling, [pod()], {}, "Pending"),
    "coscheduling schedules": (coscheduling, three(), {}, "Scheduling"),
    "coscheduling fails": (coscheduling, [*three(phase="Running"), pod("Failed")], {}, "Failed"),
    "Finished is final": (coscheduling, three(), {"phase": "Finished"}, "Finished"),
}


@pytest.mark.parametrize(("scheduler", "pods", "settings", "want"), PHASES.values(), ids=PHASES)
def test_phases(scheduler, pods, settings, want):
    [(_, status)] = decide(scheduler, pods, **settings).statuses
    assert status["phase"] == want


def avoiding(value):
    term = {"matchExpressions": [{"key": "health", "operator": "NotIn", "values": [value]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return pod(affinity={"nodeAffinity": required})


TAINT = {"key": "gpu", "effect": "NoSchedule"}
FITS = {
    "a matching selector": (node({"zone": "a"}), pod(nodeSelector={"zone": "a"}), True),
    "another selector": (node({"zone": "b"}), pod(nodeSelector={"zone": "a"}), False),
    "a cordon": (node(unschedulable=True), pod(), False),
    "a taint": (node(taints=[TAINT]), pod(), False),
    "a tolerated taint": (node(taints=[TAINT]), pod(tolerations=[{"operator": "Exists"}]), True),
    "an avoided label": (node({"health": "EVICT"}), avoiding("EVICT"), False),
    "an absent avoided label": (node(), avoiding("EVICT"), True),
    "a sidecar adds up": (
        node(),
        pod(initContainers=[{"restartPolicy": "Always", "resources": {"requests": {"cpu": "4"}}}]),
        False,
    ),
    "an init container does not": (
        node(),
        pod(initContainers=[{"resources": {"requests": {"cpu": "4"}}}]),
        True,
    ),
}


@pytest.mark.parametrize(("host", "guest", "want"), FITS.values(), ids=FITS)
def test_placement(host, guest, want):
    assert bool(Room([host], []).plan([guest])) == want
