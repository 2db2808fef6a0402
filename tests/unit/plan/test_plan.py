from dataclasses import replace

import pytest

from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.config import Autopilot
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.plan.inject import ConflictError, avoid_marked_nodes, inject
from kueue_appwrapper.plan.render import Additions, render_component
from tests.builders import (
    WRAPPER_LABEL,
    A,
    component,
    deployment,
    job,
    pod,
    pod_set,
    pod_template,
    resource,
    service,
    template,
    wrapper,
)
from tests.unit.kinds.manifests import (
    cron_job,
    mpi,
    pytorch,
    ray_cluster,
    ray_job,
    ray_service,
    volcano_job,
)
from tests.unit.situations import parsed, reviewed, running, settings, started

WIDGET = resource(
    "example.com/v1", "Widget", "x", spec={"size": 4, "a": [{"template": template()}]}
)
WIDGET_PATH = "template.spec.a[0].template"
CRON_PATH = "template.spec.jobTemplate.spec.template"
MASTER = "template.spec.pytorchReplicaSpecs.Master.template"


def referring(times, padding):
    shape = pod_template("shape")
    shape["template"]["spec"]["containers"][0]["args"] = ["x" * padding]
    entries = (pod_set(f"template.t{i}", podTemplateRef="shape") for i in range(times))
    return [shape, component(resource("example.com/v1", "Widget", "x"), *entries)]


# The components, the counts that are charged, and the one finding, if any.
CASES = {
    "a right count is accepted": ([component(job(parallelism=2), pod_set(replicas=2))], [2], None),
    "a wrong count warns": (
        [component(job(parallelism=3), pod_set(replicas=2))],
        [3],
        ("warning", "charged for 3"),
    ),
    "an undeclared pod set warns and is charged": (
        [component(pytorch(Master=1, Worker=2), pod_set(MASTER))],
        [1, 2],
        ("warning", "is not declared"),
    ),
    "a path with no pods is an error": (
        [component(job(), pod_set("template.spec"))],
        [1],
        ("error", "use template.spec.template"),
    ),
    "a path twice": ([component(job(), pod_set(), pod_set())], [1], ("error", "declared twice")),
    "a count that is text is an error": ([job(parallelism="2")], [], ("error", "expected a count")),
    "an undeclared CronJob is an error": ([cron_job()], [], ("error", "on a schedule")),
    "a declared CronJob warns": (
        [component(cron_job(), pod_set(CRON_PATH, 2))],
        [2],
        ("warning", "cannot be counted"),
    ),
    "a TrainJob that names no runtime is an error": (
        [resource("trainer.kubeflow.org/v1alpha1", "TrainJob", "x")],
        [],
        ("error", "must name the runtime"),
    ),
    "an unbounded autoscaler that upstream accepts only warns": (
        [ray_cluster(True, replicas=3)],
        [1, 3],
        ("warning", "maxReplicas"),
    ),
    "an unbounded RayService is an error": ([ray_service(True)], [1, 1], ("error", "maxReplicas")),
    "a RayJob on another cluster": (
        [resource("ray.io/v1", "RayJob", "x", spec={"clusterSelector": {"a": "b"}})],
        [],
        ("error", "clusterSelector"),
    ),
    "an unknown kind with undeclared pods is an error": (
        [WIDGET],
        [],
        ("error", f"{WIDGET_PATH} looks like a pod template"),
    ),
    "a bare pod spec, which cannot be declared": (
        [resource("example.com/v1", "Widget", "x", spec={"podSpec": template()["spec"]})],
        [],
        ("error", "podSets cannot reach it"),
    ),
    "a wrong count read from the template": (
        [
            component(
                job(parallelism=9, completions=3), pod_set(replicasPath="template.spec.parallelism")
            )
        ],
        [3],
        ("warning", "charged for 3"),
    ),
    "replicasPath gives the count": (
        [component(WIDGET, pod_set(WIDGET_PATH, replicasPath="template.spec.size"))],
        [4],
        None,
    ),
    "a replicasPath that does not exist is an error": (
        [
            job(),
            component(service(), retain="true"),
            component(job("b"), pod_set(replicasPath="template.x")),
        ],
        [1, 1],
        ("error", "nothing at template.x"),
    ),
    "a pod set may refer to a PodTemplate component": (
        [
            pod_template("shape"),
            component(resource("v1", "Pod", "p"), pod_set("template", podTemplateRef="shape")),
        ],
        [1],
        None,
    ),
    "many small references are accepted": (referring(100, padding=10_000), [1] * 100, None),
    "too many references to a large template are an error": (
        referring(100, padding=200_000),
        [1] * 100,
        ("error", "use smaller PodTemplates"),
    ),
    "too many tasks are an error": ([volcano_job(*[{}] * 129)], [], ("error", "limit of 128")),
    "an AppWrapper with no pods is an error": ([service()], [], ("error", "nothing to queue")),
    "no retained pods": ([component(job(), retain="true")], [1], ("error", "outlive their quota")),
    "a duplicate name is an error": ([job(), job()], [1, 1], ("error", "rename one")),
    "a server beside a job warns": ([job(), deployment()], [1, 1], ("warning", "never finishes")),
    "a helper is accepted": ([job(), component(deployment(), completion="ignore")], [1, 1], None),
}


