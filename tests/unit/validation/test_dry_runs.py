import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.validation.dry_runs import DryRun, dry_runs_of, judge
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import (
    component,
    indexed_pods,
    job,
    pod_set,
    resource,
    service,
    wrapper,
)


def dry_runs(*components):
    manifest = wrapper("w", *components)
    manifest["metadata"] |= {"namespace": "team", "uid": "1"}
    checked = validate_create(manifest, AppWrapperConfig(), KueueSettings())
    return list(dry_runs_of(checked.wrapper, checked.review, AppWrapperConfig(), checked.findings))


def test_each_component_and_the_first_indexed_pod_is_tried_with_no_owner():
    found = dry_runs(job(), indexed_pods())
    assert [str(trial.ref) for trial in found] == ["Job job", "PodTemplate group", "Pod group-0"]
    assert not any("ownerReferences" in trial.manifest["metadata"] for trial in found)


UNTRIED = {
    "a Role": resource("rbac.authorization.k8s.io/v1", "Role", "role"),
    "a nested AppWrapper, which would call our webhook again": wrapper("inner"),
    "a component whose PodTemplate is missing": component(
        resource("batch/v1", "Job", "other", spec={}), pod_set(podTemplateRef="absent")
    ),
}


@pytest.mark.parametrize("entry", UNTRIED.values(), ids=UNTRIED)
def test_a_faulty_or_incomplete_component_is_not_tried(entry):
    others = [service(f"s{index}") for index in range(10)]
    fields = [trial.field for trial in dry_runs(job(), entry, *others)]
    assert fields == [f"spec.components[{i}].template" for i in range(12) if i != 1]


def invalid(*causes):
    return ApiError(422, "is invalid", causes=[{"field": f, "message": m} for f, m in causes])


TYPOS = 'cannot be handled as a Job: strict decoding error: unknown field "a", unknown field "b.c"'
OUTCOMES = {
    "invalid fields": (
        invalid(("spec.a", "Required value"), ("<nil>", "a rule failed")),
        [("error", "c.spec.a"), ("error", "c")],
    ),
    "unknown fields": (ApiError(400, TYPOS), [("error", "c.a"), ("error", "c.b.c")]),
    "a wrong type": (ApiError(400, "cannot be handled as a Job: json"), [("error", "c")]),
    "a name that is taken now": (ApiError(409, "exists"), [("warning", "c")]),
    "a webhook, which may want the owner": (
        ApiError(422, 'admission webhook "x" denied the request: no'),
        [("warning", "c")],
    ),
    "a null that another webhook wrote": (invalid(("spec.a", 'Invalid value: "null"')), []),
    "the user's own null": (
        invalid(("spec.a[0]", 'Invalid value: "null"')),
        [("error", "c.spec.a[0]")],
    ),
    "a rule for jobs that Kueue queues itself": (
        ApiError(403, 'admission webhook "x" denied the request: a kueue managed job should'),
        [],
    ),
    "a policy": (ApiError(422, "ValidatingAdmissionPolicy 'x' denied"), [("warning", "c")]),
    "pod security": (ApiError(403, "violates PodSecurity"), [("warning", "c")]),
    "a port that is taken now": (invalid(("spec.ports", "port is already allocated")), []),
    "a quota that is full now": (ApiError(403, "exceeded quota: pods"), []),
    "a webhook that is down": (ApiError(500, "failed calling webhook"), []),
    "no answer": (ApiError(0, "timed out"), []),
    "a CRD that has just gone": (ApiError(404, "not found"), []),
}


@pytest.mark.parametrize(("refusal", "expected"), OUTCOMES.values(), ids=OUTCOMES)
def test_only_a_conclusive_dry_run_refuses(refusal, expected):
    found = judge(DryRun("c", job()), refusal)
    assert [(finding.severity.value, finding.field) for finding in found] == expected


@pytest.mark.parametrize(
    "refusal",
    [
        invalid(("data[key]", "Invalid value: hunter2")),
        ApiError(400, "cannot be handled as a Secret: hunter2"),
        ApiError(403, 'admission webhook "x" denied the request: hunter2'),
    ],
)
def test_a_secret_is_never_quoted(refusal):
    [finding] = judge(DryRun("c", resource("v1", "Secret", "token")), refusal)
    assert "hunter2" not in str(finding)
