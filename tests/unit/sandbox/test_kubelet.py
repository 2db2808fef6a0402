"""What the simulated kubelet reports, and when."""

import math

import pytest

from kueue_appwrapper.sandbox.kubelet import pods, script
from kueue_appwrapper.sandbox.kubelet.pods import (
    TERMINATION_EXIT_CODE,
    TERMINATION_REASON,
    TERMINATION_SECONDS,
)

SCRIPTS = {
    "sleep 10": (10, 0),
    "sleep 0.5": (0.5, 0),
    "sleep 2m": (120, 0),
    "exit 3": (0, 3),
    "echo a; sleep 1 && sleep 2; exit 7; sleep 9": (3, 7),
    "exit 256": (0, 0),
    "sleep infinity": (math.inf, 0),
    "while true; do sleep 1; done": (math.inf, 0),
    "sleep $INDEX; exit $(CODE)": (4, 2),
    "sleep ${INDEX}0": (40, 0),
    "sleep $UNSET": None,
    "trap 'sleep 2; exit 0' TERM; sleep 9 & wait": (9, 0),
    "python train.py --no_exit 3": None,
}


@pytest.mark.parametrize(("command", "want"), SCRIPTS.items(), ids=list(SCRIPTS))
def test_a_command_gives_its_run_time_and_exit_code(command, want):
    index = {"fieldRef": {"fieldPath": "metadata.labels['index']"}}
    env = [{"name": "CODE", "value": "2"}, {"name": "INDEX", "valueFrom": index}]
    container = {"command": ["sh", "-c"], "args": [command], "env": env}
    assert script.read(container, {"labels": {"index": "4"}}) == want


def container(command, **fields):
    return {"image": "busybox", "command": [command], **fields}


def sidecar(command=""):
    return container(command, restartPolicy="Always")


def pod(*mains, init=(), policy="Never", annotations=None, grace=30, **spec):
    def named(entries, prefix):
        entries = (container(e) if isinstance(e, str) else e for e in entries)
        return [{"name": f"{prefix}{i}", **entry} for i, entry in enumerate(entries)]

    metadata = {"annotations": annotations or {}, "deletionGracePeriodSeconds": grace}
    spec |= {"containers": named(mains, "main"), "initContainers": named(init, "init")}
    return {"metadata": metadata, "spec": {"restartPolicy": policy, **spec}}


def summary(report):
    """The phase, then each container's state with `*restarts`, then the next change."""

    def one(status):
        [(state, detail)] = status["state"].items()
        text = f"{detail.get('reason', state)}{detail.get('exitCode', '')}"
        return f"{text}*{status['restartCount']}" if status["restartCount"] else text

    status = report.status
    every = status.get("initContainerStatuses", []) + status["containerStatuses"]
    return " ".join([status["phase"], *map(one, every), f"next={report.next_change:g}"])


SLOW = {TERMINATION_SECONDS: "5"}

