import pytest

from kueue_appwrapper.validation.update import check_update
from tests.builders import A, K, component, job, pod_set, wrapper
from tests.patches import patched

FIRST = "spec.components[0]"
USER = "workload.codeflare.dev/user"
QUEUE = K + "queue-name"


def stored(suspend=True):
    entry = component(job(parallelism=1), pod_set(replicas=1), successCondition="condition=Done")
    manifest = wrapper("w", entry, labels={USER: "alice"}, deleteAfterSuccessDuration="malformed")
    manifest["metadata"]["finalizers"] = ["workload.codeflare.dev/finalizer"]
    manifest["spec"]["suspend"] = suspend
    manifest["spec"]["components"][0]["template"]["metadata"]["creationTimestamp"] = None
    return manifest


def change(*path, to=...):
    pointer = "".join("/" + str(step).replace("/", "~1") for step in path)
    return (
        {"op": "remove", "path": pointer}
        if to is ...
        else {"op": "add", "path": pointer, "value": to}
    )


def first(*path, **value):
    return change("spec", "components", 0, *path, **value)


def label(key, **value):
    return change("metadata", "labels", key, **value)


def annotation(name, **value):
    return change("metadata", "annotations", A + name, **value)


def outcome(old, *steps, default_queue=""):
    findings = check_update(old, patched(old, steps), default_queue)
    return [(finding.severity.value, finding.field) for finding in findings]


PASSING = {
    "removing a finalizer despite a bad annotation": change("metadata", "finalizers"),
    "Kueue unsuspends": change("spec", "suspend"),
    "Kueue sets podSetInfos": first("podSetInfos", to=[{"labels": {"a": "b"}}]),
    "a merge patch drops a null": first("template", "metadata", "creationTimestamp"),
    "1 is written as 1.0": first("template", "spec", "parallelism", to=1.0),
    "a count of 1 is left out": first("podSets", 0, "replicas"),
    "an empty map appears": first("podSets", 0, "annotations", to={}),
    "someone else's annotation": first("annotations", "example.com/note", to="hello"),
    "the retry limit": annotation("retryLimit", to="9"),
    "a hold": annotation("hold", to="true"),
    "removing a malformed annotation": annotation("deleteAfterSuccessDuration"),
    "the priority": label(K + "priority-class", to="high"),
    "the queue": label(QUEUE, to="other"),
    "removing the queue if there is no default": label(QUEUE),
    "the time limit": label(K + "max-exec-time-seconds", to="60"),
}


@pytest.mark.parametrize("step", PASSING.values(), ids=PASSING)
def test_an_allowed_update_is_accepted(step):
    assert outcome(stored(), step) == []


REFUSED = {
    f"{FIRST}.template.spec.parallelism": first("template", "spec", "parallelism", to=True),
    f"{FIRST}.template.spec.suspend": first("template", "spec", "suspend", to=False),
    f"{FIRST}.template.spec.template.spec.containers": first(
        "template", "spec", "template", "spec", "containers", to=[]
    ),
    f"{FIRST}.template.spec.template.spec.containers[0].image": first(
        "template", "spec", "template", "spec", "containers", 0, "image", to="other"
    ),
    "spec.components": change("spec", "components", to=[]),
    "spec.managedBy": change("spec", "managedBy", to="example.com/other"),
    f"{FIRST}.podSets": first("podSets"),
    f"{FIRST}.podSets[0].path": first("podSets", 0, "path", to="template"),
    f"{FIRST}.podSets[0].replicas": first("podSets", 0, "replicas", to=0),
    f"{FIRST}.podSets[0].annotations[{A}podTemplateRef]": first(
        "podSets", 0, "annotations", to={A + "podTemplateRef": "larger"}
    ),
    f"{FIRST}.annotations[{A}successCondition]": first("annotations"),
    f"metadata.labels[{USER}]": label(USER, to="bob"),
    f"metadata.labels[{USER}id]": label(f"{USER}id", to="2"),
    f"metadata.annotations[{A}podGroupMinMember]": annotation("podGroupMinMember", to="1"),
    f"metadata.annotations[{A}hold]": annotation("hold", to="maybe"),
    f"metadata.labels[{K}max-exec-time-seconds]": label(K + "max-exec-time-seconds", to="0"),
}


@pytest.mark.parametrize(("field", "step"), REFUSED.items(), ids=REFUSED)
def test_a_change_to_an_immutable_field_is_refused(field, step):
    assert outcome(stored(), step) == [("error", field)]


@pytest.mark.parametrize("name", ["retryLimit", "retryLimt"])
def test_a_malformed_upstream_annotation_or_an_unknown_one_warns(name):
    field = f"metadata.annotations[{A}{name}]"
    assert outcome(stored(), annotation(name, to="many")) == [("warning", field)]


@pytest.mark.parametrize("name", ["queue-name", "prebuilt-workload-name", "max-exec-time-seconds"])
def test_kueues_labels_are_fixed_while_it_runs(name):
    expected = [("error", f"metadata.labels[{K}{name}]")]
    assert outcome(stored(suspend=False), label(K + name, to="5")) == expected


def test_the_queue_label_stays_where_there_is_a_default():
    expected = [("error", f"metadata.labels[{QUEUE}]")]
    assert outcome(stored(), label(QUEUE), default_queue="default") == expected


def test_a_very_deeply_nested_appwrapper_can_lose_its_finalizer():
    def deep():
        manifest = stored()
        inner = manifest["spec"]["components"][0]["template"]
        for _ in range(2000):
            inner = inner.setdefault("a", {})
        return manifest

    new = deep()
    del new["metadata"]["finalizers"]
    assert list(check_update(deep(), new)) == []


POD = ("template", "spec", "template", "spec")
RAISED, LOWERED = annotation("rerun", to="2"), annotation("rerun", to="0")
RERUNS = {
    "a waiting one's image": ("Suspended", {}, RAISED, (*POD, "containers", 0, "image"), True),
    "a waiting one's script": ("Suspended", {}, RAISED, (*POD, "containers", 0, "command"), True),
    "a waiting one's volumes": ("Suspended", {}, RAISED, (*POD, "volumes"), False),
    "a waiting one's placement": ("Suspended", {}, RAISED, (*POD, "nodeName"), False),
    "an ended one's placement": ("Failed", {}, RAISED, (*POD, "nodeName"), True),
    "a running one": ("Running", {}, RAISED, None, False),
    "a prebuilt one": ("Suspended", {K + "prebuilt-workload-name": "a"}, RAISED, None, False),
    "taking a rerun back": ("Suspended", {}, LOWERED, None, False),
}


@pytest.mark.parametrize(("phase", "labels", "step", "path", "ok"), RERUNS.values(), ids=RERUNS)
def test_what_a_rerun_may_change(phase, labels, step, path, ok):
    old = wrapper("w", job(), labels=labels, rerun=1) | {"status": {"phase": phase}}
    old["spec"]["suspend"] = True

    assert (not outcome(old, step, *([first(*path, to="other")] if path else []))) == ok
