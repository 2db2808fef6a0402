"""The steps that harm the operator, or its link to the API server."""

from tests.unit.simulation.link import CHANGING, FAULTS

_METHODS = ("GET", "POST", "PATCH", "DELETE")


def crash(scene):
    scene.world.kill_operator()


def outage(scene):
    scene.world.kill_operator()
    scene.outage = scene.pick((2, 3, 5))


def watches_lag(scene):
    kinds = [resource.kind for resource in CHANGING]
    scene.world.link.lagging = frozenset(scene.pick(kinds) for _ in range(2))


def watches_expire(scene):
    scene.world.link.expire_watches()
    scene.world.loop.run_until_idle()


def requests_fail(scene):
    scene.world.link.faults = [scene.pick((None, None, *FAULTS)) for _ in range(6)]


def lose_rights(scene):
    kind, methods = scene.pick(("Service", "Job", "Stager")), scene.pick((("DELETE",), _METHODS))
    scene.world.link.forbidden = frozenset((method, kind) for method in methods)


def reconfigure_kueue(scene):
    scene.world.set_mode_mismatch(scene.pick((True, False)))


STEPS = (
    *(crash, outage, outage, watches_lag, watches_lag, watches_lag, watches_expire),
    *(requests_fail, requests_fail, lose_rights, reconfigure_kueue),
)
