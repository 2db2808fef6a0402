"""Checks the operator's five promises against a cluster's history.

It is given every change in the order of etcd, so it sees states that last for one write only. It
reads raw objects and shares no logic with the operator.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.builders import WRAPPER_LABEL, A, K
from tests.e2e.harness import condition

ENDED = ("Succeeded", "Failed")
PREBUILT = "prebuilt-"
ARRAY = A + "array"
EXERCISED = {
    *("Succeeded", "Failed", "Resetting", "eviction", "reclaim"),
    *("array", "after", "afterAny"),
}
"""What a run must have witnessed, for its lack of violations to mean something."""
_SIGNALS = (137, 143)
# An informer backs off for up to a minute, and the API server takes time to start.
_UNSETTLED_SECONDS = 90
_INDEX = A + "pod-index"
_ORIGIN = K + "multikueue-origin"
_JOB_INDEX = "batch.kubernetes.io/job-completion-index"


def holds(obj, kind):
    return condition(obj, kind).get("status") == "True"


def phase(obj):
    return obj.get("status", {}).get("phase", "")


def deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


def name_of(obj):
    return obj["metadata"].get("name")


def controller(obj):
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), {})


def reserved(workload):
    return holds(workload, "QuotaReserved") and not holds(workload, "Finished")


def reclaimed(workload):
    return {e["name"]: e["count"] for e in workload.get("status", {}).get("reclaimablePods") or ()}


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


def _is_partial(workload):
    granted = workload.get("status", {}).get("admission", {}).get("podSetAssignments", ())
    asked = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}
    return any(
        "minCount" in asked[each["name"]] and each["count"] < asked[each["name"]]["count"]
        for each in granted
    )


def _is_queued(workload):
    return workload["spec"].get("active", True) and not holds(workload, "Finished")


def _is_in_play(workload):
    """It may get quota or preempt others, or it has quota already."""
    return _is_queued(workload) or reserved(workload)


def _rerun(wrapper):
    return wrapper.get("status", {}).get("rerun", 0)


def _exit_codes(pod):
    states = (c["state"] for c in pod.get("status", {}).get("containerStatuses", ()))
    return {state["terminated"]["exitCode"] for state in states if "terminated" in state} - {0}


def _completions(component):
    """How many of the component's pods must succeed."""
    manifest = component["template"]
    if component.get("annotations", {}).get(A + "completion") == "ignore":
        return 0
    match manifest["kind"]:
        case "Pod":
            return 1
        case "PodTemplate":
            return component["podSets"][0]["replicas"]
        case "Job":
            return manifest["spec"].get("completions", 1)
        case "Stager":
            return manifest["spec"]["size"] * manifest["spec"]["stages"]
        case "JobSet":
            stages = manifest["spec"]["replicatedJobs"]
            return sum(s["replicas"] * s["template"]["spec"]["completions"] for s in stages)
    return 0


def _work_of(pod):
    """What a pod does, if no other pod of its attempt should do the same once it has succeeded."""
    owner, labels = controller(pod), pod["metadata"]["labels"]
    if owner.get("kind") == "AppWrapper":
        return name_of(pod)
    return (
        f"index {labels[_JOB_INDEX]} of {owner['uid']}" if _JOB_INDEX in labels and owner else None
    )


def _size(manifest):
    spec = manifest.get("spec", {})
    return spec.get("replicas", spec.get("parallelism", 1))


@dataclass
class _Attempt:
    number: int = 0
    created: set = field(default_factory=set)
    succeeded: set = field(default_factory=set)
    finished_pods: set = field(default_factory=set)
    kept: set = field(default_factory=set)
    """The work, as `_work_of` names it, that an earlier attempt has finished and left to this."""
    finished_work: set = field(default_factory=set)
    harmed: bool = False
    """Something happened that may cost a retry."""
    retried: bool = False
    doomed: bool = False
    """Something happened that may fail the AppWrapper even though it has retries left."""
    cut_short: bool = False
    """Someone deleted a Stager. Nothing then shows whether the stage that ended was its last."""
    resized: set = field(default_factory=set)
    """The names of the components that someone has made larger than their charge."""


