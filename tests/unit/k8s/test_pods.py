"""What is read from the pod statuses that a real kubelet writes."""

import pytest

from kueue_appwrapper.k8s.pods import pod_of
from kueue_appwrapper.k8s.times import format_time

NOW = 1_800_000_000


def ended(code, reason="Error", at=NOW):
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": format_time(at)}}


RUNNING = {"running": {}}
INITIALIZING = {"waiting": {"reason": "PodInitializing"}}
BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
REBOOTED = ended(255, "Unknown")
LOST = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "finishedAt": None}}


def pod(phase, *mains, sidecar=None, init=None, policy="Never", grace=None, **status):
    """Each container is its state, or (state, last state)."""

    def statuses(**states):
        pairs = ((n, s if isinstance(s, tuple) else (s, {})) for n, s in states.items() if s)
        return [{"name": name, "state": now, "lastState": last} for name, (now, last) in pairs]

    metadata = {"name": "p", "uid": "uid"}
    if grace is not None:
        metadata["deletionTimestamp"] = format_time(NOW + grace)
        metadata["deletionGracePeriodSeconds"] = grace
    inits = [{"name": "sidecar", "restartPolicy": "Always"}, {"name": "init"}]
    status["containerStatuses"] = statuses(**{f"main{i}": main for i, main in enumerate(mains)})
    status["initContainerStatuses"] = statuses(sidecar=sidecar, init=init)
    spec = {"restartPolicy": policy, "initContainers": inits}
    return pod_of({"metadata": metadata, "spec": spec, "status": {"phase": phase, **status}})


def verdict(found):
    """The container that is blamed, the pod's exit codes, and any disruption."""
    blamed = found.failure if found.failure and not found.killed else None
    words = f"{blamed.container or 'pod'} {blamed.reason}" if blamed else ""
    return words, () if found.killed else found.exit_codes, found.disruption


NOBODY = ("", (), "")
VERDICTS = {
    "a sidecar that is stopped after success blames nobody": (
        pod("Running", ended(0, "Completed"), sidecar=ended(137)),
        NOBODY,
    ),
    "a failed init container is blamed, and not the sidecar beside it": (
        pod("Failed", INITIALIZING, sidecar=ended(137), init=ended(5)),
        ("init Error", (), ""),
    ),
    "a container that failed is blamed before one that was killed": (
        pod("Failed", ended(137), ended(2)),
        ("main1 Error", (137, 2), ""),
    ),
    "a reboot is a disruption": (pod("Failed", REBOOTED), ("", (), "NodeRestarted")),
    "a container that the node has lost is a disruption": (
        pod("Failed", LOST),
        ("", (), "NodeRestarted"),
    ),
    "a reboot does not excuse an earlier failure": (
        pod("Failed", ended(2), REBOOTED),
        ("main0 Error", (2,), ""),
    ),
    "a program's own 255 is its exit code": (
        pod("Failed", ended(255)),
        ("main0 Error", (255,), ""),
    ),
    "a restart in place after a reboot blames nobody": (
        pod("Running", (RUNNING, REBOOTED), policy="OnFailure"),
        NOBODY,
    ),
    "a pod that outgrows its own volume is blamed": (
        pod("Failed", (LOST, LOST), reason="Evicted"),
        ("pod Evicted", (), ""),
    ),
    "a pod that the kubelet rejects is blamed": (
        pod("Failed", reason="SysctlForbidden"),
        ("pod SysctlForbidden", (), ""),
    ),
    "a failure counts though the pod is deleted at once": (
        pod("Failed", ended(137), grace=0).following(pod("Failed", ended(137))),
        ("main0 Error", (137,), ""),
    ),
    "a failure counts though the pod is deleted while its other container runs": (
        pod("Failed", ended(2), ended(143), grace=30).following(pod("Running", ended(2), RUNNING)),
        ("main0 Error", (2,), ""),
    ),
    "an exit code that a deletion causes does not count": (
        pod("Failed", ended(1), grace=0).following(pod("Running", RUNNING, grace=30)),
        NOBODY,
    ),
}


@pytest.mark.parametrize(("found", "want"), VERDICTS.values(), ids=VERDICTS)
def test_a_pod_status_is_read_as_a_failure_a_disruption_or_neither(found, want):
    assert verdict(found) == want


def test_a_restart_after_a_reboot_records_its_time_and_is_not_a_crash():
    found = pod("Running", (RUNNING, REBOOTED), policy="Always")

    assert (found.restarted_by_node_at, found.restarted) == (NOW, False)


@pytest.mark.parametrize("name", ["init", "sidecar"])
@pytest.mark.parametrize("state", [ended(4), BACKING_OFF, RUNNING])
def test_a_crash_looping_init_container_is_the_obstacle_in_each_of_its_states(name, state):
    found = pod("Pending", INITIALIZING, policy="OnFailure", **{name: (state, ended(4))})

    assert str(found.obstacle) == f"pod p, container {name}: CrashLoopBackOff with exit code 4"


def test_a_pod_that_only_waits_for_its_gang_has_no_obstacle():
    condition = {"type": "PodScheduled", "status": "False", "reason": "Schedulable"}

    assert pod("Pending", conditions=[condition]).obstacle is None


RESTARTS = {
    "a container that waits to be restarted": (((BACKING_OFF, ended(42)),), {}, (42,)),
    "one that has just ended": (((ended(42), ended(1)),), {}, (42,)),
    "one that runs again": (((RUNNING, ended(42)),), {}, (42,)),
    "one that has succeeded since": (((ended(0), ended(42)), RUNNING), {}, ()),
    "one that a reboot ended": (((RUNNING, REBOOTED),), {}, ()),
    "one that its pod's deletion ended": ((ended(42), RUNNING), {"grace": 30}, ()),
    "a sidecar": ((RUNNING,), {"sidecar": (RUNNING, ended(42))}, ()),
}


@pytest.mark.parametrize(("mains", "more", "codes"), RESTARTS.values(), ids=RESTARTS)
def test_the_exit_codes_of_containers_that_are_restarted_in_place(mains, more, codes):
    assert pod("Running", *mains, policy="OnFailure", **more).restart_codes == codes


def test_such_a_code_outlasts_the_deletion_of_the_pod_by_its_controller():
    crashing = pod("Running", (BACKING_OFF, ended(42)), policy="OnFailure")

    deleted = pod("Failed", ended(143), policy="OnFailure", grace=30).following(crashing)

    assert (deleted.has_failed, deleted.restart_codes, deleted.failure.exit_code) == (
        True,
        (42,),
        42,
    )
