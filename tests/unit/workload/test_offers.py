"""Quota is not kept for a Workload that no worker takes, and a run is told from the last."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import REFUSED
from kueue_appwrapper.api.status import Attempt
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.names import name_for
from kueue_appwrapper.workload.offer import Answer, answer_of, decline
from kueue_appwrapper.workload.view import workload_of
from tests.builders import wrapper
from tests.unit.situations import (
    NOW,
    conditions,
    later,
    parsed,
    settled,
    waiting,
    with_status,
    with_workload,
)
from tests.unit.workload.test_dispatched import dispatched, evicted, reminds, undispatched


def changed(observed, **fields):
    return replace(observed, workloads=[replace(observed.workloads[0], **fields)])


def noted(observed, notes):
    return changed(observed, annotations={**observed.workloads[0].annotations, **notes})


def notes_of(decision):
    [write] = decision.writes
    return write.patch["metadata"]["annotations"]


def on_offer():
    observed = undispatched({"workers": "Pending"}, nominatedClusterNames=["east"])
    spec = observed.wrapper.spec.but(suspend=True)
    return replace(observed, wrapper=observed.wrapper.but(spec=spec))


REFUSES, FULL = Answer("no", refuses=True), Answer("full")


def answered(observed, **answers):
    return replace(observed, lookups=replace(observed.lookups, answers=answers))


@pytest.mark.parametrize(
    ("lapsed", "lasts", "pause"), [(0, 300, 300), (1, 600, 600), (4, 4800, 1800)]
)
def test_each_offer_lasts_twice_as_long_as_the_last(lapsed, lasts, pause):
    observed = noted(on_offer(), {keys.LAPSED_OFFERS: str(lapsed)})

    before, due = answered(later(observed, lasts), east=REFUSES), later(observed, lasts + 1)

    assert (settled(before).writes, settled(before).wake_at) == ([], NOW + lasts + 1)
    assert (observed.queueing.workers_to_ask, due.queueing.workers_to_ask) == ([], ["east"])
    assert notes_of(settled(answered(due, east=REFUSES))) == {
        keys.PARKED: "true",
        keys.WORKERS_SAID: "east: no",
        keys.LAPSED_OFFERS: str(lapsed + 1),
        keys.BACK_OFF_UNTIL: format_time(NOW + lasts + 1 + pause),
    }


def test_an_offer_is_renewed_unless_every_worker_refuses_it():
    observed = answered(later(on_offer(), 301), east=REFUSES, west=FULL)

    assert notes_of(settled(observed)) == {
        keys.WORKERS_SAID: "east: no; west: full",
        keys.REMINDED_AT: format_time(NOW + 301),
    }


def test_an_offer_is_made_anew_if_multikueue_has_missed_a_copys_stop():
    (remote,) = with_workload(waiting(wrapper("w")), admitted=False, Evicted="Requeued").workloads
    observed = answered(later(on_offer(), 151), east=answer_of(remote, NOW), west=FULL)

    notes = notes_of(settled(observed))

    assert (notes[keys.PARKED], notes[keys.BACK_OFF_UNTIL]) == ("true", format_time(NOW + 156))


def neighbour(age, queue="user-queue", priority=0, small=False, worker="east", **more):
    own = on_offer().workloads[0]
    return replace(
        own,
        created_at=own.created_at - age,
        spec={"queueName": queue, "priority": priority},
        charges=() if small else own.charges,
        status={"clusterName": worker, "conditions": conditions(QuotaReserved="x", **more)},
    )


NEIGHBOURS = {
    "an earlier job of its queue runs": ([neighbour(5)], True),
    "that has finished": ([neighbour(5, Finished="Succeeded")], False),
    "that is on offer too": ([neighbour(5, worker="")], False),
    "another queue says nothing of this one": ([neighbour(5, queue="other")], False),
    "a later one like it was taken": ([neighbour(5), neighbour(-5)], False),
    "a smaller one may pass it": ([neighbour(5), neighbour(-5, small=True)], True),
    "and so may a more urgent one": ([neighbour(5), neighbour(-5, priority=9)], True),
}


@pytest.mark.parametrize(("neighbours", "renewed"), NEIGHBOURS.values(), ids=NEIGHBOURS)
@pytest.mark.parametrize("seconds", [151, 301])
def test_with_no_worker_to_ask_an_offer_is_renewed_while_it_waits_its_turn(
    neighbours, renewed, seconds
):
    observed = answered(later(on_offer(), seconds), east=Answer("", known=False))
    observed = replace(observed, lookups=replace(observed.lookups, neighbours=neighbours))

    assert reminds(observed) == renewed
    assert (keys.PARKED in str(decide(observed).writes)) == (seconds > 300 and not renewed)


def test_a_refusal_counts_although_an_earlier_job_of_its_queue_runs():
    observed = answered(later(on_offer(), 301), east=REFUSES)
    observed = replace(observed, lookups=replace(observed.lookups, neighbours=[neighbour(5)]))

    assert keys.PARKED in notes_of(settled(observed))


def test_it_stays_out_of_its_queue_until_its_back_off_or_a_hold_ends_that():
    observed = with_workload(on_offer(), admitted=False, spec={"active": False})
    observed = noted(observed, {keys.PARKED: "true", keys.BACK_OFF_UNTIL: format_time(NOW + 60)})
    held = replace(observed, policy=replace(observed.policy, hold=True))

    decision = settled(observed)

    assert (decision.status.reason("QuotaReserved"), decision.writes) == ("NotDispatched", [])
    assert decision.wake_at == NOW + 60
    assert notes_of(settled(later(observed, 60))) == {keys.PARKED: None}
    assert notes_of(settled(held)) == {keys.BACK_OFF_UNTIL: None}


def offered_here(*owners, **reasons):
    metadata = {
        "name": "theirs",
        "labels": {keys.ORIGIN_LABEL: "hub"},
        "ownerReferences": [*owners],
    }
    metadata["annotations"] = {keys.OWNER_NAME: "w"}
    return workload_of({"metadata": metadata, "status": {"conditions": conditions(NOW, **reasons)}})


ADMITTED = {"QuotaReserved": "x", "Admitted": "x"}
COPY = {
    "apiVersion": keys.API_VERSION,
    "kind": keys.KIND,
    "name": "w",
    "uid": "1",
    "controller": True,
}
DECLINES = {
    "it waits for quota": (offered_here(), 999, ""),
    "its copy may yet come": (offered_here(**ADMITTED), 60, ""),
    "its copy has come": (offered_here(COPY, **ADMITTED), 999, ""),
    "no copy has come": (offered_here(**ADMITTED), 61, "Evicted"),
    "an eviction has no pods to wait for": (offered_here(**ADMITTED, Evicted="x"), 0, "admission"),
    "other workers have their chance": (offered_here(Evicted="x"), 180, ""),
    "it is to be offered again": (offered_here(Evicted="x"), 181, Delete.__name__),
}


@pytest.mark.parametrize(("workload", "seconds", "write"), DECLINES.values(), ids=DECLINES)
def test_a_worker_keeps_no_quota_for_a_copy_that_does_not_come(workload, seconds, write):
    writes, _ = decline(workload, NOW + seconds)

    assert [write in str(each) for each in writes] == [True] * bool(write)


def pending_there(message):
    condition = {"type": "QuotaReserved", "status": "False", "message": message}
    return replace(offered_here(), status={"conditions": [condition]})


ANSWERS = {
    "the Workload was not created": (None, 0, True),
    "the LocalQueue is missing": (pending_there("LocalQueue q doesn't exist"), 0, True),
    "the queue is stopped": (pending_there("ClusterQueue q is inactive"), 0, False),
    "the queue is full": (pending_there("insufficient unused quota for cpu"), 0, False),
    "it has not been considered": (offered_here(), 0, False),
    "its copy may yet come": (offered_here(**ADMITTED), 1, False),
    "its copy does not come": (offered_here(**ADMITTED), 30, True),
    "the worker has declined it": (offered_here(Evicted="RequeuedByAppWrapper"), 0, True),
    "it was preempted there": (offered_here(Evicted="Preempted"), 0, False),
}


@pytest.mark.parametrize(("remote", "seconds", "refuses"), ANSWERS.values(), ids=ANSWERS)
def test_only_a_refusal_counts_as_one(remote, seconds, refuses):
    assert answer_of(remote, NOW + seconds).refuses == refuses


@pytest.mark.parametrize("mode", Mode)
def test_a_refused_copy_fails_with_the_refusal(mode):
    manifest = wrapper("w", labels={keys.PREBUILT_LABEL: "theirs", keys.ORIGIN_LABEL: "hub"})
    manifest["metadata"]["annotations"] = {REFUSED.key: "no Secrets here"}

    status = decide(with_workload(waiting(manifest, KueueSettings(mode)))).status

    assert (status.phase, status.reason("Unhealthy")) == ("Failed", "FailedToStart")
    assert "no Secrets here" in status.message("Unhealthy")


def test_a_new_copy_does_not_repeat_the_back_off_that_its_manager_has_waited_for():
    labels = {keys.PREBUILT_LABEL: "theirs", keys.ORIGIN_LABEL: "hub"}
    copy = with_workload(waiting(wrapper("w", labels=labels)))
    ended = Attempt(number=1, started_at=format_time(NOW - 999), back_off_seconds=90)

    assert not with_status(copy, copy.status.but(attempts=[ended])).ineligible


def test_each_run_on_a_manager_has_a_workload_of_another_name():
    runs = [wrapper("w"), wrapper("w", rerun=1), wrapper("w", rerun=2)]
    for each in runs:
        each["spec"]["managedBy"] = keys.MULTIKUEUE

    assert len({name_for(parsed(each)) for each in runs}) == 3


def test_kueue_is_reminded_while_it_takes_a_namesake_for_the_copy():
    def taken(phase):
        return with_workload(dispatched(phase, ""), status={"clusterName": "east"})

    assert (reminds(taken("Terminating")), reminds(taken("Running"))) == (True, False)


def started_at(observed, time):
    return with_status(observed, observed.status.set("QuotaReserved", True, "Resuming", "", time))


@pytest.mark.parametrize(("started", "worker"), [(NOW - 99, "east"), (NOW, "west")])
def test_the_worker_is_the_one_whose_copy_gives_the_status(started, worker):
    lost = with_workload(dispatched("Running", "east"), **evicted("AdmissionCheck"))
    note = notes_of(settled(started_at(lost, NOW - 99)))
    moved = noted(with_workload(dispatched("Running", ""), status={"clusterName": "west"}), note)

    assert started_at(moved, started).queueing.worker == worker


@pytest.mark.parametrize(("runs", "phase"), [(True, "Running"), (False, "Suspended")])
def test_the_quota_stays_while_a_worker_that_was_told_to_stop_still_runs_it(runs, phase):
    stopped = with_workload(dispatched("Running", ""), **evicted("Deactivated"))
    observed = later(stopped, 99)

    status = decide(answered(observed, east=Answer("", runs=runs))).status

    assert (stopped.queueing.workers_to_ask, observed.queueing.workers_to_ask) == ([], ["east"])
    assert (status.phase, "east still runs it" in str(status)) == (phase, runs)
