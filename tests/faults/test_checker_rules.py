"""Each rule about verdicts, runs and waits reports a history that breaks it, and no other."""

import pytest

from kueue_appwrapper.sandbox.devices import RESOURCE
from tests import builders as build
from tests.builders import WRAPPER_LABEL, K
from tests.e2e.wrappers.devices import claiming, gpus
from tests.faults.checker import ARRAY, Checker
from tests.faults.checker.objects import name_of, status_of, uid_of
from tests.unit.simulation.apiserver import ApiServer
from tests.unit.simulation.controllers import drain, end_pod

ONE = {"parallelism": 1, "completions": 1}


class Script:
    """Plays the operator and the cluster by hand. A pod is called as its component is."""

    def __init__(self):
        self.checker, self.now = Checker(), 1_800_000_000
        self.server = ApiServer(lambda: self.now, self.checker.see)

    def broken_rules(self):
        self.checker.check_at_rest()
        rules = {line.partition(":")[0] for line in self.checker.violations}
        return rules - {"explanation", "idle quota", "leftovers"}

    def wait(self, seconds, watched=True):
        self.now += seconds
        self.checker.let_time_pass(seconds, watched)

    def submit(self, name, *components, labels=None, **settings):
        components = components or [build.pod(name)]
        self.server.create(build.wrapper(name, *components, labels=labels, **settings))
        self.enter(name, "Suspended")

    def submit_array(self, limit):
        for name in ("s-0", "s-1"):
            self.submit(name, labels={ARRAY: "s"}, arraySize=2, arrayLimit=limit)

    def annotate(self, name, **settings):
        self.server.change(self.wrapper(name), metadata={"annotations": build.ours(**settings)})

    def wrapper(self, name):
        return self.server.get("AppWrapper", name)

    def enter(self, name, phase, reason="", **status):
        conditions = ("Unhealthy", phase == "Failed", reason), ("QuotaReserved", False, reason)
        self.server.set_conditions(self.wrapper(name), *conditions, phase=phase, **status)

    def queue(self, name):
        pod_sets = [{"name": "main", "count": 9}]
        workload = build.resource("", "Workload", name, spec={"podSets": pod_sets})
        workload["metadata"]["labels"] = {K + "job-uid": uid_of(self.wrapper(name))}
        admitted = ("QuotaReserved", True, ""), ("Admitted", True, "")
        admission = {"podSetAssignments": pod_sets}
        self.server.set_conditions(self.server.create(workload), *admitted, admission=admission)

    def begin_attempt(self, name, **status):
        if not self.server.find("Workload", name):
            self.queue(name)
        number = status_of(self.wrapper(name), "attempts", [{"number": 0}])[-1]["number"] + 1
        self.enter(name, "Running", attempts=[{"number": number}], **status)

    def start(self, name, **status):
        self.begin_attempt(name, **status)
        for component in self.wrapper(name)["spec"]["components"]:
            made = self.create(component["template"], self.wrapper(name), name)
            for index in range(made["spec"].get("parallelism", 0)):
                self.create(build.pod(f"{name_of(made)}-{index}"), made, name)

    def create(self, manifest, owner, wrapper):
        reference = {"kind": owner["kind"], "name": name_of(owner), "uid": uid_of(owner)}
        metadata = {
            "name": name_of(manifest),
            "ownerReferences": [reference | {"controller": True}],
        }
        metadata["labels"] = {WRAPPER_LABEL: wrapper, K + "podset": "main"}
        made = self.server.create(manifest | {"metadata": metadata})
        if made["kind"] == "Pod":
            self.server.change(made, spec={"nodeName": "node"}, status={"phase": "Running"})
        return made

    def pod(self, name):
        return self.server.get("Pod", name)

    def exit(self, pod, code):
        end_pod(self.server, self.pod(pod), code)

    def preempt(self, name):
        self.server.set_conditions(self.server.get("Workload", name), ("Evicted", True, ""))

    def stop(self, name, phase="Suspended", reason="", **status):
        self.server.set_conditions(self.wrapper(name), ("DeletingResources", True, ""))
        for obj in self.server.all("Pod", "Job", "Workload"):
            if name_of(obj).startswith(name):
                self.server.delete(obj, grace=0)
        self.server.set_conditions(self.wrapper(name), ("DeletingResources", False, ""))
        self.enter(name, phase, reason, **status)

    def run_to_success(self, name):
        self.start(name)
        self.exit(name, 0)
        self.stop(name, "Succeeded")

    def rerun(self, name, **status):
        self.annotate(name, rerun=1)
        self.enter(name, "Suspended", rerun=1, **status)


