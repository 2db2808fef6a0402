"""How long each field of the status lives, and what a rerun therefore forgets."""

import pytest

from kueue_appwrapper.api.appwrapper import outline_of
from kueue_appwrapper.api.status import Conditioned, Lifetime, Status
from tests.builders import job, wrapper
from tests.unit.situations import parsed


def test_each_field_declares_exactly_one_lifetime():
    declared = [name for lifetime in Lifetime for name in Status.declaring(lifetime)]

    assert sorted(declared) == sorted(Status.model_fields.keys() - Conditioned.model_fields.keys())


ENDS = {
    "a failed one has ended": ({}, {"phase": "Failed"}, True),
    "a running one has not": ({}, {"phase": "Running"}, False),
    "one that is to run again has not": ({"rerun": 1}, {"phase": "Succeeded"}, False),
    "a rerun that has succeeded has": ({"rerun": 1}, {"phase": "Succeeded", "rerun": 1}, True),
}


@pytest.mark.parametrize(("annotations", "status", "want"), ENDS.values(), ids=ENDS)
def test_ended_means_the_same_with_and_without_parsing(annotations, status, want):
    manifest = wrapper("w", job(), **annotations) | {"status": status}

    assert (parsed(manifest).has_ended, outline_of(manifest).has_ended) == (want, want)
