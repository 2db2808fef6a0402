"""A manager and two workers, each a real control plane with Kueue and the operator."""

import re
import time
from contextlib import contextmanager
from itertools import groupby

import pytest
import yaml

from kueue_appwrapper.install.render import config_tree
from kueue_appwrapper.k8s.times import parse_time
from tests.builders import WRAPPER_LABEL, A, K, claim, container, job, resource, template, wrapper
from tests.e2e.cli.test_admin import kubectl
from tests.e2e.conftest import sandbox_factory
from tests.e2e.harness import TERMINATION_SECONDS, ApiError, Tenant, condition, wait_for
from tests.e2e.harness.commands import Commands, run
from tests.e2e.harness.endpoints import scrape
from tests.e2e.wrappers import devices, steps
from tests.e2e.wrappers.steps import AT_ONCE, end, in_phase, running_pods, waits

MODES = [
    pytest.param(mode, marks=pytest.mark.xdist_group(f"multikueue-{mode}"))
    for mode in ("external", "builtin")
]
SLOW_TO_STOP = template(annotations={TERMINATION_SECONDS: "2"})
OVERLAYS = config_tree() / "overlays"


@pytest.fixture(scope="module", params=MODES)
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def fleet(mode, request, tmp_path_factory):
    config = tmp_path_factory.mktemp("kueue") / "kueue.yaml"
    config.write_text(yaml.safe_dump({"multiKueue": {"workerLostTimeout": "5s"}}))
    start = sandbox_factory(request)
    return start(
        workers=2, kueue_mode=mode, kueue_config=config, addons=("coscheduling", "dra"), nodes=2
    )


@pytest.fixture
def documented_rights(fleet):
    """The manager has the overlay multikueue-manager in place of the sandbox's `secrets`."""
    kubectl(fleet, "apply", "-f", OVERLAYS / "multikueue-manager/rbac.yaml")
    kubectl(fleet, "delete", "-f", OVERLAYS / "secrets/rbac.yaml")
    yield
    kubectl(fleet, "apply", "-f", OVERLAYS / "secrets/rbac.yaml")


class Clusters:
    """One namespace and queue, by the same names on the manager and on each worker."""

    def __init__(self, fleet):
        self.manager = Tenant(fleet.client)
        self.first, self.second = (Tenant(w.client, self.manager.name) for w in fleet.workers)
        self.all = self.manager, self.first, self.second
        checks = {"admissionChecksStrategy": {"admissionChecks": [{"name": "workers"}]}}
        self.manager.patch("clusterqueues", self.manager.name, {"spec": checks})
        self.manager.set_quota()
        self.cli = Commands(fleet.kubeconfig, self.manager.name)
        self._pods = [each.record("pods") for each in self.all]

    def start_on_the_first(self, manifest):
        self.second.set_quota(cpu=0)
        self.manager.create(manifest)
        ready(self.manager, "w")
        wait_for(lambda: self.cluster_of("w") == "worker-1")

    def cluster_of(self, name):
        return steps.workload(self.manager, name)["status"].get("clusterName")

    def ran_twice_at_once(self):
        """Whether both workers had a pod of `w` at one moment, as this test's watches saw them."""
        assert not self._pods[0].changes, "a pod was created on the manager"
        changes = [(c, side) for side in (1, 2) for c in self._pods[side].changes]
        alive = {1: set(), 2: set()}
        for change, side in sorted(changes, key=lambda each: each[0].seen_at):
            if change.object["metadata"]["labels"].get(WRAPPER_LABEL) != "w":
                continue
            ended = change.type == "DELETED" or steps.phase(change.object) in ENDED
            (alive[side].discard if ended else alive[side].add)(change.name)
            if alive[1] and alive[2]:
                return True
        return False

    def no_quota_is_held(self):
        for each in self.all:
            wait_for(lambda t=each: reserving(t) == 0, "the quota to be free")
        return True


ENDED = ("Succeeded", "Failed")


def ready(manager, name):
    """In `builtin` mode Kueue copies no attempts back, so only the conditions are read."""

    def check(found):
        return steps.phase(found) == "Running" and condition(found, "PodsReady")["status"] == "True"

    return steps.until(manager, name, check, "ready")


def reserving(tenant):
    return tenant.get("clusterqueues", tenant.name)["status"]["reservingWorkloads"]


