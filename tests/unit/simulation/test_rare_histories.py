"""Sequences of events that the random histories reach too seldom."""

from contextlib import closing
from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import controller_reference, ref_of
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.operator.wrappers import reconciler
from tests import builders as build
from tests.faults.checker import ARRAY, deleting, name_of, phase, reserved
from tests.unit.simulation import controllers
from tests.unit.simulation.controllers import FLAVOR, end_pod
from tests.unit.simulation.link import REFUSED
from tests.unit.simulation.world import World

LONGER_THAN_ANY_GRACE = 400
ONE_POD = {"parallelism": 1, "completions": 1, "backoffLimit": 0}
for_each_way_to_run_one_pod = pytest.mark.parametrize(
    "component",
    [build.pod(), build.indexed_pods(size=1), build.job(**ONE_POD)],
    ids=["pod", "indexed pod", "job"],
)
BOTH_LABELS = (keys.WRAPPER_LABEL, keys.COMPONENT_LABEL)


@pytest.fixture
def world():
    with closing(World()) as made:
        yield made
        made.check()


def start(world, *components, **annotations):
    world.server.create(build.wrapper("a", *components, **annotations))
    world.wait(2)


def outage(world):
    world.kill_operator()
    world.wait(LONGER_THAN_ANY_GRACE)
    world.start_operator()
    only_the_operator_acts(world, 2)
    world.heal()


def phases(world, kind):
    return sorted(map(phase, world.server.all(kind)))


def drain(world, name):
    controllers.drain(world.server, world.server.get("Pod", name))


def unlabel_the_pod(world, lost=(build.WRAPPER_LABEL,)):
    labels = dict.fromkeys(lost)
    return world.server.change(world.server.all("Pod")[0], metadata={"labels": labels})


def only_the_operator_acts(world, seconds):
    world.stalled = frozenset(controllers.CONTROLLERS)
    world.run_to_rest()
    world.skip(seconds)
    world.run_to_rest()


def test_an_indexed_pod_that_was_lost_before_an_outage_is_replaced_after_it(world):
    start(world, build.indexed_pods(size=2))
    drain(world, "group-0")
    only_the_operator_acts(world, 2)
    outage(world)

    assert world.checker.witnessed["Resuming"] == 1
    assert phases(world, "Pod") == ["Running", "Running"]


def test_an_indexed_pod_that_is_stuck_terminating_causes_a_reset(world):
    start(world, build.indexed_pods(size=2))
    world.server.change(world.server.get("Pod", "group-0"), metadata={"finalizers": ["x/y"]})
    world.server.delete(world.server.get("Pod", "group-0"))
    world.wait(120)

    assert phases(world, "AppWrapper") == ["Resetting"]


@pytest.mark.parametrize("loses_group", [False, True], ids=["too large", "lost"])
def test_a_gang_that_waited_for_the_operator_gets_a_new_warm_up(world, loses_group):
    waves = build.job(parallelism=2, completions=4 if loses_group else 3, backoffLimit=0)
    start(world, waves, podGroup="coscheduling", admissionGracePeriodDuration="1s")
    world.kill_operator()
    for group in world.server.all("PodGroup") if loses_group else ():
        world.server.delete(group)
    for pod in world.server.all("Pod"):
        end_pod(world.server, pod, 0)
    world.wait(5)
    # As if the operator had stored this condition, and died before it repaired the PodGroup.
    world.server.set_conditions(world.server.get("AppWrapper", "a"), ("PodsReady", False, "Few"))
    outage(world)

    assert world.checker.witnessed["Resuming"] == 1
    assert "Pending" not in phases(world, "Pod")


@pytest.mark.parametrize(
    "last",
    [build.pod("last"), build.job(**ONE_POD), build.indexed_pods(size=2)],
    ids=["pod", "job", "indexed pods"],
)
@pytest.mark.parametrize("moves", range(0, 12, 2))
def test_the_warm_up_does_not_count_an_outage_that_left_a_gang_incomplete(world, last, moves):
    world.server.create(build.wrapper("a", build.pod(), last, podGroup="coscheduling"))
    while not world.server.all("Pod"):
        world.run(1)
    world.run(moves)
    outage(world)

    assert world.checker.witnessed["Resuming"] == 1
    assert set(phases(world, "Pod")) == {"Running"}