@dataclass
class _Life:
    """One AppWrapper, and what exists on its behalf, by UID."""

    wrapper: dict
    gone: bool = False
    outcome: str = ""
    """Succeeded or Failed, which outlasts the phase Terminating."""
    freed_early: bool = False
    """Kueue released the quota when the AppWrapper was deleted, without waiting for its pods."""
    stale: set = field(default_factory=set)
    """The Workloads whose reclaimed counts have outlasted their reservation."""
    reactivated: bool = False
    """A person has put its Workload back into the queue, whatever its array's limit."""
    attempt: _Attempt = field(default_factory=_Attempt)
    workloads: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    uncharged: set = field(default_factory=set)
    """Pods that a controller runs beyond its own size, which no framework can prevent."""

    @property
    def name(self):
        return self.wrapper["metadata"]["name"]

    @property
    def array(self):
        return self.wrapper["metadata"].get("labels", {}).get(ARRAY)

    @property
    def is_copy(self):
        """On a MultiKueue worker, whose history lacks what has happened on other clusters."""
        return _ORIGIN in self.wrapper["metadata"].get("labels", {})

    def setting(self, name, default):
        return self.wrapper["metadata"].get("annotations", {}).get(A + name, default)

    def names_in(self, setting):
        return list(filter(None, self.setting(setting, "").split(",")))

    def is_oversized(self, obj):
        templates = (component["template"] for component in self.wrapper["spec"]["components"])
        same = (t for t in templates if (t["kind"], name_of(t)) == (obj["kind"], name_of(obj)))
        return any(_size(obj) > _size(template) for template in same) and not deleting(obj)

    def live_pods(self):
        return [o for o in self.objects.values() if o["kind"] == "Pod" and phase(o) not in ENDED]


def _is_surplus(life, pod):
    """Whether the pod's controller already has a succeeded or active pod for the same work."""
    owner = controller(pod)
    earlier = [p for p in life.objects.values() if controller(p) == owner and not deleting(p)]
    done = [p for p in earlier if phase(p) == "Succeeded"]
    active = [p for p in earlier if phase(p) not in ENDED]
    if owner.get("kind") == "ReplicaSet":
        name = owner["name"].rpartition("-")[0]
        made_by = [o for o in life.objects.values() if o["metadata"]["name"] == name]
        return any(len(active) >= o["spec"].get("replicas", 1) for o in made_by)
    if owner.get("kind") != "Job":
        return False
    if index := pod["metadata"]["labels"].get(_JOB_INDEX):
        return any(p["metadata"]["labels"][_JOB_INDEX] == index for p in done + active)
    spec = life.objects.get(owner["uid"], {}).get("spec")
    return bool(spec) and (
        len(active) >= spec.get("parallelism", 1)
        or (bool(done) and len(done) + len(active) >= spec.get("completions", 1))
    )


