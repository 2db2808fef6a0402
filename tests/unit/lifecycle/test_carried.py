import json

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.lifecycle.carried import take_over_carried, to_carry
from tests.builders import wrapper
from tests.unit.situations import later, one_job, outcome, parsed, running, with_status

THEN = "2026-01-01T10:00:00Z"
COPY = {keys.ORIGIN_LABEL: "hub", keys.PREBUILT_LABEL: "theirs"}
USAGE = {"began": THEN, "since": THEN, "resourceSeconds": {"cpu": "1500m"}, "holding": {}}
POD = {"name": "a", "exitCode": -1, "reason": "Error"}
ATTEMPT = {"number": 1, "startedAt": THEN, "endedAt": THEN, "failedPod": POD}
PAST = {
    "resettingCount": 1,
    "attempts": [ATTEMPT],
    "pressureEvictions": [{"uid": "a", "time": THEN}],
    "dependenciesMet": ["first"],
    "firstAttempt": 1,
    "secondsRun": 60,
    "rerun": 2,
    "usage": USAGE,
}


def status_of(carried, labels=COPY, managed_by=None, **stored):
    manifest = wrapper(labels=labels, carried=carried) | stored
    manifest["spec"]["managedBy"] = managed_by
    take_over_carried(manifest)
    return manifest.get("status")


MANAGER = {"labels": {}, "managed_by": keys.MULTIKUEUE}
PLACES = {
    "a copy": ({}, PAST),
    "a manager's, overwritten by a new copy's status": (MANAGER | {"status": {}}, PAST),
    "a new one on a manager": (MANAGER, None),
    "one with the origin label alone": ({"labels": {keys.ORIGIN_LABEL: "hub"}}, None),
    "one with a prebuilt Workload": ({"labels": {keys.PREBUILT_LABEL: "mine"}}, None),
    "a copy with a status of its own": ({"status": {"phase": "Running"}}, {"phase": "Running"}),
}


@pytest.mark.parametrize(("where", "want"), PLACES.values(), ids=PLACES)
def test_who_takes_over_what_the_manager_carried(where, want):
    assert status_of(to_carry(Status.model_validate(PAST)), **where) == want


IMPOSSIBLE = [
    ("secondsRun", -1000000),
    ("secondsRun", 99999999999999999999),
    ("secondsRun", 2**31 - 1),
    ("secondsRun", "long"),
    ("resettingCount", -5),
    ("rerun", -1),
    ("rerun", 2**31),
    ("dependenciesMet", [1]),
    ("pressureEvictions", [{"uid": "a", "time": "noon"}]),
    ("attempts", [ATTEMPT] * 11),
    ("attempts", [ATTEMPT | {"number": -1}]),
    ("attempts", [ATTEMPT | {"endedAt": ""}]),
    ("attempts", [ATTEMPT | {"startedAt": "2026-01-01"}]),
    ("attempts", [ATTEMPT | {"backOffSeconds": 2**40}]),
    ("attempts", [ATTEMPT | {"failedPod": POD | {"exitCode": 2**31}}]),
    ("usage", USAGE | {"resourceSeconds": {"nvidia.com/gpu": "-3600000"}}),
    ("usage", USAGE | {"resourceSeconds": {"cpu": "1000e99"}}),
    ("usage", USAGE | {"resourceSeconds": {"cpu": "many"}}),
    ("usage", USAGE | {"holding": {"cpu": "1"}}),
    ("usage", USAGE | {"began": "0001-01-01T00:00:00Z"}),
    ("usage", USAGE | {"since": "9999-12-31T23:59:59Z"}),
]


@pytest.mark.parametrize(("field", "value"), IMPOSSIBLE, ids=str)
def test_an_impossible_value_is_ignored_and_the_others_are_kept(field, value):
    others = {name: each for name, each in PAST.items() if name != field}

    assert status_of(json.dumps(PAST | {field: value})) == others


@pytest.mark.parametrize("text", ["{", "[1]", "null", '{"phase": "Succeeded"}', "[" * 5000])
def test_text_that_carries_nothing_makes_no_status(text):
    assert status_of(text) is None


@pytest.mark.parametrize(("labels", "want"), [(COPY, True), ({keys.ORIGIN_LABEL: "hub"}, False)])
def test_the_origin_label_alone_makes_no_copy(labels, want):
    assert parsed(wrapper(labels=labels)).is_copy is want


def test_a_negative_time_in_a_stored_status_does_not_extend_the_limit():
    observed = one_job(running(), timeLimit="10s")
    observed = with_status(observed, observed.status.but(seconds_run=-1000000))

    assert outcome(later(observed, 20)) == ("Failed", "TimeLimit", 0)
