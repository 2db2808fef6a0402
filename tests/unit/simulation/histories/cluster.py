"""The steps that pods, nodes and Kueue take."""

from tests.faults.checker.objects import controller, holds, name_of, reserved, uid_of
from tests.unit.simulation import controllers
from tests.unit.simulation.controllers import add_node, end_pod, live_node, stager_controller
from tests.unit.simulation.histories.manifests import TERMINAL_CODE
from tests.unit.simulation.histories.scene import NothingToDoError


def pod_succeeds(scene):
    end_pod(scene.server, scene.pick(scene.running_pods()), 0)


def all_pods_succeed(scene):
    if not scene.running_pods():
        raise NothingToDoError
    for pod in scene.running_pods():
        end_pod(scene.server, pod, 0)


def pod_fails(scene):
    end_pod(scene.server, scene.pick(scene.running_pods()), scene.pick((1, 1, TERMINAL_CODE)))


def stage_ends(scene):
    """The operator sees the gap between two stages, because their controller is slow."""
    stager = scene.pick(scene.server.all("Stager"))
    for pod in scene.running_pods():
        if controller(pod).get("uid") == uid_of(stager):
            end_pod(scene.server, pod, 0)
    scene.world.stalled = frozenset({stager_controller})
    scene.world.run_to_rest()
    scene.world.stalled = frozenset()


def _pod_to_drain(scene):
    running = scene.running_pods()
    return scene.pick(pod for pod in scene.intact("Pod") if pod in running)


def drain(scene):
    controllers.drain(scene.server, _pod_to_drain(scene))


def drain_follows_an_end(scene):
    """A drain also evicts a pod that has just ended by itself."""
    pod = _pod_to_drain(scene)
    end_pod(scene.server, pod, scene.pick((0, 0, 1, TERMINAL_CODE)))
    controllers.drain(scene.server, scene.server.get("Pod", name_of(pod)))


def node_dies(scene):
    server = scene.server
    if not scene.running_pods():
        raise NothingToDoError
    if scene.pick(("deleted", "silent")) == "deleted":
        server.delete(live_node(server))
    else:
        server.set_conditions(live_node(server), ("Ready", "Unknown", "Silent"))
    add_node(server)


def preempt(scene):
    victims = (w for w in scene.server.all("Workload") if reserved(w) and not holds(w, "Evicted"))
    scene.server.set_conditions(scene.pick(victims), ("Evicted", True, "Preempted"))


def add_admission_check(scene):
    if scene.server.all("AdmissionCheck"):
        raise NothingToDoError
    metadata = {"name": "check", "namespace": ""}
    scene.server.create({"kind": "AdmissionCheck", "metadata": metadata, "spec": {}})


def controllers_stall(scene):
    by_name = {each.__name__: each for each in scene.world.controllers}
    scene.world.stalled = frozenset(by_name[scene.pick(by_name)] for _ in range(2))


def nodes_are_full(scene):
    """New pods stay Pending, though not for the whole warm-up."""
    scene.world.wait(70, stalled={controllers.scheduler})
    scene.world.stalled = frozenset()


def time_passes(scene):
    scene.world.wait(scene.pick((0.3, 2, 2, 8, 40, 100, 400)))


STEPS = (
    *(pod_succeeds, all_pods_succeed, pod_fails, stage_ends, drain, drain, node_dies),
    *(preempt, preempt, add_admission_check, controllers_stall, nodes_are_full),
)
