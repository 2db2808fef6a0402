"""A pod template that no pod set covers would run outside quota, so it is refused."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from tests.builders import component, pod_set, resource, template, wrapper
from tests.unit.situations import reviewed, started, waiting

DRIVER, WORKER = "template.spec.driver", "template.spec.worker"
ROLES = {"driver": template(), "worker": template()}
WIDGET = resource("example.com/v1", "Widget", "x", spec=ROLES)
SCHEDULED = resource("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication", "x", spec=ROLES)


def described(*paths):
    pod_sets = [{"path": path} for path in paths]
    return [{"apiVersion": "example.com/v1", "kind": "Widget", "podSets": pod_sets}]


CASES = {
    "the user declares only the driver": (component(WIDGET, pod_set(DRIVER)), [], True),
    "the admin describes only the driver": (WIDGET, described(DRIVER), True),
    "a kind that cannot be counted": (component(SCHEDULED, pod_set(DRIVER)), [], True),
    "the user declares both": (component(WIDGET, pod_set(DRIVER), pod_set(WORKER)), [], False),
    "the admin describes both": (WIDGET, described(DRIVER, WORKER), False),
}


@pytest.mark.parametrize(("given", "kinds", "refused"), CASES.values(), ids=CASES)
def test_an_undeclared_template_is_refused(given, kinds, refused):
    errors = errors_in(reviewed(wrapper("w", given), kinds=kinds).findings)

    assert [WORKER in found.message for found in errors] == [True] * refused


def test_the_refusal_stops_only_an_appwrapper_that_has_never_run():
    manifest = wrapper("w", component(WIDGET, pod_set(DRIVER)))

    assert waiting(manifest).spec_obstacle.reason == "InvalidSpec"
    assert started(manifest).spec_obstacle is None
