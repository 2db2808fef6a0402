import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import MAX_FINDINGS, Severity, errors_in
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.validation import limits
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode
from tests import builders as b
from tests.unit.kinds.manifests import ray_service

TEMPLATE = "spec.components[0].template"
PODS = f"{TEMPLATE}.spec.template"
QUEUE = b.K + "queue-name"


def findings(manifest, config=None, kueue=None):
    return validate_create(
        manifest, config or AppWrapperConfig(), kueue or KueueSettings()
    ).findings


def with_metadata(**fields):
    manifest = b.wrapper()
    manifest["metadata"] |= fields
    return manifest


def with_container(**fields):
    return b.wrapper("w", b.job(pods=b.template(containers=[b.container() | fields])))


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return b.wrapper("w", b.job(extra=value))


ACCEPTED = {
    "a Job": b.wrapper(),
    "a prefix for a name": with_metadata(name=None, generateName="run-"),
    "null fields": with_metadata(annotations=None, creationTimestamp=None),
    "numbers as quantities": with_container(resources={"limits": {"cpu": 2, "memory": 1.5e9}}),
    "a named port": with_container(livenessProbe={"tcpSocket": {"port": "http"}}),
    "a status, which is dropped": b.wrapper() | {"status": {"phase": 7}},
    "indexed pods": b.wrapper("w", b.indexed_pods()),
    "a template that is only referred to": b.wrapper(
        "w", b.component(b.job(template=None), b.pod_set(podTemplateRef="shape"))
    ),
}


@pytest.mark.parametrize("manifest", ACCEPTED.values(), ids=ACCEPTED)
def test_a_valid_appwrapper_is_accepted(manifest):
    assert findings(manifest) == ()


REFUSED = {
    "not a map": ([], "kind", "which is a map"),
    "a bare Job": (b.job(), "kind", "wrap"),
    "a misspelt kind": (b.wrapper() | {"kind": "AppsWrapper"}, "kind", "expected AppWrapper"),
    "no apiVersion": (b.wrapper() | {"apiVersion": None}, "apiVersion", "required"),
    "MCAD": (b.wrapper() | {"apiVersion": "mcad.ibm.com/v1beta1"}, "apiVersion", "MCAD"),
    "MCAD's spec under our version": (
        b.wrapper() | {"spec": {"resources": {"GenericItems": []}}},
        "apiVersion",
        "MCAD",
    ),
    "no spec": (b.wrapper() | {"spec": None}, "spec.components", "required"),
    "components as a map": (
        b.wrapper() | {"spec": {"components": {"template": {}}}},
        "spec.components",
        "expected a list",
    ),
    "no name": (with_metadata(name=None), "metadata.name", "needs a name"),
    "an upper-case name": (with_metadata(name="Run"), "metadata.name", "lower-case"),
    "a misspelt field": (with_metadata(namspace="a"), "metadata.namspace", "mean namespace?"),
    "a number as an annotation": (
        with_metadata(annotations={b.A + "retryLimit": 2}),
        f"metadata.annotations[{b.A}retryLimit]",
        "put it in quotes",
    ),
    "a label with a space": (
        b.wrapper(labels={"team": "a b"}),
        "metadata.labels[team]",
        "not a label's value",
    ),
    "a label's key": (b.wrapper(labels={"a/b/c": ""}), "metadata.labels[a/b/c]", "label's key"),
    "a pod set with no path": (
        b.wrapper("w", b.component(b.job(), {"replicas": 1})),
        "spec.components[0].podSets[0].path",
        "required",
    ),
    "a quoted count": (
        b.wrapper("w", b.component(b.job(), b.pod_set(replicas="1"))),
        "spec.components[0].podSets[0].replicas",
        "remove the quotes",
    ),
    "a component's name": (b.wrapper("w", b.job("a_b")), f"{TEMPLATE}.metadata.name", "not a name"),
    "an apiVersion with an empty group": (
        b.wrapper("w", b.pod() | {"apiVersion": "/v1"}),
        f"{TEMPLATE}.apiVersion",
        "group/version",
    ),
    "a Pod with the label of an indexed pod": (
        b.wrapper("w", b.pod(pods=b.template(labels={b.A + "pod-index": "0"}))),
        f"{TEMPLATE}.metadata.labels[{b.A}pod-index]",
        "remove it",
    ),
    "a typo in a container": (
        with_container(comand=["x"]),
        f"{PODS}.spec.containers[0].comand",
        "did you mean command?",
    ),
    "a field indented too little": (
        with_container(limits={}),
        f"{PODS}.spec.containers[0].limits",
        "belongs under resources",
    ),
    "a number as a variable": (
        with_container(env=[{"name": "N", "value": 4}]),
        f"{PODS}.spec.containers[0].env[0].value",
        "put it in quotes",
    ),
    "a malformed quantity, reported once": (
        with_container(resources={"requests": {"memory": "4GB"}}),
        f"{PODS}.spec.containers[0].resources.requests[memory]",
        'found "4GB"',
    ),
    "misspelt containers, reported once": (
        b.wrapper("w", b.job(pods={"spec": {"contianers": []}})),
        f"{PODS}.spec.contianers",
        "did you mean containers?",
    ),
    "a nameless container": (with_container(name=None), f"{PODS}.spec.containers[0]", "a name"),
    "two containers of one name": (
        b.wrapper("w", b.pod(pods=b.template(initContainers=[b.container()]))),
        f"{TEMPLATE}.spec.containers[0].name",
        "rename one",
    ),
    "a pod's label": (
        b.wrapper("w", b.job(pods=b.template(labels={"v": 1}))),
        f"{PODS}.metadata.labels[v]",
        "put it in quotes",
    ),
    "a typo in an unknown kind's declared template": (
        b.wrapper(
            "w",
            b.component(
                b.resource("a.io/v1", "Thing", "t", pods=b.template(hostname=5)),
                b.pod_set("template.pods"),
            ),
        ),
        f"{TEMPLATE}.pods.spec.hostname",
        "expected a string",
    ),
    "too large": (with_container(args=["x" * limits.MAX_BYTES]), "spec", "limit of 1,048,576"),
    "too deep": (nested(limits.MAX_DEPTH), "spec", "nested deeper"),
    "too deep to encode": (nested(2000), "spec", "nested deeper"),
    "too many components": (
        b.wrapper("w", *[b.job()] * (limits.MAX_COMPONENTS + 1)),
        "spec.components",
        "257 components",
    ),
    "too many pod sets": (
        b.wrapper("w", b.component(b.job(), *[b.pod_set()] * 513)),
        "spec.components",
        "513 podSets",
    ),
    "too many annotations": (b.wrapper(**{f"a{i}": 1 for i in range(2049)}), "spec", "annotations"),
    "a number beyond 64 bits": (b.wrapper("w", b.job(parallelism=2**70)), "spec", "cannot store"),
}


