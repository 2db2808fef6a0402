"""The reasons in the AppWrapper's conditions. Users' programs match on them."""

from typing import NamedTuple

from pydantic import Field

from kueue_appwrapper.k8s.model import Model

# Reasons for QuotaReserved=False. Kueue's own reasons also appear in that condition.
PENDING = "Pending"
SUSPENDED = "Suspended"
HELD = "Held"
DEACTIVATED = "Deactivated"
REQUEUED = "Requeued"
ADMISSION_CHECK_PENDING = "AdmissionCheckPending"
NO_QUEUE = "NoQueue"
INVALID_SPEC = "InvalidSpec"
POD_TEMPLATE_MISSING = "PodTemplateMissing"
CLAIM_TEMPLATE_MISSING = "ClaimTemplateMissing"
PRIORITY_CLASS_MISSING = "PriorityClassMissing"
FLAVOR_MISSING = "FlavorMissing"
WORKLOAD_REFUSED = "WorkloadRefused"
PREBUILT_UNAVAILABLE = "PrebuiltWorkloadUnavailable"
MULTIKUEUE_UNSUPPORTED = "MultiKueueUnsupported"
QUEUED_TWICE = "PodsWouldBeQueuedTwice"
MODE_MISMATCH = "KueueModeMismatch"
AWAITING_DEPENDENCY = "AwaitingDependency"
DEPENDENCY_CYCLE = "DependencyCycle"
ARRAY_LIMIT = "ArrayLimit"
RETURNED = "ReturnedToManager"
NOT_DISPATCHED = "NotDispatched"
ADMISSION_GATED = "AdmissionGated"
BACKING_OFF = "BackingOff"
RECONCILE_ERROR = "ReconcileError"
RETRY_PAUSE = "RetryPause"
ABOVE_TIME_LIMIT = "AboveTimeLimit"
PRIORITY_NOT_ALLOWED = "PriorityClassNotAllowed"

# Kueue's reasons, where its feature gate UnadmittedWorkloadsObservability is on.
WAITING_FOR_QUOTA = "WaitingForQuota"
EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
NO_MATCHING_FLAVOR = "NoMatchingFlavor"
TOPOLOGY_PLACEMENT_FAILED = "TopologyPlacementFailed"
WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
WAITING_FOR_PODS_READY = "WaitingForPodsReady"
MISCONFIGURED = "Misconfigured"
# Older releases say Pending for all of these.
FINER_THAN_PENDING = (
    *(WAITING_FOR_QUOTA, EXCEEDS_MAX_QUOTA, NO_MATCHING_FLAVOR, TOPOLOGY_PLACEMENT_FAILED),
    WAITING_FOR_PREEMPTED,
)

NEEDS_A_PERSON = frozenset(
    {
        NO_QUEUE,
        DEPENDENCY_CYCLE,
        INVALID_SPEC,
        POD_TEMPLATE_MISSING,
        CLAIM_TEMPLATE_MISSING,
        PRIORITY_CLASS_MISSING,
        PRIORITY_NOT_ALLOWED,
        ABOVE_TIME_LIMIT,
        FLAVOR_MISSING,
        WORKLOAD_REFUSED,
        PREBUILT_UNAVAILABLE,
        MULTIKUEUE_UNSUPPORTED,
        QUEUED_TWICE,
        MODE_MISMATCH,
    }
)

# Kueue's reason for finishing a Workload whose quota has gone to the next slice.
SLICE_REPLACED = "WorkloadSliceReplaced"

# A missing queue or PodTemplate is not among these: the same apply may be about to create it.
NEVER_STARTS = (INVALID_SPEC, DEPENDENCY_CYCLE, ABOVE_TIME_LIMIT, PRIORITY_NOT_ALLOWED)

# The reason for QuotaReserved=True while pods stop that Kueue no longer charges for.
QUOTA_REVOKED = "QuotaRevoked"