@pytest.fixture
def script():
    return Script()


def rule(name, broken):
    return {name} if broken else set()


for_each_way = pytest.mark.parametrize("broken", [False, True], ids=["kept", "broken"])


@for_each_way
@pytest.mark.parametrize("stop", [drain, ApiServer.delete])
def test_a_pod_that_was_told_to_stop_is_no_evidence(script, stop, broken):
    script.submit("a", build.job("a", **ONE))
    script.start("a")
    if broken:
        stop(script.server, script.pod("a-0"))
    script.exit("a-0", 0)
    script.stop("a", "Succeeded")

    assert script.broken_rules() == rule("evidence", broken)


def test_one_components_pods_are_no_evidence_for_another(script):
    script.submit("a", build.job("a", parallelism=2, completions=1), build.pod("a-other"))
    script.start("a")
    script.exit("a-0", 0)
    script.exit("a-1", 0)
    script.stop("a", "Succeeded")

    assert script.broken_rules() == {"evidence"}


@for_each_way
def test_a_work_queue_needs_the_worker_that_was_stopped(script, broken):
    script.submit("a", build.job("a", parallelism=2))
    script.start("a")
    script.exit("a-0", 0)
    if broken:
        drain(script.server, script.pod("a-1"))
    script.exit("a-1", 0)
    script.stop("a", "Succeeded")

    assert script.broken_rules() == rule("evidence", broken)


@for_each_way
@pytest.mark.parametrize("code", [0, 1, 42], ids=["success", "failure", "terminal code"])
def test_only_an_end_before_the_preemption_must_count(script, code, broken):
    script.submit("a", terminalExitCodes=42)
    script.start("a")
    if not broken:
        script.preempt("a")
    script.exit("a", code)
    script.preempt("a")
    script.stop("a", resettingCount=int(code == 42))
    script.start("a")

    assert script.broken_rules() == rule("erased", broken)


@for_each_way
def test_a_job_that_succeeded_and_was_deleted_may_not_fail(script, broken):
    script.submit("a", build.job("a", **ONE), retryLimit=0)
    script.start("a")
    script.exit("a-0", 0)
    script.server.set_conditions(script.server.get("Job", "a"), ("Complete", True, ""))
    script.server.delete(script.server.get("Job", "a"))
    script.stop("a", "Failed" if broken else "Succeeded")

    assert script.broken_rules() == ({"erased", "healthy"} if broken else set())


@pytest.mark.parametrize(
    ("has_status", "removed", "broken"),
    [(False, True, False), (False, False, True), (True, True, True)],
)
def test_only_a_silent_kind_may_briefly_have_a_pod_after_its_success(
    script, has_status, removed, broken
):
    component = build.stager("a", size=1, stages=1)
    component["template"]["spec"]["hasStatus"] = has_status
    script.submit("a", component)
    script.start("a")
    script.create(build.pod("a-0"), script.server.get("Stager", "a"), "a")
    script.exit("a-0", 0)
    script.stop("a", "Succeeded")
    late = script.create(build.pod("a-1"), script.server.get("Stager", "a"), "a")
    if removed:
        script.server.delete(late, grace=0)

    assert script.broken_rules() == rule("quota", broken)


