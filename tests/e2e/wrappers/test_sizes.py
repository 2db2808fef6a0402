"""An AppWrapper that is too large to store or to work on is told so."""

import pytest

from tests.builders import (
    component,
    container,
    job,
    pod_set,
    pod_template,
    resource,
    template,
    wrapper,
)
from tests.e2e.harness import ApiError
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, waits


def bulky(size):
    return template(containers=[container(env=[{"name": "DATA", "value": "x" * size}])])


def referring(*names):
    parts = [job(name) for name in names]
    for part in parts:
        del part["spec"]["template"]
    return wrapper("w", *(component(p, pod_set(podTemplateRef=name_of(p))) for p in parts))


def with_data(text):
    return wrapper("w", job(), resource("v1", "ConfigMap", "data", data={"text": text}))


@pytest.mark.parametrize("size", [300_000, 2_500_000])
def test_characters_that_are_stored_escaped_get_the_size_limits_message(tenant, size):
    with pytest.raises(ApiError, match="more than the limit") as refusal:
        tenant.create(with_data("<" * size))

    assert refusal.value.status == 403


def test_referenced_templates_count_towards_the_limit(tenant):
    for name in "ab":
        tenant.create(pod_template(name, bulky(900_000)))

    with pytest.raises(ApiError, match="PodTemplates that it refers to"):
        tenant.create(referring("a", "b"))


@pytest.mark.only_in("external", "builtin mode refuses podTemplateRef")
def test_templates_that_turn_out_too_large_are_reported_and_can_be_corrected(tenant):
    tenant.create(referring("a", "b"))
    waits(tenant, "w", "PodTemplateMissing", "")

    for name in "ab":
        tenant.create(pod_template(name, bulky(900_000)))
    waits(tenant, "w", "InvalidSpec", "more than the limit")
    tenant.patch("podtemplates", "b", {"template": bulky(10)})

    ready(tenant, "w")


def test_the_largest_wrapper_runs_to_its_end(tenant):
    tenant.create(with_data("x" * 1_000_000))

    end(tenant, running_pods(tenant, "w", 1)[0])

    in_phase(tenant, "w", "Succeeded")


def test_an_edit_cannot_grow_a_wrapper_past_the_limit(tenant):
    tenant.create(with_data("x" * 1_000_000) | {"metadata": {"name": "w"}})

    with pytest.raises(ApiError, match="more than the limit"):
        steps.annotate(tenant, "aw", "w", {"notes": "x" * 100_000})


def test_a_huge_condition_is_refused_briefly(tenant):
    condition_ = "jsonpath={" + ".a[*]" * 190_000 + "}"

    with pytest.raises(ApiError, match="at most 2,048 characters") as refusal:
        tenant.create(wrapper("w", component(job(), successCondition=condition_)))

    assert len(refusal.value.message) < 1000
