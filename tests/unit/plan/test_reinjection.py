"""A resumed pod template has what its new admission adds, and nothing of its last one."""

import pytest

from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.plan.inject import reinjection
from kueue_appwrapper.plan.render import Additions, render_component
from tests.builders import job, template, wrapper
from tests.unit.simulation.apiserver import _merged
from tests.unit.situations import waiting


def admitted(name):
    """The template of a Job that keeps its progress, as an admission of this name leaves it."""
    observed = waiting(
        wrapper("w", job("j", template(nodeSelector={"own": "x"})), keepProgress="true")
    )
    (pod_set,) = observed.plan.pod_sets()
    info = PodSetInfo(
        labels={name: "x", "booking": name},
        annotations={name: "x", "booking": name},
        node_selector={name: "x"},
        tolerations=[{"key": name, "operator": "Exists"}],
        scheduling_gates=[{"name": name}],
    )
    additions = Additions({pod_set.place: info} if name else {})
    made = render_component(
        observed.wrapper, observed.plan.components[0], observed.config, additions
    )
    return made["spec"]["template"]


def stored(template):
    """With what the API server and a webhook add, which must stay."""
    others = {"labels": {"controller-uid": "uid"}, "annotations": {"example.com/team": "a"}}
    return _merged(template, {"metadata": others})


@pytest.mark.parametrize("admissions", [("a", "b"), ("a", ""), ("", "a"), ("a", "b", "")])
def test_a_resumed_template_equals_a_new_one(admissions):
    live = stored(admitted(admissions[0]))

    for name in admissions[1:]:
        live = _merged(live, reinjection(live, admitted(name)))

    assert live == stored(admitted(admissions[-1]))