def test_a_job_deleted_before_it_is_recorded_is_not_created_again(world):
    world.server.create(build.wrapper("a", build.job(parallelism=1, completions=1, backoffLimit=0)))
    while not world.server.all("Job"):
        world.run(1)
    world.kill_operator()
    world.run_to_rest()
    world.server.delete(world.server.get("Job", "job"))
    world.stalled = frozenset({controllers.kubelet})
    world.start_operator()
    world.run_to_rest()
    assert len(world.server.all("Pod")) == 1

    world.heal()
    (attempt,) = world.server.get("AppWrapper", "a")["status"]["attempts"]
    assert (attempt["reason"], world.server.all("Job")) == ("MissingComponent", [])


@pytest.mark.parametrize("confirms", [True, False])
def test_only_a_live_read_prevents_a_reset_when_the_cache_lacks_the_pods(monkeypatch, confirms):
    if not confirms:
        decide = reconciler.decide
        monkeypatch.setattr(
            reconciler, "decide", lambda observed: replace(decide(observed), confirm=False)
        )
    with closing(World()) as world:
        world.link.lagging = frozenset({"Pod"})
        start(world, build.job(parallelism=1, completions=1, backoffLimit=0))
        world.wait(100)

    broken_rules = [line.partition(":")[0] for line in world.checker.violations]
    assert broken_rules == ([] if confirms else ["healthy"])


def test_a_pod_that_ended_just_before_its_node_does_not_hold_up_a_removal(world):
    start(world, build.job(parallelism=1, completions=1, backoffLimit=0))
    [pod], [workload] = world.server.all("Pod"), world.server.all("Workload")
    world.server.set_conditions(workload, ("Evicted", True, "Preempted"))
    world.stalled = frozenset({controllers.kubelet})
    world.run_to_rest()
    end_pod(world.server, pod, 143)
    world.server.set_conditions(controllers.live_node(world.server), ("Ready", False, "Silent"))
    controllers.add_node(world.server)
    world.wait(40)

    assert world.server.find("Pod", pod["metadata"]["name"]) is None
    assert world.checker.witnessed["Resuming"] == 2


def test_a_second_workload_is_removed(world):
    start(world, build.pod())
    [first] = world.server.all("Workload")
    world.stalled = frozenset({controllers.kueue})
    world.server.create(first | {"metadata": first["metadata"] | {"name": "copy"}, "status": {}})
    world.run_to_rest()

    assert world.server.all("Workload") == [first]
    world.checker.violations.remove("one Workload: a: it has a second")


@pytest.mark.parametrize(
    "first", [build.pod("one-0"), build.indexed_pods("one", 1)], ids=["pod", "indexed pod"]
)
def test_a_deletion_that_was_cut_off_is_completed(world, first):
    start(world, first, build.pod("other"))
    end_pod(world.server, world.server.get("Pod", "one-0"), 0)
    world.wait(2)
    world.server.half_delete(world.server.get("Pod", "one-0"))
    world.wait(2)
    world.server.delete(world.server.get("AppWrapper", "a"))
    world.wait(2)

    assert world.server.all("AppWrapper", "Pod") == []


def test_a_failed_indexed_pod_whose_deletion_was_cut_off_is_replaced(world):
    start(world, build.indexed_pods(size=1))
    end_pod(world.server, world.server.get("Pod", "group-0"), 1)
    while "finalizers" in world.server.get("Pod", "group-0")["metadata"]:
        if not world.run(1):
            world.skip(1)
    world.kill_operator()
    world.server.half_delete(world.server.get("Pod", "group-0"))
    world.heal()

    assert phases(world, "Pod") == ["Running"]