@pytest.mark.parametrize(("manifest", "field", "words"), REFUSED.values(), ids=REFUSED)
def test_an_invalid_appwrapper_is_refused_with_the_field_and_a_fix(manifest, field, words):
    (found,) = findings(manifest)
    assert (found.severity, found.field) == (Severity.ERROR, field)
    assert words in found.message


def test_all_errors_come_at_once():
    manifest = b.wrapper("W", b.job("J", b.template(nodeSelecter={}), parallelism=-1))
    assert [finding.field for finding in findings(manifest)] == [
        "metadata.name",
        f"{TEMPLATE}.metadata.name",
        f"{TEMPLATE}.spec.parallelism",
    ]


def test_a_typo_in_a_template_hides_no_other_refusal():
    service = ray_service(autoscaling=True)
    service["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["hostnam"] = "a"

    typo, unbounded = errors_in(findings(b.wrapper("w", service)))

    assert "did you mean hostname?" in typo.message
    assert "set maxReplicas" in unbounded.message


@pytest.mark.parametrize(("kind", "can_be_allowed"), [("Role", True), ("ClusterRole", False)])
def test_a_role_is_refused_with_a_fix_that_the_config_takes(kind, can_be_allowed):
    role = b.resource("rbac.authorization.k8s.io/v1", kind, "role")

    (found,) = findings(b.wrapper("w", b.job(), role))

    assert (found.severity, "allowedRoleKinds" in found.message) == (Severity.ERROR, can_be_allowed)


def test_a_misspelt_kind_gets_a_hint():
    found = findings(b.wrapper("w", b.job() | {"kind": "job"}))
    assert found[-1].message == '"job" is an unknown kind: did you mean Job?'


def test_many_warnings_never_hide_an_error():
    manifest = b.wrapper("w", b.job(parallelism=-1), **{f"a{i}": 1 for i in range(200)})
    found = findings(manifest)
    assert (len(found), len(errors_in(found))) == (MAX_FINDINGS, 1)


def test_a_queue_in_an_annotation_counts_and_is_warned_of():
    found = findings(with_metadata(labels={}, annotations={QUEUE: "q"}))
    assert [(f.severity, f.field) for f in found] == [
        (Severity.WARNING, f"metadata.annotations[{QUEUE}]"),
    ]


def test_no_queue_warns_of_what_will_happen():
    manifest = b.wrapper(queue=None)
    managed = KueueSettings(config=KueueConfig(manage_without_queue=True))
    assert "outside any quota" in findings(manifest)[0].message
    assert "stays suspended" in findings(manifest, kueue=managed)[0].message
    assert findings(manifest, AppWrapperConfig(default_queue_name="q")) == ()


def _custom(api_version, kind, **spec):
    return b.resource(api_version, kind, kind.lower(), spec=spec)


def _seeds():
    pods = b.template(gpus=1, annotations={b.K + "podset-required-topology": "rack"})
    pods["spec"] |= {
        "initContainers": [b.container(name="side", restartPolicy="Always")],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "tolerations": [{"key": "a"}],
    }
    ray = {
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {"resources": {"limits": {"cpu": 1}}},
        "headGroupSpec": {"template": pods},
        "workerGroupSpecs": [{"replicas": 1, "maxReplicas": 2, "template": pods}],
    }
    roles = {"Worker": {"replicas": 2, "template": pods}, "Launcher": {"template": pods}}
    stages = b.stage("a", pods), b.stage("b", pods, after=("a", "Ready"))
    components = [
        [b.job(pods=pods, parallelism=2), b.component(b.deployment(), completion="ignore")],
        [b.pod(pods=pods), b.claim(), b.stateful_set(replicas=2)],
        [b.job_set("s", *stages, startupPolicy={"startupPolicyOrder": "InOrder"})],
        [b.indexed_pods(pods=pods)],
        [b.pod_template(), b.component(b.job(), b.pod_set(podTemplateRef="shape"))],
        [_custom("ray.io/v1", "RayJob", rayClusterSpec=ray, submissionMode="K8sJobMode")],
        [_custom("kubeflow.org/v2beta1", "MPIJob", mpiReplicaSpecs=roles, runPolicy={})],
        [_custom("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs=roles, elasticPolicy={})],
        [_custom("batch.volcano.sh/v1alpha1", "Job", tasks=[{"name": "a", "template": pods}])],
        [
            _custom(
                "leaderworkerset.x-k8s.io/v1",
                "LeaderWorkerSet",
                leaderWorkerTemplate={"size": 2, "leaderTemplate": pods, "workerTemplate": pods},
            )
        ],
        [
            b.component(
                _custom("a.io/v1", "Thing", size=2, template=pods),
                b.pod_set(replicasPath="template.spec.size"),
                successCondition="jsonpath={.status.phase}=Done",
            )
        ],
    ]
    return [b.wrapper("w", *parts, podGroup="coscheduling") for parts in components]


def _slots(value):
    """Each (container, key) at or under `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8)
    | st.sampled_from(["template", "template[0]", "template.spec", "\ud800", "Job", "v1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "spec", "metadata", "labels", ""]), inner)
    ),
    max_leaves=4,
)
ODD_VALUES = (None, True, -1, 0.5, "", "x", [], [None], [[]], [{}], {}, {"name": []})


def assert_survives(manifest, mode=Mode.EXTERNAL):
    """Validation ends in findings, and what it accepts can be composed and rendered."""
    config = AppWrapperConfig()
    result = validate_create(manifest, config, KueueSettings(mode))
    if errors_in(result.findings) or result.review.plan.missing_templates:
        return
    assert compose_workload(result.wrapper, result.review.plan, None)["spec"]["podSets"]
    gang = result.review.gang
    additions = gang.added_to(Additions()) if gang else Additions()
    for component in result.review.plan.components:
        try:
            rendered = render_component(result.wrapper, component, config, additions)
        except ConflictError:
            continue
        assert rendered["metadata"]["name"]


@given(JSON)
def test_any_json_gives_findings(value):
    assert errors_in(findings(value))


@settings(deadline=None, max_examples=300)
@given(st.sampled_from(_seeds()), st.sampled_from(Mode), st.data())
def test_any_edits_of_an_appwrapper_give_findings(seed, mode, data):
    manifest = copy.deepcopy(seed)
    for _ in range(data.draw(st.integers(1, 3))):
        slots = list(_slots(manifest))
        parent, key = slots[data.draw(st.integers(0, len(slots) - 1))]
        parent[key] = data.draw(JSON)
    assert_survives(manifest, mode)


@pytest.mark.parametrize(
    "seed", _seeds(), ids=lambda w: w["spec"]["components"][0]["template"]["kind"]
)
def test_every_field_with_every_wrong_type_gives_findings(seed):
    for parent, key in list(_slots(seed)):
        original = parent[key]
        for parent[key] in ODD_VALUES:
            assert_survives(seed)
        parent[key] = original
