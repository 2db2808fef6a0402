"""Kueue's own AppWrapper integration, simulated, for `builtin` mode.

It follows the order of Kueue's job reconciler, and yields the one write that it would make next.
"""

from functools import partial

from kueue_appwrapper.k8s.manifest import controller_reference, ref_of
from tests.builders import K
from tests.faults.checker import controller, deleting, holds, name_of, phase
from tests.unit.simulation.apiserver import finalizers

IN_USE = K + "resource-in-use"
PREBUILT_LABEL = K + "prebuilt-workload-name"


def integration(server):
    """Kueue finds a Workload by its owner's name, so it can take one that a namesake has left."""
    owned = {name_of(wrapper): [] for wrapper in server.all("AppWrapper")}
    for workload in server.all("Workload"):
        if owner := controller(workload):
            owned.setdefault(owner["name"], []).append(workload)
    for name, workloads in owned.items():
        wrapper = server.find("AppWrapper", name)
        if wrapper is None or deleting(wrapper):
            yield from filter(None, (_let_go(server, workload) for workload in workloads))
        elif prebuilt := wrapper["metadata"]["labels"].get(PREBUILT_LABEL):
            yield from filter(None, [_with_prebuilt(server, wrapper, prebuilt)])
        else:
            yield from filter(None, [_with_its_own(server, wrapper, workloads)])


def _with_prebuilt(server, wrapper, name):
    workload, uid = server.find("Workload", name), wrapper["metadata"]["uid"]
    if workload is None or controller(workload).get("uid", uid) != uid:
        return None if _has_finished(wrapper) else _stop(server, wrapper)
    if not controller(workload):
        return partial(server.change, workload, metadata=_ownership(wrapper))
    if not (_matches(wrapper, workload) or holds(workload, "Finished")):
        return partial(server.set_conditions, workload, ("Finished", True, "OutOfSync"))
    return _follow(server, wrapper, workload)


def _with_its_own(server, wrapper, workloads):
    match = next((workload for workload in workloads if _matches(wrapper, workload)), None)
    others = [workload for workload in workloads if workload is not match]
    if not (match or _has_finished(wrapper) or _is_suspended(wrapper)):
        return _stop(server, wrapper)
    reusable = not match and others and _is_suspended(wrapper)
    outdated = others.pop(0) if reusable and not holds(others[0], "QuotaReserved") else None
    for workload in others:
        if IN_USE in finalizers(workload) or not deleting(workload):
            return _let_go(server, workload) or partial(server.delete, workload)
    if match:
        return _follow(server, wrapper, match)
    if not server.webhook.is_up:
        return None
    if outdated:
        return partial(server.change, outdated, spec={"podSets": _pod_sets(wrapper)})
    new = _workload_for(wrapper)
    blocked = _has_finished(wrapper) or _is_active(wrapper) or server.find("Workload", name_of(new))
    return None if blocked else partial(server.create, new)


def _follow(server, wrapper, workload):
    if holds(workload, "Finished"):
        return _let_go(server, workload)
    if deleting(workload):
        return _stop(server, wrapper) or _let_go(server, workload)
    if _has_finished(wrapper):
        return partial(server.set_conditions, workload, ("Finished", True, phase(wrapper)))
    if holds(workload, "Evicted"):
        return _stop(server, wrapper) or _release(server, wrapper, workload)
    if holds(workload, "Admitted"):
        return _start(server, wrapper, workload)
    return _stop(server, wrapper)


def _is_suspended(wrapper):
    return wrapper["spec"].get("suspend", False)


def _is_active(wrapper):
    return holds(wrapper, "QuotaReserved")


def _has_finished(wrapper):
    failed = phase(wrapper) == "Failed" and not holds(wrapper, "ResourcesDeployed")
    return failed or phase(wrapper) == "Succeeded"


def _start(server, wrapper, workload):
    if not _is_suspended(wrapper):
        return None
    infos = (
        {"labels": {K + "podset": each["name"]}, "annotations": {K + "workload": name_of(workload)}}
        for each in workload["spec"]["podSets"]
    )
    components = [
        component | ({"podSetInfos": [next(infos) for _ in declared]} if declared else {})
        for component, declared in _declarations(wrapper)
    ]
    return partial(server.change, wrapper, spec={"suspend": None, "components": components})


def _stop(server, wrapper):
    if _is_suspended(wrapper):
        return None
    components = [
        {key: value for key, value in component.items() if key != "podSetInfos"}
        for component in wrapper["spec"]["components"]
    ]
    return partial(server.change, wrapper, spec={"suspend": True, "components": components})


def _release(server, wrapper, workload):
    """This leaves `reclaimablePods` as it is."""
    if _is_active(wrapper) or not holds(workload, "QuotaReserved"):
        return None
    changes = ("QuotaReserved", False, "Pending"), ("Admitted", False, "NoReservation")
    return partial(server.set_conditions, workload, *changes, admission=None)


def _let_go(server, workload):
    held = IN_USE in finalizers(workload)
    return partial(server.drop_finalizer, workload, IN_USE) if held else None


def _ownership(wrapper):
    labels = {K + "job-uid": wrapper["metadata"]["uid"]}
    return {"ownerReferences": [controller_reference(ref_of(wrapper))], "labels": labels}


def _workload_for(wrapper):
    name = f"appwrapper-{name_of(wrapper)}-{wrapper['metadata']['uid']}"
    queue = wrapper["metadata"]["labels"][K + "queue-name"]
    return {
        "apiVersion": K + "v1beta2",
        "kind": "Workload",
        "metadata": {"name": name, "finalizers": [IN_USE]} | _ownership(wrapper),
        "spec": {"queueName": queue, "active": True, "podSets": _pod_sets(wrapper)},
    }


def _matches(wrapper, workload):
    def compared(pod_sets):
        return [(each["count"], each["template"]["spec"]["containers"]) for each in pod_sets]

    return compared(_pod_sets(wrapper)) == compared(workload["spec"]["podSets"])


def _pod_sets(wrapper):
    pod_sets = []
    for component, declared in _declarations(wrapper):
        for each in declared:
            template = component
            for key in each["path"].split("."):
                template = template[key]
            pod_set = {
                "name": f"{name_of(wrapper)}-{len(pod_sets)}",
                "count": each.get("replicas", 1),
                "template": {"spec": {"containers": template["spec"]["containers"]}},
            }
            pod_sets.append(pod_set)
    return pod_sets


def _declarations(wrapper):
    """Each component with its pod sets: those in the status, or else Kueue's own inference."""
    components = wrapper["spec"]["components"]
    entries = wrapper.get("status", {}).get("componentStatus") or ()
    if len(entries) == len(components):
        return [(c, e.get("podSets") or []) for c, e in zip(components, entries, strict=True)]
    exact = PREBUILT_LABEL in wrapper["metadata"]["labels"]
    return [(c, c.get("podSets") or _inferred(c["template"], exact)) for c in components]


def _inferred(manifest, exact):
    """Unless `exact`, this ignores `completions`, to stand for the kinds that Kueue miscounts."""
    if manifest["kind"] == "Job":
        at_once = manifest["spec"].get("parallelism", 1)
        replicas = min(at_once, manifest["spec"].get("completions", at_once)) if exact else at_once
        return [{"path": "template.spec.template", "replicas": replicas}]
    return [{"path": "template"}] if manifest["kind"] == "Pod" else []
