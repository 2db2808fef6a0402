"""The AppWrapper's status: upstream's fields, and the fields that we add."""

from enum import Enum, StrEnum, auto
from functools import cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from kueue_appwrapper.api.reasons import QUOTA_REVOKED, Blocker, Cause
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.model import Int32, Model, Timestamp
from kueue_appwrapper.k8s.quantities import Resources, parse_quantity, parse_resources, total
from kueue_appwrapper.k8s.text import printable
from kueue_appwrapper.k8s.times import format_time, parse_time

MESSAGE_LIMIT = 2048


class Phase(StrEnum):
    SUSPENDED = "Suspended"
    RESUMING = "Resuming"
    RUNNING = "Running"
    RESETTING = "Resetting"
    SUSPENDING = "Suspending"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    TERMINATING = "Terminating"


WAITING_PHASES = ("", Phase.SUSPENDED)
JUDGED_PHASES = (Phase.RESUMING, Phase.RUNNING)
ENDED_PHASES = (Phase.SUCCEEDED, Phase.FAILED)

QUOTA_RESERVED = "QuotaReserved"
RESOURCES_DEPLOYED = "ResourcesDeployed"
PODS_READY = "PodsReady"
UNHEALTHY = "Unhealthy"
DELETING_RESOURCES = "DeletingResources"
RESIZING = "Resizing"
READY, RECONCILING, STALLED = "Ready", "Reconciling", "Stalled"
COMPLETE, FAILED = "Complete", "Failed"


def _amount(text: str) -> str:
    if parse_quantity(text) < 0:
        raise ValueError("expected a quantity that is not negative")
    return text


Amounts = dict[str, Annotated[str, AfterValidator(_amount)]]


class Condition(Model):
    """One aspect of the current state."""

    type: str = Field(max_length=316)
    status: Literal["True", "False", "Unknown"]
    reason: str = Field(min_length=1, max_length=1024)
    message: str = Field(max_length=32768)
    last_transition_time: Timestamp
    observed_generation: int | None = Field(None, ge=0, json_schema_extra={"format": "int64"})
    blocked_by: list[Blocker] | None = None


_KEYED_BY_TYPE: Manifest = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}


def clipped(message: str) -> str:
    """Return the message printable and short. It may quote a container, and kubectl prints it."""
    message = printable(message)
    return message if len(message) <= MESSAGE_LIMIT else message[: MESSAGE_LIMIT - 3] + "..."


class Conditioned(Model):
    conditions: Annotated[list[Condition], Field(json_schema_extra=_KEYED_BY_TYPE)] = []

    def condition(self, type_: str) -> Condition | None:
        for condition in self.conditions:
            if condition.type == type_:
                return condition
        return None

    def holds(self, type_: str) -> bool:
        found = self.condition(type_)
        return found is not None and found.status == "True"

    def reason(self, type_: str) -> str:
        found = self.condition(type_)
        return found.reason if found else ""

    def message(self, type_: str) -> str:
        found = self.condition(type_)
        return found.message if found else ""

    def since(self, type_: str) -> float | None:
        found = self.condition(type_)
        return parse_time(found.last_transition_time) if found else None

    def blocked_by(self, type_: str) -> tuple[Blocker, ...]:
        found = self.condition(type_)
        return tuple(found.blocked_by or ()) if found else ()

    def cause(self, type_: str) -> Cause:
        return Cause(self.reason(type_), self.message(type_), self.blocked_by(type_))

    def set(self, type_: str, value: bool | None, reason: str, message: str, now: float) -> Self:
        return self.report(type_, value, Cause(reason, message), now)

    def report(self, type_: str, value: bool | None, cause: Cause, now: float) -> Self:
        """Set a condition. Its transition time, which timers use, changes only with its value."""
        status: Literal["True", "False", "Unknown"]
        status = "Unknown" if value is None else "True" if value else "False"
        old, cause = self.condition(type_), cause._replace(message=clipped(cause.message))
        if old and old.status == status and self.cause(type_) == cause:
            return self
        time = old.last_transition_time if old and old.status == status else format_time(now)
        new = Condition(
            type=type_,
            status=status,
            reason=cause.reason,
            message=cause.message,
            last_transition_time=time,
            blocked_by=list(cause.blocked_by) or None,
        )
        replaced = [new if c is old else c for c in self.conditions]
        return self.but(conditions=replaced if old else [*replaced, new])

    def clear(self, type_: str, reason: str, now: float) -> Self:
        """Set a condition to False if it is True."""
        return self.set(type_, False, reason, "", now) if self.holds(type_) else self


