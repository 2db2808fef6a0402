"""The controller of Stager, a custom kind. It is simulated, in the histories and the chaos runs."""

from kueue_appwrapper.k8s.manifest import controller_reference, ref_of
from tests.faults.checker import controller, deleting, name_of, phase


def missing_pods(stager, pods):
    """The pods to create now. A stage begins once all pods of the one before have succeeded.

    A pod that is deleted is created again if its stage is the current one.
    """
    spec, uid = stager["spec"], stager["metadata"]["uid"]
    own = {name_of(pod): pod for pod in pods if controller(pod).get("uid") == uid}
    for stage in range(0 if deleting(stager) else spec["stages"]):
        names = [
            f"{name_of(stager)}-{uid[-5:].strip('-')}-{stage}-{i}" for i in range(spec["size"])
        ]
        later = any(int(name.split("-")[-2]) > stage for name in own)
        if not later and not all(phase(own.get(name, {})) == "Succeeded" for name in names):
            return [_pod(stager, name) for name in names if name not in own]
    return []


def has_succeeded(stager, pods):
    """Whether its status should now say Succeeded. Until then it has none, as some kinds do not."""
    spec, uid = stager["spec"], stager["metadata"]["uid"]
    own = (pod for pod in pods if controller(pod).get("uid") == uid)
    last = [pod for pod in own if int(name_of(pod).split("-")[-2]) == spec["stages"] - 1]
    done = sum(phase(pod) == "Succeeded" and not deleting(pod) for pod in last)
    return done == spec["size"] and not (deleting(stager) or phase(stager))


def _pod(stager, name):
    template = stager["spec"]["worker"]
    owners = [controller_reference(ref_of(stager))]
    metadata = template["metadata"] | {"name": name, "ownerReferences": owners}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
