import copy

import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.wrap.build import PodSetOption, WrapOptions, wrap
from tests import builders as b

QUEUE, PRIORITY = b.K + "queue-name", b.K + "priority-class"


def wrapped(*manifests, **request):
    return wrap(
        manifests, WrapOptions(**{"queue": "q"} | request), AppWrapperConfig(), KueueSettings()
    )


def having(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def templates(result):
    return [component["template"] for component in result.manifest["spec"]["components"]]


def test_wrap_takes_the_first_name_and_does_not_modify_its_input():
    job = b.job("train", b.template(labels={"a": "b"}))
    result = wrapped(job, b.service())
    assert result.findings == ()
    assert result.manifest["metadata"] == {"name": "train", "labels": {QUEUE: "q"}}
    assert templates(result) == [job, b.service()]


def test_wrap_uses_generate_name_if_there_is_no_name():
    result = wrapped(b.job() | {"metadata": {"generateName": "run-"}})
    assert result.manifest["metadata"]["generateName"] == "run-"


def test_kueues_labels_and_our_annotations_move_out_of_the_template():
    labels = {QUEUE: "own", PRIORITY: "high"}
    annotations = b.ours(retryLimit=1) | {"provreq.kueue.x-k8s.io/a": "b"}
    job = having(
        b.job(),
        namespace="team",
        labels=labels | {"app": "a"},
        annotations=annotations | b.ours(podGroup="none"),
    )
    result = wrapped(job, queue="")
    (component,) = result.manifest["spec"]["components"]
    assert result.manifest["metadata"] == {
        "name": "job",
        "namespace": "team",
        "labels": labels | {"app": "a"},
        "annotations": annotations,
    }
    assert component["annotations"] == b.ours(podGroup="none")
    assert component["template"]["metadata"] == {"name": "job", "labels": {"app": "a"}}


def test_flags_win_over_the_manifests():
    jobs = [having(b.job(n), namespace=n, labels={QUEUE: n, PRIORITY: n}) for n in "ab"]
    result = wrapped(*jobs, name="w", namespace="n", priority_class="p", pod_group="volcano")
    assert result.findings == ()
    assert result.manifest["metadata"] == {
        "name": "w",
        "namespace": "n",
        "labels": {QUEUE: "q", PRIORITY: "p"},
        "annotations": b.ours(podGroup="volcano", keepProgress="true"),
    }


def test_a_server_beside_a_job_is_a_helper():
    result = wrapped(b.job(), b.deployment("board"), b.service())
    marks = [c.get("annotations") for c in result.manifest["spec"]["components"]]
    assert marks == [None, b.ours(completion="ignore"), None]
    assert ["marked as a helper" in f.message for f in result.findings] == [True]


def test_servers_without_a_job_are_not_helpers():
    result = wrapped(b.deployment("a"), b.deployment("b"))
    assert not any("annotations" in c for c in result.manifest["spec"]["components"])


def test_a_suspended_job_is_resumed():
    result = wrapped(b.job(suspend=True))
    assert "suspend" not in templates(result)[0]["spec"]
    assert [f.field for f in result.findings] == ["spec.components[0].template.spec.suspend"]


def test_pod_sets_are_declared_where_the_path_is():
    thing = b.resource("example.com/v1", "Thing", "t", spec={"worker": b.template()})
    result = wrapped(thing, b.service(), pod_sets=(PodSetOption("template.spec.worker", 4),))
    declared = [c.get("podSets") for c in result.manifest["spec"]["components"]]
    assert (declared, result.findings) == ([[b.pod_set("template.spec.worker", 4)], None], ())


def stored(manifest, **metadata):
    added = {"uid": "1", "resourceVersion": "2", "creationTimestamp": "t", "managedFields": []}
    return copy.deepcopy(having(manifest, **added | metadata)) | {"status": {"phase": "x"}}


def _exported_job():
    labels = {"controller-uid": "1", "batch.kubernetes.io/controller-uid": "1", "job-name": "job"}
    pods = b.template(labels=labels | {b.K + "podset": "main"}, annotations={b.K + "workload": "w"})
    pods["metadata"]["creationTimestamp"] = None
    job = b.job(pods=pods, selector={"matchLabels": {"batch.kubernetes.io/controller-uid": "1"}})
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    return stored(job, labels=labels, annotations=applied, ownerReferences=[{}], finalizers=["a"])


def _exported_pod():
    token = [{"name": "kube-api-access-x1"}]
    pods = b.template(containers=[b.container(volumeMounts=token)], volumes=token)
    pods["spec"] |= {
        "nodeName": "n",
        "priority": 0,
        "schedulingGates": [{"name": b.K + "admission"}],
    }
    return stored(b.pod(pods=pods), generateName="pod-", labels={"pod-template-hash": "1"})


def _exported_claim():
    claim = stored(b.claim(), annotations={"pv.kubernetes.io/bound-by-controller": "yes"})
    claim["spec"]["volumeName"] = "pv-1"
    return claim


def _service(**spec):
    return b.resource("v1", "Service", "s", spec=spec)


LABELLED = b.template(labels={"controller-uid": "1"})
MANUAL = b.job(
    "j", LABELLED, manualSelector=True, selector={"matchLabels": {"controller-uid": "1"}}
)
EXPORTED = {
    "a Job": (_exported_job(), b.job(pods={"spec": b.template()["spec"]})),
    "a Job with its own selector": (stored(MANUAL), MANUAL),
    "a Pod": (_exported_pod(), b.pod()),
    "a Pod that names its node": (b.pod(pods=b.template(nodeName="n")),) * 2,
    "a Service": (stored(_service(clusterIP="10.0.0.1", clusterIPs=["10.0.0.1"])), _service()),
    "a headless Service": (stored(b.service()), b.service()),
    "a bound claim": (_exported_claim(), b.claim()),
}


@pytest.mark.parametrize(("exported", "clean"), EXPORTED.values(), ids=EXPORTED)
def test_what_the_cluster_added_is_dropped(exported, clean):
    assert templates(wrapped(exported))[0] == clean


REFUSED = {
    "two queues": (
        [having(b.job(n), labels={QUEUE: n}) for n in "ab"],
        {"queue": ""},
        "an earlier object has a",
    ),
    "two namespaces": ([having(b.job(n), namespace=n) for n in "ab"], {}, "make them agree"),
    "an AppWrapper": ([b.wrapper()], {}, "an AppWrapper already"),
    "MCAD": ([b.wrapper() | {"apiVersion": "mcad.ibm.com/v1beta1"}], {}, "MCAD"),
    "a Namespace": ([b.resource("v1", "Namespace", "n"), b.job()], {}, "cannot be wrapped"),
    "no pods": ([b.service()], {}, "nothing to queue"),
    "a path that nothing has": (
        [b.job()],
        {"pod_sets": (PodSetOption("template.x", 1),)},
        "no object has a pod template",
    ),
    "a typo": ([b.job(pods=b.template(restartPolcy="Never"))], {}, "did you mean restartPolicy"),
}


@pytest.mark.parametrize(("manifests", "request_", "words"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_wrapped_is_refused(manifests, request_, words):
    (refusal,) = errors_in(wrapped(*manifests, **request_).findings)
    assert words in refusal.message


@pytest.mark.parametrize(
    ("job", "keeps"),
    [(b.job(parallelism=5, completions=50), True), (b.job(parallelism=4, completions=4), False)],
    ids=["a sweep", "ranks that run together"],
)
def test_progress_is_kept_where_a_job_runs_in_batches(job, keeps):
    annotations = wrapped(job).manifest["metadata"].get("annotations", {})
    assert (annotations == b.ours(keepProgress="true")) == keeps


def test_the_objects_labels_are_copied_and_their_gitops_annotations_move():
    gitops = {"argocd.argoproj.io/sync-wave": "1", "helm.sh/hook": "post-install"}
    tracked = {"argocd.argoproj.io/tracking-id": "app:batch/Job:team/job", "note": "mine"}
    job = having(b.job(), labels={"sweep": "lr", "part": "job"}, annotations=gitops | tracked)
    result = wrapped(job, having(b.service(), labels={"sweep": "lr", "part": "service"}))
    assert result.manifest["metadata"]["labels"] == {"sweep": "lr", QUEUE: "q"}
    assert result.manifest["metadata"]["annotations"] == gitops
    assert templates(result)[0]["metadata"] == job["metadata"] | {"annotations": {"note": "mine"}}


def test_given_labels_and_annotations_win_and_a_disagreement_only_warns():
    wave = "argocd.argoproj.io/sync-wave"
    objects = [
        having(make(), annotations={wave: n}) for make, n in ((b.job, "1"), (b.service, "2"))
    ]
    assert [f.severity.value for f in wrapped(*objects).findings] == ["warning"]
    result = wrapped(*objects, labels={"a": "b"}, annotations={wave: "3"})
    assert (result.findings, result.manifest["metadata"]["annotations"]) == ((), {wave: "3"})
    assert errors_in(wrapped(b.job(), labels={"a": "no spaces"}).findings)


@pytest.mark.parametrize(("metadata", "kept"), [({"uid": "1"}, False), ({}, True)])
def test_only_an_exported_service_loses_its_node_ports(metadata, kept):
    spec = {"type": "LoadBalancer", "healthCheckNodePort": 30001}
    spec["ports"] = [{"port": 80, "nodePort": 30000}]
    service = templates(wrapped(b.job(), having(b.service() | {"spec": spec}, **metadata)))[1]
    assert ("30000" in str(service), "30001" in str(service)) == (kept, kept)
