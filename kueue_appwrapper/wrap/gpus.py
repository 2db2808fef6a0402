"""Gives pods the GPUs of `--gpus`: by an extended resource, or by a claim for a DeviceClass."""

from collections.abc import Sequence

from kueue_appwrapper.k8s import devices, names
from kueue_appwrapper.k8s.gpus import NVIDIA, gpus_per_unit
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at, maps_at, text_at
from kueue_appwrapper.plan.claims import made_claim_templates
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.wrap.flags import OptionError

PROCESSES_PER_NODE = "PET_NPROC_PER_NODE"
_CLAIM = "gpus"


def set_gpus(
    wrapper: Manifest, plan: Plan, specs: Sequence[Manifest], count: int, offered: Sequence[str]
) -> None:
    """Change the first container of each pod spec. It keeps its sort of GPU, if that is offered."""
    templates = {
        text_at(each["template"], "metadata", "name"): each["template"]
        for each in wrapper["spec"]["components"]
        if each["template"].get("kind") == devices.CLAIM_TEMPLATE
    }
    made = made_claim_templates(plan.components)
    # Several pod sets may share a template, so all are read before any is changed.
    claimed = [_gpu_request(spec, templates, offered) for spec in specs]
    counts = [request and request.get("count", 1) for request in claimed]
    for spec, request, before in zip(specs, claimed, counts, strict=True):
        container = spec["containers"][0]
        asked = map_at(container, "resources", "requests") | map_at(
            container, "resources", "limits"
        )
        own = [name for name in asked if gpus_per_unit(name, {}) == 1]
        _follow(container, before or (own and asked[own[0]]), count)
        shared = set(_templates_of(spec).values()) - templates.keys() - made - {""}
        if request and count:
            request["count"] = count
        elif request:
            raise OptionError("gpus", "its GPUs come from a claim: remove that from the manifest")
        elif shared and not own:
            problem = f"its devices are in {devices.CLAIM_TEMPLATE} {min(shared)}"
            raise OptionError("gpus", f"{problem}, which it does not hold: change that instead")
        else:
            sort = next((n for n in own if n in offered), (*offered, *own, NVIDIA)[0])
            _set_resource(container, own, sort if "/" in sort else "", count)
            if count and "/" not in sort:
                _claim(spec, _add_template(wrapper, sort, count))


def _templates_of(spec: Manifest) -> dict[str, str]:
    """Return the template of each claim that the first container uses."""
    used = {text_at(use, "name") for use in maps_at(spec["containers"][0], "resources", "claims")}
    claims = (each for each in maps_at(spec, "resourceClaims") if text_at(each, "name") in used)
    return {text_at(each, "name"): text_at(each, "resourceClaimTemplateName") for each in claims}


def _gpu_request(
    spec: Manifest, templates: dict[str, Manifest], offered: Sequence[str]
) -> Manifest | None:
    for claim, name in _templates_of(spec).items():
        for request in devices.requests_in(templates.get(name, {})):
            device_class = text_at(request, "deviceClassName")
            if claim == _CLAIM or device_class in offered or gpus_per_unit(device_class, {}):
                return request
    return None


def _follow(container: Manifest, before: object, count: int) -> None:
    """Update the number of processes that torchrun starts, if it was the number of GPUs."""
    for variable in maps_at(container, "env"):
        if variable == {"name": PROCESSES_PER_NODE, "value": str(before)}:
            variable["value"] = str(count or 1)


def _set_resource(container: Manifest, old: Sequence[str], resource: str, count: int) -> None:
    for side in ("requests", "limits"):
        for name in old:
            map_at(container, "resources", side).pop(name, None)
        if resource and count:
            ensure_map(container, "resources", side)[resource] = str(count)


def _add_template(wrapper: Manifest, device_class: str, count: int) -> str:
    if wrapper["metadata"].get("uid"):
        raise OptionError(
            "gpus", "its queue offers GPUs by claims, and it has none: submit it anew"
        )
    if not (own_name := text_at(wrapper, "metadata", "name")):
        raise OptionError("name", "a claim for GPUs is named after the AppWrapper: give a name")
    name = names.dns_label(own_name, f"-{_CLAIM}")
    request = {"name": "gpu", "exactly": {"deviceClassName": device_class, "count": count}}
    template = {
        "apiVersion": f"{devices.GROUP}/v1",
        "kind": devices.CLAIM_TEMPLATE,
        "metadata": {"name": name},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    }
    if {"template": template} not in wrapper["spec"]["components"]:
        wrapper["spec"]["components"].append({"template": template})
    return name


def _claim(spec: Manifest, template: str) -> None:
    claim = {"name": _CLAIM, "resourceClaimTemplateName": template}
    spec["resourceClaims"] = [*maps_at(spec, "resourceClaims"), claim]
    resources = ensure_map(spec["containers"][0], "resources")
    resources["claims"] = [*maps_at(resources, "claims"), {"name": _CLAIM}]