class DeclaredPodSet(Model):
    """Pods that are made from one template."""

    path: str = Field(description="Where the pod template is, such as template.spec.template.")
    replicas: Int32 | None = Field(None, description="How many pods. Absent means 1.")
    annotations: dict[str, str] | None = None

    @property
    def size(self) -> int:
        return 1 if self.replicas is None else self.replicas


class Verdict(Model):
    """How a component ended. It is stored because the component may then delete itself."""

    succeeded: bool
    message: str = ""
    time: Timestamp | None = None
    retryable: bool | None = Field(None, description="False for a failure that is not retried.")


class Members(Model):
    """The progress of a PodTemplate component's indexed pods, or the kept progress of a Job."""

    succeeded: str = Field("", description="Indexes that have succeeded, such as 0-3,7.")
    failed: str | None = Field(None, description="A Job's indexes that have used up their retries.")
    replaced: dict[str, Int32] = Field(
        default_factory=dict, description="How often each index was replaced."
    )


class MiscountedPod(Model):
    """A pod that exited with 0 when it was told to stop, and that its Job has counted as done."""

    name: str
    uid: str
    index: str | None = None
    disruption: str | None = None


class ComponentStatus(Conditioned):
    """The state of one component."""

    name: str
    kind: str
    api_version: str
    pod_sets: list[DeclaredPodSet]
    uid: str | None = None
    verdict: Verdict | None = None
    members: Members | None = None
    kept: bool | None = Field(None, description="Its progress outlasts the end of an attempt.")
    miscounted: list[MiscountedPod] | None = Field(
        None, description="Up to 20, whose work runs again once the Job has ended."
    )
    baseline: dict[str, dict[str, str]] | None = Field(
        None, description="By path, the requests above its charge that it was created with."
    )
    over_charge_since: Timestamp | None = Field(None, description="When an edit first enlarged it.")
    extra_pods_since: Timestamp | None = Field(None, description="Since when it has too many pods.")
    fewest_pods: Int32 | None = Field(
        None, description="If it is elastic, the fewest pods that this attempt has had quota for."
    )
    stage_wait_seconds: Int32 | None = Field(
        None, description="How long its next stage is awaited, since one began after its success."
    )
    put_back_generation: int | None = Field(
        None,
        description="The generation whose size the operator set back to the charged one.",
        json_schema_extra={"format": "int64"},
    )

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.name, self.uid or "")


NO_ENTRY = ComponentStatus.model_construct(name="", kind="", api_version="", pod_sets=[])


class AttemptWarning(Model):
    """A Warning Event about a component, or about an object that the component created."""

    kind: str
    name: str
    reason: str
    message: str = ""
    blocking: bool | None = Field(None, description="True if this is why pods are not running.")

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.reason} ({self.message})"


class Attempt(Model):
    """One run of the components, from their creation to their removal or success."""

    number: Int32
    started_at: Timestamp
    running_at: Timestamp | None = Field(None, description="When its time limit began to count.")
    ended_at: Timestamp | None = None
    reason: str | None = None
    message: str | None = None
    failed_pod: PodFailure | None = None
    stopped_pod: PodFailure | None = Field(
        None, description="A pod that was stopped, for its last lines, if no failed pod has any."
    )
    disrupted_at: Timestamp | None = Field(None, description="When a pod was last disrupted.")
    disrupted_until: Timestamp | None = Field(None, description="When the disruption is over.")
    disruption: str | None = None
    disrupted_pods: list[str] | None = Field(None, description="The UIDs of the first 7.")
    back_off_seconds: Int32 | None = Field(
        None, description="How long the AppWrapper stayed out of its queue after this attempt."
    )
    warning_events: list[AttemptWarning] | None = Field(
        None, description="The latest of each kind and reason, up to 5."
    )

    @property
    def last_lines(self) -> PodFailure | None:
        """The pod whose last lines are kept."""
        return next((pod for pod in (self.failed_pod, self.stopped_pod) if pod and pod.log), None)

    @property
    def blocking_warnings(self) -> list[AttemptWarning]:
        return [warning for warning in self.warning_events or () if warning.blocking]