# Why an attempt was stopped. Kueue's eviction reasons are also used.
WORKLOAD_DELETED = "WorkloadDeleted"
NOT_ADMITTED = "NotAdmitted"
SPEC_CHANGED = "SpecChanged"
PODS_READY_TIMEOUT = "PodsReadyTimeout"
NO_ROOM = "NoRoomOnNodes"
RESOURCE_QUOTA_FULL = "ResourceQuotaFull"
EVICTED_FOR_OTHERS = frozenset(
    {"Preempted", "ClusterQueueStopped", "LocalQueueStopped", "AdmissionCheck", "NodeFailures"}
)

# By its phase, the reason of the Event that is left of an array's element.
EXPIRED = {"Succeeded": "DeletedAfterSuccess", "Failed": "DeletedAfterFailure"}

# The reason of an Event about a queue.
MALFORMED_LIMIT = "MalformedLimit"

# Reasons for Unhealthy.
CREATE_FAILED = "CreateFailed"
FAILED_TO_START = "FailedToStart"
OUT_OF_SYNC = "OutOfSync"
MISSING_COMPONENT = "MissingComponent"
FAILED_COMPONENT = "FailedComponent"
FOUND_FAILED_PODS = "FoundFailedPods"
FOUND_NO_FAILED_PODS = "FoundNoFailedPods"
DEPENDENCY_FAILED = "DependencyFailed"
UPLOAD_ABANDONED = "UploadAbandoned"
TIME_LIMIT = "TimeLimit"
OVER_CHARGE = "ExceedsCharge"
NODE_PRESSURE = "CausesNodePressure"
AUTOPILOT_NO_EXECUTE = "AutopilotNoExecute"
NODE_FAILURE = "NodeFailure"
POD_DISRUPTED = "PodDisrupted"
DEVICE_UNHEALTHY = "DeviceUnhealthy"

THE_CLUSTERS_FAULT = frozenset(
    {AUTOPILOT_NO_EXECUTE, NODE_FAILURE, POD_DISRUPTED, DEVICE_UNHEALTHY}
)

# Reasons for PodsReady. InsufficientPodsReady is also a reason for Unhealthy.
SUFFICIENT_PODS = "SufficientPodsReady"
INSUFFICIENT_PODS = "InsufficientPodsReady"

# Reasons for DeletingResources.
DELETION_INITIATED = "DeletionInitiated"
DELETION_PAUSED = "DeletionPaused"
DELETION_COMPLETE = "DeletionComplete"

# Reasons for a component's ResourcesDeployed. The misspelling of the last one is upstream's.
CREATION_INITIATED = "ComponentCreationInitiated"
CREATED = "ComponentCreatedSuccessfully"
CREATION_ERRORED = "ComponentCreationErrored"
DELETION_REFUSED = "ComponentDeletionRefused"
COMPONENT_DELETED = "CompononetDeleted"

# Codes in a condition's blockedBy. A pod's own reason is one too, and so is a reason of Kueue's.
PENDING_EVALUATION = "PendingEvaluation"
EXECUTION_TIME_EXCEEDED = "DeactivatedDueToMaximumExecutionTimeExceeded"
REQUEUING_LIMIT_EXCEEDED = "DeactivatedDueToRequeuingLimitExceeded"
GANG_UNBOUND = "GangUnbound"
GANG_PENDING = "GangPending"
GANG_QUEUE_UNAVAILABLE = "GangQueueUnavailable"
REQUEST_REFUSED = "RequestRefused"
FINALIZER = "Finalizer"
DEPENDENCY_CANCELLED = "DependencyCancelled"
BETWEEN_STAGES = "BetweenStages"

# The reason of an attempt whose success was taken back.
LATE_STAGE = "LateStage"


class Blocker(Model):
    """A fact from the condition's message, for programs to read."""

    code: str = Field(description="Such as ImagePullBackOff, GangUnbound or Finalizer.")
    kind: str | None = Field(None, description="The kind of the object that it is about.")
    name: str | None = None


class Cause(NamedTuple):
    """Why a condition has its value. The message is for people, and the rest is for programs."""

    reason: str
    message: str
    blocked_by: tuple[Blocker, ...] = ()

    def adding(self, remark: str) -> "Cause":
        return self._replace(message="; ".join(filter(None, (self.message, remark))))
