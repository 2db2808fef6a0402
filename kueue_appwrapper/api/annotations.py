"""Every annotation that users set: its syntax, where it goes and what it means."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeVar

from kueue_appwrapper.api.findings import Finding, policy_error, warning
from kueue_appwrapper.api.keys import PREFIX
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.paths import parse_path
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.k8s.times import parse_duration
from kueue_appwrapper.k8s.waitfor import parse_wait_for

T = TypeVar("T")
_QUOTED, _MAX_NAMES = 200, 100
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


class Scope(Enum):
    WRAPPER = "the AppWrapper"
    COMPONENT = "a component"
    POD_SET = "a pod set"


@dataclass(frozen=True)
class Annotation(Generic[T]):
    scope: Scope
    name: str
    parse: Callable[[str], T]
    meaning: str
    upstream: bool = False
    """Upstream accepts a malformed value of this annotation, so we only warn about one."""
    editable: bool = False
    salvage: Callable[[str], T] | None = None

    @property
    def key(self) -> str:
        return PREFIX + self.name

    @property
    def field(self) -> str:
        return f"metadata.annotations[{self.key}]"

    def read(self, annotations: Mapping[str, str] | None) -> T | None:
        """Return the value, or None if it is absent or malformed. See `check_annotations`."""
        text = annotations.get(self.key) if annotations else None
        if text is None:
            return None
        try:
            return self.parse(text)
        except ValueError:
            return self.salvage(text) if self.salvage else None


ALL: list[Annotation[Any]] = []


def _define(
    scope: Scope, name: str, parse: Callable[[str], T], meaning: str, **traits: Any
) -> Annotation[T]:
    ALL.append(annotation := Annotation(scope, name, parse, meaning, **traits))
    return annotation


def _integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError("expected a whole number")
    return int(text)


def _positive(text: str) -> int:
    if not 0 < _integer(text) <= INT32_MAX:
        raise ValueError("expected a whole number above 0")
    return int(text)


def _period(text: str) -> float:
    if (seconds := parse_duration(text)) < 0:
        raise ValueError("expected a duration that is not negative")
    return seconds


def _valid_codes(text: str) -> frozenset[int]:
    return frozenset(int(item) for item in text.split(",") if _INTEGER.fullmatch(item))


def _codes(text: str) -> frozenset[int]:
    if not all(_INTEGER.fullmatch(item) for item in text.split(",")):
        raise ValueError("expected whole numbers joined by commas, with no spaces")
    return _valid_codes(text)


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected {' or '.join(map(repr, choices))}")
        return text

    return parse


def _boolean(text: str) -> bool:
    return _one_of("true", "false")(text) == "true"


def _name(text: str) -> str:
    if not is_object_name(text):
        raise ValueError("expected the name of an object")
    return text


def _names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if len(names) > _MAX_NAMES or not all(map(is_object_name, names)):
        raise ValueError(f"expected up to {_MAX_NAMES} names of AppWrappers or arrays, with commas")
    return names


def _index(text: str) -> int:
    if not 0 <= _integer(text) <= INT32_MAX:
        raise ValueError("expected a whole number that is not negative")
    return int(text)


def _limit(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("expected a duration above 0")
    return seconds


def _path(text: str) -> str:
    parse_path(text)
    return text


def _upstream(name: str, parse: Callable[[str], T], meaning: str, **traits: Any) -> Annotation[T]:
    return _define(Scope.WRAPPER, name, parse, meaning, upstream=True, editable=True, **traits)


ADMISSION_GRACE = _upstream(
    "admissionGracePeriodDuration", parse_duration, "How long a pod may be missing."
)
WARMUP_GRACE = _upstream(
    "warmupGracePeriodDuration", parse_duration, "How long a pod may stay Pending."
)
FAILURE_GRACE = _upstream(
    "failureGracePeriodDuration", parse_duration, "How long a failed pod or node is tolerated."
)
RETRY_PAUSE = _upstream(
    "retryPausePeriodDuration", parse_duration, "The time from a failure to its retry."
)
FORCED_DELETION = _upstream(
    "forcefulDeletionGracePeriodDuration", parse_duration, "How long before deletion is forced."
)
FAILURE_HOLD = _upstream(
    "deletionOnFailureGracePeriodDuration",
    parse_duration,
    "How long a failed AppWrapper keeps its components, and its quota, for debugging.",
)
SUCCESS_TTL = _upstream(
    "successTTLDuration",
    parse_duration,
    "How long components stay after success. Zero means `successTTLCeiling`.",
)
RETRY_LIMIT = _upstream("retryLimit", _integer, "How many retries are made.")
TERMINAL_CODES = _upstream(
    "terminalExitCodes", _codes, "Exit codes that are not retried.", salvage=_valid_codes
)
RETRYABLE_CODES = _upstream(
    "retryableExitCodes", _codes, "The only exit codes that are retried.", salvage=_valid_codes
)


def _editable(name: str, parse: Callable[[str], T], meaning: str) -> Annotation[T]:
    return _define(Scope.WRAPPER, name, parse, meaning, editable=True)


DEAD_NODE_DELETION = _editable(
    "deadNodeDeletionGracePeriodDuration", _period, "The wait to force-delete a dead node's pods."
)
DELETE_AFTER_SUCCESS = _editable(
    "deleteAfterSuccessDuration", _period, "Delete the AppWrapper this long after it succeeds."
)
DELETE_AFTER_FAILURE = _editable(
    "deleteAfterFailureDuration", _period, "Delete the AppWrapper this long after it fails."
)
POD_FAILURE_POLICY = _editable(
    "podFailurePolicy",
    _one_of("component", "reset"),
    "`component` leaves a failed pod to its controller; `reset` restarts everything.",
)
MONITOR_COMPONENTS = _editable(
    "monitorComponents", _boolean, "`false` lets components be deleted by hand."
)
RECLAIM = _editable(
    "reclaim",
    _one_of("auto", "true", "false"),
    "Whether finished pods give their quota back: `auto`, `true` or `false`.",
)
HOLD = _editable("hold", _boolean, "`true` stops the pods and takes the AppWrapper off the queue.")
UPLOADING = _editable(
    "uploadingFor", _limit, "Set by `submit` while it uploads: it fails at this age."
)

AFTER = _editable(
    "after", _names, "AppWrappers or arrays that must have succeeded before it queues."
)
AFTER_ANY = _editable("afterAny", _names, "The same, but they need only have ended.")
TIME_LIMIT = _editable("timeLimit", _limit, "How long its pods may run, over all attempts.")
STOPS_ITSELF = _editable(
    "stopsItselfAfter",
    _limit,
    "How long its program runs at each start. With no `timeLimit`, it gets its queue's maximum.",
)
RERUN = _editable("rerun", _index, "Raise it to start an ended or waiting AppWrapper afresh.")
ARRAY_LIMIT = _editable(
    "arrayLimit", _positive, "How many of its array's elements may be queued or running at once."
)
ARRAY_INDEX = _define(Scope.WRAPPER, "arrayIndex", _index, "Its index in its array.")
ARRAY_SIZE = _define(Scope.WRAPPER, "arraySize", _positive, "How many elements its array has.")
CLUSTER = _define(
    Scope.WRAPPER, "cluster", str, "Set by the operator: the MultiKueue worker that runs it."
)
CARRIED = _define(
    Scope.WRAPPER, "carried", str, "Set by the operator: the status that the next worker takes."
)
REFUSED = _define(
    Scope.WRAPPER, "refused", str, "Set by the operator: why a MultiKueue worker will not run it."
)
KEEP_PROGRESS = _define(
    Scope.WRAPPER,
    "keepProgress",
    _boolean,
    "`true` keeps finished components and completions through an eviction or a disruption. "
    "Unless it is `false`, a Job with more completions than pods keeps them.",
)

POD_GROUP = _define(
    Scope.WRAPPER,
    "podGroup",
    str,
    "The gang scheduler: `auto`, `kubernetes`, `kai`, `volcano`, `coscheduling` or `none`.",
)
GANG_MIN_MEMBER = _define(
    Scope.WRAPPER, "podGroupMinMember", _positive, "How many pods must fit before any is bound."
)
GANG_TIMEOUT = _define(
    Scope.WRAPPER, "podGroupTimeout", _period, "How long coscheduling waits for a whole gang."
)
GANG_QUEUE = _define(Scope.WRAPPER, "podGroupQueue", _name, "The Volcano or KAI queue.")
GANG_PRIORITY_CLASS = _define(
    Scope.WRAPPER,
    "podGroupPriorityClass",
    _name,
    "The PodGroup's PriorityClass. Coscheduling has none.",
)

RETAIN = _define(
    Scope.COMPONENT,
    "retain",
    _boolean,
    "`true` keeps a component with no pods until the AppWrapper is deleted. "
    "It is the default for a PersistentVolumeClaim.",
)
SUCCESS_CONDITION = _define(
    Scope.COMPONENT, "successCondition", parse_wait_for, "When the component has succeeded."
)
FAILURE_CONDITION = _define(
    Scope.COMPONENT, "failureCondition", parse_wait_for, "When the component has failed."
)
COMPLETION = _define(
    Scope.COMPONENT,
    "completion",
    _one_of("ignore"),
    "`ignore` marks a helper: charged, but ignored for success, failure, readiness and gangs.",
)
LEAVE_GANG = _define(
    Scope.COMPONENT, "podGroup", _one_of("none"), "`none` leaves the component out of the gang."
)

REPLICAS_PATH = _define(
    Scope.POD_SET, "replicasPath", _path, "The pod count's path, such as `template.spec.size`."
)
POD_TEMPLATE_REF = _define(
    Scope.POD_SET, "podTemplateRef", _name, "The PodTemplate to copy to the pod set's path."
)
INDEX_LABEL = _define(
    Scope.POD_SET, "tas-pod-index-label", str, "The label with each pod's rank.", upstream=True
)
SUB_GROUP_LABEL = _define(
    Scope.POD_SET,
    "tas-sub-group-index-label",
    str,
    "The label with each pod's subgroup.",
    upstream=True,
)
SUB_GROUP_COUNT = _define(
    Scope.POD_SET, "tas-sub-group-count", _positive, "The number of subgroups.", upstream=True
)

_BY_PLACE = {(annotation.scope, annotation.key): annotation for annotation in ALL}


def check_annotations(
    scope: Scope, annotations: Mapping[str, str] | None, field: str
) -> Iterator[Finding]:
    for key, text in (annotations or {}).items():
        if not key.startswith(PREFIX):
            continue
        place = f"{field}[{key}]"
        known = _BY_PLACE.get((scope, key))
        if known is None:
            yield warning(place, _unknown(scope, key.removeprefix(PREFIX)))
            continue
        try:
            known.parse(text)
        except ValueError as problem:
            quoted = repr(text if len(text) <= _QUOTED else f"{text[:_QUOTED]}...")
            if known.upstream:
                effect = "the other items are dropped" if known.salvage else "the default applies"
                yield warning(place, f"{quoted} is malformed, so {effect}: {problem}")
            else:
                yield policy_error(place, f"{quoted} is malformed: {problem}")


def _unknown(scope: Scope, name: str) -> str:
    if elsewhere := next((a for a in ALL if a.name == name), None):
        return f"this annotation has no effect here: it belongs on {elsewhere.scope.value}"
    meant = nearest(name, (a.name for a in ALL if a.scope is scope), cutoff=0)
    return f"unknown annotation, so it has no effect: did you mean {meant}?"


_TOLERANCE = "appwrapper.faultTolerance"
CONFIG_KEYS: dict[Annotation[Any], str] = {
    ADMISSION_GRACE: f"{_TOLERANCE}.admissionGracePeriod",
    WARMUP_GRACE: f"{_TOLERANCE}.warmupGracePeriod",
    FAILURE_GRACE: f"{_TOLERANCE}.failureGracePeriod",
    RETRY_PAUSE: f"{_TOLERANCE}.resetPause",
    FORCED_DELETION: f"{_TOLERANCE}.deletionGracePeriod",
    SUCCESS_TTL: f"{_TOLERANCE}.successTTLCeiling",
    RETRY_LIMIT: f"{_TOLERANCE}.retryLimit",
    DEAD_NODE_DELETION: f"{_TOLERANCE}.deadNodeDeletionGracePeriod",
    DELETE_AFTER_SUCCESS: f"{_TOLERANCE}.deleteAfterSuccess",
    DELETE_AFTER_FAILURE: f"{_TOLERANCE}.deleteAfterFailure",
    POD_FAILURE_POLICY: f"{_TOLERANCE}.podFailurePolicy",
    MONITOR_COMPONENTS: f"{_TOLERANCE}.monitorComponents",
    RECLAIM: "appwrapper.reclaim",
    POD_GROUP: "appwrapper.podGroup.default",
}
"""The config key that gives each annotation its default."""