@for_each_way
def test_only_a_rerun_follows_an_end(script, broken):
    script.submit("a")
    script.run_to_success("a")
    script.enter("a", "Suspended") if broken else script.rerun("a")

    assert script.broken_rules() == rule("verdict", broken)


@for_each_way
def test_a_failure_needs_its_retries_used_up(script, broken):
    script.submit("a", retryLimit=int(broken))
    script.start("a")
    script.exit("a", 1)
    script.stop("a", "Failed")

    assert script.broken_rules() == rule("verdict", broken)


@for_each_way
def test_an_exit_code_after_a_drain_uses_no_retry(script, broken):
    script.submit("a")
    script.start("a")
    if broken:
        drain(script.server, script.pod("a"))
    script.exit("a", 1)
    script.stop("a", resettingCount=1)

    assert script.broken_rules() == rule("healthy", broken)


def test_a_component_that_is_deleted_is_not_created_again(script):
    script.submit("a")
    script.start("a")
    script.server.delete(script.pod("a"), grace=0)
    script.create(build.pod("a"), script.wrapper("a"), "a")

    assert script.broken_rules() == {"once"}


@for_each_way
def test_a_kept_completion_does_not_run_again(script, broken):
    script.submit("a", build.pod("a"), build.pod("a-other"), keepProgress=str(broken).lower())
    script.start("a")
    script.exit("a", 0)
    script.stop("a")
    script.start("a")

    assert script.broken_rules() == rule("kept", broken)


@pytest.mark.parametrize(("pods", "broken"), [(2, False), (3, True)])
def test_a_job_with_more_completions_than_pods_keeps_them_by_default(script, pods, broken):
    script.submit("a", build.job("a", parallelism=1, completions=3))
    script.start("a")
    script.exit("a-0", 0)
    script.stop("a")
    script.begin_attempt("a")
    job = script.create(build.job("a", suspend=True), script.wrapper("a"), "a")
    for index in range(pods):
        script.create(build.pod(f"a-new-{index}"), job, "a")

    assert script.broken_rules() == rule("kept", broken)


@for_each_way
def test_a_rerun_starts_with_no_retry_used(script, broken):
    script.submit("a", retryLimit=1)
    script.start("a")
    script.exit("a", 1)
    script.stop("a", "Failed", resettingCount=1)
    script.rerun("a", resettingCount=int(broken))

    assert script.broken_rules() == rule("inherit", broken)


@pytest.mark.parametrize("how", ["back-off", "verdict", "pods"])
def test_a_rerun_takes_over_nothing(script, how):
    script.submit("a", keepProgress="true")
    script.run_to_success("a")
    script.rerun("a")
    if how == "back-off":
        script.enter("a", "Suspended", "BackingOff")
    script.begin_attempt(
        "a", componentStatus=[{"verdict": {"succeeded": True}}] * (how == "verdict")
    )
    if how == "pods":
        script.stop("a", "Succeeded")

    assert script.broken_rules() == {"evidence" if how == "pods" else "inherit"}


@for_each_way
def test_a_namesake_has_components_of_its_own(script, broken):
    script.submit("a")
    script.start("a")
    script.exit("a", 0)
    script.server.delete(script.wrapper("a"))
    script.submit("a")
    script.enter("a", "Suspended", componentStatus=[{"uid": uid_of(script.pod("a"))}] * broken)

    assert script.broken_rules() == rule("inherit", broken)


@for_each_way
def test_a_namesakes_success_meets_no_later_dependency(script, broken):
    script.submit("a")
    script.run_to_success("a")
    if broken:
        script.server.delete(script.wrapper("a"))
        script.submit("a")
    script.submit("b", after="a")
    script.queue("b")

    assert script.broken_rules() == rule("order", broken)


