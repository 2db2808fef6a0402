"""Input past a limit gets a short refusal that names the limit."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import component, container, job, pod_set, resource, template, wrapper
from tests.unit.situations import settings


def data(spec):
    return wrapper("w", job(), resource("example.com/v1", "Data", "data", spec=spec))


def succeeding_on(path):
    return wrapper("w", component(job(), successCondition=f"jsonpath={{{path}}}"))


MANY = container(resources={"limits": {f"example.com/r{n}": "1" for n in range(65)}})
CASES = {
    "escapes": (data("<" * 250_000), "limit of 1,310,720"),
    "values": (data([{}] * 100_001), "limit of 100,000 values"),
    "a long condition": (succeeding_on(".a[*]" * 190_000), "at most 2,048 characters"),
    "a condition's steps": (succeeding_on(".a" * 65), "at most 64 steps"),
    "a filter's steps": (succeeding_on(f".a[?(@{'.b' * 65}==1)]"), "at most 64 steps"),
    "a path": (wrapper("w", component(job(), pod_set("template" + ".a" * 300))), "at most 512"),
    "resources": (wrapper("w", job(pods=template(containers=[MANY]))), "limit of 64 resources"),
    "what the status repeats": (
        wrapper("w", component(job(), pod_set() | {"annotations": {"a": "x" * 700_000}})),
        "with its status",
    ),
}


@pytest.mark.parametrize(("manifest", "words"), CASES.values(), ids=CASES)
def test_a_refusal_names_the_limit(manifest, words):
    found = errors_in(validate_create(manifest, settings(), KueueSettings()).findings)

    assert words in str(found[0])
    assert len(str(found[0])) < 1000


def test_many_undeclared_templates_give_few_findings():
    manifest = data({"k" * 100_000: [{"containers": [{"name": "a"}]}] * 10_000})

    findings = validate_create(manifest, settings(), KueueSettings()).findings

    assert 0 < len(errors_in(findings)) <= 10
    assert max(len(str(finding)) for finding in findings) < 2100
