import hashlib

import pytest

from kueue_appwrapper.k8s import names
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.compose import compose_workload, wanted_priority
from kueue_appwrapper.workload.kueue import (
    CONFIG_KEY,
    KueueSettings,
    Mode,
    read_kueue_config,
)
from tests.builders import K, container, job, pod, template, wrapper
from tests.e2e.kinds.manifests import volcano_job
from tests.unit.situations import parsed, reviewed, settings

RACK = {K + "podset-required-topology": "rack"}
INDEXED = {"completionMode": "Indexed", "completions": 1}


def composed(manifest, labels=()):
    return compose_workload(parsed(manifest), reviewed(manifest).plan, None, labels)


SHARING = {
    "different images and commands share a PodSet": (
        [pod("a"), job("b", template("other"), parallelism=2)],
        [3],
    ),
    "equal quantities share a PodSet": ([pod("a"), pod("b", template(cpu="1000m"))], [2]),
    "different requests do not share": ([pod("a"), pod("b", template(cpu="2")), pod("c")], [2, 1]),
    "node selectors must match": ([pod("a"), pod("b", template(nodeSelector={"x": "y"}))], [1, 1]),
    "a sidecar and an init container do not share": (
        [
            pod("a", template(initContainers=[container()])),
            pod("b", template(initContainers=[container(restartPolicy="Always")])),
        ],
        [1, 1],
    ),
    "pod sets with topology requests do not share": (
        [pod(name, template(annotations=RACK)) for name in "ab"],
        [1, 1],
    ),
    "pod sets with ranks do not share": ([job(name, **INDEXED) for name in "ab"], [1, 1]),
}


@pytest.mark.parametrize(("components", "counts"), SHARING.values(), ids=SHARING)
def test_pod_sets_share_a_podset_only_if_scheduled_alike(components, counts):
    assert [p["count"] for p in composed(wrapper("w", *components))["spec"]["podSets"]] == counts


@pytest.mark.parametrize(("limit", "refused"), [(8, True), (10, False)])
def test_kueues_limit_applies_to_shapes(limit, refused):
    shapes = [pod(f"p{i}", template(cpu=str(i % 9 + 1))) for i in range(30)]

    findings = reviewed(
        wrapper("w", *shapes), KueueSettings(capabilities=Capabilities(limit))
    ).findings

    assert ["9 different shapes" in f.message for f in findings] == [True] * refused


def test_the_workloads_identity_is_what_kueue_would_give_it():
    manifest = wrapper("w", labels={"team": "a", "other": "b", K + "max-exec-time-seconds": "60"})
    manifest["metadata"]["annotations"] = {"provreq.kueue.x-k8s.io/ttl": "1", "other": "b"}

    workload = composed(manifest, labels=["team"])

    suffix = hashlib.sha1(b"AppWrapper\nworkload.codeflare.dev\nw\nwrapper-uid").hexdigest()[:5]
    assert workload["metadata"]["name"] == f"appwrapper-w-{suffix}"
    assert workload["metadata"]["labels"] == {"team": "a", K + "job-uid": "wrapper-uid"}
    assert workload["metadata"]["annotations"]["provreq.kueue.x-k8s.io/ttl"] == "1"
    assert "other" not in workload["metadata"]["annotations"]
    assert workload["spec"]["maximumExecutionTimeSeconds"] == 60


def test_the_workload_names_its_user():
    user = {"workload.codeflare.dev/user": "ann"}

    workload = composed(wrapper("w", labels=user))

    assert workload["metadata"]["labels"] == user | {K + "job-uid": "wrapper-uid"}


# The number that the text stands for, or None where it is refused.
NUMBERS = {"60": 60, "007": 7, str(2**31 - 1): 2**31 - 1} | dict.fromkeys(
    ["0", "-1", "1.5", "1_0", "\N{ARABIC-INDIC DIGIT THREE}", str(2**31), "9" * 5000]
)