def test_a_helper_that_deletes_itself_during_an_outage_is_not_run_again(world):
    helper = build.component(build.job(ttlSecondsAfterFinished=0, **ONE_POD), completion="ignore")
    world.server.create(build.wrapper("a", build.pod(), helper))
    while not world.server.all("Job"):
        world.run(1)
    world.kill_operator()
    world.run_to_rest()
    end_pod(world.server, world.server.all("Pod")[-1], 0)
    outage(world)

    assert [change for change, _ in world.server.log("Job")].count("ADDED") == 1
    assert world.server.all("Job") == []


def test_a_live_read_of_another_appwrappers_component_does_not_hide_its_change(world):
    start(world, build.job(**ONE_POD))
    world.link.lagging = frozenset({"Job"})
    end_pod(world.server, world.server.all("Pod")[0], 0)
    world.wait(10)
    world.server.create(build.wrapper("namesake", build.job(**ONE_POD)))
    world.wait(1)
    world.heal()

    assert phase(world.server.get("AppWrapper", "a")) == "Succeeded"
    assert not any(map(reserved, world.server.all("Workload")))
    # The second AppWrapper rightly fails, but the checker expects a failed pod as the cause.
    world.checker.violations = [v for v in world.checker.violations if ": namesake: " not in v]


def test_an_appwrapper_that_has_run_before_starts_when_its_flavor_returns(world):
    start(world, build.job(**ONE_POD))

    def hold(value):
        annotations = build.ours(hold=value)
        world.server.change(
            world.server.get("AppWrapper", "a"), metadata={"annotations": annotations}
        )
        world.wait(60)

    hold("true")
    world.server.delete(world.server.get("ResourceFlavor", FLAVOR))
    hold("false")
    assert phases(world, "AppWrapper") == ["Suspended"]
    world.server.create({"kind": "ResourceFlavor", "metadata": {"name": FLAVOR, "namespace": ""}})
    world.wait(2)

    assert phases(world, "AppWrapper") == ["Running"]


def test_a_deleted_flavor_does_not_matter_while_no_indexed_pod_is_missing(world):
    start(world, build.indexed_pods(size=2))
    world.server.delete(world.server.get("ResourceFlavor", FLAVOR))
    world.wait(1)
    end_pod(world.server, world.server.get("Pod", "group-0"), 0)
    world.wait(LONGER_THAN_ANY_GRACE)

    assert phases(world, "AppWrapper") == ["Running"]


NOT_UP_TO_DATE = {
    "the API server": "cannot set blockOwnerDeletion in this case because cannot find RESTMapping",
    "Kueue": '"mpod.kb.io" denied the request: AppWrapper.workload.codeflare.dev "a" not found',
    "Kueue, of its namespace": '"mpod.kb.io" denied the request: Namespace "team" not found',
}


@pytest.mark.parametrize("words", NOT_UP_TO_DATE.values(), ids=NOT_UP_TO_DATE)
def test_a_create_refused_because_the_appwrapper_is_not_known_yet_is_retried(world, words):
    world.server.create(build.wrapper("a", build.pod()))
    while not world.server.all("Workload"):
        world.run(1)
    world.link.refusal = ApiError(403, words, "Forbidden")
    world.wait(30)
    assert phases(world, "AppWrapper") == ["Resuming"]

    world.link.refusal = None
    world.wait(2)
    assert phases(world, "Pod") == ["Running"]


def hold(world):
    annotations = build.ours(hold="true")
    world.server.change(world.server.get("AppWrapper", "a"), metadata={"annotations": annotations})


@for_each_way_to_run_one_pod
def test_a_stop_does_not_discard_a_success_that_the_cache_lacks(world, component):
    start(world, component)
    world.link.lagging = frozenset({"Pod", "Job"})
    end_pod(world.server, world.server.all("Pod")[0], 0)
    world.wait(2)

    hold(world)
    world.wait(2)
    world.heal()

    assert phases(world, "AppWrapper") == ["Succeeded"]


