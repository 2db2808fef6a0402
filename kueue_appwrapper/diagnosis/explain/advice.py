"""What `explain` says for each code. Each table is for one condition, in order of precedence."""

from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import AFTER, RETRY_PAUSE
from kueue_appwrapper.diagnosis.explain.model import Diagnosis
from kueue_appwrapper.k8s.containers import CRASH_LOOP

STUCK = "DeletionStuck"
IF_IT_LASTS = "If that lasts more than a few seconds, your admin can run:"
REMOVE_FINALIZER = "The controller that set the finalizer must remove it, or else an admin must."
RESUBMIT = (
    "Correct the manifest, `cancel` this AppWrapper and submit it again. "
    "`cancel` asks first if a volume claim would go with it."
)


class Advice(NamedTuple):
    cause: str
    remedy: str = ""
    code: str = ""
    """The code of the diagnosis, if that differs from the key in the table."""

    def diagnosis(self, key: str, detail: str, *commands: str) -> Diagnosis:
        return Diagnosis(self.code or key, self.cause, detail, self.remedy, commands)


# By the reason of QuotaReserved=False.
WAITING = {
    reasons.INVALID_SPEC: Advice("It cannot start, because its spec has errors.", RESUBMIT),
    reasons.POD_TEMPLATE_MISSING: Advice(
        "It waits for a PodTemplate or a training runtime that does not exist.",
        "Create what the message names.",
    ),
    reasons.CLAIM_TEMPLATE_MISSING: Advice(
        "Its pods claim devices by a ResourceClaimTemplate that does not exist.",
        "Create the template that the message names. It is then queued by itself.",
    ),
    reasons.PRIORITY_CLASS_MISSING: Advice(
        "Its priority class does not exist.",
        f"Correct the label {keys.PRIORITY_LABEL}, or ask your admin to create the class.",
    ),
    reasons.PRIORITY_NOT_ALLOWED: Advice(
        "Its namespace may not use its priority class.",
        f"Correct the label {keys.PRIORITY_LABEL}. For a class in a template, submit it again.",
    ),
    reasons.ABOVE_TIME_LIMIT: Advice(
        "It asks for more time than its queue allows.",
        "Ask for less with `rerun --time`, or move it to another queue.",
    ),
    reasons.RETRY_PAUSE: Advice(
        "It pauses before a retry, and has left its quota to others meanwhile.",
        f"It is queued again by itself. The annotation {RETRY_PAUSE.key} sets the pause.",
    ),
    reasons.FLAVOR_MISSING: Advice(
        "It was admitted to a ResourceFlavor that is gone.",
        "Ask your admin to create the flavor again.",
    ),
    reasons.WORKLOAD_REFUSED: Advice("The cluster refuses its Workload.", RESUBMIT),
    reasons.PREBUILT_UNAVAILABLE: Advice(
        "Its prebuilt Workload is missing or taken.",
        f"Create that Workload, or remove the label {keys.PREBUILT_LABEL}.",
    ),
    reasons.MULTIKUEUE_UNSUPPORTED: Advice(
        "Its queue uses MultiKueue, but did not when it was submitted.",
        "Use another queue, or `cancel` it and submit it again.",
    ),
    reasons.QUEUED_TWICE: Advice(
        "It stays out of its queue, because Kueue would charge its pods twice.",
        "Do what the message says, or pass that on to your admin.",
    ),
    reasons.RETURNED: Advice("Its worker has stopped it, and it is going back into its queue."),
    reasons.NOT_DISPATCHED: Advice(
        "No worker took it, so it gave its quota back, and waits before it queues again.",
        "If the workers have room, tell your admin. `suspend` and then `resume` end the wait.",
    ),
    reasons.ADMISSION_GATED: Advice(
        "Another controller keeps it out of its queue.",
        f"It is queued once the annotation {keys.GATED_BY} is removed.",
    ),
    reasons.CREATE_FAILED: Advice(
        "A component that Kueue must read cannot be created.",
        "See the message. The operator keeps trying.",
    ),
    reasons.ADMISSION_CHECK_PENDING: Advice(
        "It has quota, and waits for an admission check.",
        "It starts when every check is Ready. If one never is, ask your admin.",
    ),
    reasons.AWAITING_DEPENDENCY: Advice(
        "It waits for another AppWrapper, and holds no quota.",
        "It is queued by itself once that has ended. If that never will, as when an array lacks "
        f"an element, remove its name from {AFTER.key} or afterAny.",
    ),
    reasons.DEPENDENCY_CYCLE: Advice(
        "Its dependencies form a cycle, so it would wait for ever.",
        f"Remove a name from the annotation {AFTER.key} of one of them.",
    ),
    reasons.ARRAY_LIMIT: Advice(
        "It waits for its turn in its array.",
        "It is queued by itself when an earlier element has ended.",
    ),
    reasons.BACKING_OFF: Advice(
        "It could not run, through no fault of its own, and waits before it queues again.",
        "It needs nothing from you. If it keeps happening, show your admin the detail.",
    ),
    reasons.RECONCILE_ERROR: Advice(
        "The operator cannot work on it.",
        "Show your admin the detail. It starts by itself once the cause is gone.",
    ),
    reasons.REQUEUED: Advice("It is going back into its queue."),
    reasons.DEACTIVATED: Advice("Its Workload was deactivated.", "To queue it again:"),
}

