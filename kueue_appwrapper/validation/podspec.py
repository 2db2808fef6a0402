"""Checks pod templates strictly. Otherwise a typo would be found only after admission."""

from collections.abc import Iterator
from contextlib import suppress

from kueue_appwrapper.api.annotations import POD_TEMPLATE_REF
from kueue_appwrapper.api.appwrapper import Component
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at
from kueue_appwrapper.k8s.paths import ROOT, PathError, pod_template_at, value_at
from kueue_appwrapper.kinds import MalformedError
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.validation.metadata import check_labels_and_annotations
from kueue_appwrapper.validation.shape import check_shape


def check_pod_templates(given: Component, planned: PlannedComponent) -> Iterator[Finding]:
    for path, template in _written_templates(given, planned).items():
        field = f"{planned.field}.{path}"
        yield from check_shape(template.get("spec"), "PodSpec", f"{field}.spec")
        yield from _check_container_names(map_at(template, "spec"), f"{field}.spec")
        if path != ROOT:  # A bare Pod's metadata is checked as a component's.
            metadata = map_at(template, "metadata")
            for part in ("labels", "annotations"):
                yield from check_shape(metadata.get(part), "{string}", f"{field}.metadata.{part}")
            yield from check_labels_and_annotations(metadata, f"{field}.metadata")


def _written_templates(given: Component, planned: PlannedComponent) -> dict[str, Manifest]:
    """Return the component's pod templates, even those that cannot be planned."""
    paths = [path] if (path := planned.kind.traits.template_path) else []
    with suppress(MalformedError):
        paths += [pod_set.path for pod_set in planned.kind.pod_sets(given.template)]
    found = {}
    for path in paths:
        with suppress(PathError):
            if isinstance(template := value_at(given.template, path), dict):
                found[path] = template
    for declared in given.pod_sets or ():
        with suppress(PathError):
            found[declared.path] = pod_template_at(given.template, declared.path)
        if POD_TEMPLATE_REF.read(declared.annotations) and declared.path in found:
            found[declared.path] = {"metadata": dig(found[declared.path], "metadata")}
    return found


def _check_container_names(spec: Manifest, field: str) -> Iterator[Finding]:
    seen = set()
    for part in ("initContainers", "containers"):
        containers = spec.get(part)
        for index, container in enumerate(containers if isinstance(containers, list) else ()):
            place, name = f"{field}.{part}[{index}]", dig(container, "name")
            if isinstance(container, dict) and name in (None, ""):
                yield error(place, "a container needs a name")
            elif isinstance(name, str):
                if name in seen:
                    yield error(f"{place}.name", "another container has this name: rename one")
                seen.add(name)
