"""Arrays and dependencies, with the real controller."""

import random
from contextlib import closing

import pytest

from tests import builders as build
from tests.e2e.harness import condition
from tests.faults.checker import ARRAY, name_of, phase
from tests.unit.simulation.controllers import end_pod
from tests.unit.simulation.link import ANSWER_LOST
from tests.unit.simulation.world import World


@pytest.fixture(params=["external", "builtin"])
def world(request):
    with closing(World(mode=request.param)) as made:
        yield made
        made.check()


def submit(world, name, **settings):
    world.server.create(build.wrapper(name, build.pod(name), **settings))
    world.wait(2)


def submit_array(world, indexes, limit, **more):
    for index in indexes:
        name, size = f"s-{index}", len(indexes)
        settings = {"arrayIndex": index, "arraySize": size, "arrayLimit": limit} | more
        world.server.create(build.wrapper(name, build.pod(name), labels={ARRAY: "s"}, **settings))
    world.wait(2)


def annotate(world, name, **values):
    changes = {build.A + key: value for key, value in values.items()}
    world.server.change(world.server.get("AppWrapper", name), metadata={"annotations": changes})


def succeed(world, name):
    end_pod(world.server, world.server.get("Pod", name), 0)
    world.wait(2)


def running(world):
    return sorted(name_of(w) for w in world.server.all("AppWrapper") if phase(w) == "Running")


def reason(world, name):
    return condition(world.server.get("AppWrapper", name), "QuotaReserved")["reason"]


def set_active(world, name, active):
    workloads = world.server.all("Workload")
    (workload,) = (w for w in workloads if name_of(w).startswith(f"appwrapper-{name}-"))
    world.server.change(workload, spec={"active": active})
    world.wait(2)


def test_a_rerun_waits_for_its_dependency_again(world):
    submit(world, "prepare")
    submit(world, "report", after="prepare")
    succeed(world, "prepare")
    succeed(world, "report")

    annotate(world, "prepare", rerun="1")
    annotate(world, "report", rerun="1")
    world.wait(5)
    assert (running(world), reason(world, "report")) == (["prepare"], "AwaitingDependency")

    succeed(world, "prepare")
    assert running(world) == ["report"]


def test_a_rerun_counts_a_deleted_dependency_as_met_and_waits_for_an_added_one(world):
    submit(world, "prepare")
    submit(world, "report", after="prepare")
    succeed(world, "prepare")
    succeed(world, "report")
    world.server.delete(world.server.get("AppWrapper", "prepare"))
    submit(world, "other")

    annotate(world, "report", rerun="1", after="prepare,other")
    world.wait(5)
    assert running(world) == ["other"]

    succeed(world, "other")
    assert running(world) == ["report"]


def test_the_lowest_indexes_go_first_after_a_dependency(world):
    submit(world, "prepare")
    submit_array(world, range(9, -1, -1), limit=2, after="prepare")

    succeed(world, "prepare")

    assert running(world) == ["s-0", "s-1"]


def test_a_deactivated_element_gives_up_its_slot_and_then_waits_for_one(world):
    submit_array(world, range(3), limit=1)

    set_active(world, "s-0", False)
    assert running(world) == ["s-1"]

    set_active(world, "s-0", True)
    assert (running(world), reason(world, "s-0")) == (["s-1"], "ArrayLimit")

    succeed(world, "s-1")
    assert running(world) == ["s-0"]


def test_the_next_element_starts_although_the_first_has_lost_its_limit(world):
    submit_array(world, range(3), limit=1)
    annotate(world, "s-0", arrayLimit=None)

    succeed(world, "s-0")

    assert running(world) == ["s-1"]


def test_a_limit_that_is_raised_on_the_unended_elements_fills_each_freed_slot(world):
    submit_array(world, range(5), limit=1)
    succeed(world, "s-0")
    for index in range(1, 5):
        annotate(world, f"s-{index}", arrayLimit="2")
    world.wait(2)

    succeed(world, "s-1")

    assert running(world) == ["s-2", "s-3"]


def test_a_slot_that_an_earlier_release_stored_counts_for_nothing(world):
    submit_array(world, range(3), limit=1)
    world.kill_operator()
    for name in ("s-0", "s-2"):
        world.server.change(world.server.get("AppWrapper", name), status={"hasArraySlot": True})
    world.heal()
    assert running(world) == ["s-0"]

    succeed(world, "s-0")
    assert running(world) == ["s-1"]


@pytest.mark.parametrize("crashes", [False, True], ids=["stale", "crashing"])
def test_the_limit_holds_while_elements_are_held_and_answers_are_lost(world, crashes):
    world.crashes_after_each_write, chance = crashes, random.Random(0)
    submit_array(world, range(4), limit=2, hold="true")
    world.link.lagging = frozenset({"Workload"})

    for _ in range(40):
        world.link.faults = chance.choices((None, ANSWER_LOST), k=4)
        annotate(world, f"s-{chance.randrange(4)}", hold=chance.choice(("true", None)))
        world.run(chance.randrange(30))
    for index in range(4):
        annotate(world, f"s-{index}", hold=None)
    world.heal()

    assert len(running(world)) == 2
