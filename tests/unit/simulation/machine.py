"""Random histories: what users, Kueue, the cluster and faults can do, in any order."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from kueue_appwrapper.api.keys import VERDICT_FINALIZER
from tests import builders as build
from tests.builders import WRAPPER_LABEL, A
from tests.e2e.harness import condition
from tests.faults.checker import (
    ARRAY,
    ENDED,
    PREBUILT,
    controller,
    deleting,
    holds,
    name_of,
    phase,
    reserved,
)
from tests.unit.simulation.apiserver import finalizers
from tests.unit.simulation.controllers import (
    CONTROLLERS,
    add_node,
    end_pod,
    live_node,
    reachable_pods,
    stager_controller,
)
from tests.unit.simulation.integration import PREBUILT_LABEL, integration
from tests.unit.simulation.link import CHANGING, FAULTS
from tests.unit.simulation.retention import traces
from tests.unit.simulation.world import World

TERMINAL_CODE = 42
# The grace period, which a resize gets too, ends before the cluster counts as settled.
_COMMON = {"terminalExitCodes": TERMINAL_CODE, "failureGracePeriodDuration": "10s"}
KINDS = ("job", "job", "indexed", "pod", "staged")
_NAMES = ("a", "b", "c")
_SWEEP = "sweep"
_RELATIONS = ("after", "afterAny")
_MAX_ROUNDS = 60
_STALLABLE = (*CONTROLLERS, integration)
_METHODS = ("GET", "POST", "PATCH", "DELETE")
LABEL_EDITS = ({WRAPPER_LABEL: None}, {WRAPPER_LABEL: "b"}, {A + "pod-index": None})

picks = st.integers(0, 11)
moves = st.sampled_from((0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 400))
propagations = st.sampled_from(("Background", "Foreground", "Orphan"))


@st.composite
def components(draw, name):
    # Two shapes only, so that components often share a PodSet.
    pods, size = build.template(cpu=draw(st.sampled_from("112"))), draw(st.integers(1, 3))
    match draw(st.sampled_from(KINDS)):
        case "staged":
            return build.stager(name, size, draw(st.integers(1, 2)), pods)
        case "pod":
            return build.pod(name, pods)
        case "indexed":
            return build.indexed_pods(name, size, pods)
    spec = {"completions": draw(st.integers(1, 4)), "backoffLimit": draw(st.integers(0, 1))}
    spec |= {"ttlSecondsAfterFinished": 0} if draw(st.booleans()) else {}
    return build.job(name, pods, parallelism=size, **spec)


@st.composite
def wrappers(draw, name):
    parts = [draw(components(f"{name}{index}")) for index in range(draw(st.integers(1, 3)))]
    if draw(st.integers(0, 3)) == 3:
        helper = draw(components(f"{name}-helper"))
        helper = build.component(helper) if "kind" in helper else helper
        parts[1:2] = [helper | {"annotations": build.ours(completion="ignore")}]
    parts += [build.service(name)] * draw(st.booleans())
    optional = {
        "podGroup": st.just("coscheduling"),
        "reclaim": st.sampled_from(("true", "false")),
        "podFailurePolicy": st.just("reset"),
        "retryPausePeriodDuration": st.just("0"),
        "deletionOnFailureGracePeriodDuration": st.just("2m"),
        "successTTLDuration": st.just("1m"),
    }
    settings = draw(st.fixed_dictionaries({"retryLimit": st.integers(0, 2)}, optional=optional))
    settings |= _COMMON
    labels = {PREBUILT_LABEL: PREBUILT + name} if draw(st.integers(0, 5)) == 5 else {}
    # Each waits only for earlier names, so that there is no cycle. The first has to get going.
    if (earlier := _NAMES[: _NAMES.index(name)]) and not labels:
        names = st.sampled_from((*earlier, _SWEEP))
        settings |= draw(st.dictionaries(st.sampled_from(_RELATIONS), names))
    return build.wrapper(name, *parts, labels=labels, **settings)


@st.composite
def arrays(draw):
    """The elements are small, and there is one more of them than the limit allows."""
    size = draw(st.sampled_from((2, 2, 3)))
    settings = {"arraySize": size, "arrayLimit": size - 1, "retryLimit": draw(st.integers(0, 1))}
    settings |= _COMMON
    settings |= draw(st.dictionaries(st.sampled_from(_RELATIONS), st.just("a"), max_size=1))
    return [
        build.wrapper(name, build.pod(name), labels={ARRAY: _SWEEP}, arrayIndex=index, **settings)
        for index, name in enumerate(f"{_SWEEP}-{index}" for index in range(size))
    ]


@st.composite
def followers(draw):
    component, relation = draw(components("b0")), draw(st.sampled_from(_RELATIONS))
    return build.wrapper("b", component, **_COMMON, **{relation: "a"})


# Hypothesis leaves whole rules out of a history, so some begin with AppWrappers that wait.
first_wrappers = st.builds(
    lambda first, more: [first, *more],
    wrappers("a"),
    st.just(()) | arrays() | st.tuples(followers()),
)


class Histories(RuleBasedStateMachine):
    """Each rule acts and runs only `then` steps, so the next one can interrupt work in progress."""

    crashes_after_each_write = False
    mode = "external"
    witnessed = Counter()

    @initialize(seed=st.integers(0, 2**16), first=first_wrappers, last_code=picks, then=moves)
    def begin(self, seed, first, last_code, then):
        self.world = World(seed, self.crashes_after_each_write, self.mode)
        self.last_code = last_code % 2
        self.server = self.world.server
        for wrapper in first:
            self.server.create(wrapper)
        self._provide_prebuilt_workloads()
        self._go(then * 3)

    @rule(wrapper=st.sampled_from(_NAMES).flatmap(wrappers), then=moves)
    def submit(self, wrapper, then):
        if not self.server.find("AppWrapper", wrapper["metadata"]["name"]):
            self.server.create(wrapper)
        self._provide_prebuilt_workloads()
        self._go(then)

    @precondition(lambda self: not self._has_had_an_array())
    @rule(elements=arrays(), then=moves)
    def submit_array(self, elements, then):
        for element in elements:
            self.server.create(element)
        self._go(then)

    @precondition(lambda self: self._running_pods())
    @rule(pick=picks, count=st.integers(1, 3), then=moves)
    def pods_succeed(self, pick, count, then):
        for _ in range(count):
            for pod in _one(self._running_pods(), pick):
                end_pod(self.server, pod, 0)
        self._go(then)

    @precondition(lambda self: self._running_pods())
    @rule(pick=picks, code=st.sampled_from((0, 0, 1, 1, 1, TERMINAL_CODE)), then=moves)
    def pod_exits(self, pick, code, then):
        for pod in _one(self._running_pods(), pick):
            end_pod(self.server, pod, code)
        self._go(then)

    @precondition(lambda self: self.server.all("Stager"))
    @rule(pick=picks, then=moves)
    def stage_ends(self, pick, then):
        """The operator sees the gap between two stages, because their controller is slow."""
        for stager in _one(self.server.all("Stager"), pick):
            for pod in self._running_pods():
                if controller(pod).get("uid") == stager["metadata"]["uid"]:
                    end_pod(self.server, pod, 0)
        self.world.stalled = frozenset({stager_controller})
        self.world.run_to_rest()
        self.world.stalled = frozenset()
        self._go(then)

    @precondition(lambda self: self._running_pods())
    @rule(pick=picks, watched=st.booleans(), then=moves)
    def drain(self, pick, watched, then):
        if watched:
            self.world.heal()
        for pod in _one(self._deletable(self._running_pods()), pick):
            if not watched and controller(pod).get("kind") == "Job":
                self.world.checker.unseen_drains.add(pod["metadata"]["uid"])
            self.server.set_conditions(pod, ("DisruptionTarget", True, "EvictionByEvictionAPI"))
            self.server.delete(pod)
            if watched:
                self.world.stalled = frozenset(self.world.controllers)
                self.world.run_to_rest()
                self.world.stalled = frozenset()
        self._go(then)

    @precondition(lambda self: self._running_pods())
    @rule(deleted=st.booleans(), then=moves)
    def node_dies(self, deleted, then):
        if deleted:
            self.server.delete(live_node(self.server))
        else:
            self.server.set_conditions(live_node(self.server), ("Ready", "Unknown", "Silent"))
        add_node(self.server)
        self._go(then)

    @rule(pick=picks, then=moves)
    def preempt(self, pick, then):
        victims = [w for w in self.server.all("Workload") if reserved(w)]
        for workload in _one([w for w in victims if not holds(w, "Evicted")], pick):
            self.server.set_conditions(workload, ("Evicted", True, "Preempted"))
        self._go(then)

    @rule(pick=picks, then=moves)
    def toggle_active(self, pick, then):
        for workload in _one(self._not_held_back(), pick):
            self.server.change(workload, spec={"active": not workload["spec"].get("active", True)})
        self._go(then)

    @rule(pick=picks, then=moves)
    def toggle_hold(self, pick, then):
        for wrapper in _one(self.server.all("AppWrapper"), pick):
            self._hold(wrapper, A + "hold" not in wrapper["metadata"]["annotations"])
        self._go(then)

    @rule(pick=picks, propagation=propagations, then=moves)
    def delete_wrapper(self, pick, propagation, then):
        for wrapper in _one([w for w in self.server.all("AppWrapper") if not deleting(w)], pick):
            self.server.delete(wrapper, propagation)
        self._go(then)

    @rule(
        kind=st.sampled_from(("Workload", "Pod", "PodGroup", "Job", "PodTemplate", "Stager")),
        pick=picks,
        then=moves,
    )
    def delete_by_hand(self, kind, pick, then):
        for obj in _one(self._deletable(self.server.all(kind)), pick):
            self.server.delete(obj)
        self._go(then)

    @precondition(lambda self: self.server.all("Job", "Stager"))
    @rule(pick=picks, then=moves)
    def orphan_pods(self, pick, then):
        for obj in _one(self._deletable(self.server.all("Job", "Stager")), pick):
            self.server.delete(obj, "Orphan")
        self._go(then)

    @precondition(lambda self: self._running_pods())
    @rule(pick=picks, labels=st.sampled_from(LABEL_EDITS), then=moves)
    def edit_labels(self, pick, labels, then):
        for pod in _one(self._running_pods(), pick):
            self.server.change(pod, metadata={"labels": labels})
        self._go(then)

    @precondition(lambda self: self.server.all("Job"))
    @rule(pick=picks, then=moves)
    def resize(self, pick, then):
        for job in _one(self._deletable(self.server.all("Job")), pick):
            size = max(job["spec"]["completions"], job["spec"]["parallelism"] + 1)
            self.server.change(job, spec={"parallelism": size, "completions": size})
        self._go(then)

    @rule(
        kind=st.sampled_from(("Service", "Job", "Stager")),
        methods=st.sampled_from((("DELETE",), _METHODS)),
        then=moves,
    )
    def lose_rights(self, kind, methods, then):
        self.world.link.forbidden = frozenset((method, kind) for method in methods)
        self._go(then)

    @rule(mismatch=st.booleans(), then=moves)
    def reconfigure_kueue(self, mismatch, then):
        self.world.set_mode_mismatch(mismatch)
        self._go(then)

    @precondition(lambda self: not self.server.all("AdmissionCheck"))
    @rule(then=moves)
    def add_admission_check(self, then):
        metadata = {"name": "check", "namespace": ""}
        self.server.create({"kind": "AdmissionCheck", "metadata": metadata, "spec": {}})
        self._go(then)

    @rule(kinds=st.frozensets(st.sampled_from([r.kind for r in CHANGING]), max_size=3), then=moves)
    def watches_lag(self, kinds, then):
        self.world.link.lagging = kinds
        self._go(then)

    @rule(then=moves)
    def watches_expire(self, then):
        self.world.link.expire_watches()
        self.world.loop.run_until_idle()
        self._go(then)

    @rule(faults=st.lists(st.sampled_from((None, None, *FAULTS)), min_size=1, max_size=8))
    def requests_fail(self, faults):
        self.world.link.faults = list(faults)

    @rule(stalled=st.frozensets(st.sampled_from(_STALLABLE), max_size=2), then=moves)
    def controllers_stall(self, stalled, then):
        self.world.stalled = stalled
        self._go(then)

    @rule(outage=st.sampled_from((0, 0, 5, 100, 400)), then=moves)
    def crash(self, outage, then):
        self.world.kill_operator()
        if outage:
            self.world.wait(outage)
        self.world.start_operator()
        self._go(then)

    @rule(seconds=st.sampled_from((0.3, 2, 2, 40, 100)))
    def time_passes(self, seconds):
        self.world.wait(seconds)
        self.world.check()

    @rule()
    def all_is_calm(self):
        self._rest()

    def teardown(self):
        if not hasattr(self, "world"):
            return
        try:
            self.world.check()
            self._finish_everything()
            self._delete_everything()
            self.witnessed.update(self.world.checker.witnessed)
        finally:
            self.world.close()

    def _finish_everything(self):
        """Whatever came before, an AppWrapper whose pods keep ending must succeed or fail."""
        for wrapper in self.server.all("AppWrapper"):
            self._hold(wrapper, False)
        for _ in range(_MAX_ROUNDS):
            self._rest()
            if all(phase(wrapper) in ENDED for wrapper in self.server.all("AppWrapper")):
                return
            self._provide_prebuilt_workloads()
            self._delete_those_that_wait_in_vain()
            for workload in self._not_held_back():
                self.server.change(workload, spec={"active": True})
            for pod in self._running_pods():
                end_pod(self.server, pod, self.last_code)
            self._go(100)
        stuck = [w["status"] for w in self.server.all("AppWrapper") if phase(w) not in ENDED]
        raise AssertionError(f"no verdict: {stuck}")

    def _delete_those_that_wait_in_vain(self):
        """What they name was never submitted, or has been deleted."""
        wrappers = self.server.all("AppWrapper")
        elements = [w["metadata"] for w in wrappers if ARRAY in w["metadata"]["labels"]]
        whole = any(int(e["annotations"][A + "arraySize"]) == len(elements) for e in elements)
        there = {None, *map(name_of, wrappers), *[_SWEEP] * whole}
        for wrapper in wrappers:
            named = {wrapper["metadata"]["annotations"].get(A + key) for key in _RELATIONS}
            waits = condition(wrapper, "QuotaReserved").get("reason") == "AwaitingDependency"
            if waits and not named <= there:
                self.server.delete(wrapper)

    def _has_had_an_array(self):
        return any(ARRAY in w["metadata"]["labels"] for _, w in self.server.log("AppWrapper"))

    def _not_held_back(self):
        """To activate by hand a Workload that is parked to wait for others overrules the order."""

        def waits_for_others(workload):
            wrapper = self.server.find("AppWrapper", controller(workload).get("name"))
            given = wrapper["metadata"]["annotations"] if wrapper else {}
            parked = A + "parked" in workload["metadata"].get("annotations", {})
            related = any(A + key in given for key in (*_RELATIONS, "arrayLimit"))
            return parked and (related or not wrapper)

        return [w for w in self.server.all("Workload") if not waits_for_others(w)]

    def _delete_everything(self):
        for wrapper in self.server.all("AppWrapper"):
            self.server.delete(wrapper)
        self._go(100)
        self.world.heal()
        self._provide_prebuilt_workloads()
        self._rest()
        assert not self.server.all(*(resource.kind for resource in CHANGING))
        kept = traces(self.world.controller, self.server)
        assert not kept, f"memory: {kept}"

    def _rest(self):
        self.world.heal()
        self._delete_abandoned_services()
        self._delete_unused_prebuilt_workloads()
        self.world.run_to_rest()
        self.world.checker.check_at_rest()
        self.world.check()

    def _delete_abandoned_services(self):
        """After an orphaning delete, only a person removes one that the operator may not."""
        for service in self.server.all("Service"):
            refused = service["metadata"]["uid"] in self.world.link.refused_deletions
            if refused and not controller(service):
                self.server.delete(service)
                self.world.heal()

    def _go(self, steps):
        self.world.maybe_misbehave()
        self.world.run(steps)
        self.world.check()

    def _delete_unused_prebuilt_workloads(self):
        """The operator leaves one alone whose AppWrapper was deleted before it could mark it."""
        wanted = {wrapper["metadata"]["uid"] for wrapper in self._unfinished_wrappers()}
        for workload in self.server.all("Workload"):
            given = workload["metadata"].get("annotations", {})
            in_use = controller(workload) or finalizers(workload) or A + "ownerName" in given
            if "made-for" in given and not in_use and given["made-for"] not in wanted:
                self.server.delete(workload)

    def _unfinished_wrappers(self):
        return [w for w in self.server.all("AppWrapper") if not (phase(w) in ENDED or deleting(w))]

    def _provide_prebuilt_workloads(self):
        """Create each that an AppWrapper waits for, and delete each that none will adopt."""
        self._delete_unused_prebuilt_workloads()
        for wrapper in self._unfinished_wrappers():
            name = wrapper["metadata"]["labels"].get(PREBUILT_LABEL)
            if name and not self.server.find("Workload", name):
                workload = build.prebuilt_workload(name, wrapper)
                workload["metadata"]["annotations"] = {"made-for": wrapper["metadata"]["uid"]}
                self.server.create(workload)

    def _hold(self, wrapper, held):
        annotations = {A + "hold": "true" if held else None}
        self.server.change(wrapper, metadata={"annotations": annotations})

    def _deletable(self, objects):
        """Skip components not yet recorded in the status: deleted, they look never created."""
        statuses = (w.get("status", {}) for w in self.server.all("AppWrapper"))
        entries = (c for status in statuses for c in status.get("componentStatus", ()))
        unstored = {(c["kind"], c["name"]) for c in entries if "uid" not in c}

        def leaves_a_trace(obj):
            stored = (obj["kind"], obj["metadata"]["name"]) not in unstored
            return stored or VERDICT_FINALIZER in finalizers(obj)

        return [obj for obj in objects if not deleting(obj) and leaves_a_trace(obj)]

    def _running_pods(self):
        return [pod for pod in reachable_pods(self.server) if phase(pod) == "Running"]


def _one(candidates, pick):
    return [candidates[pick % len(candidates)]] if candidates else []
