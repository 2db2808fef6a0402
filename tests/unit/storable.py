"""Hypothesis strategies that put an extreme value into one field of an object."""

import copy

from hypothesis import strategies as st

from kueue_appwrapper.api import annotations, keys
from kueue_appwrapper.k8s.manifest import clone
from tests.builders import container

TIME = "2025-01-01T00:00:00Z"
QUANTITIES = ("1000e99", "1e2147483647", "1e-2147483648", "-1", "9" * 5000, "9999Ei", ".", "0")
_TIMES = ("0000-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "2025-01-01t00:00:00z")
_DURATIONS = ("2562047h47m16.854775807s", "-2562047h", "1ns", "1s" * 200)
_OTHERS = ("", "NaN", "inf", "true", "2147483647", "9" * 20, "\0\x1b[2J\u202e", "../..", "0-9,5-1")
_JSON = ('{"secondsRun": 99999999999999999999}', '{"usage": {"holding": {"cpu": "x"}}}', "[" * 999)
texts = st.sampled_from(QUANTITIES + _TIMES + _DURATIONS + _OTHERS + _JSON) | st.text(max_size=9)
integers = st.sampled_from((0, -1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)))
anything = st.recursive(
    st.none() | st.booleans() | integers | st.sampled_from((0.5, 1e20, -1e308)) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
_KEYS = sorted(
    {each.key for each in vars(annotations).values() if isinstance(each, annotations.Annotation)}
    | {key for key in vars(keys).values() if isinstance(key, str) and key.startswith(keys.PREFIX)}
    | {keys.GATED_BY, keys.OWNER_NAME}
)


def of_the_same_type(old):
    """What a schema leaves open: the type is fixed, and the value is not."""
    by_type = {str: texts, int: integers, bool: st.booleans(), list: st.just([])}
    return by_type.get(type(old), st.just(old))


def of_any_type(old):
    """What a field with no schema can hold, or one that was stored under another schema."""
    return anything


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(child, (*path, step))


@st.composite
def changes(draw, sample, values, spared=lambda path: False):
    """A path and a value for it. Of the metadata, the API server leaves only annotations open."""
    fixed = ("apiVersion", "kind", "metadata")
    found = [(p, old) for p, old in places(sample) if p and p[0] not in fixed and not spared(p)]
    if not found or draw(st.integers(0, 4)) == 4:
        return ("metadata", "annotations", draw(st.sampled_from(_KEYS))), draw(texts)
    path, old = draw(st.sampled_from(found))
    return path, draw(values(old))


def changed(manifest, sample, path, value):
    """`manifest` with that change. The field around the value comes from `sample`."""
    new = holder = clone(manifest)
    if path[0] == "metadata":
        new["metadata"].setdefault("annotations", {})
    elif path[1:]:
        new.setdefault(path[0], {})[path[1]] = clone(sample[path[0]][path[1]])
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return copy.deepcopy(new)


def _condition(type_, status="True"):
    words = {"reason": "Some", "message": "words"}
    return {"type": type_, "status": status, "lastTransitionTime": TIME} | words


_ENDED = {"exitCode": 1, "reason": "Error", "message": "words", "finishedAt": TIME}
_CONTAINER = {
    "name": "main",
    "ready": False,
    "state": {"terminated": _ENDED, "waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": _ENDED},
}
_CPU = {"cpu": "1"}
# By kind, the fields that we read and that a plain, healthy object lacks.
RARE_FIELDS = {
    "Pod": {
        "spec": {
            "initContainers": [container(name="sidecar", restartPolicy="Always")],
            "overhead": _CPU,
            "resources": {"requests": _CPU},
            "schedulingGates": [{"name": "gate"}],
            "terminationGracePeriodSeconds": 30,
            "priorityClassName": "high",
        },
        "status": {
            "reason": "Evicted",
            "conditions": [_condition("PodScheduled", "False"), _condition("DisruptionTarget")],
            "containerStatuses": [_CONTAINER],
            "initContainerStatuses": [_CONTAINER],
        },
    },
    "Job": {
        "spec": {"suspend": False, "completionMode": "Indexed", "ttlSecondsAfterFinished": 1},
        "status": {
            "conditions": [_condition("FailureTarget")],
            "completedIndexes": "0",
            "succeeded": 0,
            "failed": 0,
        },
    },
    "Workload": {
        "spec": {"active": True, "priority": 1, "maximumExecutionTimeSeconds": 60},
        "status": {
            "reclaimablePods": [{"name": "main", "count": 0}],
            "admissionChecks": [{"name": "check", "state": "Ready", "message": "words"}],
            "accumulatedPastExecutionTimeSeconds": 1,
        },
    },
    "AppWrapper": {
        "status": {
            "secondsRun": 1,
            "rerun": 0,
            "hasArraySlot": True,
            "dependenciesMet": ["other"],
            "elementsMet": {"array": "0-3"},
            "clock": {"since": TIME, "pod": "uid"},
            "podsMissingSince": TIME,
            "finishedAt": TIME,
            "pressureEvictions": [{"uid": "uid", "time": TIME}],
            "reclaimed": {"pods": 0, "resources": _CPU},
            "usage": {"began": TIME, "since": TIME, "holding": _CPU, "resourceSeconds": _CPU},
        },
    },
    "Node": {
        "spec": {"unschedulable": True, "taints": [{"key": "key", "effect": "NoSchedule"}]},
        "status": {"allocatable": _CPU, "conditions": [_condition("Ready", "False")]},
    },
    "Event": {
        "involvedObject": {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "uid"},
        "series": {"lastObservedTime": TIME},
        "lastTimestamp": TIME,
        "reason": "FailedCreate",
        "message": "words",
    },
    "ResourceFlavor": {
        "spec": {"nodeLabels": {"a": "b"}, "tolerations": [{"key": "a", "tolerationSeconds": 1}]}
    },
    "PriorityClass": {"value": 1, "globalDefault": True},
    "WorkloadPriorityClass": {"value": 1},
    "LocalQueue": {"spec": {"clusterQueue": "queue"}},
    "AdmissionCheck": {
        "spec": {"controllerName": keys.MULTIKUEUE},
        "status": {"conditions": [_condition("Active")]},
    },
}


def with_rare_fields(manifest):
    rare = RARE_FIELDS.get(manifest["kind"], {})
    merged = {k: manifest.get(k, {}) | v if isinstance(v, dict) else v for k, v in rare.items()}
    return clone(manifest | merged)
