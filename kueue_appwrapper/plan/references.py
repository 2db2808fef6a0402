"""The PodTemplates that an AppWrapper's pod sets refer to."""

from collections import Counter
from collections.abc import Mapping

import orjson

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.manifest import Manifest, map_at, ref_of
from kueue_appwrapper.k8s.packed import parsed_size

# Each PodTemplate reference is a copy, so an AppWrapper within its size limit could grow 500-fold.
MAX_REFERENCED_BYTES = 16 * 1024 * 1024


def referenced_templates(wrapper: AppWrapper) -> list[str]:
    """The PodTemplates that must be read from the namespace, each once."""
    wrapped = wrapped_templates(wrapper)
    return [name for name in _references(wrapper) if name not in wrapped]


def wrapped_templates(wrapper: AppWrapper) -> dict[str, Manifest]:
    """The PodTemplates that are components. They are not in the cluster until after admission."""
    templates = ((ref_of(c.template), c.template) for c in wrapper.spec.components)
    return {r.name: map_at(t, "template") for r, t in templates if r[:2] == ("v1", "PodTemplate")}


def referenced_memory(wrapper: AppWrapper, templates: Mapping[str, Manifest]) -> int:
    """The bytes of memory that the copies take, where `templates` are those from the namespace."""
    if not (references := _references(wrapper)):
        return 0
    known_templates = {**templates, **wrapped_templates(wrapper)}
    return sum(
        times * parsed_size(orjson.dumps(known_templates.get(name)))
        for name, times in references.items()
    )


def check_references(wrapper: AppWrapper, templates: Mapping[str, Manifest]) -> Finding | None:
    if (size := referenced_memory(wrapper, templates)) <= MAX_REFERENCED_BYTES:
        return None
    problem = f"its references fill in {size:,} bytes, and the limit is {MAX_REFERENCED_BYTES:,}"
    return error("spec.components", f"{problem}: use smaller PodTemplates, or split the AppWrapper")


def _references(wrapper: AppWrapper) -> Counter[str]:
    entries = (entry for c in wrapper.spec.components for entry in c.pod_sets or ())
    return Counter(name for e in entries if (name := known.POD_TEMPLATE_REF.read(e.annotations)))