class Clock(Model):
    """How far the current attempt's time is counted in secondsRun."""

    since: Timestamp
    pod: str | None = Field(None, description="The UID of a pod that has run since then, if any.")


class PressureEviction(Model):
    """A pod that a kubelet evicted to relieve its node, at no cost to the job."""

    uid: str
    time: Timestamp


class PodCounts(Model):
    """How many pods are running, and how many should be running now."""

    running: Int32
    expected: Int32
    ready: Int32 | None = Field(None, description="Running pods that pass their readiness probes.")


class Reclaimed(Model):
    """Quota that has been given back during this admission."""

    pods: Int32
    pod_sets: dict[str, Int32] | None = Field(None, description="The pods of each PodSet.")
    resources: Amounts = Field(default_factory=dict)
    message: str = ""


class UsagePeriod(Model):
    """A past time in which it held quota."""

    began: Timestamp
    ended: Timestamp
    queue: str = ""
    resource_seconds: dict[str, Amounts] = Field(default_factory=dict, description="By flavor.")


class Usage(Model):
    """The quota that it has held, over all attempts and reruns."""

    began: Timestamp
    since: Timestamp = Field(description="The time up to which resourceSeconds is counted.")
    resource_seconds: Amounts = Field(
        default_factory=dict, description="Each amount times its seconds."
    )
    holding: Amounts = Field(default_factory=dict, description="What it has held since then.")
    flavors: dict[str, Amounts] | None = Field(None, description="What it holds, by flavor.")
    queue: str | None = Field(None, description="The LocalQueue in which it holds that.")
    periods: list[UsagePeriod] | None = Field(
        None, description="Up to 12, oldest first. Older ones are merged."
    )
    gpus_per_unit: dict[str, float] | None = Field(
        None, description="The resources that the admin's config counts in its own way."
    )

    def until(self, now: float) -> Resources:
        """The resource-seconds, including what it holds now."""
        seconds = max(int(now - (parse_time(self.since) or now)), 0)
        return total(
            [(parse_resources(self.resource_seconds), 1), (parse_resources(self.holding), seconds)]
        )


class GangStatus(Model):
    """The PodGroup of the current attempt."""

    name: str
    scheduler: str
    min_member: Int32
    lowered_at: Timestamp | None = Field(None, description="When minMember was last lowered.")


class Size(Model):
    """The size of an elastic component, which outlasts an attempt."""

    component: Int32 = Field(description="Its index.")
    fields: dict[str, Int32] = Field(description="By path, the fields that it is created with.")
    pods: dict[str, Int32] = Field(description="By path, the pods that it queues for.")


class Lifetime(Enum):
    """How long a field of the status keeps its value. Each field declares one."""

    ATTEMPT = auto()
    RUN = auto()
    """Until a rerun."""
    OBJECT = auto()


class FieldRule(Enum):
    """What else a field of the status may declare."""

    LOCAL = auto()
    """Each cluster works it out for itself, so it is not carried to a MultiKueue worker."""
    PROGRESS = auto()
    """No write relies on it, or a restart can work it out again, so storing it may wait."""


_ATTEMPT, _RUN, _OBJECT = Lifetime
_LOCAL, _PROGRESS = FieldRule


