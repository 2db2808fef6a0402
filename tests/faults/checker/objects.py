"""Reads raw objects."""

from datetime import datetime

from tests.builders import A, K
from tests.e2e.harness import condition

ENDED = ("Succeeded", "Failed")
PREBUILT = "prebuilt-"
ARRAY = A + "array"
ORIGIN = K + "multikueue-origin"
ELASTIC = K + "elastic-job"
POD_INDEX = A + "pod-index"
JOB_INDEX = "batch.kubernetes.io/job-completion-index"
_WARM_UP = 300


def holds(obj, kind):
    return condition(obj, kind).get("status") == "True"


def phase(obj):
    return obj.get("status", {}).get("phase", "")


def status_of(obj, field, default=0):
    return obj.get("status", {}).get(field, default)


def deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


def name_of(obj):
    return obj["metadata"].get("name")


def uid_of(obj):
    return obj["metadata"]["uid"]


def identity(obj):
    return f"{obj['kind']} {name_of(obj)}"


def labels_of(obj):
    return obj["metadata"].get("labels") or {}


def setting(obj, name, default=""):
    return (obj["metadata"].get("annotations") or {}).get(A + name, default)


def controller(obj):
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), {})


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def has_ended(obj):
    """Whether a pod or a component says that it has ended."""
    return phase(obj) in ENDED or holds(obj, "Complete") or holds(obj, "Failed")


def is_taken_back(wrapper):
    """Whether it stops because a silent kind has created a pod after its success."""
    attempts = status_of(wrapper, "attempts") or [{}]
    return phase(wrapper) == "Suspending" and attempts[-1].get("reason") == "LateStage"


def stage_wait(wrapper, everyone=()):
    """For how long it may await a next stage: after a late one, or before a final success."""
    entries = status_of(wrapper, "componentStatus", ()) if phase(wrapper) == "Running" else ()
    awaited = {
        n for w in everyone for key in ("after", "afterAny") for n in setting(w, key).split(",")
    }
    labels = labels_of(wrapper)
    is_final = K + "prebuilt-workload-name" in labels or awaited & {
        name_of(wrapper),
        labels.get(ARRAY),
    }
    waits = (
        max(e.get("stageWaitSeconds", 0), _WARM_UP if is_final and e["kind"] == "Stager" else 0)
        for e in entries
        if e.get("verdict")
    )
    return max(waits, default=0)


def is_silent(obj):
    """Whether it is of a custom kind that has no status, so that only its pods show its end."""
    return bool(obj) and obj["kind"] == "Stager" and not obj["spec"].get("hasStatus")


def terminations(pod):
    states = (container["state"] for container in status_of(pod, "containerStatuses", ()))
    return [state["terminated"] for state in states if "terminated" in state]


def reserved(workload):
    return holds(workload, "QuotaReserved") and not holds(workload, "Finished")


def is_queued(workload):
    return workload["spec"].get("active", True) and not holds(workload, "Finished")


def is_in_play(workload):
    """It may get quota or preempt others, or it has quota already."""
    return is_queued(workload) or reserved(workload)


def reclaimed(workload):
    return {e["name"]: e["count"] for e in status_of(workload, "reclaimablePods") or ()}


def allowance(workload):
    """The number of pods that the Workload holds quota for, by PodSet."""
    if not reserved(workload):
        return {}
    given_back = reclaimed(workload)
    assignments = workload["status"]["admission"]["podSetAssignments"]
    # After a partial admission, Kueue takes the reclaimed pods from the count that was asked for.
    left = {
        s["name"]: s["count"] - given_back.get(s["name"], 0) for s in workload["spec"]["podSets"]
    }
    return {a["name"]: min(a["count"], left[a["name"]]) for a in assignments}


def is_elastic(obj):
    return (obj["metadata"].get("annotations") or {}).get(ELASTIC) == "true"


def is_gated(pod):
    """Whether it waits for quota, and so cannot be scheduled."""
    return {"name": ELASTIC} in pod["spec"].get("schedulingGates", ())


def replaces(workload):
    """The name of the slice whose quota this one takes over, if any."""
    annotations = workload["metadata"].get("annotations") or {}
    return annotations.get(K + "workload-slice-replacement-for", "").partition("/")[2]
