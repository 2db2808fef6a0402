"""A chaos run on a MultiKueue manager. The kills hit the manager and each worker in turn."""

from collections import Counter, defaultdict
from itertools import cycle

from tests.builders import WRAPPER_LABEL, claim, component
from tests.e2e.harness import Tenant
from tests.faults import mix
from tests.faults.bystanders import Bystanders, let_the_manager_wrap_stagers
from tests.faults.chaos import PRIORITIES, Chaos
from tests.faults.checker import ENDED, phase
from tests.faults.witness import Witness


class FleetChaos(Chaos):
    def __init__(self, manager, endpoints, seed, *, quota, in_flight):
        """`endpoints` are the witnesses' API servers, with the manager's first."""
        super().__init__(manager, endpoints[0], seed, quota=quota, in_flight=in_flight)
        checks = {"admissionChecksStrategy": {"admissionChecks": [{"name": "workers"}]}}
        self.tenant.patch("clusterqueues", self.tenant.name, {"spec": checks})
        for worker in manager.workers:
            tenant = Tenant(worker.client, self.tenant.name)
            mix.prepare(tenant, quota * 2 // 3)
            let_the_manager_wrap_stagers(tenant)
            for value in PRIORITIES:
                tenant.priority_class(value)
        self.workers = [Witness(endpoint, self.tenant.name) for endpoint in endpoints[1:]]
        self._bystanders += map(Bystanders, self.workers)
        self._witnesses += self.workers
        self._turns = defaultdict(lambda: cycle((*manager.workers, manager)))

    def _mix(self):
        return mix.Mix(self._rng, self._priorities, own_workloads=False, make_claim=_scratch)

    def _victim(self, kill):
        return next(self._turns[kill])

    def _tamper(self, name, how, client):
        for worker in self.workers:
            super()._tamper(name, how, worker.client)


def _scratch(name):
    """A manager refuses a volume claim that should be kept, as it would go with the copy."""
    return component(claim(name), retain="false")


def ran_twice_at_once(histories):
    """The AppWrappers that had unfinished pods on two workers, given each worker's pod changes."""
    changes = [(change, side) for side, history in enumerate(histories) for change in history]
    alive, owners, found = defaultdict(dict), {}, Counter()
    for change, side in sorted(changes, key=lambda each: each[0].seen_at):
        metadata = change.object["metadata"]
        owner = owners.setdefault(metadata["uid"], metadata["labels"].get(WRAPPER_LABEL))
        alive[owner][metadata["uid"]] = side
        if change.type == "DELETED" or phase(change.object) in ENDED:
            del alive[owner][metadata["uid"]]
        found[owner] += len(set(alive[owner].values())) > 1
    return set(+found)
