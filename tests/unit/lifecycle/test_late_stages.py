"""A success that only pods vouched for is taken back when another stage begins."""

from dataclasses import replace
from functools import partial

import pytest

from kueue_appwrapper.api.queue_limits import limits_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.relations import Relations
from tests.builders import K, component, ours, pod_set, wrapper
from tests.unit.situations import (
    HEALTHY,
    NOW,
    WIDGET,
    after,
    emptied,
    failed,
    outcome,
    running,
    settled,
    started,
    succeeded,
    with_component,
    with_status,
    with_workload,
)

FIRST = succeeded(ago=0)


def quiet(wait=None, **annotations):
    part = component(WIDGET, pod_set("template.spec.template", 1))
    observed = started(wrapper("w", part, **annotations), FIRST)
    entry = observed.status.component(0).but(stage_wait_seconds=wait)
    return with_status(observed, observed.status.with_component(0, entry))


def goes_on(gap, wait=None, earlier=(FIRST,), pod=running, status=None, **annotations):
    ended = after(after(quiet(wait, **annotations), (wait or 10) + 1), 0)
    assert ended.status.phase == "Succeeded"
    ended = replace(with_workload(ended, Finished="Succeeded"), now=NOW + gap)
    return with_component(ended, 0, *earlier, pod("late", created_at=NOW + gap), status=status)


AGAIN, STANDS = ("Suspending", "LateStage", 0), ("Succeeded", "Succeeded", 0)
CASES = {
    "it runs again, and waits for twice the gap": (goes_on(60), AGAIN, 120),
    "also if the late pod has failed already": (goes_on(60, pod=failed), AGAIN, 120),
    "also if it is due to be deleted": (goes_on(60, deleteAfterSuccessDuration="30s"), AGAIN, 120),
    "one long gap earns only an hour": (goes_on(86_400), AGAIN, 3600),
    "each further one doubles that": (goes_on(86_400, wait=3600), AGAIN, 7200),
    "a pod that may be a replacement earns little": (goes_on(86_400, earlier=()), AGAIN, 20),
    "a stage that has succeeded needs no quota": (goes_on(60, pod=succeeded), STANDS, None),
    "a status that confirms it is final": (
        goes_on(60, status={"phase": "Succeeded"}),
        STANDS,
        None,
    ),
}


@pytest.mark.parametrize(("observed", "want", "wait"), CASES.values(), ids=CASES)
def test_a_stage_that_begins_after_the_success(observed, want, wait):
    entry = decide(observed).status.component(0)

    assert (outcome(observed), entry.stage_wait_seconds) == (want, wait)


def test_the_component_goes_and_then_its_finished_workload():
    def deletions(observed):
        return [w.ref.kind for w in settled(observed).writes if isinstance(w, Delete)]

    stopping = after(goes_on(60), 0)
    gone = emptied(stopping)

    assert (deletions(stopping), deletions(gone)) == (["Widget"], ["Workload"])
    assert decide(replace(gone, workloads=[])).status.phase == "Suspended"


def test_the_longer_wait_ends_in_a_success_and_is_explained():
    waiting = after(quiet(120), 100)

    assert (outcome(waiting), decide(waiting).wake_at) == (HEALTHY, NOW + 121)
    assert "2m after each stage" in decide(waiting).status.warnings[0]
    assert outcome(after(waiting, 21)) == STANDS


def test_the_longer_wait_holds_up_no_eviction():
    observed = with_workload(after(quiet(120), 30), Evicted="Preempted")

    assert outcome(observed) == ("Suspending", "Preempted", 0)


FINAL = {
    "its Workload is prebuilt": quiet(labels={K + "prebuilt-workload-name": "given"}),
    "another job waits for it": replace(quiet(), relations=Relations(is_awaited=True)),
}


@pytest.mark.parametrize("observed", FINAL.values(), ids=FINAL)
def test_a_success_that_could_not_be_taken_back_waits_longer(observed):
    waiting = after(observed, 290)
    next_stage = with_component(waiting, 0, FIRST, running("late", created_at=waiting.now))

    assert "next stage until 2027-01-15T08:05:01Z" in decide(waiting).status.warnings[0]
    assert (outcome(waiting), outcome(after(next_stage, 20))) == (HEALTHY, HEALTHY)
    assert outcome(after(waiting, 11)) == STANDS


def deleted(observed):
    own = observed.wrapper
    metadata = own.metadata.but(deletion_timestamp=format_time(observed.now))
    return replace(observed, wrapper=own.but(metadata=metadata))


def limited(observed):
    queue = {
        "kind": "LocalQueue",
        "metadata": {"name": "q", "annotations": ours(maxTimeLimit="1h")},
    }
    observed = with_status(observed, observed.status.but(max_time_limit_seconds=3600))
    return replace(observed, lookups=replace(observed.lookups, time_limits=limits_of(queue, None)))


@pytest.mark.parametrize("stopped", [partial(with_workload, Evicted="Preempted"), deleted, limited])
def test_that_wait_gives_way_to_any_stop_and_loses_no_work(stopped):
    awaited = replace(quiet(), relations=Relations(is_awaited=True, has_dependents=True))

    assert outcome(stopped(after(awaited, 60))) == STANDS