def cpu_in_use(tenant):
    (flavor,) = tenant.get("clusterqueues", tenant.name)["status"]["flavorsUsage"]
    return next(each["total"] for each in flavor["resources"] if each["name"] == "cpu")


@pytest.fixture
def clusters(fleet):
    made = Clusters(fleet)
    yield made
    for each in made.all:
        each.close()


def finish(clusters, worker, pods=1):
    for pod in running_pods(worker, "w", pods):
        end(worker, pod)
    ended = in_phase(clusters.manager, "w", "Succeeded")
    assert clusters.no_quota_is_held()
    return ended


def test_code_is_refused_because_it_would_not_reach_a_worker(clusters, tmp_path):
    (tmp_path / "a.py").touch()
    flags = "--code", tmp_path, "--image", "i", "-q", clusters.manager.queue
    assert "MultiKueue, which cannot take --code" in clusters.cli("submit", *flags, "--", "x").err
    assert not clusters.manager.list("appwrappers")


def test_it_runs_on_one_worker_with_its_gang_and_its_reclaim(clusters, mode):
    manager = clusters.manager
    jobs = job("a", parallelism=2), job("b", template(cpu="2"))
    manager.create(wrapper("w", *jobs, podGroup="coscheduling"))
    ready(manager, "w")
    name = wait_for(lambda: clusters.cluster_of("w"))
    sides = [clusters.first, clusters.second]
    worker, other = sides if name == "worker-1" else reversed(sides)

    (group,) = worker.list(steps.GROUPS["coscheduling"])
    assert group["spec"]["minMember"] == 3
    steps.gone(other, "appwrappers", "workloads", "pods")
    wait_for(lambda: name in clusters.cli("list").out)
    assert name in clusters.cli("explain", "w").out
    wait_for(lambda: f"run on {name}: use that" in clusters.cli("logs", "w").err)

    (large,) = worker.list("pods", labels="job-name=b")
    end(worker, large)
    on_the_manager = {"external": "2", "builtin": "4"}[mode]
    wait_for(lambda: (cpu_in_use(worker), cpu_in_use(manager)) == ("2", on_the_manager))
    finish(clusters, worker, 2)
    assert not clusters.ran_twice_at_once()
    assert name in clusters.cli("list").out


def test_a_failure_comes_back_with_its_cause(clusters):
    failing = job(pods=template("exit 7"), backoffLimit=0)
    clusters.manager.create(wrapper("w", failing, retryLimit=1, **AT_ONCE))

    failed = in_phase(clusters.manager, "w", "Failed")

    assert failed["status"]["resettingCount"] == 1
    assert clusters.no_quota_is_held()
    assert "7" in clusters.cli("explain", "w").out


def test_a_preemption_on_the_manager_stops_the_worker_first(clusters, mode):
    manager, first, second = clusters.all
    manager.set_quota(cpu=1)
    clusters.start_on_the_first(wrapper("w", job(pods=SLOW_TO_STOP)))
    second.set_quota(cpu=1)
    first.set_quota(cpu=0)
    for worker in (first, second):
        worker.priority_class(10)

    steps.preempt(manager, cpu=1)

    (urgent,) = running_pods(second, "urgent", 1)
    assert not steps.pods(first, "w", "Running")
    waits(manager, "w")
    end(second, urgent)
    ended = finish(clusters, second)
    assert not ended["status"].get("resettingCount")
    assert len(ended["status"].get("attempts", [])) == {"external": 2, "builtin": 0}[mode]
    assert not clusters.ran_twice_at_once()


@pytest.mark.parametrize("operator_is_down", [False, True], ids=["up", "down"])
def test_a_preemption_on_a_worker_moves_it_to_the_other(clusters, fleet, operator_is_down):
    manager, first, second = clusters.all
    first.set_quota(cpu=1)
    clusters.start_on_the_first(wrapper("w", job(pods=SLOW_TO_STOP)))
    second.set_quota(cpu=1)
    queued = manager.record("workloads")
    if operator_is_down:
        fleet.workers[0].operator.kill()

    urgent = job("urgent")
    labels = {K + "queue-name": first.queue, K + "priority-class": first.priority_class(10)}
    first.create(urgent | {"metadata": {"name": "urgent", "labels": labels}})
    queued.wait(where=lambda workload: condition(workload, "Evicted"))
    if operator_is_down:
        fleet.workers[0].start_operator()

    running_pods(second, "w", 1)
    first.delete("jobs", "urgent")
    assert not finish(clusters, second)["status"].get("resettingCount")
    assert not clusters.ran_twice_at_once()


