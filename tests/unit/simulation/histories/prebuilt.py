"""The person who makes prebuilt Workloads, and deletes those that nobody adopts."""

from tests import builders as build
from tests.faults.checker.objects import (
    ENDED,
    controller,
    deleting,
    labels_of,
    phase,
    setting,
    uid_of,
)
from tests.unit.simulation.apiserver import finalizers
from tests.unit.simulation.integration import PREBUILT_LABEL


def provide_workloads(server):
    delete_unused_workloads(server)
    for wrapper in _unfinished(server):
        name = labels_of(wrapper).get(PREBUILT_LABEL)
        if name and not server.find("Workload", name):
            workload = build.prebuilt_workload(name, wrapper)
            workload["metadata"]["annotations"] = {"made-for": uid_of(wrapper)}
            server.create(workload)


def delete_unused_workloads(server):
    """The operator leaves one alone whose AppWrapper was deleted before it could mark it."""
    wanted = {None, *map(uid_of, _unfinished(server))}
    for workload in server.all("Workload"):
        in_use = controller(workload) or finalizers(workload) or setting(workload, "ownerName")
        if not in_use and workload["metadata"].get("annotations", {}).get("made-for") not in wanted:
            server.delete(workload)


def _unfinished(server):
    return [w for w in server.all("AppWrapper") if not (phase(w) in ENDED or deleting(w))]