@pytest.mark.parametrize(("components", "counts", "finding"), CASES.values(), ids=CASES)
def test_components_are_charged_and_problems_are_reported(components, counts, finding):
    found = reviewed(wrapper("w", *components))

    assert [p.allocation.wanted for p in found.plan.pod_sets()] == counts
    assert [(f.severity.value, finding[1] in f.message) for f in found.findings[:1]] == (
        [(finding[0], True)] if finding else []
    )


@pytest.mark.parametrize(
    "name", ["a wrong count warns", "a declared CronJob warns", "replicasPath gives the count"]
)
def test_strict_kinds_turns_warnings_into_errors(name):
    found = reviewed(wrapper("w", *CASES[name][0]), strictKinds=True)

    assert [(f.severity.value, "strictKinds" in f.message) for f in found.findings] == [
        ("error", True)
    ]


def test_filling_references_does_not_modify_the_appwrapper():
    whole = parsed(wrapper("w", *referring(2, padding=1)))
    before = whole.dump()

    filled = plan_wrapper(whole, settings()).components[1].manifest

    assert filled["t0"] == filled["t1"] != {}
    assert whole.dump() == before


EDITED = {
    "a RayCluster": (ray_cluster(replicas=3), ray_cluster(replicas=-1)),
    "a RayJob": (ray_job({"submissionMode": "HTTPMode"}, replicas=3), ray_job(minReplicas=-1)),
    "an MPIJob": (mpi(Launcher=1, Worker=3), mpi(Launcher=1, Worker=-1)),
}


@pytest.mark.parametrize(("manifest", "live"), EDITED.values(), ids=EDITED)
def test_a_live_count_that_cannot_be_read_expects_the_pods_that_are_there(manifest, live):
    def driver(*pods):
        observed = started(wrapper("w", manifest), *pods)
        (state,) = observed.states(observed.status)
        edited = replace(state.plan, manifest=live)
        made = render_component(observed.wrapper, edited, observed.config, Additions())
        return driver_of(replace(state, live=replace(state.live, manifest=made)))

    pods = [running("a"), running("b")]

    assert (driver(*pods).expected(), driver().expected()) == (2, 1)
    assert driver(*pods).still_to_run() == 4


def rendered(manifest, **values):
    whole = wrapper("w", manifest)
    return render_component(
        parsed(whole), reviewed(whole).plan.components[0], settings(**values), Additions()
    )


def test_the_submitter_is_written_out_so_that_our_label_reaches_it():
    submitter = rendered(ray_job())["spec"]["submitterPodTemplate"]

    assert submitter["metadata"]["labels"] == {WRAPPER_LABEL: "w", A + "component": "wrapper-uid.0"}
    assert submitter["spec"]["containers"][0]["image"] == "busybox"


@pytest.mark.parametrize(("own", "want"), [({}, "admins"), ({"schedulerName": "mine"}, "mine")])
def test_the_admins_scheduler_applies_only_if_none_is_named(own, want):
    assert (
        rendered(pod(pods=template(**own)), schedulerName="admins")["spec"]["schedulerName"] == want
    )


def test_injection_appends_once_and_refuses_another_value():
    pods = template(tolerations=[{"key": "a"}], nodeSelector={"zone": "1"})

    inject(
        pods,
        PodSetInfo.model_validate(
            {"tolerations": [{"key": "a"}, {"key": "b"}], "nodeSelector": {"zone": "1"}}
        ),
    )

    assert pods["spec"]["tolerations"] == [{"key": "a"}, {"key": "b"}]
    with pytest.raises(ConflictError, match="nodeSelector zone is '1', but must be '2'"):
        inject(pods, PodSetInfo(node_selector={"zone": "2"}))


def test_marked_nodes_are_excluded_from_every_term_of_a_pod_that_uses_the_resource():
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [{"matchExpressions": [{"key": "a", "operator": "Exists"}]}, {}]
    with_gpu = template(gpus=1, affinity={"nodeAffinity": {required: {"nodeSelectorTerms": terms}}})
    without = template()

    for pods in (with_gpu, without):
        avoid_marked_nodes(pods, Autopilot())

    affinity = with_gpu["spec"]["affinity"]["nodeAffinity"]
    avoid = {"key": "autopilot.ibm.com/gpuhealth", "operator": "NotIn"}
    last = [term["matchExpressions"][-1] for term in affinity[required]["nodeSelectorTerms"]]
    assert last == [avoid | {"values": ["TESTING", "EVICT"]}] * 2
    assert affinity["preferredDuringSchedulingIgnoredDuringExecution"] == [
        {"weight": 50, "preference": {"matchExpressions": [avoid | {"values": ["WARN"]}]}}
    ]
    assert without == template()


def test_a_toleration_that_only_spells_out_the_default_operator_is_not_added_again():
    pods = template(tolerations=[{"key": "spot", "value": "cheap"}])
    same = {"key": "spot", "operator": "Equal", "value": "cheap"}

    inject(pods, PodSetInfo.model_validate({"tolerations": [same, same | {"value": "dear"}]}))

    assert [toleration["value"] for toleration in pods["spec"]["tolerations"]] == ["cheap", "dear"]