@pytest.mark.parametrize(("then", "broken"), [("rerun", True), ("deleted", False), ("", False)])
def test_a_rerun_waits_for_a_dependency_that_runs_again(script, then, broken):
    script.submit("a")
    script.submit("b", after="a")
    script.run_to_success("a")
    script.run_to_success("b")
    if then == "rerun":
        script.annotate("a", rerun=1)
    if then == "deleted":
        script.server.delete(script.wrapper("a"))
    script.rerun("b")
    script.queue("b")

    assert script.broken_rules() == rule("order", broken)


@pytest.mark.parametrize(
    ("relation", "succeeds", "broken"),
    [("after", True, True), ("afterAny", False, True), ("after", False, False)],
)
def test_a_met_dependency_stays_met_when_it_is_deleted(script, relation, succeeds, broken):
    script.submit("a")
    script.submit("b", **{relation: "a"})
    script.enter("b", "Suspended", "AwaitingDependency")
    if succeeds:
        script.run_to_success("a")
    script.server.delete(script.wrapper("a"))

    assert script.broken_rules() == rule("met", broken)


@pytest.mark.parametrize(("limit", "broken"), [(1, False), (2, True)])
def test_an_element_waits_only_while_the_limit_is_reached(script, limit, broken):
    script.submit_array(limit)
    script.start("s-0")
    script.enter("s-1", "Suspended", "ArrayLimit")

    assert script.broken_rules() == rule("moving", broken)


@for_each_way
def test_a_lower_limit_stops_nothing_and_admits_no_more(script, broken):
    script.submit_array(limit=2)
    script.start("s-0")
    if not broken:
        script.start("s-1")
    for name in ("s-0", "s-1"):
        script.annotate(name, arrayLimit=1)
    script.checker.check_at_rest()
    if broken:
        script.start("s-1")

    assert script.broken_rules() == rule("array", broken)


@for_each_way
def test_a_time_limit_counts_only_while_a_pod_runs(script, broken):
    script.submit("a", timeLimit="1m")
    script.start("a")
    if broken:
        script.server.change(script.pod("a"), status={"phase": "Pending"})
    script.wait(60)
    script.stop("a", "Failed", "TimeLimit")

    assert script.broken_rules() == rule("time limit", broken)


@for_each_way
def test_a_queues_limit_is_checked_by_the_objects_own_times(script, broken):
    script.checker.time_limits["user-queue"] = "1m"
    script.submit("a")
    script.now += 60
    script.start("a")
    script.now += 30 if broken else 60
    script.stop("a", "Failed", "TimeLimit")

    assert script.broken_rules() == rule("time limit", broken)


@for_each_way
def test_each_claimed_device_is_charged(script, broken):
    pod = build.pod("a", claiming())
    script.submit("a", pod, gpus(2))
    script.begin_attempt("a")
    charge = {"name": "main", "count": 9, "resourceUsage": {RESOURCE: "9" if broken else "18"}}
    admission = {"podSetAssignments": [charge]}
    script.server.change(script.server.get("Workload", "a"), status={"admission": admission})
    script.create(pod, script.wrapper("a"), "a")

    assert script.broken_rules() == rule("devices", broken)


@for_each_way
def test_a_time_limit_adds_up_the_attempts_that_the_operator_watched(script, broken):
    script.submit("a", timeLimit="1m")
    for _ in range(2):
        script.start("a")
        script.wait(40, watched=broken)
        script.stop("a")

    assert script.broken_rules() == rule("time limit", broken)


@pytest.mark.parametrize(
    ("seconds", "watched", "broken"), [(2, True, False), (9, True, True), (9, False, False)]
)
def test_growth_is_undone_as_soon_as_the_operator_can(script, seconds, watched, broken):
    script.submit("a", build.job("a", parallelism=1, completions=2))
    script.start("a")
    script.server.change(script.server.get("Job", "a"), spec={"parallelism": 2})
    script.wait(seconds, watched)
    script.server.change(script.server.get("Job", "a"), spec={"parallelism": 1})

    assert script.broken_rules() == rule("ceiling", broken)
