"""The objects that an AppWrapper takes pod templates from, such as PodTemplates.

A PodTemplate's key is its name, and its content is its `template`. Any other object, such as a
training runtime, has the key `APIVERSION/KIND/NAME`, and its content is its `spec`. A CRD's is
what it shows of its controller's release, which decides how a runtime becomes pods.
"""

from collections import Counter
from collections.abc import Mapping

import orjson

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.manifest import Manifest, Ref, map_at, ref_of, text_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.packed import parsed_size
from kueue_appwrapper.kinds import UsesRuntime, kind_of

# Each PodTemplate reference is a copy, so an AppWrapper within its size limit could grow 500-fold.
MAX_REFERENCED_BYTES = 16 * 1024 * 1024
_POD_TEMPLATE = ("v1", "PodTemplate")
_CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def key_of(ref: Ref) -> str:
    return ref.name if ref[:2] == _POD_TEMPLATE else "/".join(ref[:3])


def ref_in(key: str) -> Ref:
    return Ref(*key.rsplit("/", 2)) if "/" in key else Ref(*_POD_TEMPLATE, key)


def content_of(manifest: Manifest) -> Manifest:
    if ref_of(manifest)[:2] == _CRD:
        spec = map_at(manifest, "spec")
        kind = kind_of(f"{text_at(spec, 'group')}/", text_at(spec, "names", "kind"))
        return kind.release_in(manifest) if isinstance(kind, UsesRuntime) else {}
    return map_at(manifest, "template" if ref_of(manifest)[:2] == _POD_TEMPLATE else "spec")


def is_read_by_a_controller(key: str) -> bool:
    """Whether a component's controller reads the object itself. We copy only PodTemplates in."""
    return ref_in(key)[:2] != _POD_TEMPLATE


def runtime_key(manifest: Manifest) -> str:
    """Return the key of the object that holds this one's pod templates, if there is one."""
    kind = kind_of(*ref_of(manifest)[:2])
    ref = kind.reference(manifest) if isinstance(kind, UsesRuntime) else None
    return key_of(ref) if ref and is_object_name(ref.name) else ""


def release_key(manifest: Manifest) -> str:
    kind = kind_of(*ref_of(manifest)[:2])
    return key_of(Ref(*_CRD, kind.crd)) if isinstance(kind, UsesRuntime) else ""


def release_keys(wrapper: AppWrapper) -> list[str]:
    """Return the keys of the CRDs to read. Without one, a plan assumes the newest release."""
    return sorted({release_key(component.template) for component in wrapper.spec.components} - {""})


def referenced_templates(wrapper: AppWrapper) -> list[str]:
    """Return the keys of those that must be read from the cluster, each once."""
    references = _references(wrapper)
    wrapped = wrapped_templates(wrapper) if references else {}
    return [key for key in references if key not in wrapped]


def wrapped_templates(wrapper: AppWrapper) -> dict[str, Manifest]:
    """Return the components' own content, which is not in the cluster until after admission."""
    own = (c.template for c in wrapper.spec.components if ref_of(c.template)[:2] != _CRD)
    return {key_of(ref_of(template)): content_of(template) for template in own}


def referenced_memory(wrapper: AppWrapper, templates: Mapping[str, Manifest]) -> int:
    """Return the bytes of memory that the copies take, given the namespace's `templates`."""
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
    named = (known.POD_TEMPLATE_REF.read(entry.annotations) for entry in entries)
    shaping = (runtime_key(component.template) for component in wrapper.spec.components)
    return Counter(filter(None, (*named, *shaping)))
