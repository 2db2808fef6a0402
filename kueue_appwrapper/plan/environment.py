"""What every pod can read about its AppWrapper, and how its last words are kept."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.containers import LOGS_ON_ERROR
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, maps_at, text_at


def add_environment(
    template: Manifest, wrapper: AppWrapper, outlasts_attempts: bool, unfollowed: bool
) -> None:
    """Add the AppWrapper's variables to `template`, in place.

    The containers of a template that `outlasts_attempts` cannot be edited, but its annotations can.
    """
    attempts = wrapper.status.attempts
    number = str(attempts[-1].number if attempts else 1)
    previous_end = (attempts[-2].reason if attempts[1:] else None) or ""
    annotations = ensure_map(template, "metadata", "annotations")
    annotations[keys.POD_ATTEMPT] = number
    variables: dict[str, Manifest] = {
        "APPWRAPPER_NAME": {"value": wrapper.name},
        "APPWRAPPER_ATTEMPT": {"value": number},
        "APPWRAPPER_PREVIOUS_END": {"value": previous_end},
    }
    if outlasts_attempts:
        annotations[keys.POD_PREVIOUS_END] = previous_end
        variables["APPWRAPPER_ATTEMPT"] = from_annotation(keys.POD_ATTEMPT)
        variables["APPWRAPPER_PREVIOUS_END"] = from_annotation(keys.POD_PREVIOUS_END)
    if unfollowed:
        # Our webhook for second Workloads matches on this, since Kueue copies only a pod's spec.
        variables["APPWRAPPER_HAS_QUOTA"] = {"value": "true"}
    if (index := known.ARRAY_INDEX.read(wrapper.metadata.annotations)) is not None:
        variables["APPWRAPPER_ARRAY_INDEX"] = {"value": str(index)}
    if wrapper.array:
        ensure_map(template, "metadata", "labels")[keys.ARRAY_LABEL] = wrapper.array
    for part in ("initContainers", "containers"):
        for container in maps_at(template, "spec", part):
            own = maps_at(container, "env")
            taken = [variable.get("name") for variable in own]
            # Ours come first, so that the user's variables can refer to them.
            ours = (
                {"name": name} | value for name, value in variables.items() if name not in taken
            )
            container["env"] = [*ours, *own]
            if not container.get("terminationMessagePolicy"):
                container["terminationMessagePolicy"] = LOGS_ON_ERROR


def wrapper_named_by(pod: Manifest) -> str:
    """Return the AppWrapper that a pod's variables name. They last where a CRD prunes labels."""
    variables = (v for each in maps_at(pod, "spec", "containers") for v in maps_at(each, "env"))
    return next((text_at(v, "value") for v in variables if v.get("name") == "APPWRAPPER_NAME"), "")


def from_annotation(key: str) -> Manifest:
    return {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}}
