"""Between one step's success and the next one's first component, no write comes that can wait."""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.dependencies import Dependency, Need
from kueue_appwrapper.lifecycle.relations import Relations
from tests.builders import job, wrapper
from tests.unit.situations import (
    COMPLETE,
    NOW,
    after,
    emptied,
    later,
    one_job,
    resuming,
    succeeded,
    waiting,
    with_component,
    with_workload,
)

STEP = wrapper("w", job("a"), job("b"), after="first")


def written(observed):
    return [(type(write).__name__, write.ref.kind) for write in decide(observed).writes]


def unmarked(observed, *finalizers):
    own = observed.wrapper
    metadata, spec = own.metadata.but(finalizers=[*finalizers]), own.spec.but(suspend=True)
    return replace(observed, wrapper=own.but(metadata=metadata, spec=spec))


def test_the_quota_goes_at_once_and_the_finalizers_a_moment_later():
    ended = after(one_job(succeeded(), status=COMPLETE), 0)
    freed = with_workload(ended, Finished="Succeeded")

    assert [write.subresource for write in decide(ended).writes] == ["status"]
    assert (written(freed), decide(freed).wake_at) == ([], NOW + 1.25)
    assert written(later(freed, 1.25)) == [("Patch", "Workload")]


def test_a_dependent_is_queued_before_it_records_why():
    def given(observed, ended):
        first = Dependency(exists=True, ended=ended), Need(True)
        return replace(observed, relations=Relations({"first": first}))

    ready = given(after(given(waiting(STEP), ended=False), 0), ended=True)
    queued = decide(with_workload(ready, admitted=False))

    assert (written(ready), decide(ready).status_write_delay) == ([("Create", "Workload")], 0.25)
    assert (queued.status.dependencies_met, queued.status_write_delay) == (["first"], 0)


def test_only_one_that_has_a_finalizer_starts_before_its_spec_is_written():
    admitted = with_workload(waiting(STEP))
    protected = unmarked(admitted, keys.VERDICT_FINALIZER)

    assert written(unmarked(admitted)) == [("Patch", "AppWrapper")]
    assert (written(protected), decide(protected).status.phase) == ([], "Resuming")


def test_its_spec_is_written_right_after_its_first_component_even_if_all_exist():
    starting = emptied(unmarked(resuming(STEP), keys.VERDICT_FINALIZER))
    one = with_component(starting, 0)

    assert written(starting) == [("Create", "Job")]
    for observed in (one, with_component(one, 1)):
        paths = {step["path"] for step in decide(observed).writes[0].patch}
        assert {"/spec/suspend", "/spec/components/1/podSetInfos", "/metadata/finalizers"} <= paths


def test_a_success_counts_although_it_is_deleted_before_its_spec_is_written():
    done = with_component(resuming(wrapper("w")), 0, succeeded(), status=COMPLETE)
    own = unmarked(done, keys.VERDICT_FINALIZER).wrapper
    deleted = own.but(metadata=own.metadata.but(deletion_timestamp=format_time(NOW)))
    awaited = Relations(has_dependents=True, is_awaited=True, must_stay=True)

    assert decide(replace(done, wrapper=deleted, relations=awaited)).status.phase == "Succeeded"
