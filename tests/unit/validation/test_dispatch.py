"""What is refused because MultiKueue never updates a copy, and deletes it in the end."""

import pytest

from kueue_appwrapper.api import annotations, keys
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.validation.dispatch import check_new_queue, edits_lost_on_a_copy
from tests.builders import (
    A,
    claim,
    component,
    job,
    job_set,
    resource,
    service,
    stateful_set,
    template,
    wrapper,
)
from tests.unit.situations import conditions, reviewed
from tests.unit.validation.test_reserved import ORIGIN, PREBUILT, admit, having


def dispatched(manifest, **status):
    return manifest | {"spec": manifest["spec"] | {"managedBy": keys.MULTIKUEUE}, "status": status}


def members(**policy):
    return stateful_set(volumeClaimTemplates=[claim()], persistentVolumeClaimRetentionPolicy=policy)


def stages(**policy):
    return job_set(volumeClaimPolicies=[{"templates": [claim()], "retentionPolicy": policy}])


def volcano(**volume):
    spec = {"tasks": [{"name": "a", "replicas": 1, "template": template()}], "volumes": [volume]}
    return resource("batch.volcano.sh/v1alpha1", "Job", "v", spec=spec)


EPHEMERAL = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim()["spec"]}}}
COMPONENTS = {
    "a claim": (claim(), True),
    "a claim for scratch space": (component(claim(), retain="false"), False),
    "anything else that is to be retained": (component(service(), retain="true"), True),
    "a StatefulSet keeps its claims": (members(), False),
    "unless it is told to delete them": (members(whenDeleted="Delete"), True),
    "a JobSet deletes its claims": (stages(), True),
    "unless it is told to keep them": (stages(whenDeleted="Retain"), False),
    "a Volcano Job makes a claim": (volcano(volumeClaim=claim()["spec"]), True),
    "a Volcano Job mounts one": (volcano(volumeClaimName="data"), False),
    "an ephemeral volume goes with its pod anyway": (
        job("b", template(volumes=[EPHEMERAL])),
        False,
    ),
}


@pytest.mark.parametrize(("given", "refused"), COMPONENTS.values(), ids=COMPONENTS)
def test_what_should_outlast_a_copy_is_refused(given, refused):
    manifest = wrapper("w", job(), given)

    errors = errors_in(reviewed(dispatched(manifest)).findings)

    assert [("MultiKueue" in e.message, e.waivable) for e in errors] == [(True, True)] * refused
    assert not errors_in(reviewed(manifest).findings)


HOLDING = conditions(QuotaReserved="Resuming")
RUNNING = dispatched(wrapper("w"), phase="Running", conditions=HOLDING)
LIMIT, RERUN = ("annotations", A + "timeLimit"), ("annotations", A + "rerun")


def test_only_the_annotations_that_the_manager_reads_may_change():
    edits = {a.name: having(RUNNING, {("annotations", a.key): "1"}) for a in annotations.ALL}
    editable = (each.name for each in annotations.ALL if each.editable)

    assert {name for name in editable if not edits_lost_on_a_copy(RUNNING, edits[name])} == {
        *("hold", "after", "afterAny", "arrayLimit"),
        *("deleteAfterSuccessDuration", "deleteAfterFailureDuration"),
    }


KEPT_FOR_DEBUGGING = dispatched(wrapper("w"), phase="Failed", conditions=HOLDING)
EDITS = {
    "its queue": (RUNNING, {("labels", keys.QUEUE_LABEL): "other"}, True),
    "its priority is passed on": (RUNNING, {("labels", keys.PRIORITY_LABEL): "high"}, False),
    "it runs here": (wrapper("w") | {"status": RUNNING["status"]}, {LIMIT: "1h"}, False),
    "its copy is gone": (dispatched(wrapper("w"), phase="Failed"), {LIMIT: "1h"}, False),
    "its copy is kept for debugging": (KEPT_FOR_DEBUGGING, {LIMIT: "1h"}, True),
    "a rerun makes a new copy": (KEPT_FOR_DEBUGGING, {LIMIT: "1h", RERUN: "1"}, False),
}


@pytest.mark.parametrize(("old", "edit", "lost"), EDITS.values(), ids=EDITS)
def test_an_edit_is_lost_while_a_copy_may_exist(old, edit, lost):
    assert bool(edits_lost_on_a_copy(old, having(old, edit))) == lost


@pytest.mark.parametrize("queue_dispatches", [False, True])
def test_a_new_queue_must_be_of_the_same_sort(queue_dispatches):
    refused = [any(check_new_queue(each, queue_dispatches)) for each in (wrapper("w"), RUNNING)]

    assert refused == [queue_dispatches, not queue_dispatches]


def test_only_a_managers_invalid_copy_is_stored_and_its_mark_stays():
    mark = ("annotations", A + "refused")
    invalid = having(wrapper("w", job(), timeLimit="soon"), {ORIGIN: "hub", PREBUILT: "theirs"})

    stored = invalid | {"metadata": admit("manager", invalid)}

    assert "malformed" in stored["metadata"]["annotations"][A + "refused"]
    assert "malformed" in admit("ann", having(invalid, {mark: "let me in"}))
    assert "only the operator" in admit("ann", having(stored, {mark: None}), stored)
