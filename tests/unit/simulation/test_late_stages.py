"""A silent custom kind that goes on after its success, under the checker's rules."""

from contextlib import closing

import pytest

from tests import builders as build
from tests.faults.checker import phase
from tests.faults.checker.objects import stage_wait
from tests.unit.simulation.controllers import end_pod
from tests.unit.simulation.world import World


def end_pods(world):
    for pod in world.server.all("Pod"):
        if phase(pod) == "Running":
            end_pod(world.server, pod, 0)
    world.heal()
    world.checker.check_at_rest()
    return world.server.find("AppWrapper", "a")


@pytest.mark.parametrize("mode", ["external", "builtin"])
@pytest.mark.parametrize("crashes", [False, True], ids=["calm", "crashing"])
def test_it_runs_again_under_quota_and_a_finished_batch_does_not(mode, crashes):
    with closing(World(mode=mode, crashes_after_each_write=crashes)) as world:
        parts = (
            build.stager("s", size=1, stages=2),
            build.job("batch", parallelism=1, completions=2),
        )
        world.server.create(build.wrapper("a", *parts))
        world.heal()
        end_pods(world)
        assert phase(end_pods(world)) == "Succeeded"

        world.server.delete(max(world.server.all("Pod"), key=lambda p: p["metadata"]["name"]))
        world.heal()

        end_pods(world)
        world.skip(stage_wait(end_pods(world)))
        attempts = end_pods(world)["status"]["attempts"]
        assert [attempt["reason"] for attempt in attempts] == ["LateStage", "Succeeded"]
        world.check()
