import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.validation import access
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import component, indexed_pods, job, pod_set, pod_template, resource, wrapper

VOLCANO = "scheduling.volcano.sh/v1beta1"
WIDGET = resource("example.com/v1", "Widget", "widget")
SERVED = (
    Resource("batch/v1", "Job", "jobs"),
    Resource("v1", "PodTemplate", "podtemplates"),
    Resource("v1", "Namespace", "namespaces", False),
    Resource(VOLCANO, "PodGroup", "podgroups"),
)
DISCOVERY = {served[:2]: served for served in SERVED} | {("example.com/v1", "Widget"): None}
MANAGE = "get list watch create delete"


def checked(manifest):
    return validate_create(manifest, AppWrapperConfig(), KueueSettings())


def summary(needs):
    return [f"{' '.join(r.verb for r in n.rights)} {n.rights[0].resource}" for n in needs]


CASES = {
    "a Job needs rights on Jobs": (wrapper(), ["create jobs"], [f"{MANAGE} patch jobs"]),
    "indexed pods need rights on pods": (
        wrapper("w", indexed_pods()),
        ["create podtemplates", "create pods"],
        [f"{MANAGE} patch podtemplates", f"{MANAGE} patch pods"],
    ),
    "only the operator needs rights on PodGroups": (
        wrapper(podGroup="volcano"),
        ["create jobs"],
        [f"{MANAGE} patch jobs", f"{MANAGE} patch podgroups"],
    ),
    "an uninstalled kind needs its whole API group": (wrapper("w", WIDGET), ["create *"], []),
}


@pytest.mark.parametrize(("manifest", "of_user", "of_operator"), CASES.values(), ids=CASES)
def test_the_author_and_the_operator_need_rights_on_what_is_created(manifest, of_user, of_operator):
    review = checked(manifest).review
    assert summary(access.user_needs(review, "team", DISCOVERY)) == of_user
    assert summary(access.operator_needs(review, "team", DISCOVERY)) == of_operator


def test_where_discovery_fails_the_user_needs_the_whole_group():
    review = checked(wrapper()).review
    assert summary(access.user_needs(review, "team", {})) == ["create *"]
    assert list(access.check_kinds(review, {})) == []


def test_only_a_template_outside_the_appwrapper_must_be_readable():
    def referring(name):
        return component(resource("batch/v1", "Job", name, spec={}), pod_set(podTemplateRef=name))

    manifest = wrapper("w", pod_template("inside"), referring("inside"), referring("outside"))
    [need] = access.template_needs(checked(manifest).wrapper)
    assert (need.rights[0].verb, need.rights[0].name) == ("get", "outside")


def test_a_cluster_scoped_kind_is_refused_and_an_absent_one_warns():
    manifest = wrapper("w", job(), resource("v1", "Namespace", "mine"), WIDGET, podGroup="volcano")
    discovery = DISCOVERY | {(VOLCANO, "PodGroup"): None}
    found = access.check_kinds(checked(manifest).review, discovery)
    assert [(finding.severity.value, finding.field) for finding in found] == [
        ("error", "spec.components[1].template"),
        ("warning", "spec.components[2].template"),
        ("warning", "metadata.annotations[workload.codeflare.dev.appwrapper/podGroup]"),
    ]