# name: (pod, now, deleted at, summary)
TIMELINES = {
    "runs for ever with no script": (pod("serve"), 999, None, "Running running next=inf"),
    "runs until its sleep ends": (pod("sleep 0.5"), 0, None, "Running running next=0.5"),
    "succeeds": (pod("sleep 0.5"), 0.5, None, "Succeeded Completed0 next=inf"),
    "fails": (pod("exit 2"), 0, None, "Failed Error2 next=inf"),
    "fails for a stated reason": (
        pod("exit 137", annotations={TERMINATION_REASON: "OOMKilled"}),
        0,
        None,
        "Failed OOMKilled137 next=inf",
    ),
    "waits for its last container": (
        pod("exit 1", "sleep 5"),
        1,
        None,
        "Running Error1 running next=5",
    ),
    "backs off": (
        pod("sleep 1; exit 1", policy="OnFailure"),
        1.3,
        None,
        "Running CrashLoopBackOff next=1.5",
    ),
    "reports the exit before the back-off": (
        pod("sleep 1; exit 1", policy="OnFailure"),
        1.2,
        None,
        "Running Error1 next=1.25",
    ),
    "restarts": (pod("sleep 1; exit 1", policy="OnFailure"), 2, None, "Running running*1 next=2.5"),
    "OnFailure ends on success": (
        pod("exit 0", policy="OnFailure"),
        0,
        None,
        "Succeeded Completed0 next=inf",
    ),
    "Always restarts after success": (
        pod("sleep 1", policy="Always"),
        4,
        None,
        "Running running*2 next=4.5",
    ),
    "init containers run in order": (
        pod("serve", init=["sleep 1", "sleep 2"]),
        1,
        None,
        "Pending Completed0 running PodInitializing next=3",
    ),
    "an init container with no script ends at once": (
        pod("serve", init=["prepare"]),
        0,
        None,
        "Running Completed0 running next=inf",
    ),
    "a failed init container fails the pod": (
        pod("serve", init=["exit 4"]),
        0,
        None,
        "Failed Error4 PodInitializing next=inf",
    ),
    "a failed init container is retried": (
        pod("serve", init=["exit 4"], policy="Always"),
        1.1,
        None,
        "Pending CrashLoopBackOff*1 PodInitializing next=1.5",
    ),
    "a sidecar runs alongside": (
        pod("sleep 2", init=[sidecar()]),
        1,
        None,
        "Running running running next=2",
    ),
    "a sidecar is stopped, and fails nothing": (
        pod("sleep 2", init=[sidecar()]),
        2.5,
        None,
        "Succeeded Error137 Completed0 next=inf",
    ),
    "a stopped sidecar is reported while its pod is still Running": (
        pod("sleep 2", init=[sidecar()]),
        2,
        None,
        "Running Error137 Completed0 next=2.5",
    ),
    "an image cannot be pulled": (
        pod(container("exit 0", image="no-such-image:1")),
        9,
        None,
        "Pending ImagePullBackOff next=inf",
    ),
    "deletion is immediate": (pod("serve", policy="Always"), 3, 3, "Failed Error143 next=inf"),
    "deletion ends a back-off": (
        pod("exit 1", policy="Always"),
        0.1,
        0.1,
        "Failed Error1 next=inf",
    ),
    "deletion ends a pending pod": (
        pod("serve", init=["sleep 9"]),
        1,
        1,
        "Failed Error143 PodInitializing next=inf",
    ),
    "termination takes its time": (pod("serve", annotations=SLOW), 4, 3, "Running running next=8"),
    "work can end during termination": (
        pod("sleep 4", annotations=SLOW),
        4,
        3,
        "Succeeded Completed0 next=inf",
    ),
    "the grace period ends in a kill": (
        pod("serve", annotations=SLOW, grace=1),
        4,
        3,
        "Failed Error137 next=inf",
    ),
    "an annotation gives the exit code at a deletion": (
        pod("serve", annotations={TERMINATION_EXIT_CODE: "0"}),
        3,
        3,
        "Succeeded Completed0 next=inf",
    ),
    "a trap gives each container its own time and exit code": (
        pod("trap 'sleep 2; exit 0' INT TERM; serve", 'trap "exit 7" SIGTERM; serve', "serve"),
        3,
        3,
        "Running running Error7 Error143 next=5",
    ),
    "a trap that exits with 0 makes the pod succeed": (
        pod("trap 'sleep 2; exit 0' TERM; sleep infinity & wait"),
        5,
        3,
        "Succeeded Completed0 next=inf",
    ),
    "a trap with no exit ends in a kill": (
        pod("trap '' TERM; serve", grace=1),
        4,
        3,
        "Failed Error137 next=inf",
    ),
    "a trap for another signal does nothing": (
        pod("trap 'exit 0' USR1; serve"),
        3,
        3,
        "Failed Error143 next=inf",
    ),
    "the active deadline passes": (
        pod("serve", activeDeadlineSeconds=2),
        2,
        None,
        "Failed Error143 next=inf",
    ),
}


@pytest.mark.parametrize(("given", "now", "deleted", "want"), TIMELINES.values(), ids=TIMELINES)
def test_a_pods_status_follows_from_its_spec_and_the_time(given, now, deleted, want):
    assert summary(pods.report(given, started=0, now=now, deleted=deleted)) == want


@pytest.mark.parametrize(
    ("policy", "want"),
    [("Never", "Failed Unknown255 next=inf"), ("OnFailure", "Running running*1 next=14.5")],
)
def test_a_reboot_ends_each_container_with_an_unknown_reason(policy, want):
    assert summary(pods.report(pod("sleep 9", policy=policy), started=0, now=6, reboot=5)) == want


def test_containers_wait_for_their_volumes():
    report = pods.report(pod("serve"), started=0, now=9, mounted=math.inf)

    assert summary(report) == "Pending ContainerCreating next=inf"


@pytest.mark.parametrize(("now", "want"), [(0, "False"), (1, "True"), (2, "False")])
def test_ready_only_while_every_container_runs(now, want):
    report = pods.report(pod("serve", "sleep 1", init=["sleep 1"]), started=0, now=now)
    assert {c["type"]: c["status"] for c in report.status["conditions"]}["Ready"] == want


def test_conditions_keep_their_time_and_others_conditions():
    existing = [
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": "old"},
        {"type": "Initialized", "status": "True", "lastTransitionTime": "old"},
        {"type": "Ready", "status": "False", "lastTransitionTime": "old"},
    ]
    ours = [{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": "True"}]
    times = [c["lastTransitionTime"] for c in pods.dated(ours, existing, now=0)]
    assert times == ["old", "old", "1970-01-01T00:00:00Z"]
