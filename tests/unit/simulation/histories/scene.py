"""What a step of a history works with."""

from tests.builders import A
from tests.faults.checker.objects import controller, deleting, identity, phase, setting, uid_of
from tests.unit.simulation.controllers import reachable_pods


class NothingToDoError(Exception):
    """A step has nothing to act on, and is left out."""


class Scene:
    def __init__(self, world, recipe):
        self.world, self.server, self.recipe = world, world.server, recipe
        self.random = None
        """Each step has its own, so that leaving a step out changes no other's choices."""
        self.outage = 0
        """For how many more steps the operator stays down."""
        self.choices = []
        """What the current step has picked, for the story of a failure."""

    def pick(self, candidates):
        if not (candidates := list(candidates)):
            raise NothingToDoError
        chosen = self.random.choice(candidates)
        is_an_object = isinstance(chosen, dict) and "kind" in chosen
        self.choices.append(identity(chosen) if is_an_object else str(chosen))
        return chosen

    def intact(self, *kinds):
        return [obj for obj in self.server.all(*kinds) if not deleting(obj)]

    def running_pods(self):
        return [pod for pod in reachable_pods(self.server) if phase(pod) == "Running"]

    def delete_abandoned_services(self):
        """After an orphaning delete, only a person removes a Service that the operator may not."""
        refused = self.world.link.refused_deletions
        left = [s for s in self.server.all("Service") if uid_of(s) in refused and not controller(s)]
        for service in left:
            self.server.delete(service)
        return left

    def annotate(self, wrapper, **values):
        changes = {A + key: value and str(value) for key, value in values.items()}
        self.server.change(wrapper, metadata={"annotations": changes})

    def workloads_not_held_back(self):
        """To activate by hand a Workload that is parked to wait for others overrules the order."""

        def waits_for_others(workload):
            wrapper = self.server.find("AppWrapper", controller(workload).get("name"))
            keys = ("after", "afterAny", "arraySize")
            related = not wrapper or any(setting(wrapper, key) for key in keys)
            return related and setting(workload, "parked", None) is not None

        return [w for w in self.server.all("Workload") if not waits_for_others(w)]
