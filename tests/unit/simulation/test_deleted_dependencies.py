"""Dependencies that are deleted, cancelled, run again or named alike, with the real controller."""

from contextlib import closing

import pytest

from tests import builders as build
from tests.e2e.harness import condition
from tests.faults.checker import ARRAY, name_of, phase
from tests.unit.simulation.controllers import end_pod
from tests.unit.simulation.retention import traces
from tests.unit.simulation.test_waiting_for_others import (
    annotate,
    reason,
    running,
    submit,
    submit_array,
    succeed,
)
from tests.unit.simulation.world import World


@pytest.fixture(params=["external", "builtin", "crashing"])
def world(request):
    crashes = request.param == "crashing"
    with closing(World(0, crashes, "external" if crashes else request.param)) as made:
        yield made
        made.check()


def delete(world, *names):
    for name in names:
        world.server.delete(world.server.get("AppWrapper", name))


def existing(world):
    return sorted(map(name_of, world.server.all("AppWrapper")))


def failure(world, name):
    found = world.server.get("AppWrapper", name)
    return phase(found), condition(found, "Unhealthy").get("message")


def fail(world, name):
    end_pod(world.server, world.server.get("Pod", name), 1)
    world.wait(2)


def test_a_dependency_that_is_deleted_as_it_succeeds_is_met_for_every_dependent(world):
    submit(world, "prepare")
    submit_array(world, range(6), limit=1, after="prepare")

    end_pod(world.server, world.server.get("Pod", "prepare"), 0)
    while phase(world.server.get("AppWrapper", "prepare")) != "Succeeded":
        assert world.run(1)
    world.kill_operator()
    delete(world, "prepare")
    world.heal()

    assert [w["status"].get("dependenciesMet") for w in world.server.all("AppWrapper")] == [
        ["prepare"]
    ] * 6
    assert running(world) == ["s-0"]


def test_so_is_one_that_finishes_and_is_deleted_during_an_outage(world):
    submit(world, "prepare")
    submit(world, "report", after="prepare")

    world.kill_operator()
    succeed(world, "prepare")
    delete(world, "prepare")
    world.heal()

    assert existing(world) == running(world) == ["report"]


@pytest.mark.parametrize("held", ["false", "true"], ids=["running", "waiting"])
def test_a_cancelled_dependency_has_ended_and_has_not_succeeded(world, held):
    submit(world, "prepare", hold=held)
    submit(world, "report", after="prepare")
    submit(world, "tidy", afterAny="prepare")

    world.kill_operator()
    delete(world, "prepare")
    world.heal()

    assert (existing(world), running(world)) == (["report", "tidy"], ["tidy"])
    assert failure(world, "report") == (
        "Failed",
        "it was to run after prepare, and that was cancelled",
    )


@pytest.mark.parametrize("name", ["s-0", "s"], ids=["an element", "its array"])
def test_one_that_is_cancelled_before_it_has_a_finalizer_has_ended_too(world, name):
    world.crashes_after_each_write = False  # Only the operator's memory has this end.
    submit_array(world, range(1), limit=1, hold="true")

    world.server.create(build.wrapper("report", build.pod("report"), after=name))
    world.server.create(build.wrapper("tidy", build.pod("tidy"), afterAny=name))
    delete(world, "s-0")
    world.wait(2)

    assert (failure(world, "report")[0], running(world)) == ("Failed", ["tidy"])
    delete(world, "report", "tidy")
    world.wait(2)
    assert not traces(world.controller._caches.peers, world.server)


def test_elements_that_are_deleted_one_by_one_go_at_once_and_still_count(world):
    submit_array(world, range(3), limit=1)
    submit(world, "report", after="s")

    for name in ("s-0", "s-1"):
        succeed(world, name)
        delete(world, name)
        world.wait(2)
    assert (existing(world), running(world)) == (["report", "s-2"], ["s-2"])

    succeed(world, "s-2")
    assert running(world) == ["report"]