@pytest.mark.parametrize(
    "first", [build.pod("one-0"), build.indexed_pods("one", 2)], ids=["pod", "indexed pod"]
)
def test_an_eviction_keeps_progress_that_the_cache_lacks(world, first):
    start(world, first, build.pod("other"), keepProgress="true")
    world.link.lagging = frozenset({"Pod"})
    end_pod(world.server, world.server.get("Pod", "one-0"), 0)

    world.server.set_conditions(world.server.all("Workload")[0], ("Evicted", True, "Preempted"))
    world.wait(2)
    world.heal()

    created = [name_of(pod) for change, pod in world.server.log("Pod") if change == "ADDED"]
    assert (created.count("one-0"), created.count("other")) == (1, 2)


def test_a_success_is_not_stored_on_an_appwrapper_that_has_changed_unseen(world):
    start(world, build.job(**ONE_POD))
    world.link.lagging = frozenset({"AppWrapper"})
    wrapper = world.server.get("AppWrapper", "a")
    world.server.set_conditions(wrapper, ("Audited", True, "ByAnotherController"))

    end_pod(world.server, world.server.all("Pod")[0], 0)
    world.wait(2)

    status = world.server.get("AppWrapper", "a")["status"]
    assert status["phase"] == "Succeeded"
    assert "Audited" in [condition["type"] for condition in status["conditions"]]


def test_a_success_waits_for_a_pod_that_the_cache_lacks(world):
    world.link.lagging = frozenset({"Pod"})
    start(world, build.job(**ONE_POD))
    world.stalled = frozenset(controllers.CONTROLLERS)

    world.server.set_conditions(world.server.get("Job", "job"), ("Complete", True, "Completed"))
    world.run_to_rest()

    assert phases(world, "AppWrapper") == ["Running"]


def test_the_log_gives_the_reason_for_a_failure(world, caplog):
    start(world, build.job(**ONE_POD))

    with caplog.at_level("INFO", reconciler.log.name):
        world.server.delete(world.server.get("Job", "job"))
        world.wait(2)

    assert [(r.getMessage(), r.reason) for r in caplog.records] == [
        ("now Failed", "MissingComponent")
    ]


def test_an_orphaned_workload_is_removed_though_the_watch_misses_the_deletion(world):
    world.server.create(build.wrapper("a", build.job(**ONE_POD)))
    world.stalled = frozenset(controllers.CONTROLLERS)
    world.run_to_rest()
    world.link.lagging = frozenset({"AppWrapper"})
    world.server.delete(world.server.get("AppWrapper", "a"), "Orphan")
    world.stalled = frozenset(controllers.CONTROLLERS) - {controllers.garbage_collector}
    world.run_to_rest()
    world.stalled = frozenset({controllers.garbage_collector})
    world.run_to_rest()

    world.link.expire_watches()
    world.loop.run_until_idle()
    world.heal()

    assert world.server.all("Workload") == []


@for_each_way_to_run_one_pod
def test_a_deletion_removes_a_pod_with_no_label_from_a_dead_node(world, component):
    start(world, component)
    world.kill_operator()
    unlabel_the_pod(world)
    world.server.delete(controllers.live_node(world.server))
    controllers.add_node(world.server)
    world.server.delete(world.server.get("AppWrapper", "a"))

    world.heal()
    world.wait(LONGER_THAN_ANY_GRACE)

    assert world.server.all("AppWrapper", "Workload", "Pod") == []


def test_a_pod_that_lost_its_label_does_not_keep_our_finalizer_after_a_restart():
    with closing(World(crashes_after_each_write=True)) as world:
        start(world, build.indexed_pods(size=1))
        world.kill_operator()
        end_pod(world.server, unlabel_the_pod(world), 0)
        world.heal()
        assert phases(world, "AppWrapper") == ["Succeeded"]

        world.server.delete(world.server.get("AppWrapper", "a"))
        world.heal()

        assert world.server.all("AppWrapper", "Pod") == []


def by_the_watch(world):
    """It delivers the end and the deletion together, as it does to a busy operator."""
    world.link.lagging = frozenset({"Pod"})
    world.link.deliver_at_once("Job")
    world.heal()


def by_a_live_read(world):
    """After a failed request, the next reconcile reads everything live."""
    world.link.faults = [REFUSED]
    world.link.lagging = frozenset({"Job"})
    world.wait(10)