def test_a_copy_that_is_deleted_by_hand_is_dispatched_again(clusters):
    clusters.start_on_the_first(wrapper("w", job(pods=SLOW_TO_STOP)))
    clusters.second.set_quota(cpu=1)
    clusters.first.set_quota(cpu=0)

    clusters.first.delete("aw", "w")

    finish(clusters, clusters.second)
    assert not clusters.ran_twice_at_once()


def test_a_workload_that_is_deleted_on_the_manager_is_replaced(clusters):
    brief = job(pods=template(annotations={TERMINATION_SECONDS: "2"}))
    brief["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 2
    clusters.start_on_the_first(wrapper("w", brief))
    clusters.second.set_quota(cpu=1)
    clusters.first.set_quota(cpu=0)

    clusters.manager.delete("workloads", steps.name_of(steps.workload(clusters.manager, "w")))

    assert not finish(clusters, clusters.second)["status"].get("resettingCount")
    assert not clusters.ran_twice_at_once()


@pytest.mark.parametrize("how", ["deleted", "deactivated"])
def test_it_does_not_run_twice_if_its_workload_goes_while_its_workers_operator_is_down(
    clusters, fleet, documented_rights, how
):
    manager, first, second = clusters.all
    clusters.start_on_the_first(wrapper("w", job(pods=template(terminationGracePeriodSeconds=1))))
    second.set_quota(cpu=1)
    first.set_quota(cpu=0)
    name = steps.name_of(steps.workload(manager, "w"))

    fleet.workers[0].operator.kill()
    try:
        if how == "deleted":
            manager.delete("workloads", name)
        else:
            manager.patch("workloads", name, {"spec": {"active": False}})
        steps.says(manager, "w", "DeletingResources", "DeletionInitiated", "worker-1 still runs it")
        assert manager.get("workloads", name)["status"]["admission"]
    finally:
        fleet.workers[0].start_operator()

    if how == "deactivated":
        waits(manager, "w", "Deactivated", "")
        assert clusters.cli("resume", "w").code == 0
    finish(clusters, second)
    assert not clusters.ran_twice_at_once()


def test_a_hold_stops_it_and_a_release_dispatches_it_again(clusters):
    clusters.start_on_the_first(wrapper("w", job(pods=SLOW_TO_STOP)))

    steps.set_annotations(clusters.manager, "w", hold="true")

    waits(clusters.manager, "w", "Held", "")
    assert clusters.no_quota_is_held()
    steps.gone(clusters.first, "pods")
    steps.set_annotations(clusters.manager, "w", hold="false")
    finish(clusters, clusters.first)


def test_an_array_and_its_dependent_run_in_order_across_workers(clusters):
    manager = clusters.manager
    flags = "--image=busybox", f"--queue={manager.queue}", "--cpus=1"
    for name, how in {"sweep": "--array=0-1%1", "last": "--after=sweep"}.items():
        assert clusters.cli("submit", f"--name={name}", how, *flags, "--", "sleep", "0").code == 0

    in_phase(manager, "last", "Succeeded")

    changes = sorted((c for side in clusters._pods for c in side.changes), key=lambda c: c.seen_at)
    owners = (change.object["metadata"]["labels"][WRAPPER_LABEL] for change in changes)
    alive = (o for o, c in zip(owners, changes, strict=True) if steps.phase(c.object) not in ENDED)
    assert [owner for owner, _ in groupby(alive)] == ["sweep-0", "sweep-1", "last"]
    assert clusters.no_quota_is_held()


def test_a_dependency_that_is_cancelled_on_a_worker_has_ended_without_success(clusters):
    manager = clusters.manager
    manager.create(wrapper("report", job("report"), after="w"))
    manager.create(wrapper("tidy", job("tidy"), afterAny="w"))
    clusters.start_on_the_first(wrapper("w"))

    manager.delete("aw", "w")

    steps.says(manager, "report", "Unhealthy", "DependencyFailed", "was cancelled")
    ready(manager, "tidy")
    wait_for(lambda: not any(each.find("aw", "w") for each in clusters.all))


def test_a_long_name_and_a_sidecar_reach_a_worker_with_their_whole_charge(clusters):
    name, sidecar = "x" * 60, container(name="sidecar", restartPolicy="Always")
    clusters.second.set_quota(cpu=0)
    clusters.manager.create(wrapper(name, job(pods=template(initContainers=[sidecar]))))

    running_pods(clusters.first, name, 1)

    wait_for(lambda: (cpu_in_use(clusters.first), cpu_in_use(clusters.manager)) == ("2", "2"))


def test_a_deletion_reaches_the_worker(clusters):
    clusters.start_on_the_first(wrapper("w"))

    clusters.manager.delete("aw", "w")

    for each in clusters.all:
        steps.gone(each, "appwrappers", "workloads", "jobs", "pods")
    assert clusters.no_quota_is_held()


def test_killed_operators_restart_no_pod(clusters, fleet):
    clusters.start_on_the_first(wrapper("w"))
    before = steps.uids(running_pods(clusters.first, "w", 1))

    for side in (fleet, fleet.workers[0]):
        side.operator.kill()
    for side in (fleet, fleet.workers[0]):
        side.start_operator()

    assert not finish(clusters, clusters.first)["status"].get("resettingCount")
    assert steps.uids(c.object for c in clusters._pods[1].changes) == before


def test_a_copy_with_no_workload_is_deleted(clusters):
    labels = {K + "multikueue-origin": "multikueue", K + "prebuilt-workload-name": "gone"}
    clusters.first.create(wrapper("w", labels=labels))

    waits(clusters.first, "w", "PrebuiltWorkloadUnavailable", "does not exist")
    steps.gone(clusters.first, "appwrappers")


def test_a_name_that_is_used_again_runs_afresh_once_the_old_copy_has_gone(clusters):
    manager = clusters.manager
    stubborn = template(annotations={TERMINATION_SECONDS: "4"})
    clusters.start_on_the_first(wrapper("w", job(pods=stubborn)))
    seen = manager.record("appwrappers")

    manager.delete("aw", "w")
    steps.gone(manager, "appwrappers")
    uid = manager.create(wrapper("w", job(pods=template("sleep 0"))))["metadata"]["uid"]

    in_phase(manager, "w", "Succeeded")
    phases = {steps.phase(c.object) for c in seen.changes if c.object["metadata"]["uid"] == uid}
    assert "Terminating" not in phases
    assert clusters.no_quota_is_held()


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as refused:
        call(*arguments, **options)
    return refused.value.message


def test_an_edit_that_a_copy_would_miss_is_refused_and_its_fix_works(clusters):
    manager = clusters.manager
    clusters.start_on_the_first(wrapper("w", timeLimit="1h"))

    assert "suspend w" in refusal(steps.set_annotations, manager, "w", timeLimit="1s")
    steps.set_annotations(manager, "w", deleteAfterSuccessDuration="1h")
    assert clusters.cli("suspend", "w").code == 0
    steps.set_annotations(manager, "w", timeLimit="1s")
    assert clusters.cli("resume", "w").code == 0

    steps.says(manager, "w", "Unhealthy", "TimeLimit")
    assert clusters.no_quota_is_held()


def test_a_rerun_follows_a_wait_a_failure_that_is_kept_for_debugging_and_a_success(clusters, fleet):
    manager, first, second = clusters.all
    second.set_quota(cpu=0)
    kept = {"retryLimit": 0, "deletionOnFailureGracePeriodDuration": "1h"}
    manager.set_quota(cpu=1)
    manager.create(wrapper("w", job(pods=template(cpu="2"), backoffLimit=0), **kept, **AT_ONCE))
    waits(manager, "w")
    assert clusters.cli("rerun", "w", "--cpus=1").code == 0

    for code, ended in ((1, "Failed"), (0, "Succeeded")):
        end(first, *running_pods(first, "w", 1), code)
        in_phase(manager, "w", ended)
        assert clusters.cli("rerun", "w").code == 0

    assert finish(clusters, first)["status"]["usage"]["resourceSeconds"]
    assert len(steps.uids(change.object for change in clusters._pods[1].changes)) == 3
    # The manager bills all three runs, and no worker bills any.
    series = rf'resource_seconds_total{{.*namespace="{manager.name}".*resource="cpu".*}} (.*)'
    used = float(manager.get("aw", "w")["status"]["usage"]["resourceSeconds"]["cpu"])
    wait_for(
        lambda: sum(map(float, re.findall(series, scrape(fleet)))) == pytest.approx(used, abs=1)
    )
    assert not re.search(series, scrape(fleet.workers[0]))


def test_a_copy_that_a_workers_webhook_refuses_fails_with_the_cause(clusters):
    """The manager's account on a worker may not create Secrets, so it may not wrap one."""
    secrets = [each.record("secrets") for each in clusters.all]
    clusters.manager.create(wrapper("w", job(), resource("v1", "Secret", "token")))

    steps.says(clusters.manager, "w", "Unhealthy", "FailedToStart", "may not create secrets")

    assert clusters.no_quota_is_held()
    assert "may not create secrets" in clusters.cli("explain", "w").out
    assert not any(seen.changes for seen in (*secrets, *clusters._pods))


def test_a_worker_gives_up_an_admission_whose_copy_a_policy_refuses(clusters):
    manager, first, second = clusters.all
    second.set_quota(cpu=0)
    steps.refuse(first, "CREATE", "appwrappers", lambda: first.create(wrapper(), dry_run=True))
    manager.create(wrapper("w"))
    waits(manager, "w", "AdmissionCheckPending", "offered to worker-1, worker-2")
    steps.gone(second, "workloads")
    second.set_quota(cpu=1)

    (admitted,) = first.list("workloads")
    long_ago = {"lastTransitionTime": "2020-01-01T00:00:00Z"}
    aged = [each | long_ago for each in admitted["status"]["conditions"]]
    first.patch_status("workloads", steps.name_of(admitted), {"conditions": aged})

    finish(clusters, second)


def test_an_offer_that_no_worker_can_take_lapses_and_one_that_waits_its_turn_does_not(clusters):
    manager, first, _ = clusters.all
    first.set_quota(cpu=1)
    clusters.second.set_quota(cpu=0)
    first.create(wrapper("w"))
    ready(first, "w")
    manager.create(steps.kueue("LocalQueue", "only-here", spec={"clusterQueue": manager.name}))
    brief = {"warmupGracePeriodDuration": "5s"}
    manager.create(wrapper("next", job("next"), **brief))
    waits(manager, "next", "AdmissionCheckPending", "offered")
    (place,) = wait_for(lambda: [w for w in first.list("workloads") if "next" in steps.name_of(w)])
    manager.create(wrapper("lost", job("lost", template("sleep 0")), queue="only-here", **brief))

    waits(manager, "lost", "NotDispatched", "worker-2: LocalQueue only-here doesn't exist")
    waits(manager, "next", "AdmissionCheckPending", "worker-1: couldn't assign flavors")
    wait_for(lambda: reserving(manager) == 1)
    assert "No worker took it" in clusters.cli("explain", "lost").out

    first.create(steps.kueue("LocalQueue", "only-here", spec={"clusterQueue": first.name}))
    end(first, *running_pods(first, "w", 1))
    (pod,) = running_pods(first, "next", 1)
    assert steps.uids([place]) <= steps.uids(first.list("workloads"))
    end(first, pod)
    assert not in_phase(manager, "lost", "Succeeded")["status"].get("resettingCount")


def test_an_offer_lapses_by_its_time_where_the_operator_may_not_ask_the_workers(clusters):
    manager, role = clusters.manager, ("clusterroles", "appwrapper-manager-role")
    rules = manager.get(*role)["rules"]
    fewer = [rule for rule in rules if "multikueueclusters" not in rule.get("resources", ())]
    manager.create(steps.kueue("LocalQueue", "only-here", spec={"clusterQueue": manager.name}))

    manager.patch(*role, {"rules": fewer})
    try:
        manager.create(wrapper("w", queue="only-here", warmupGracePeriodDuration="5s"))
        waits(manager, "w", "NotDispatched", "each may be full")
    finally:
        manager.patch(*role, {"rules": rules})


def test_an_offer_whose_copy_every_worker_refuses_lapses(clusters):
    manager, first, second = clusters.all
    for side in (first, second):
        steps.refuse(
            side, "CREATE", "appwrappers", lambda s=side: s.create(wrapper(), dry_run=True)
        )
    manager.create(wrapper("w", warmupGracePeriodDuration="5s"))

    waits(manager, "w", "NotDispatched", "refuses the AppWrapper")


def test_a_back_off_that_a_worker_began_is_not_served_again_by_the_next_copy(clusters):
    manager, first, second = clusters.all
    second.set_quota(cpu=0)
    first.create(resource("v1", "ResourceQuota", "full", spec={"hard": {"count/jobs.batch": "0"}}))
    wait_for(lambda: first.get("resourcequotas", "full")["status"]["used"])
    copies = first.record("appwrappers")
    manager.create(wrapper("w", admissionGracePeriodDuration="0s", **AT_ONCE))
    copies.wait(where=lambda copy: condition(copy, "QuotaReserved").get("reason") == "BackingOff")

    first.delete("resourcequotas", "full")

    assert not finish(clusters, first)["status"].get("resettingCount")


def test_a_copy_that_stops_before_multikueue_has_recorded_its_worker_is_offered_again(clusters):
    manager, first, second = clusters.all
    second.set_quota(cpu=0)
    first.create(resource("v1", "ResourceQuota", "full", spec={"hard": {"count/jobs.batch": "0"}}))
    wait_for(lambda: first.get("resourcequotas", "full")["status"]["used"])
    manager.set_quota(cpu=0)
    graces = {"admissionGracePeriodDuration": "0s", "warmupGracePeriodDuration": "20s"}
    manager.create(wrapper("w", **graces, **AT_ONCE))
    name, patch = steps.name_of(steps.workload(manager, "w")), {"status": {"clusterName": "x"}}
    lift = steps.refuse(
        manager,
        "UPDATE",
        "workloads/status",
        lambda: manager.patch("workloads", name, patch, subresource="status", dry_run=True),
        unless="!object.?status.?clusterName.hasValue()",
    )
    manager.set_quota()
    wait_for(lambda: condition(first.get("workloads", name), "Requeued")["status"] == "False")

    lift()
    first.delete("resourcequotas", "full")

    finish(clusters, first)


def test_a_claim_that_a_copy_would_take_along_is_refused_by_any_way_into_the_queue(clusters):
    manager = clusters.manager
    manager.create(steps.kueue("LocalQueue", "default", spec={"clusterQueue": manager.name}))
    manager.create(steps.kueue("LocalQueue", "local", spec={"clusterQueue": "absent"}))
    named, by_default = (wrapper("w", job(), claim(), queue=q) for q in (manager.queue, None))

    def is_refused(manifest):
        try:
            manager.create(manifest, dry_run=True)
        except ApiError as error:
            return "mount a claim that exists on the workers" in error.message

    wait_for(lambda: is_refused(named) and is_refused(by_default))
    manager.create(wrapper("w", job(), claim(), queue="local"))
    moved = {K + "queue-name": manager.queue}
    assert "submit it to that queue" in refusal(steps.label, manager, "w", moved)


@contextmanager
def no_worker_in_reach(manager):
    def states():
        return {condition(each, "Active")["status"] for each in manager.list("multikueueclusters")}

    def use_secrets(suffix):
        for name in ("worker-1", "worker-2"):
            source = {"clusterSource": {"kubeConfig": {"location": name + suffix}}}
            manager.patch("multikueueclusters", name, {"spec": source})
        wait_for(lambda: states() == {str(not suffix)})

    try:
        use_secrets("-missing")
        yield
    finally:
        use_secrets("")


def test_what_became_ready_while_no_worker_was_in_reach_is_dispatched_later(clusters):
    manager = clusters.manager
    manager.create(steps.kueue("AdmissionCheck", manager.name, spec={"controllerName": "a.b/c"}))
    steps.set_condition(manager, "admissionchecks", manager.name, "Active")
    strategy = {"admissionChecks": [{"name": "workers"}, {"name": manager.name}]}
    manager.patch("clusterqueues", manager.name, {"spec": {"admissionChecksStrategy": strategy}})
    manager.set_quota()
    manager.create(wrapper("w", job(pods=template("sleep 0"))))
    waits(manager, "w", "AdmissionCheckPending", manager.name)

    with no_worker_in_reach(manager):
        workload = steps.workload(manager, "w")
        checks = [
            check | {"state": "Ready"} if check["name"] == manager.name else check
            for check in workload["status"]["admissionChecks"]
        ]
        passed = {"status": {"admissionChecks": checks}}
        manager.patch("workloads", steps.name_of(workload), passed, subresource="status")
        wait_for(lambda: steps.workload(manager, "w")["metadata"]["annotations"][A + "remindedAt"])

    in_phase(manager, "w", "Succeeded")
    assert clusters.no_quota_is_held()


def test_doctor_finds_nothing_wrong_with_the_dispatch(fleet):
    results = run("doctor", "-o", "json", "--kubeconfig", fleet.kubeconfig).json["results"]

    assert [each["result"] for each in results if "MultiKueue" in each["check"]] == ["ok"]


def test_doctor_names_each_worker_that_the_operator_cannot_read(fleet, documented_rights):
    def problems():
        results = run("doctor", "-o", "json", "--kubeconfig", fleet.kubeconfig).json["results"]
        return [each for each in results if each["code"] == "WorkerUnreadable"]

    assert not problems()
    kubectl(fleet, "delete", "-f", OVERLAYS / "multikueue-manager/rbac.yaml")

    first, second = wait_for(lambda: found if (found := problems())[1:] else None)
    assert (first["result"], "kueue-system/worker-2" in second["message"]) == ("error", True)
    assert "--with multikueue-manager" in first["commands"][0]


def test_a_lost_worker_is_replaced_and_one_copy_outlasts_its_return(clusters, fleet):
    manager, first, second = clusters.all
    clusters.start_on_the_first(wrapper("w"))
    second.set_quota(cpu=1)

    fleet.workers[0].process("apiserver").kill()
    try:
        running_pods(second, "w", 1)
        wait_for(lambda: clusters.cluster_of("w") == "worker-2")
    finally:
        fleet.workers[0].restart_apiserver()

    def the_only_one():
        busy = [side for side in (first, second) if side.list("appwrappers") + side.list("pods")]
        return len(busy) == 1 and busy[0]

    # Kueue 0.17.8 keeps the copy that was admitted first.
    kept = wait_for(the_only_one, timeout=180)
    ready(manager, "w")
    name = "worker-1" if kept is first else "worker-2"
    wait_for(lambda: f"Its cluster is {name}." in clusters.cli("list").out)
    finish(clusters, kept)
    assert f"Its cluster is {name}." in clusters.cli("list").out


def test_a_wrapped_claim_template_is_charged_on_the_manager_and_on_its_worker(clusters):
    manager, first, second = clusters.all
    for each, count in ((manager, 4), (first, 4), (second, 0)):
        devices.offer(each, count)
    manager.create(wrapper("w", job(pods=devices.claiming()), devices.gpus(2)))
    ready(manager, "w")
    devices.runs_with(first, 2)
    assert devices.charged(manager) == 2
    wait_for(lambda: "dra.example.com/gpu=2" in clusters.cli("list").out)
    finish(clusters, first)

    assert clusters.cli("rerun", "w", "--gpus", "3").code == 0

    wait_for(lambda: devices.allocated(first) == 3)
    assert (devices.charged(manager), devices.charged(first)) == (3, 3)
    manager.delete("aw", "w")
    for each in clusters.all:
        steps.gone(each, "resourceclaimtemplates")


def test_the_managers_maximum_binds_on_the_worker_through_a_hold(clusters):
    manager = clusters.manager
    steps.annotate(manager, "clusterqueues", manager.name, {A + "maxTimeLimit": "12s"})
    clusters.start_on_the_first(wrapper("w"))
    assert clusters.first.get("aw", "w")["status"]["timeLimitSeconds"] == 12
    steps.until(manager, "w", lambda w: w["status"]["timeLimitSeconds"] == 12)
    (pod,) = running_pods(clusters.first, "w", 1)
    wait_for(lambda: time.time() > parse_time(pod["status"]["startTime"]) + 3)

    steps.set_annotations(manager, "w", hold="true")
    waits(manager, "w", "Held", "")
    steps.until(manager, "w", lambda w: "secondsRun" in w["metadata"]["annotations"][A + "carried"])
    steps.set_annotations(manager, "w", hold="false")

    assert in_phase(clusters.first, "w", "Running")["status"]["secondsRun"] >= 2
    steps.says(manager, "w", "Unhealthy", "TimeLimit")
    assert clusters.no_quota_is_held()


def test_a_long_retry_pause_holds_quota_on_neither_cluster(clusters):
    manager = clusters.manager
    manifest = wrapper("w", job(backoffLimit=0), retryLimit=1, retryPausePeriodDuration="24h")
    clusters.start_on_the_first(manifest)

    end(clusters.first, running_pods(clusters.first, "w", 1)[0], 1)

    waits(manager, "w", "RetryPause", "")
    # In builtin mode, Kueue may reserve quota again before the operator has parked the Workload.
    wait_for(lambda: steps.workload(manager, "w")["spec"]["active"] is False)
    assert clusters.no_quota_is_held()
    steps.set_annotations(manager, "w", retryPausePeriodDuration="0s")
    assert ready(manager, "w")["status"]["resettingCount"] == 1
