"""How a history comes to rest, and how it ends."""

from tests.e2e.harness import condition
from tests.faults.checker.objects import (
    ARRAY,
    ENDED,
    identity,
    labels_of,
    name_of,
    phase,
    setting,
    stage_wait,
)
from tests.unit.simulation.controllers import end_pod
from tests.unit.simulation.histories.manifests import RELATIONS, SWEEP
from tests.unit.simulation.histories.prebuilt import delete_unused_workloads, provide_workloads
from tests.unit.simulation.link import CHANGING
from tests.unit.simulation.retention import traces

_MAX_ROUNDS = 60


def all_is_calm(scene):
    world, server = scene.world, scene.server
    scene.outage = 0
    world.heal()
    if scene.delete_abandoned_services():
        world.heal()
    delete_unused_workloads(server)
    world.run_to_rest()
    world.checker.check_at_rest()
    world.check()


def finish_everything(scene):
    """Whatever came before, an AppWrapper whose pods keep ending must succeed or fail."""
    world, server, code = scene.world, scene.server, scene.pick((0, 1))
    for wrapper in server.all("AppWrapper"):
        scene.annotate(wrapper, hold=None)
    for _ in range(_MAX_ROUNDS):
        all_is_calm(scene)
        if not (unended := [w for w in server.all("AppWrapper") if phase(w) not in ENDED]):
            world.crashes_after_each_write = scene.recipe.crashes_after_each_write
            return
        # These rounds repeat each other, and would take most of the time.
        world.crashes_after_each_write = False
        if seconds := max(stage_wait(each, unended) for each in unended):
            world.skip(seconds)
        provide_workloads(server)
        _delete_those_that_wait_in_vain(server)
        for workload in scene.workloads_not_held_back():
            server.change(workload, spec={"active": True})
        for pod in scene.running_pods():
            end_pod(server, pod, code)
    raise AssertionError(f"no verdict: {[wrapper['status'] for wrapper in unended]}")


def _delete_those_that_wait_in_vain(server):
    """What they name was never submitted, or has been deleted."""
    wrappers = server.all("AppWrapper")
    sizes = [int(setting(w, "arraySize")) for w in wrappers if ARRAY in labels_of(w)]
    there = {"", *map(name_of, wrappers), *[SWEEP] * (len(sizes) in sizes)}
    for wrapper in wrappers:
        waits = condition(wrapper, "QuotaReserved").get("reason") == "AwaitingDependency"
        if waits and not {setting(wrapper, key) for key in RELATIONS} <= there:
            server.delete(wrapper)


def delete_everything(scene):
    server = scene.server
    for wrapper in server.all("AppWrapper"):
        server.delete(wrapper)
    scene.world.heal()
    delete_unused_workloads(server)
    all_is_calm(scene)
    left = server.all(*(resource.kind for resource in CHANGING))
    assert not left, f"leftovers: {list(map(identity, left))}"
    kept = traces(scene.world.controller, server)
    assert not kept, f"memory: {kept}"
