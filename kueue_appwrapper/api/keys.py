"""Names that other programs rely on: API groups, labels, finalizers and gates."""

VERSION = "0.3.0"
VERSION_LABEL = "app.kubernetes.io/version"

GROUP = "workload.codeflare.dev"
API_VERSION = f"{GROUP}/v1beta2"
KIND = "AppWrapper"
CONTROLLER_NAME = f"{GROUP}/appwrapper-controller"
# The values of `spec.managedBy` that leave an AppWrapper to us.
OUR_MANAGERS = (None, "", CONTROLLER_NAME)
PREFIX = f"{GROUP}.appwrapper/"
# The same Lease as upstream's, so that its controller and ours never write at the same time.
LEASE_NAME = "f134c674.codeflare.dev"
# On the Lease, for `doctor`: its holder's version, and the config that it started with.
LEASE_HOLDER = f"{PREFIX}holder"

WRAPPER_LABEL = f"{GROUP}/appwrapper"
USER_LABEL = f"{GROUP}/user"
USER_ID_LABEL = f"{GROUP}/userid"
# On each pod: its AppWrapper's UID and its component's index, for when its owners do not tell.
COMPONENT_LABEL = f"{PREFIX}component"
# On each element of an array, and on its pods: the array's name.
ARRAY_LABEL = f"{PREFIX}array"
# On the copy of a claim template: an admission policy lets nothing else take the original's name.
PINS_LABEL = f"{PREFIX}pins"
POD_INDEX_LABEL = f"{PREFIX}pod-index"
POD_INDEX_VARIABLE = "APPWRAPPER_POD_INDEX"

WRAPPER_FINALIZER = f"{GROUP}/finalizer"
# Keeps an object until its verdict is stored: by its AppWrapper, or by an AppWrapper's dependents.
VERDICT_FINALIZER = f"{GROUP}/verdict"
OUR_FINALIZERS = frozenset({WRAPPER_FINALIZER, VERDICT_FINALIZER})
# Keeps a pod outside any AppWrapper from being scheduled until its PodGroup exists.
POD_GROUP_GATE = f"{GROUP}/pod-group"
# Our webhook copies this label of a new pod to its `spec.schedulingGroup`.
SCHEDULING_GROUP_LABEL = f"{GROUP}/scheduling-group"

# Annotations that the operator writes on what it creates. Later releases must read them.
OWNER_UID = f"{PREFIX}ownerUID"
# On a pod: its attempt, how the last one ended, and how often its index was replaced.
POD_ATTEMPT = f"{PREFIX}attempt"
POD_PREVIOUS_END = f"{PREFIX}previousEnd"
POD_REPLACEMENT = f"{PREFIX}replacement"
STOP_LIMIT = f"{PREFIX}stopLimit"  # The longest grace period with which a user may delete it.
UNGATED_AT = f"{PREFIX}ungatedAt"  # When an elastic pod was let go, and its warm-up began.
TAKEN_BACK_AT = f"{PREFIX}takenBackAt"  # When we took a pod or a job out of a default queue.
# On a pausable Job's pod template: what the admission added, so that the next can undo it.
INJECTED_KEYS = f"{PREFIX}injectedKeys"
# A hash of a Workload's PodSets or a claim template's spec. If today's differs, it is made anew.
COMPOSITION = f"{PREFIX}composition"
# On the copy of a claim template: the name of its original.
COPY_OF = f"{PREFIX}copyOf"
# When we last made MultiKueue look at a Workload, a Job at its pod, or coscheduling at a PodGroup.
REMINDED_AT = f"{PREFIX}remindedAt"
# The rest are on a Workload.
POD_SET_MEMBERS = f"{PREFIX}podSetMembers"  # Which component and path is in which PodSet.
POD_REQUESTS = f"{PREFIX}podRequests"  # What each PodSet's pods request, if Kueue made it.
CLAIMED_DEVICES = f"{PREFIX}claimedDevices"  # What each claim template gives a pod, while it waits.
CLAIM_TEMPLATES = f"{PREFIX}claimTemplates"  # Those that a worker creates before it admits a copy.
PARKED = f"{PREFIX}parked"  # We deactivated it, and Kueue did not.
LAPSED_OFFERS = f"{PREFIX}lapsedOffers"  # How often no MultiKueue worker has taken it.
WORKERS_SAID = f"{PREFIX}workersSaid"  # Why none has.
BACK_OFF_UNTIL = f"{PREFIX}backOffUntil"  # When it then queues again.
LOST_COPY = f"{PREFIX}lostCopy"  # A lost worker and its copy's start, to know that copy again.
OWNER_NAME = f"{PREFIX}ownerName"  # Its AppWrapper, which outlasts an orphaning delete.

KUEUE_GROUP = "kueue.x-k8s.io"
KUEUE_API_VERSION = f"{KUEUE_GROUP}/v1beta2"
KUEUE_PREFIX = f"{KUEUE_GROUP}/"
QUEUE_LABEL = f"{KUEUE_PREFIX}queue-name"
PRIORITY_LABEL = f"{KUEUE_PREFIX}priority-class"
PREBUILT_LABEL = f"{KUEUE_PREFIX}prebuilt-workload-name"
MAX_EXEC_TIME_LABEL = f"{KUEUE_PREFIX}max-exec-time-seconds"
JOB_UID_LABEL = f"{KUEUE_PREFIX}job-uid"
WORKLOAD_FINALIZER = f"{KUEUE_PREFIX}resource-in-use"
GATED_BY = f"{KUEUE_PREFIX}admission-gated-by"
WAIT_FOR_PODS_READY = f"{KUEUE_PREFIX}wait-for-pods-ready"
MULTIKUEUE = f"{KUEUE_PREFIX}multikueue"
# On the copies that a MultiKueue manager makes on a worker.
ORIGIN_LABEL = f"{KUEUE_PREFIX}multikueue-origin"
# The annotation of an elastic job and of its Workloads, and the gate of its pods.
ELASTIC = f"{KUEUE_PREFIX}elastic-job"
SLICE_NAME = f"{KUEUE_PREFIX}workload-slice-name"
REPLACES = f"{KUEUE_PREFIX}workload-slice-replacement-for"
TOPOLOGY_GATE = f"{KUEUE_PREFIX}topology"
ADMISSION_GATE = f"{KUEUE_PREFIX}admission"
USUAL_NAMESPACE = "appwrapper-system"
DEFAULT_QUEUE = "default"
# The API server writes `default-scheduler` into every stored template that names no scheduler.
UNSET_SCHEDULERS = ("", "default-scheduler")

JOB_FINALIZER = "batch.kubernetes.io/job-tracking"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""This annotation repeats the whole spec."""
