"""A batch whose Job has counted drained pods during an outage, under the checker's rules."""

from contextlib import closing

import pytest

from tests import builders as build
from tests.faults.checker import deleting, phase, uid_of
from tests.unit.simulation.controllers import drain, end_pod
from tests.unit.simulation.world import World


def running(world):
    return [pod for pod in world.server.all("Pod") if phase(pod) == "Running" and not deleting(pod)]


def hold(world, value):
    wrapper = world.server.find("AppWrapper", "a")
    world.server.change(wrapper, metadata={"annotations": build.ours(hold=value)})
    world.heal()


@pytest.mark.parametrize("held", [False, True], ids=["left alone", "held meanwhile"])
@pytest.mark.parametrize("completion", ["Indexed", "NonIndexed"])
def test_its_other_pods_run_on_and_only_the_stopped_work_is_redone(completion, held):
    with closing(World(crashes_after_each_write=True)) as world:
        batch = build.job(parallelism=2, completions=5, completionMode=completion)
        world.server.create(
            build.wrapper("a", batch, reclaim="true", retryPausePeriodDuration="0s")
        )
        world.heal()
        for _ in range(2):
            victim, other = running(world)
            world.kill_operator()
            drain(world.server, victim)
            end_pod(world.server, victim, 0)
            world.wait(5)
            world.heal()
            assert uid_of(other) in map(uid_of, running(world))
            assert uid_of(victim) not in map(uid_of, world.server.all("Pod"))
        for value in ("true", "false") if held else ():
            hold(world, value)

        for _ in range(5):
            end_pod(world.server, running(world)[0], 0)
            world.heal()
            world.checker.check_at_rest()

        assert phase(world.server.find("AppWrapper", "a")) == "Succeeded"
        world.check()
