"""No pod without quota, and no quota without pods."""

from collections import Counter, defaultdict

from kueue_appwrapper.sandbox.devices import RESOURCE
from tests.builders import K
from tests.e2e.harness import condition
from tests.faults.checker.objects import (
    ENDED,
    JOB_INDEX,
    allowance,
    controller,
    deleting,
    has_ended,
    holds,
    identity,
    is_elastic,
    is_gated,
    is_silent,
    is_taken_back,
    labels_of,
    name_of,
    phase,
    reclaimed,
    replaces,
    reserved,
    stage_wait,
    status_of,
    uid_of,
)
from tests.faults.checker.rules import Rules

_SECONDS_TO_UNDO = 5


class Quota(Rules):
    """The rules quota, idle quota, one Workload and leftovers."""

    def __init__(self, checker):
        super().__init__(checker)
        self._freed_early = set()
        """Kueue releases the quota at an orphaning delete, without waiting for the pods."""
        self._uncharged = set()
        """Pods that a controller runs beyond its own size, which no framework can prevent."""
        self._too_late = set()
        """Pods that a silent kind creates after its success. They must be gone at rest."""
        self._admitted = set()
        """Workloads admitted on their reservation. A preemption can drop that condition alone."""

    def wrapper_changed(self, life, old):
        if "orphan" in life.wrapper["metadata"].get("finalizers", ()):
            self._freed_early.add(life)

    def workload_changed(self, life, change, old, new):
        if not reserved(new):
            self._admitted.discard(uid_of(new))
        elif holds(new, "Admitted"):
            self._admitted.add(uid_of(new))
        names = set(map(name_of, life.workloads.values()))
        chains = sum(replaces(each) not in names for each in life.workloads.values())
        self.require(chains <= 1, "one Workload", life, "it has a second")
        self.witnessed["partial admission"] += _is_partial(new) and not _is_partial(old)
        evicted = reserved(new) and holds(new, "Evicted")
        self.witnessed["eviction"] += evicted and not holds(old, "Evicted")

    def object_changed(self, life, change, old, new):
        if (change, new["kind"]) != ("ADDED", "Pod") or is_gated(new):
            return
        owner = controller(new)
        has_succeeded = life.outcome == "Succeeded" or is_taken_back(life.wrapper)
        if has_succeeded and is_silent(life.objects.get(owner.get("uid"))):
            self._too_late.add(uid_of(new))
        elif self.checker.is_around_a_kill(new) and _is_surplus(life, new):
            # Kubernetes' controllers do this after a lost answer, or from a cache that lags.
            self._uncharged.add(uid_of(new))
            self.witnessed["surplus pod"] += 1
        elif owner.get("name", "").startswith(tuple(life.attempt.resized)):
            self._uncharged.add(uid_of(new))
        elif owner.get("kind") != "AppWrapper":
            # A controller replaces a terminating pod at once, and Kueue charges nobody for both.
            leaving = (p for p in life.live_pods() if deleting(p) and controller(p) == owner)
            self._uncharged.update(
                [u for u in map(uid_of, leaving) if u not in self._uncharged][:1]
            )

    def anything_changed(self, life):
        # Deactivation also frees quota early, but leaves the admission, so it needs no exception.
        if life in self._freed_early or not (live := life.live_pods()):
            return
        allowed = _allowed(life, self._admitted)
        running = defaultdict(list)
        for pod in (pod for pod in live if uid_of(pod) not in self._too_late):
            if not (allowed and (uid_of(pod) in self._uncharged or is_gated(pod))):
                running[labels_of(pod).get(K + "podset")].append(name_of(pod))
        for pod_set, pods in running.items():
            paid = allowed.get(pod_set, 0)
            self.require(len(pods) <= paid, "quota", life, f"{pods} live on quota for {paid}")

    def at_rest(self, life):
        wrapper = life.wrapper
        if life.gone:
            left = list(map(identity, [*life.workloads.values(), *life.objects.values()]))
            self.require(not left, "leftovers", life, f"{left} outlived it")
            return
        late = self._too_late.intersection(map(uid_of, life.live_pods()))
        self.require(not late, "quota", life, "a pod that came after its success stays")
        paused = condition(wrapper, "DeletingResources").get("reason") == "DeletionPaused"
        # The failure grace, the retry pause and the debugging hold keep the quota by design.
        ailing = phase(wrapper) in ("Running", "Resetting") and holds(wrapper, "Unhealthy")
        has_a_use = (
            life.live_pods() or ailing or paused or stage_wait(wrapper, self.checker.wrappers())
        )
        holding = any(map(reserved, life.workloads.values()))
        self.require(has_a_use or not holding, "idle quota", life, f"it is {phase(wrapper)}")


class Devices(Rules):
    def object_changed(self, life, change, old, new):
        if (change, new["kind"]) != ("ADDED", "Pod") or not (claimed := _claimed(life, new)):
            return
        self.witnessed["devices"] += 1
        for workload in filter(reserved, life.workloads.values()):
            for each in workload["status"]["admission"]["podSetAssignments"]:
                if each["name"] == labels_of(new).get(K + "podset"):
                    paid, due = int(each["resourceUsage"].get(RESOURCE, 0)), claimed * each["count"]
                    self.require(paid == due, "devices", life, f"it pays for {paid} of {due}")