# By the reason that keeps a pod from starting.
STARTING = {
    **dict.fromkeys(
        ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"),
        Advice(
            "An image cannot be pulled.",
            "Check the image's name and tag, and the pod's imagePullSecrets.",
            "ImagePullFailed",
        ),
    ),
    "CreateContainerConfigError": Advice(
        "A container cannot be set up.",
        "Create what the message says is missing.",
        "ContainerConfigError",
    ),
    "SchedulingGated": Advice(
        "A scheduling gate holds a pod.",
        "The controller that set the gate must lift it.",
        "PodGated",
    ),
    CRASH_LOOP: Advice("An init container keeps failing and restarting."),
    "Unschedulable": Advice(
        "A pod fits no node.",
        "Quota is not room on a node: compare its requests and selectors with the nodes.",
        "PodUnschedulable",
    ),
}

REVOKED = Advice(
    "Kueue has taken its quota away, and its pods run outside quota until they have stopped.",
    "They get at most the admin's deactivationGracePeriod, unless they were already terminating.",
)

# By a code in the blockedBy of PodsReady=True.
IDLE = {
    reasons.BETWEEN_STAGES: Advice(
        "A component is between two stages, and keeps its quota.",
        "It runs until its status says that it has ended. If that never will, `cancel` it.",
    ),
}

# By a code in the blockedBy of DeletingResources.
REMOVING = {
    reasons.REQUEST_REFUSED: Advice(
        "Its removal is stuck on a refused request, and it keeps its quota meanwhile.",
        "Show your admin the detail. The operator keeps trying.",
        STUCK,
    ),
    reasons.FINALIZER: Advice(
        "Its removal is stuck on a finalizer, and it keeps its quota meanwhile.",
        REMOVE_FINALIZER,
        STUCK,
    ),
}

# By the reason of Unhealthy=True.
FAILURES = {
    reasons.CREATE_FAILED: "a component could not be created",
    reasons.FAILED_TO_START: "it cannot be started as it was admitted",
    reasons.OUT_OF_SYNC: "its prebuilt Workload has other pod sets",
    reasons.MISSING_COMPONENT: "a component was deleted",
    reasons.FAILED_COMPONENT: "a component failed",
    reasons.FOUND_FAILED_PODS: "a pod failed",
    reasons.INSUFFICIENT_PODS: "its pods did not all start in time",
    reasons.PODS_READY_TIMEOUT: "its pods did not start within Kueue's timeout",
    reasons.DEPENDENCY_FAILED: "an AppWrapper that it was to run after has failed or was cancelled",
    reasons.UPLOAD_ABANDONED: "its submission was cut off",
    reasons.TIME_LIMIT: "it reached its time limit",
    reasons.OVER_CHARGE: "a component grew above what it is charged for",
    reasons.NODE_PRESSURE: "its pods keep using more than their node has",
    reasons.AUTOPILOT_NO_EXECUTE: "a node was marked as unhealthy",
    reasons.NODE_FAILURE: "a node failed",
    reasons.DEVICE_UNHEALTHY: "a device was reported as unhealthy",
    reasons.POD_DISRUPTED: "the cluster took a pod away",
}