@pytest.mark.parametrize("notice", [by_the_watch, by_a_live_read])
@pytest.mark.parametrize("propagation", ["Foreground", "Orphan"])
@pytest.mark.parametrize(
    ("code", "ending"), [(0, "Succeeded"), (1, "FailedComponent"), (None, "MissingComponent")]
)
def test_a_job_deleted_as_it_ends_keeps_its_verdict(world, notice, propagation, code, ending):
    start(world, build.job(**ONE_POD), retryLimit=0)
    world.link.lagging = frozenset({"Job", "Pod"})
    if code is not None:
        end_pod(world.server, world.server.all("Pod")[0], code)
    world.run_to_rest()
    world.server.delete(world.server.get("Job", "job"), propagation)
    # A slow Job controller would count the pods that the garbage collector deletes as failed.
    world.controllers = [c for c in world.controllers if c is not controllers.job_controller]
    world.run_to_rest()

    notice(world)

    assert world.server.get("AppWrapper", "a")["status"]["attempts"][-1]["reason"] == ending


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
@pytest.mark.parametrize(("code", "ending"), [(0, "Succeeded"), (1, "FailedComponent")])
def test_a_job_that_ends_and_is_deleted_unseen_keeps_its_verdict(world, propagation, code, ending):
    start(world, build.job(**ONE_POD), retryLimit=0)
    world.kill_operator()
    end_pod(world.server, world.server.all("Pod")[0], code)
    world.run_to_rest()
    world.server.delete(world.server.get("Job", "job"), propagation)
    world.run_to_rest()

    world.heal()

    assert world.server.get("AppWrapper", "a")["status"]["attempts"][-1]["reason"] == ending
    assert not world.server.all("Job")


def test_a_stop_begins_even_if_pods_cannot_be_listed(world):
    start(world, build.pod("done"), build.pod("other"), keepProgress="true")
    end_pod(world.server, world.server.get("Pod", "done"), 0)
    world.wait(2)
    world.link.forbidden = frozenset({("GET", "Pod")})

    hold(world)
    world.wait(2)

    assert world.server.find("Pod", "other") is None
    assert world.server.get("AppWrapper", "a")["status"]["componentStatus"][0]["kept"]


def test_drains_of_other_ranks_do_not_extend_the_warm_up_of_one_that_is_stuck(world):
    start(world, build.indexed_pods(size=2), podGroup="coscheduling")
    world.server.change(world.server.get("Pod", "group-0"), status={"phase": "Pending"})
    for _ in range(5):
        drain(world, "group-1")
        only_the_operator_acts(world, 0)
        for pod in filter(deleting, world.server.all("Pod")):
            world.server.delete(pod, "Background", 0)
        only_the_operator_acts(world, 70)

    assert world.checker.witnessed["Resetting"] or world.checker.witnessed["Suspending"]
    # The checker does not expect a pod that never starts.
    world.checker.violations.clear()


@pytest.mark.parametrize("outage", [False, True], ids=["evicted", "backing off"])
def test_what_finished_before_the_last_component_was_created_is_kept(world, outage):
    world.server.create(build.wrapper("a", build.pod(), build.job(**ONE_POD), keepProgress="true"))
    while not world.server.all("Pod"):
        world.run(1)
    world.link.refusal = ApiError(500, "a webhook is down")
    world.wait(2)
    end_pod(world.server, world.server.get("Pod", "pod"), 0)
    assert phases(world, "AppWrapper") == ["Resuming"]

    if not outage:
        world.server.set_conditions(world.server.all("Workload")[0], ("Evicted", True, "Preempted"))
    world.wait(LONGER_THAN_ANY_GRACE if outage else 2)
    assert world.checker.witnessed["Suspending"]
    world.link.refusal = None
    world.wait(LONGER_THAN_ANY_GRACE)

    created = [name_of(pod) for change, pod in world.server.log("Pod") if change == "ADDED"]
    assert (phases(world, "AppWrapper"), created.count("pod")) == (["Running"], 1)