def _claimed(life, pod):
    """How many devices the pod claims. Each claim is called as its wrapped template is."""
    names = {claim["name"] for claim in pod["spec"].get("resourceClaims", ())}
    templates = (component["template"] for component in life.wrapper["spec"]["components"])
    return sum(
        request["exactly"]["count"]
        for each in templates
        if each["kind"] == "ResourceClaimTemplate" and name_of(each) in names
        for request in each["spec"]["spec"]["devices"]["requests"]
    )


class Reclaim(Rules):
    def __init__(self, checker):
        super().__init__(checker)
        self._stale = set()
        """The Workloads whose reclaimed counts have outlasted their reservation."""

    def workload_changed(self, life, change, old, new):
        uid, unchanged = uid_of(new), reclaimed(new) and reclaimed(new) == reclaimed(old)
        released = holds(old, "QuotaReserved") and not holds(new, "QuotaReserved")
        missed = released and self.checker.builtin and self.checker.webhook_may_miss
        stale = unchanged and (missed or uid in self._stale)
        self._stale.discard(uid)
        if change == "DELETED":
            return
        self.witnessed["reclaim"] += bool(reclaimed(new)) and not unchanged
        if stale:
            self.witnessed["missed release"] += missed
            self._stale |= set() if holds(new, "Finished") else {uid}
        if stale or (unchanged and holds(old, "Finished")):
            return
        sizes = {pod_set["name"]: pod_set["count"] for pod_set in new["spec"]["podSets"]}
        for name, size in sizes.items():
            was, count = reclaimed(old).get(name, 0), reclaimed(new).get(name, 0)
            legal = was <= count <= size if holds(new, "QuotaReserved") else count == 0
            self.require(legal, "reclaim", life, f"{name} of {size} went from {was} to {count}")

    def object_changed(self, life, change, old, new):
        if (change, new["kind"]) == ("ADDED", "Pod"):
            fresh = self._stale.isdisjoint(life.workloads)
            self.require(fresh, "reclaim", life, f"{identity(new)} began on a stale count")

    def at_rest(self, life):
        fresh = life.gone or self._stale.isdisjoint(life.workloads)
        self.require(fresh, "reclaim", life, "a stale count is never cleared")


class Ceiling(Rules):
    def __init__(self, checker):
        super().__init__(checker)
        self._seconds = Counter()
        """For how long the operator has watched each component be too large."""

    def object_changed(self, life, change, old, new):
        if _is_oversized(life, new):
            life.attempt.resized.add(name_of(new))
            life.attempt.may_retry = True
            self.witnessed["resize"] += not _is_oversized(life, old)
        else:
            self._seconds.pop(uid_of(new), None)

    def time_passed(self, life, seconds, watched):
        for obj in _oversized(life) if watched and life.attempt.resized else ():
            self._seconds[uid_of(obj)] += seconds
            in_time = self._seconds[uid_of(obj)] <= _SECONDS_TO_UNDO
            self.require(in_time, "ceiling", life, f"{identity(obj)} was not put back at once")

    def at_rest(self, life):
        for obj in () if life.gone else _oversized(life):
            self.require(False, "ceiling", life, f"{identity(obj)} stays larger than its charge")


def _allowed(life, admitted):
    """By PodSet, the pods that may run. Until a slice passes its checks, the last one's may."""
    by_name = {name_of(each): each for each in life.workloads.values()}
    allowed = {}
    for each in filter(reserved, by_name.values()):
        if uid_of(each) in admitted:
            allowed |= allowance(each)
        elif replaces(each):
            last = by_name.get(replaces(each), each)["spec"]["podSets"]
            allowed |= {p["name"]: min(p["count"], allowance(each)[p["name"]]) for p in last}
    return allowed


def _oversized(life):
    """A suspended Job has no pods, and is given its size again as it is resumed."""
    larger = (obj for obj in life.objects.values() if _is_oversized(life, obj))
    return [obj for obj in larger if not (has_ended(obj) or obj["spec"].get("suspend"))]


def _is_oversized(life, obj):
    if _size(obj) <= 1 or deleting(obj) or is_elastic(obj):
        return False
    templates = (component["template"] for component in life.wrapper["spec"]["components"])
    return any(_size(obj) > _size(each) for each in templates if identity(each) == identity(obj))


def _size(manifest):
    spec = manifest.get("spec", {})
    return spec.get("replicas", spec.get("parallelism", 1))


def _is_partial(workload):
    granted = status_of(workload, "admission", {}).get("podSetAssignments", ())
    asked = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}
    return any(
        "minCount" in asked[each["name"]] and each["count"] < asked[each["name"]]["count"]
        for each in granted
    )


def _is_surplus(life, pod):
    """Whether the pod's controller already has a succeeded or active pod for the same work."""
    owner, others = controller(pod), (o for o in life.objects.values() if o is not pod)
    earlier = [p for p in others if controller(p) == owner and not deleting(p)]
    done = [p for p in earlier if phase(p) == "Succeeded"]
    active = [p for p in earlier if phase(p) not in ENDED]
    if owner.get("kind") == "ReplicaSet":
        name = owner["name"].rpartition("-")[0]
        made_by = [o for o in life.objects.values() if name_of(o) == name]
        return any(len(active) >= o["spec"].get("replicas", 1) for o in made_by)
    if owner.get("kind") != "Job":
        return False
    if index := labels_of(pod).get(JOB_INDEX):
        return any(labels_of(p)[JOB_INDEX] == index for p in done + active)
    spec = life.objects.get(owner["uid"], {}).get("spec")
    return bool(spec) and (
        len(active) >= spec.get("parallelism", 1)
        or (bool(done) and len(done) + len(active) >= spec.get("completions", 1))
    )
