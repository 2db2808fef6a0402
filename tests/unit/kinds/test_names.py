"""A name that a kind's controller could never use is refused."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from tests.builders import job, stateful_set, wrapper
from tests.e2e.kinds.manifests import LONGEST_NAMES, named, pods, pytorch, ray_job, volcano_job
from tests.unit.situations import reviewed

LIMITS = LONGEST_NAMES | {
    "Job": (job(), 63),
    "Indexed Job": (job(completionMode="Indexed", completions=11), 60),
    "PyTorchJob with 11 workers": (pytorch(Worker=(11, pods())), 53),
}


def errors(manifest):
    return [str(finding) for finding in errors_in(reviewed(wrapper("w", manifest)).findings)]


@pytest.mark.parametrize(("manifest", "limit"), LIMITS.values(), ids=LIMITS)
def test_one_character_too_many_is_refused(manifest, limit):
    [refusal] = errors(named(manifest, "a" * (limit + 1)))

    assert f"metadata.name: it has {limit + 1} characters, and can have at most {limit}" in refusal
    assert errors(named(manifest, "a" * limit)) == []


@pytest.mark.parametrize(("manifest", "limit"), LIMITS.values(), ids=LIMITS)
def test_a_generated_name_is_cut_to_the_limit(manifest, limit):
    review = reviewed(wrapper("w", manifest | {"metadata": {"generateName": "a" * 70}}))

    assert (len(review.plan.components[0].ref.name), errors_in(review.findings)) == (limit, [])


SERVICES = {
    "RayJob": (ray_job(), True),
    "PyTorchJob": (pytorch(Master="serve"), True),
    "Volcano Job with a Service": (volcano_job(pods(), plugins={"svc": []}), True),
    "Volcano Job": (volcano_job(pods()), False),
    "Job": (job(), False),
    "StatefulSet": (stateful_set(), False),
}


@pytest.mark.parametrize("name", ["7b-model", "llama-3.1"])
@pytest.mark.parametrize(("manifest", "refused"), SERVICES.values(), ids=SERVICES)
def test_a_name_that_a_service_gets_needs_a_first_letter_and_no_dots(manifest, refused, name):
    assert any("start with a letter" in error for error in errors(named(manifest, name))) == refused