def test_the_pods_of_a_job_that_may_not_be_deleted_are_not_killed_over_and_over(world):
    start(world, build.job(parallelism=1, completions=1, backoffLimit=99))
    world.link.forbidden = frozenset({("DELETE", "Job")})

    hold(world)
    world.wait(900)

    assert [change for change, _ in world.server.log("Pod")].count("ADDED") == 1
    world.heal()
    assert phases(world, "AppWrapper") == ["Suspended"]


def test_a_pod_that_came_and_lost_its_label_while_the_watch_was_broken_is_found(world):
    start(world, build.job(parallelism=1, completions=2, backoffLimit=0))
    world.link.lagging = frozenset({"Pod"})
    end_pod(world.server, world.server.all("Pod")[0], 0)
    world.run_to_rest()
    unseen = world.server.all("Pod")[1]
    world.server.change(unseen, metadata={"labels": {build.WRAPPER_LABEL: None}})
    world.link.expire_watches()
    world.loop.run_until_idle()
    world.heal()

    assert build.WRAPPER_LABEL in world.server.get("Pod", name_of(unseen))["metadata"]["labels"]


@pytest.mark.parametrize("labels", [BOTH_LABELS[:1], BOTH_LABELS], ids=["wrapper", "both"])
@pytest.mark.parametrize("expires", [False, True], ids=["resumed", "listed again"])
def test_a_pod_that_lost_its_label_unseen_is_let_go_after_its_wrapper(world, expires, labels):
    world.link.lagging = frozenset({"Pod"})
    world.server.create(build.wrapper("a", build.job(**ONE_POD)))
    world.run_to_rest()
    end_pod(world.server, unlabel_the_pod(world, labels), 0)
    world.wait(2)
    world.server.delete(world.server.get("AppWrapper", "a"))
    world.wait(LONGER_THAN_ANY_GRACE)
    assert [each["kind"] for each in world.server.all("AppWrapper", "Pod")] == ["Pod"]

    if expires:
        world.link.expire_watches()
        world.loop.run_until_idle()
    world.heal()

    assert world.server.all("Pod") == []


@for_each_way_to_run_one_pod
@pytest.mark.parametrize(
    "labels", [BOTH_LABELS[:1], BOTH_LABELS[1:], BOTH_LABELS], ids=["wrapper", "component", "both"]
)
@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_a_pod_with_no_label_is_let_go_after_a_failure(world, component, restarts, labels):
    start(world, component)
    world.link.forbidden = frozenset({("PATCH", "Pod")})
    end_pod(world.server, unlabel_the_pod(world, labels), 0)
    world.wait(2)
    world.server.delete(world.server.get("AppWrapper", "a"))
    world.wait(LONGER_THAN_ANY_GRACE)

    if restarts:
        world.kill_operator()
    world.heal()

    assert world.server.all("AppWrapper", "Pod") == []


@for_each_way_to_run_one_pod
def test_a_running_pod_that_lost_both_labels_is_still_held(world, component):
    start(world, component)
    world.kill_operator()
    unlabel_the_pod(world, BOTH_LABELS)

    world.heal()

    assert keys.VERDICT_FINALIZER in world.server.all("Pod")[0]["metadata"]["finalizers"]


@pytest.mark.parametrize("lagging", [(), ("Pod",)], ids=["seen", "unseen"])
def test_a_rerun_does_not_take_over_an_ended_pod_that_lost_its_label(world, lagging):
    start(world, build.indexed_pods(size=1))
    end_pod(world.server, world.server.all("Pod")[0], 0)
    world.heal()
    world.link.lagging = frozenset(lagging)
    unlabel_the_pod(world)

    rerun = {"annotations": build.ours(rerun=1)}
    world.server.change(world.server.get("AppWrapper", "a"), metadata=rerun)
    world.wait(10)
    world.heal()

    assert phases(world, "AppWrapper") == phases(world, "Pod") == ["Running"]


def test_a_pod_with_hundreds_of_labels_is_still_seen(world):
    labels = {f"a.k8s.io/x{number}": "y" for number in range(300)}
    start(world, build.job(pods=build.template(labels=labels), **ONE_POD))

    world.wait(LONGER_THAN_ANY_GRACE)

    assert world.checker.witnessed["Resuming"] == 1