def test_a_cancelled_element_fails_what_needs_success_and_ends_for_the_rest(world):
    submit_array(world, range(3), limit=1)
    submit(world, "report", after="s")
    submit(world, "tidy", afterAny="s")

    delete(world, "s-2", "s-0")
    world.wait(2)
    assert (existing(world), running(world)) == (["report", "s-1", "tidy"], ["s-1"])
    assert "was cancelled" in failure(world, "report")[1]

    succeed(world, "s-1")
    assert running(world) == ["tidy"]


def test_a_failed_dependent_can_run_again_after_the_other_elements_have_expired(world):
    submit_array(world, range(3), limit=1, retryLimit=0, deleteAfterSuccessDuration="0s")
    submit(world, "report", after="s")
    succeed(world, "s-0")
    fail(world, "s-1")
    succeed(world, "s-2")
    assert (existing(world), failure(world, "report")[0]) == (["report", "s-1"], "Failed")

    annotate(world, "s-1", rerun="1")
    annotate(world, "report", rerun="1")
    world.wait(5)
    assert running(world) == ["s-1"]

    succeed(world, "s-1")
    assert existing(world) == running(world) == ["report"]


def test_a_rerun_waits_for_what_is_left_of_an_array(world):
    submit_array(world, range(2), limit=1)
    submit(world, "report", after="s")
    for name in ("s-0", "s-1", "report"):
        succeed(world, name)
    delete(world, "s-0")

    annotate(world, "s-1", rerun="1")
    annotate(world, "report", rerun="1")
    world.wait(5)
    assert running(world) == ["s-1"]

    succeed(world, "s-1")
    assert running(world) == ["report"]


@pytest.mark.parametrize("setting", ["after", "afterAny"])
@pytest.mark.parametrize("anew", [False, True], ids=["run again", "submitted anew"])
def test_a_rerun_during_an_outage_waits_for_what_now_has_the_name(world, setting, anew):
    submit(world, "prepare")
    submit(world, "report", **{setting: "prepare"})
    succeed(world, "prepare")
    succeed(world, "report")
    if anew:
        delete(world, "prepare")
        world.wait(2)

    world.kill_operator()
    annotate(world, "report", rerun="1")
    if anew:
        world.server.create(build.wrapper("prepare", build.pod("prepare")))
    else:
        annotate(world, "prepare", rerun="1")
    world.heal()

    assert (running(world), reason(world, "report")) == (["prepare"], "AwaitingDependency")


def test_a_rerun_that_is_read_before_its_dependencys_rerun_waits_for_it(world):
    submit(world, "prepare")
    submit(world, "report", after="prepare")
    succeed(world, "prepare")
    succeed(world, "report")
    world.link.lagging = frozenset({"AppWrapper"})

    annotate(world, "prepare", rerun="1")
    annotate(world, "report", rerun="1")
    # The pod's deletion wakes `report` alone, and a reconcile after a failed one reads live.
    world.server.delete(world.server.get("Pod", "report"))
    world.controller._failed["team", "report"] = ""
    world.wait(2)
    world.heal()

    assert (running(world), reason(world, "report")) == (["prepare"], "AwaitingDependency")


def element(name, array, **settings):
    return build.wrapper(name, build.pod(name), labels={ARRAY: array}, **settings)


def test_an_element_does_not_hide_the_array_that_has_its_name(world):
    submit_array(world, range(1), limit=1)
    submit(world, "report", after="s")
    world.server.create(element("s", "other"))
    world.wait(2)

    succeed(world, "s")
    assert running(world) == ["s-0"]

    succeed(world, "s-0")
    assert running(world) == ["report"]


@pytest.mark.parametrize("order", [("s", "s-0"), ("s-0", "s")], ids=" then ".join)
def test_a_name_that_an_array_and_a_single_wrapper_share_stands_for_both(world, order):
    submit_array(world, range(1), limit=1)
    submit(world, "s")
    submit(world, "report", after="s")

    succeed(world, order[0])
    assert running(world) == [order[1]]

    succeed(world, order[1])
    assert running(world) == ["report"]
