"""The steps that people take."""

from tests.builders import WRAPPER_LABEL, A
from tests.faults.checker.objects import (
    ARRAY,
    ENDED,
    is_elastic,
    labels_of,
    name_of,
    phase,
    setting,
    status_of,
)
from tests.unit.simulation.histories import manifests
from tests.unit.simulation.histories.prebuilt import provide_workloads
from tests.unit.simulation.histories.scene import NothingToDoError

_LABEL_EDITS = ({WRAPPER_LABEL: None}, {WRAPPER_LABEL: "b"}, {A + "pod-index": None})


def submit(scene):
    """The first free name is taken, so a name is often used again."""
    name = scene.pick([n for n in manifests.NAMES if not scene.server.find("AppWrapper", n)][:1])
    scene.delete_abandoned_services()
    scene.server.create(manifests.wrapper(scene.random, name, scene.recipe))
    provide_workloads(scene.server)


def submit_follower(scene):
    names = [name for name in manifests.NAMES[1:] if not scene.server.find("AppWrapper", name)]
    dependency = scene.pick(["a", *[manifests.SWEEP] * bool(_elements(scene))])
    follower = manifests.follower(scene.random, scene.pick(names), dependency)
    scene.delete_abandoned_services()
    scene.server.create(follower)


def submit_array(scene):
    if _elements(scene):
        raise NothingToDoError
    for element in manifests.array(scene.random):
        scene.server.create(element)


def submit_again(scene):
    """Apply the manifest of one that is gone, such as an element of an array."""
    first = {name_of(w): w for change, w in scene.server.log("AppWrapper") if change == "ADDED"}
    sizes = {setting(element, "arraySize") for element in _elements(scene)} | {""}
    gone = (w for name, w in first.items() if not scene.server.find("AppWrapper", name))
    again = scene.pick(w for w in gone if setting(w, "arraySize") in sizes)
    scene.delete_abandoned_services()
    scene.server.create(again)
    provide_workloads(scene.server)


def edit_limit(scene):
    elements = _elements(scene)
    unended, one = [e for e in elements if phase(e) not in ENDED], [scene.pick(elements)]
    edited = {"all": elements, "those that have not ended": unended, "only that": one}
    limit = scene.pick((None, 1, 2, 3))
    for element in edited[scene.pick(edited)]:
        scene.annotate(element, arrayLimit=limit)


def rerun(scene):
    """Rerun one, or all that have ended, in the order of their dependencies."""
    ended = sorted((w for w in scene.intact("AppWrapper") if phase(w) in ENDED), key=_depth)
    one = scene.pick(ended + [w for w in scene.intact("AppWrapper") if phase(w) == "Suspended"][:1])
    for wrapper in (
        ended if scene.pick(("only that", "all that have ended")) != "only that" else [one]
    ):
        scene.annotate(wrapper, rerun=status_of(wrapper, "rerun") + 1)


def toggle_hold(scene):
    wrapper = scene.pick(scene.server.all("AppWrapper"))
    scene.annotate(wrapper, hold=None if setting(wrapper, "hold") else "true")


def toggle_active(scene):
    workload = scene.pick(scene.workloads_not_held_back())
    scene.server.change(workload, spec={"active": not workload["spec"].get("active", True)})


def cancel(scene):
    propagation = scene.pick(("Background", "Background", "Foreground", "Orphan"))
    scene.server.delete(scene.pick(scene.intact("AppWrapper")), propagation)


def clean_up(scene):
    scene.server.delete(scene.pick(w for w in scene.intact("AppWrapper") if phase(w) in ENDED))


def delete_workload(scene):
    scene.server.delete(scene.pick(scene.intact("Workload")))


def delete_pod(scene):
    scene.server.delete(scene.pick(scene.intact("Pod")))


def delete_component(scene):
    scene.server.delete(scene.pick(scene.intact("Job", "PodTemplate", "Stager", "PodGroup")))


def delete_new_component(scene):
    """It is deleted as soon as it exists, before the operator can have recorded that."""
    server, kinds = scene.server, ("Job", "PodTemplate", "Stager", "Pod")
    known = {obj["metadata"]["uid"] for obj in server.all(*kinds)}
    while scene.world.run(1):
        if new := [obj for obj in server.all(*kinds) if obj["metadata"]["uid"] not in known]:
            server.delete(scene.pick(new))
            return


def orphan_pods(scene):
    scene.server.delete(scene.pick(scene.intact("Job", "Stager")), "Orphan")


def edit_labels(scene):
    labels = scene.pick(_LABEL_EDITS)
    scene.server.change(scene.pick(scene.running_pods()), metadata={"labels": labels})


def resize(scene):
    job = scene.pick(scene.intact("Job"))
    spec = {"parallelism": job["spec"]["parallelism"] + 1}
    # Kubernetes lets only an indexed Job's completions change, and only with its parallelism.
    if job["spec"].get("completionMode") == "Indexed":
        size = max(job["spec"]["completions"], spec["parallelism"])
        spec = {"parallelism": size, "completions": size}
    elif job["spec"].get("completions", spec["parallelism"]) < spec["parallelism"]:
        raise NothingToDoError
    scene.server.change(job, spec=spec)


def scale(scene):
    """The largest size never fits the queue."""
    job = scene.pick(filter(is_elastic, scene.intact("Job")))
    scene.server.change(job, spec={"parallelism": scene.pick((1, 1, 2, 3, 5, 12, 12))})


def _elements(scene):
    return [wrapper for wrapper in scene.server.all("AppWrapper") if ARRAY in labels_of(wrapper)]


def _depth(wrapper):
    return ("a", manifests.SWEEP, "b", "c").index(name_of(wrapper).partition("-")[0])


STEPS = (
    *(submit, submit_follower, submit_array, submit_again, edit_limit, rerun, rerun),
    *(toggle_hold, toggle_active, cancel, clean_up, delete_workload, delete_pod, delete_component),
    *(delete_new_component, orphan_pods, edit_labels, resize),
)