def test_a_job_that_was_given_another_controller_is_still_removed(world):
    start(world, build.job(**ONE_POD), build.service())
    other = controller_reference(ref_of(world.server.get("Service", "service")))
    world.server.change(world.server.get("Job", "job"), metadata={"ownerReferences": [other]})
    world.wait(5)
    assert phases(world, "AppWrapper") == ["Running"]

    hold(world)
    world.wait(60)

    assert world.server.all("Job", "Pod") == []


@pytest.mark.parametrize("kind", ["PodGroup", "Pod"])
def test_what_cannot_run_holds_no_quota_even_if_it_cannot_be_deleted(world, kind):
    start(world, build.indexed_pods(size=1), build.job(**ONE_POD), podGroup="coscheduling")
    end_pod(world.server, world.server.get("Pod", "group-0"), 0)
    world.wait(2)
    world.link.forbidden = frozenset({("DELETE", kind)})

    hold(world)
    world.wait(60)

    assert not any(map(reserved, world.server.all("Workload")))


def test_a_held_element_keeps_its_slot_until_its_workload_has_given_up_its_quota(world):
    for index, name in enumerate("ab"):
        settings = {"arrayIndex": index, "arraySize": 2, "arrayLimit": 1}
        world.server.create(build.wrapper(name, build.pod(name), labels={ARRAY: "x"}, **settings))
    world.wait(2)

    hold(world)
    # Kueue has yet to evict the Workload, so it still holds quota when the pod is gone.
    world.stalled = frozenset({controllers.kueue})
    world.run_to_rest()
    only_the_operator_acts(world, 5)
    assert world.server.all("Pod") == []
    assert len(world.server.all("Workload")) == 1

    world.heal()
    assert list(map(name_of, world.server.all("Pod"))) == ["b"]


def test_a_stop_does_not_believe_a_miscounted_job_once_its_drained_pod_has_gone(world):
    start(world, build.job(ttlSecondsAfterFinished=0, **ONE_POD), keepProgress="true")
    world.kill_operator()
    [pod] = world.server.all("Pod")
    drain(world, name_of(pod))
    end_pod(world.server, pod, 0)
    world.server.set_conditions(world.server.all("Workload")[0], ("Evicted", True, "Preempted"))
    world.wait(5)

    # The garbage collector is slow, so the deleted Job outlasts its pod.
    world.start_operator()
    only_the_operator_acts(world, 2)
    world.heal()

    assert phases(world, "AppWrapper") == phases(world, "Pod") == ["Running"]


@pytest.mark.parametrize("completions", [2, 3])
def test_a_drain_in_the_second_of_a_pods_success_takes_nothing_back(world, completions):
    world.server.create(build.wrapper("a", build.job(parallelism=2, completions=completions)))
    world.heal()
    done = world.server.all("Pod")[0]
    # The pod then still has our finalizer, as it does while the operator is busy.
    world.link.forbidden = frozenset({("PATCH", "Pod")})

    end_pod(world.server, done, 0)
    drain(world, name_of(done))
    world.wait(1)
    for _ in range(completions - 1):
        world.heal()
        running = next(pod for pod in world.server.all("Pod") if phase(pod) == "Running")
        end_pod(world.server, running, 0)
    world.heal()

    attempts = world.server.find("AppWrapper", "a")["status"]["attempts"]
    assert [attempt.get("reason") for attempt in attempts] == ["Succeeded"]


@for_each_way_to_run_one_pod
def test_a_drain_in_the_second_of_a_terminal_exit_code_does_not_erase_it(world, component):
    start(world, component, terminalExitCodes="42")
    (failed,) = world.server.all("Pod")

    end_pod(world.server, failed, 42)
    drain(world, name_of(failed))
    world.wait(LONGER_THAN_ANY_GRACE)

    status = world.server.find("AppWrapper", "a")["status"]
    assert (status["phase"], len(status["attempts"])) == ("Failed", 1)
