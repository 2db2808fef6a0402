"""The AppWrapper's spec and metadata."""

from pydantic import Field

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import AFTER, AFTER_ANY, RERUN
from kueue_appwrapper.api.status import (
    ENDED_PHASES,
    QUOTA_RESERVED,
    Attempt,
    Condition,
    DeclaredPodSet,
    Phase,
    Status,
)
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, condition_of, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.model import Model


class Toleration(Model):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    toleration_seconds: int | None = Field(None, json_schema_extra={"format": "int64"})


class SchedulingGate(Model):
    name: str


class PodSetInfo(Model):
    """What Kueue's admission adds to a pod template."""

    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[Toleration] | None = None
    scheduling_gates: list[SchedulingGate] | None = None


class Component(Model):
    """One wrapped resource."""

    template: Manifest = Field(
        description="The resource's manifest.",
        json_schema_extra={"x-kubernetes-embedded-resource": True},
    )
    annotations: dict[str, str] | None = None
    pod_sets: list[DeclaredPodSet] | None = Field(
        None, description="The pods of this resource. Known kinds need none."
    )
    pod_set_infos: list[PodSetInfo] | None = Field(None, description="Set when Kueue admits it.")


class Spec(Model):
    """The resources that are queued as one unit."""

    components: list[Component]
    suspend: bool = Field(False, description="While true, no component exists.")
    managed_by: str | None = Field(None, description="The controller that runs this AppWrapper.")


class Metadata(Model):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)


class AppWrapper(Model):
    """A bundle of resources that Kueue admits, and preempts, as one."""

    api_version: str = keys.API_VERSION
    kind: str = keys.KIND
    metadata: Metadata = Field(default_factory=Metadata)
    spec: Spec = Field(default_factory=lambda: Spec(components=[]))
    status: Status = Field(default_factory=Status)

    @property
    def name(self) -> str:
        """The name, or one derived from `generateName` if the AppWrapper is not stored yet."""
        return self.metadata.name or names.generated_name(self.metadata.generate_name, "", 0)

    @property
    def ref(self) -> Ref:
        return Ref(keys.API_VERSION, keys.KIND, self.name, self.metadata.uid)

    @property
    def label(self) -> str:
        """The value of the `appwrapper` label on this AppWrapper's components and pods."""
        return names.label_value(self.name)

    def component_label(self, index: int) -> str:
        """The value of the `component` label on that component's pods."""
        return f"{self.metadata.uid}.{index}"

    @property
    def queue(self) -> str:
        return self.metadata.labels.get(keys.QUEUE_LABEL, "")

    @property
    def array(self) -> str:
        return self.metadata.labels.get(keys.ARRAY_LABEL, "")

    @property
    def awaited(self) -> list[str]:
        """The names of the AppWrappers and arrays that it runs after."""
        given = self.metadata.annotations
        return [*(AFTER.read(given) or ()), *(AFTER_ANY.read(given) or ())]

    @property
    def awaits_rerun(self) -> bool:
        asked = RERUN.read(self.metadata.annotations) or 0
        at_rest = self.status.phase in (*ENDED_PHASES, Phase.SUSPENDED)
        return at_rest and asked > (self.status.rerun or 0)

    @property
    def is_waiting_here(self) -> bool:
        """Whether it is in a queue of this cluster, with a Workload that follows its templates."""
        suspended = self.status.phase == Phase.SUSPENDED and bool(self.spec.suspend)
        return suspended and self.is_managed and not self.prebuilt_name

    @property
    def prebuilt_name(self) -> str:
        """The name of the Workload that someone else has created for it, if any."""
        metadata, key = self.metadata, keys.PREBUILT_LABEL
        return metadata.annotations.get(key) or metadata.labels.get(key, "")

    @property
    def has_ended(self) -> bool:
        """Whether it has succeeded or failed, and no rerun has been asked for since."""
        return self.status.phase in ENDED_PHASES and not self.awaits_rerun

    @property
    def is_ours(self) -> bool:
        """Whether this operator runs it. A started one stays ours, so its pods stay in reach."""
        started = keys.WRAPPER_FINALIZER in self.metadata.finalizers
        return started or self.spec.managed_by in keys.OUR_MANAGERS

    @property
    def is_protected(self) -> bool:
        """Whether a finalizer of ours keeps it from going before we have cleaned up."""
        return not keys.OUR_FINALIZERS.isdisjoint(self.metadata.finalizers)

    @property
    def is_dispatched(self) -> bool:
        """Whether it is on a MultiKueue manager, which has it run on a worker."""
        return self.spec.managed_by == keys.MULTIKUEUE and not self.is_ours

    @property
    def is_managed(self) -> bool:
        """Whether this operator reconciles it, as opposed to some other controller."""
        return self.is_ours or self.is_dispatched

    @property
    def is_copy(self) -> bool:
        """Whether a MultiKueue manager has made it here, with the Workload that it names."""
        return keys.ORIGIN_LABEL in self.metadata.labels and bool(self.prebuilt_name)


def outline_of(manifest: Manifest) -> AppWrapper:
    """Return just what says where an AppWrapper is in its life. Nothing is validated or copied."""
    metadata, status = map_at(manifest, "metadata"), map_at(manifest, "status")
    reserved, latest = condition_of(manifest, QUOTA_RESERVED), maps_at(status, "attempts")[-1:]
    return _BLANK.but(
        metadata=_BLANK.metadata.but(
            name=text_at(metadata, "name"),
            labels=map_at(metadata, "labels"),
            annotations=map_at(metadata, "annotations"),
            finalizers=metadata.get("finalizers") or [],
            deletion_timestamp=metadata.get("deletionTimestamp"),
        ),
        spec=_BLANK.spec.but(
            suspend=dig(manifest, "spec", "suspend") is True,
            managed_by=dig(manifest, "spec", "managedBy"),
        ),
        status=_BLANK.status.but(
            phase=text_at(status, "phase"),
            conditions=[Condition.model_construct(**reserved)] if reserved else [],
            attempts=[Attempt.model_construct(**attempt) for attempt in latest],
            first_attempt=status.get("firstAttempt"),
            dependencies_met=status.get("dependenciesMet") or [],
            elements_met=status.get("elementsMet"),
            rerun=status.get("rerun"),
        ),
    )


_BLANK = AppWrapper.model_construct(
    metadata=Metadata.model_construct(),
    spec=Spec.model_construct(components=[]),
    status=Status.model_construct(),
)