@pytest.mark.parametrize(("text", "want"), NUMBERS.items(), ids=[text[:10] for text in NUMBERS])
def test_a_time_limit_and_a_slice_size_are_read_alike(text, want):
    slices = {K + "podset-slice-size": text, K + "podset-slice-required-topology": "rack"}
    many = job(pods=template(annotations=slices), parallelism=60)
    manifest = wrapper("w", many, labels={K + "max-exec-time-seconds": text})

    problems = [f for f in reviewed(manifest).findings if "is larger than" not in f.message]
    assert len(problems) == (0 if want else 2)
    if want:
        spec = composed(manifest)["spec"]
        assert spec["maximumExecutionTimeSeconds"] == want
        assert spec["podSets"][0]["topologyRequest"]["podSetSliceSize"] == want


def test_an_empty_time_limit_is_none_as_an_update_may_leave_one():
    manifest = wrapper("w", labels={K + "max-exec-time-seconds": ""})

    assert reviewed(manifest).findings == ()
    assert "maximumExecutionTimeSeconds" not in composed(manifest)["spec"]


def test_derived_names_are_valid_and_distinct():
    wrappers = [
        "a.b",
        "a-b",
        "x" * 61,
        "x" * 62,
        "x" * 71 + "a",
        "x" * 71 + "b",
        "x" * 51 + "." + "y" * 200,
    ]

    derived = [names.dns_label(name, "-0") for name in wrappers]

    assert all(map(names.is_dns_label, derived))
    assert len(set(derived)) == len(set(map(names.label_value, wrappers))) == len(wrappers)
    assert derived[1:3] == ["a-b-0", "x" * 61 + "-0"]


@pytest.mark.parametrize(
    ("selector", "namespace", "managed"),
    [
        ("", "team", True),
        ("", "kube-system", False),
        (
            "managedJobsNamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team}}",
            "other",
            False,
        ),
        (
            "managedJobsNamespaceSelector: {matchExpressions: [{key: a, operator: NotIn}]}",
            "kube-system",
            True,
        ),
    ],
)
def test_namespaces_outside_kueues_selector_are_not_queued(selector, namespace, managed):
    framework = "AppWrapper.v1beta2.workload.codeflare.dev"
    text = f"integrations: {{externalFrameworks: [{framework}]}}\n{selector}"

    config = read_kueue_config({"data": {CONFIG_KEY: text}})

    assert config.mode is Mode.EXTERNAL
    assert (
        KueueSettings(config=config).queues("queue", {"kubernetes.io/metadata.name": namespace})
        is managed
    )


LIMITS = {
    "only limits": ({"limits": {"cpu": 3}}, {"cpu": 3}),
    "a request below its limit": ({"limits": {"cpu": 3}, "requests": {"cpu": 1}}, {"cpu": 1}),
    "a request for another resource": (
        {"limits": {"cpu": 3}, "requests": {"memory": "1Gi"}},
        {"cpu": 3, "memory": "1Gi"},
    ),
    "neither, which is left to the LimitRange": ({}, None),
}


@pytest.mark.parametrize(("resources", "requests"), LIMITS.values(), ids=LIMITS)
@pytest.mark.parametrize("part", ["containers", "initContainers"])
def test_a_limit_with_no_request_is_stated_as_the_request(part, resources, requests):
    manifest = wrapper(
        "w", job(pods=template(**{part: [container(name="c", resources=resources)]}))
    )

    [stated] = composed(manifest)["spec"]["podSets"][0]["template"]["spec"][part]

    assert stated["resources"].get("requests") == requests


def test_a_volcano_jobs_own_priority_class_and_scheduler_reach_its_pods():
    manifest = wrapper("w", volcano_job(template(), priorityClassName="high"))
    plan, config = reviewed(manifest).plan, settings(schedulerName="admins")

    rendered = render_component(parsed(manifest), plan.components[0], config, Additions())

    assert wanted_priority(parsed(manifest), plan).name == "high"
    assert "schedulerName" not in rendered["spec"]["tasks"][0]["template"]["spec"]