class Checker:
    """For one namespace. `violations` has a line for each broken rule, as `rule: wrapper: what`."""

    def __init__(self, server_kills=(), builtin=False, webhook_may_miss=False):
        """`server_kills` has each time at which the API server was killed.

        In `builtin` mode Kueue gives every AppWrapper a Workload, so one that waits may have one.
        """
        self._server_kills, self._builtin = server_kills, builtin
        self.webhook_may_miss = webhook_may_miss
        """Kueue may release quota without our webhook, and so leave the reclaimed counts behind."""
        self.violations = []
        self.witnessed = Counter()
        """Counts of what happened, so that a test can assert that the run exercised it."""
        self.unseen_drains = set()
        """Drained pods of Jobs that may have gone while the operator could not watch. Nothing in
        the cluster records that drain afterwards, so the Job's failure may cost a retry."""
        self._lives = {}
        self._by_name = {}
        self._arrays = defaultdict(list)
        self._namesakes = defaultdict(list)
        self._owners = {}

    def see(self, change, obj):
        metadata = obj["metadata"]
        if obj["kind"] == "AppWrapper":
            life = self._wrapper(change, obj)
        elif obj["kind"] == "Workload":
            life = self._workload(change, obj)
        else:
            label = metadata.get("labels", {}).get(WRAPPER_LABEL)
            life = self._owners.setdefault(metadata["uid"], self._by_name.get(label))
            if life:
                self._object(life, change, obj)
        if life:
            self._check_quota(life)

    def check_at_rest(self):
        """Run the checks that only hold once every controller has done all that it can."""
        for life in self._lives.values():
            if life.gone:
                left = [*life.workloads.values(), *life.objects.values()]
                names = [f"{o['kind']} {o['metadata']['name']}" for o in left]
                self._require(not left, "leftovers", life, f"{names} outlived it")
            else:
                self._check_idle_quota(life)
                self._check_explanation(life)
                self._check_ceiling(life)
                self._require(not life.stale, "reclaim", life, "a stale count is never cleared")

    def note_refused_create(self, manifest):
        """The operator may not create this object, so its AppWrapper may rightly fail."""
        if life := self._by_name.get(manifest["metadata"].get("labels", {}).get(WRAPPER_LABEL)):
            life.attempt.harmed = life.attempt.doomed = True

    def _require(self, ok, rule, life, what):
        if not ok and (line := f"{rule}: {life.name}: {what}") not in self.violations:
            self.violations.append(line)

    def _wrapper(self, change, new):
        metadata = new["metadata"]
        if (life := self._lives.get(metadata["uid"])) is None:
            life = self._lives[metadata["uid"]] = _Life(new)
            self._arrays[life.array].append(life)
            self._namesakes[life.name].append(life)
        life.outcome = phase(new) if phase(new) in ENDED else life.outcome
        old, life.wrapper, life.gone = life.wrapper, new, change == "DELETED"
        self._by_name[metadata["name"]] = life
        if phase(old) in ENDED and _rerun(new) > _rerun(old):
            life.outcome = ""
        else:
            self._check_verdict(life, old, new)
        if life.array and reserved(new) and not reserved(old):
            elements = (e for e in self._arrays[life.array] if not e.gone)
            self._check_limit(life, [e.name for e in elements if reserved(e.wrapper)])
        attempts = new.get("status", {}).get("attempts")
        if attempts and attempts[-1]["number"] != life.attempt.number:
            last, life.attempt = life.attempt, _Attempt(attempts[-1]["number"])
            if life.setting("keepProgress", "") and not last.harmed:
                life.attempt.kept = last.kept | last.finished_work
            if life.setting("keepProgress", "") and not last.retried:
                life.attempt.succeeded = last.succeeded
        life.freed_early |= "orphan" in metadata.get("finalizers", ())
        return life

    def _check_verdict(self, life, old, new):
        attempt, entered = life.attempt, phase(new) if phase(new) != phase(old) else None
        before, used = (o.get("status", {}).get("resettingCount", 0) for o in (old, new))
        if life.is_copy and not phase(old):
            before = used
        limit, why = int(life.setting("retryLimit", 3)), condition(new, "Unhealthy").get("message")
        if entered:
            self.witnessed[entered] += 1
            final = phase(old) in ENDED and entered != "Terminating"
            self._require(not final, "verdict", life, f"it went from {phase(old)} to {entered}")
        attempt.retried |= used != before
        if entered == "Failed" and not attempt.number and self._has_a_failed_dependency(life):
            self.witnessed["failed dependency"] += 1
            return
        if used != before or entered == "Failed":
            self._require(attempt.harmed, "healthy", life, f"it was blamed for nothing: {why}")
            self._require(before <= used <= limit, "verdict", life, f"it has used {used} retries")
        if entered == "Failed":
            earned = used == limit or attempt.doomed
            self._require(earned, "verdict", life, f"it failed with retries to spare: {why}")
        if entered == "Succeeded":
            done, due = len(attempt.succeeded), sum(map(_completions, new["spec"]["components"]))
            earned = done >= due or attempt.cut_short
            self._require(earned, "verdict", life, f"it succeeded on {done} of {due} pods")

    def _workload(self, change, new):
        uid = new["metadata"]["uid"]
        life = self._lives.get(new["metadata"].get("labels", {}).get(K + "job-uid"))
        # A prebuilt Workload, or one that MultiKueue has copied, is adopted after its creation.
        adopted = name_of(new).startswith(PREBUILT) or _ORIGIN in new["metadata"].get("labels", {})
        if life is None and adopted:
            return None
        if life is None:
            self.violations.append(f"one Workload: {new['metadata']['name']} is no wrapper's")
            return None
        old = life.workloads.pop(uid, new)
        if change == "DELETED":
            life.stale.discard(uid)
            return life
        life.workloads[uid] = new
        self._require(len(life.workloads) == 1, "one Workload", life, "it has a second")
        parked = A + "parked" in old["metadata"].get("annotations", {})
        by_hand = _is_queued(new) and not (_is_queued(old) or parked)
        life.reactivated = by_hand or (life.reactivated and _is_in_play(new))
        self._check_array(life, new)
        self._check_order(life, new)
        self.witnessed["partial admission"] += _is_partial(new) and not _is_partial(old)
        evicted = reserved(new) and holds(new, "Evicted")
        self.witnessed["eviction"] += evicted and not holds(old, "Evicted")
        self.witnessed["reclaim"] += bool(reclaimed(new)) and reclaimed(new) != reclaimed(old)
        self._check_reclaim(life, old, new)
        return life

    def _check_reclaim(self, life, old, new):
        uid, unchanged = new["metadata"]["uid"], reclaimed(new) and reclaimed(new) == reclaimed(old)
        released = holds(old, "QuotaReserved") and not holds(new, "QuotaReserved")
        missed = released and self._builtin and self.webhook_may_miss
        stale = unchanged and (missed or uid in life.stale)
        life.stale.discard(uid)
        if stale:
            self.witnessed["missed release"] += missed
            life.stale |= set() if holds(new, "Finished") else {uid}
        if stale or (unchanged and holds(old, "Finished")):
            return
        sizes = {pod_set["name"]: pod_set["count"] for pod_set in new["spec"]["podSets"]}
        for name, size in sizes.items():
            was, count = reclaimed(old).get(name, 0), reclaimed(new).get(name, 0)
            legal = was <= count <= size if holds(new, "QuotaReserved") else count == 0
            self._require(legal, "reclaim", life, f"{name} of {size} went from {was} to {count}")

    def _check_array(self, life, workload):
        if life.array and _is_in_play(workload):
            elements = (e for e in self._arrays[life.array] if not e.reactivated)
            workloads = (w for e in elements for w in e.workloads.values())
            self._check_limit(life, [name_of(w) for w in workloads if _is_in_play(w)])
            self.witnessed["array"] += 1

    def _check_limit(self, life, names):
        limit = int(life.setting("arrayLimit", len(names)))
        self._require(len(names) <= limit, "array", life, f"{names} exceed its limit {limit}")

    def _check_order(self, life, workload):
        idle = not _is_in_play(workload) if self._builtin else holds(workload, "Finished")
        if life.is_copy or idle:
            return
        for setting, outcomes in (("after", ("Succeeded",)), ("afterAny", ENDED)):
            for name in life.names_in(setting):
                members = self._members(name)
                done = {member.name for member in members if member.outcome in outcomes}
                size = int(members[0].setting("arraySize", 0)) if self._arrays[name] else 1
                self._require(len(done) >= size, "order", life, f"it did not wait for {name}")
                self.witnessed[setting] += 1

    def _members(self, name):
        """The elements of the array, or else each AppWrapper that has had this name."""
        return self._arrays[name] or self._namesakes[name]

    def _has_a_failed_dependency(self, life):
        members = (member for name in life.names_in("after") for member in self._members(name))
        return any(member.outcome == "Failed" for member in members)

    def _object(self, life, change, new):
        uid = new["metadata"]["uid"]
        old = life.objects.pop(uid, new)
        if change == "ADDED":
            self._added(life, new)
        if change != "DELETED":
            life.objects[uid] = new
        if life.is_oversized(new):
            life.attempt.resized.add(name_of(new))
            life.attempt.harmed = True
            self.witnessed["resize"] += not life.is_oversized(old)
        if not deleting(old) and (deleting(new) or change == "DELETED"):
            self._removal_began(life, new)
        if new["kind"] == "Pod" and phase(new) in ENDED and phase(old) not in ENDED:
            self._pod_ended(life, new)

    def _added(self, life, new):
        metadata, owner, attempt = new["metadata"], controller(new), life.attempt
        identity = f"{new['kind']} {metadata['name']}"
        if new["kind"] == "Pod":
            self._require(not life.stale, "reclaim", life, f"{identity} began on a stale count")
        if new["kind"] == "Pod" and attempt.kept and not self._around_a_kill(new):
            again = _work_of(new) in attempt.kept
            self._require(not again, "kept", life, f"{identity} ran again in a later attempt")
            self.witnessed["kept progress"] += 1
        if new["kind"] == "Pod" and self._around_a_kill(new) and _is_surplus(life, new):
            # Kubernetes' controllers do this after a lost answer, or from a cache that lags.
            life.uncharged.add(metadata["uid"])
            self.witnessed["surplus pod"] += 1
        elif new["kind"] == "Pod" and owner.get("name", "").startswith(tuple(attempt.resized)):
            life.uncharged.add(metadata["uid"])
        elif owner.get("kind") != "AppWrapper":
            # A controller replaces a terminating pod at once, and Kueue charges nobody for both.
            for pod in life.live_pods() if new["kind"] == "Pod" else ():
                uid = pod["metadata"]["uid"]
                if deleting(pod) and controller(pod) == owner and uid not in life.uncharged:
                    life.uncharged.add(uid)
                    break
        elif _INDEX in metadata["labels"]:
            again = metadata["name"] in attempt.finished_pods
            self._require(not again, "once", life, f"{identity} ran again after it succeeded")
        elif new["kind"] != "PodGroup":
            self._require(identity not in attempt.created, "once", life, f"{identity} came twice")
            attempt.created.add(identity)

    def _around_a_kill(self, obj):
        created = datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()
        return any(-1 <= created - kill <= _UNSETTLED_SECONDS for kill in self._server_kills)

    def _removal_began(self, life, obj):
        """Note deletions by others. The operator stores its intent before it deletes anything."""
        ended = phase(obj) in ENDED or holds(obj, "Complete") or holds(obj, "Failed")
        drained = holds(obj, "DisruptionTarget")
        identity = f"{obj['kind']} {obj['metadata']['name']}"
        if deleting(life.wrapper):
            # A foreground deletion can overtake the creation, and then removes the second one too.
            life.attempt.created.discard(identity)
        elif obj["metadata"]["uid"] in self.unseen_drains:
            life.attempt.harmed = True
        elif not (ended or drained or holds(life.wrapper, "DeletingResources")):
            life.attempt.harmed |= obj["kind"] != "PodGroup"
            life.attempt.doomed |= identity in life.attempt.created
            life.attempt.cut_short |= obj["kind"] == "Stager"

    def _pod_ended(self, life, pod):
        attempt, codes = life.attempt, _exit_codes(pod)
        if phase(pod) == "Succeeded":
            attempt.succeeded.add(pod["metadata"]["uid"])
            # A drained pod that exits with 0 may only have saved a checkpoint.
            if not holds(pod, "DisruptionTarget"):
                attempt.finished_pods.add(pod["metadata"]["name"])
            if self._is_sure_to_be_kept(life, pod):
                attempt.finished_work.add(_work_of(pod))
        elif not holds(pod, "DisruptionTarget") and codes.difference(_SIGNALS):
            attempt.harmed = True
            attempt.doomed |= life.setting("terminalExitCodes", "") in map(str, codes)

    def _is_sure_to_be_kept(self, life, pod):
        """A pod that succeeds while its AppWrapper is being stopped may be too late to count."""
        admitted = [w for w in life.workloads.values() if reserved(w) and not deleting(w)]
        wanted = admitted and _is_queued(admitted[0]) and not holds(admitted[0], "Evicted")
        running = phase(life.wrapper) == "Running" and not life.setting("hold", "")
        return wanted and running and _work_of(pod) and not deleting(pod)

    def _check_quota(self, life):
        # Deactivation also frees quota early, but leaves the admission, so it needs no exception.
        if life.freed_early:
            return
        admitted = [w for w in life.workloads.values() if holds(w, "Admitted")]
        allowed = allowance(admitted[0]) if admitted else {}
        running = defaultdict(list)
        for pod in life.live_pods():
            metadata = pod["metadata"]
            if not (allowed and metadata["uid"] in life.uncharged):
                running[metadata["labels"].get(K + "podset")].append(metadata["name"])
        for pod_set, pods in running.items():
            paid = allowed.get(pod_set, 0)
            self._require(len(pods) <= paid, "quota", life, f"{pods} live on quota for {paid}")

    def _check_idle_quota(self, life):
        wrapper = life.wrapper
        paused = condition(wrapper, "DeletingResources").get("reason") == "DeletionPaused"
        # The failure grace, the retry pause and the debugging hold keep the quota by design.
        ailing = phase(wrapper) in ("Running", "Resetting") and holds(wrapper, "Unhealthy")
        has_a_use = life.live_pods() or ailing or paused
        holding = any(map(reserved, life.workloads.values()))
        self._require(has_a_use or not holding, "idle quota", life, f"it is {phase(wrapper)}")

    def _check_ceiling(self, life):
        for obj in life.objects.values():
            ended = holds(obj, "Complete") or holds(obj, "Failed")
            what = f"{obj['kind']} {name_of(obj)} stays larger than its charge"
            self._require(ended or not life.is_oversized(obj), "ceiling", life, what)

    def _check_explanation(self, life):
        explains = {"Suspended": "QuotaReserved", "Failed": "Unhealthy", "Resetting": "Unhealthy"}
        self._require(phase(life.wrapper), "explanation", life, "it has no phase")
        if kind := explains.get(phase(life.wrapper)):
            message = condition(life.wrapper, kind).get("message")
            self._require(message, "explanation", life, f"{kind} says nothing")
