"""A verdict from an outage is doubted only where Events show a stop that can explain it."""

import pytest

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.events import PodEvent, pod_event_of
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.missed_stops import Unwitnessed
from tests.builders import component, job, pod_set, wrapper
from tests.unit.situations import COMPLETE, LONG_AGO, NOW, WIDGET, running, started, succeeded

PAIR = wrapper("w", component(WIDGET, pod_set(replicas=2)))
DONE = Verdict(succeeded=True, time=format_time(NOW - 100))
FAILED = DONE.but(succeeded=False)


def event(reason="Killing", ago=105, name="x-1", node="node", message="Stopping container c"):
    return PodEvent(Ref("v1", "Pod", name, f"{name}-uid"), reason, message, NOW - ago, node)


STOP, DRAIN = event(), event(node="cordoned")
CLEANED_UP = event("Scheduled", 999, "x-0")
CASES = {
    "the last rank was stopped": (DONE, [succeeded("x-0")], [STOP], ["Stopped"]),
    "it was drained": (DONE, [], [DRAIN], ["Drained"]),
    "it was preempted": (DONE, [], [STOP, event("Preempted")], ["Preempted"]),
    "nothing was stopped": (DONE, [], [CLEANED_UP], []),
    "the stop followed the success": (DONE, [], [event(ago=99)], []),
    "the work went on long after it": (DONE, [], [event(ago=200)], []),
    "a failed probe is no stop": (DONE, [], [event(message="Container c failed liveness")], []),
    "no pod is missing": (DONE, [succeeded("x-0"), succeeded("x-2")], [DRAIN], []),
    "it was replaced": (DONE, [running("x-2", created_at=NOW - 104)], [DRAIN], []),
    "its replacement was cleaned up": (DONE, [], [DRAIN, event("Scheduled", 104, "x-2")], []),
    "a leader's end had it stopped": (DONE, [succeeded("x-0", 106)], [DRAIN], []),
    "a driver stopped it and then ended": (DONE, [succeeded("x-0", 101)], [STOP], []),
    "but a drain ends the other ranks too": (DONE, [succeeded("x-0", 101)], [DRAIN], ["Drained"]),
    "its controller cleans up every pod": (DONE, [], [STOP, CLEANED_UP], []),
    "a shutdown has left the pod": (
        DONE,
        [succeeded("x-1", disruption="TerminationByKubelet", disrupted_at=NOW - 105)],
        [],
        ["TerminationByKubelet"],
    ),
    "a drain explains a failure": (FAILED, [], [DRAIN], ["Drained"]),
    "a plain stop does not": (FAILED, [], [STOP], []),
}


@pytest.mark.parametrize(("verdict", "pods", "events", "want"), CASES.values(), ids=CASES)
def test_the_stops_that_explain_a_verdict(verdict, pods, events, want):
    end = Unwitnessed(started(PAIR).plan.components[0], verdict, LONG_AGO, NOW, NOW)

    assert [pod.disruption for pod in end.stops(pods, events, {"cordoned"})] == want


READS = {
    "a verdict from an outage": (PAIR, {"phase": "Succeeded"}, NOW, True),
    "no verdict yet": (PAIR, {"phase": "Running"}, NOW, False),
    "an attempt that was watched throughout": (PAIR, {"phase": "Succeeded"}, LONG_AGO - 1, False),
    "a Job's pods are all held": (wrapper("w", job()), COMPLETE, NOW, False),
}


@pytest.mark.parametrize(("manifest", "status", "since", "read"), READS.values(), ids=READS)
def test_events_are_read_only_where_a_stop_can_have_been_missed(manifest, status, since, read):
    observed = started(manifest, status=status)

    assert bool(Unwitnessed.of(observed, 0, observed.deployed[0].live, since)) == read


def test_the_stop_of_a_sidecar_says_nothing():
    subject = {"kind": "Pod", "name": "x-1", "fieldPath": "spec.initContainers{proxy}"}

    assert not pod_event_of({"involvedObject": subject, "reason": "Killing"}).reason