class Status(Conditioned):
    """What the operator has seen and done."""

    phase: Annotated[str, _OBJECT, _LOCAL] = ""
    observed_generation: Annotated[int | None, _OBJECT, _LOCAL] = Field(
        None, json_schema_extra={"format": "int64"}
    )
    resetting_count: Annotated[Int32, _RUN] = Field(0, description="Retries used so far.")
    component_status: Annotated[list[ComponentStatus], _OBJECT, _LOCAL] = Field(
        default_factory=list
    )
    attempts: Annotated[list[Attempt], _OBJECT] = Field(
        default_factory=list, description="The last 10 attempts, oldest first."
    )
    first_attempt: Annotated[Int32 | None, _OBJECT] = Field(
        None, description="The number of the first attempt since the last rerun."
    )
    pods: Annotated[PodCounts | None, _ATTEMPT, _PROGRESS] = None
    pods_missing_since: Annotated[Timestamp | None, _ATTEMPT, _PROGRESS] = None
    pressure_evictions: Annotated[list[PressureEviction], _RUN] = Field(
        default_factory=list, description="Up to 3, in all attempts."
    )
    reclaimed: Annotated[Reclaimed | None, _ATTEMPT, _PROGRESS] = None
    pod_group: Annotated[GangStatus | None, _ATTEMPT, _PROGRESS] = None
    pod_templates: Annotated[dict[str, Manifest] | None, _RUN, _LOCAL] = Field(
        None, description="Each referenced PodTemplate, as it was when this run first read it."
    )
    sizes: Annotated[list[Size], _RUN, _LOCAL] = Field(default_factory=list)
    dependencies_met: Annotated[list[str], _RUN] = Field(
        default_factory=list, description="Those of after and afterAny that are met."
    )
    elements_met: Annotated[dict[str, str] | None, _RUN] = Field(
        None, description="For each array that is not met yet, the deleted elements that are."
    )
    has_array_slot: Annotated[bool | None, _ATTEMPT] = Field(None, description="No longer used.")
    seconds_run: Annotated[Int32 | None, _RUN] = Field(
        None, description="The time limit used, without the time since clock.since."
    )
    clock: Annotated[Clock | None, _ATTEMPT] = None
    time_limit_seconds: Annotated[Int32 | None, _RUN] = Field(
        None, description="The time limit that applies, from its annotation and its queue."
    )
    max_time_limit_seconds: Annotated[Int32 | None, _RUN] = Field(
        None, description="The queue's maxTimeLimit that applies."
    )
    seconds_deployed: Annotated[Int32 | None, _RUN] = Field(
        None, description="How long components have existed under it, before deployedSince."
    )
    deployed_since: Annotated[Timestamp | None, _RUN, _LOCAL] = None
    priority_class: Annotated[str | None, _ATTEMPT] = Field(
        None, description="Its last priority class label that the admin's limits allowed."
    )
    rerun: Annotated[Int32 | None, _OBJECT] = Field(
        None, description="The rerun annotation that this run is for."
    )
    usage: Annotated[Usage | None, _OBJECT, _PROGRESS] = None
    finished_at: Annotated[Timestamp | None, _RUN, _LOCAL] = None
    warnings: Annotated[list[str], _OBJECT, _LOCAL, _PROGRESS] = Field(default_factory=list)

    @classmethod
    def declaring(cls, *rules: Lifetime | FieldRule) -> list[str]:
        """Return the names of the fields that declare any of `rules`."""
        fields = cls.model_fields.items()
        return [name for name, field in fields if any(m in field.metadata for m in rules)]

    def without(self, *rules: Lifetime | FieldRule) -> Self:
        """Return the status with the default in each field that declares any of `rules`."""
        return self.but(**_defaults(rules))

    @property
    def attempts_of_run(self) -> list[Attempt]:
        return [each for each in self.attempts if each.number >= (self.first_attempt or 0)]

    @property
    def quota_revoked(self) -> bool:
        """Whether Kueue has taken its quota away while its pods still stop."""
        return self.reason(QUOTA_RESERVED) == QUOTA_REVOKED

    @property
    def has_been_ready(self) -> bool:
        """Whether the current attempt's pods have all run, now or earlier."""
        lost_at, started_at = self.since(PODS_READY) or 0, self.since(RESOURCES_DEPLOYED) or 0
        return self.holds(PODS_READY) or lost_at > started_at

    @property
    def last_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    def seconds_run_by(self, now: float) -> float:
        """Return how much of its time limit it has used."""
        current = self.last_attempt
        since = parse_time(current.running_at) if current and not current.ended_at else None
        if clock := self.clock:
            since = parse_time(clock.since) if clock.pod else None
        return (self.seconds_run or 0) + max(now - (since or now), 0)

    def component(self, index: int) -> ComponentStatus:
        """Return a component's entry, or a blank one if none is stored."""
        return self.component_status[index] if index < len(self.component_status) else NO_ENTRY

    def with_component(self, index: int, component: ComponentStatus) -> Self:
        if self.component_status[index] == component:
            return self
        components = list(self.component_status)
        components[index] = component
        return self.but(component_status=components)

    def dump(self) -> Manifest:
        return {key: value for key, value in super().dump().items() if value not in ([], "")}


@cache
def _defaults(rules: tuple[Lifetime | FieldRule, ...]) -> dict[str, object]:
    blank = Status()
    return {name: getattr(blank, name) for name in Status.declaring(*rules)}
