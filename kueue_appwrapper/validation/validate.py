"""The checks of a new AppWrapper that need no request to the cluster.

The webhook and the command line both call this. Unlike the rules in `review`, the ones added here
never apply to a stored AppWrapper, so they can grow stricter without failing a running job.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pydantic import ValidationError

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, capped, error, errors_in, warning
from kueue_appwrapper.k8s.manifest import Manifest, dig, group_of, map_at, text_at
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.kinds import known_kinds
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.validation.defaults import asked_queue
from kueue_appwrapper.validation.limits import check_limits, check_room_for_status
from kueue_appwrapper.validation.metadata import check_labels_and_annotations, check_names
from kueue_appwrapper.validation.podspec import check_pod_templates
from kueue_appwrapper.validation.review import RBAC_GROUP, Review, review
from kueue_appwrapper.validation.shape import check_shape, shown
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.elasticity import as_refusal, check_gated_pods
from kueue_appwrapper.workload.kueue import KueueSettings

UNKNOWN_KIND = "UnknownKind"
_VOLCANO = "batch.volcano.sh"
_MCAD_VERSIONS = (f"{keys.GROUP}/v1beta1", "mcad.ibm.com/v1beta1")


@dataclass(frozen=True)
class Validation:
    wrapper: AppWrapper | None
    review: Review | None
    """Both are None where the manifest does not parse, or is over a limit."""
    findings: tuple[Finding, ...]


def validate_create(
    manifest: object,
    config: AppWrapperConfig,
    kueue: KueueSettings,
    pod_templates: Mapping[str, Manifest] | None = None,
) -> Validation:
    """Check any JSON value as a new AppWrapper. A status is ignored: the API server drops it."""
    if not isinstance(manifest, dict):
        return Validation(None, None, (error("kind", "expected an AppWrapper, which is a map"),))
    if fatal := check_limits(manifest) or _check_other_api(manifest):
        return Validation(None, None, (fatal,))
    findings = capped(chain(_check_type(manifest), _check_envelope(manifest)))
    try:
        wrapper = AppWrapper.model_validate(_stored(manifest), by_name=False)
    except ValidationError as invalid:
        return Validation(None, None, capped(_merged(findings, _from_model(invalid))))
    if queue := asked_queue(manifest):
        labels = wrapper.metadata.labels | {keys.QUEUE_LABEL: queue}
        wrapper = wrapper.but(metadata=wrapper.metadata.but(labels=labels))
    reviewed = review(wrapper, config, kueue, pod_templates)
    strict = capped(_check_components(wrapper, reviewed))
    explained = map(as_refusal, _without_summaries(reviewed, strict))
    too_large = None if pod_templates else check_room_for_status(wrapper, reviewed.plan, {})
    everything = chain(
        filter(None, [too_large]), findings, strict, explained, _check_queue(wrapper, config, kueue)
    )
    return Validation(wrapper, reviewed, capped(everything))


def is_mcad(manifest: Manifest) -> bool:
    by_version = manifest.get("apiVersion") in _MCAD_VERSIONS
    by_shape = dig(manifest, "spec", "resources", "GenericItems") is not None
    return manifest.get("kind") == keys.KIND and (by_version or by_shape)


def means_appwrapper(manifest: Manifest) -> bool:
    """Whether the manifest is meant as an AppWrapper, even if its kind or group is misspelt."""
    kind = text_at(manifest, "kind")
    if not kind or group_of(text_at(manifest, "apiVersion")) == keys.GROUP:
        return dig(manifest, "spec", "components") is not None or bool(kind)
    return nearest(kind, [keys.KIND], cutoff=0.85) is not None


def _check_other_api(manifest: Manifest) -> Finding | None:
    """Return an error for an MCAD AppWrapper or another kind, where no other check is useful."""
    if is_mcad(manifest):
        return error(
            "apiVersion",
            f"this is an MCAD v1beta1 AppWrapper, and only {keys.API_VERSION} is served: "
            "docs/users/mcad.md has what replaces each field",
        )
    if manifest.get("kind") is not None and not means_appwrapper(manifest):
        problem = f"expected {keys.KIND}, but found {shown(manifest['kind'])}"
        return error("kind", f"{problem}: `kueue-appwrapper wrap` puts one around it")
    return None


def _check_type(manifest: Manifest) -> Iterator[Finding]:
    for field, expected in (("apiVersion", keys.API_VERSION), ("kind", keys.KIND)):
        found = manifest.get(field)
        if found is None:
            yield error(field, f"this field is required: set it to {expected}")
        elif isinstance(found, str) and found != expected:
            yield error(field, f"expected {expected}, but found {shown(found)}")


def _check_envelope(manifest: Manifest) -> Iterator[Finding]:
    metadata = map_at(manifest, "metadata")
    yield from check_shape(manifest, "AppWrapper", "")
    if metadata.get("name") in (None, "") and metadata.get("generateName") in (None, ""):
        yield error("metadata.name", "an AppWrapper needs a name or a generateName")
    yield from check_names(metadata, "metadata")
    yield from check_labels_and_annotations(metadata, "metadata")


def _stored(manifest: Manifest) -> Manifest:
    return {part: _without_nulls(manifest.get(part) or {}) for part in ("metadata", "spec")}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in ("template", "managedFields") else _without_nulls(item)
        for key, item in value.items()
        if item is not None
    }


def _from_model(invalid: ValidationError) -> Iterator[Finding]:
    for problem in invalid.errors(include_url=False, include_input=False):
        field = ""
        for step in problem["loc"]:
            keyed = field.endswith((".labels", ".annotations", ".nodeSelector"))
            field += f"[{step}]" if keyed or isinstance(step, int) else f".{step}"
        missing = problem["type"] == "missing"
        yield error(
            field.removeprefix("."), "this field is required" if missing else problem["msg"]
        )


def _merged(first: tuple[Finding, ...], second: Iterable[Finding]) -> Iterator[Finding]:
    """Prefer the shape check's finding for a field: its message is clearer than the model's."""
    fields = {finding.field for finding in first}
    yield from first
    for finding in second:
        if finding.field not in fields and finding.field.partition(".")[0] not in fields:
            yield finding


def _check_components(wrapper: AppWrapper, reviewed: Review) -> Iterator[Finding]:
    refused = {each.field.partition("]")[0] + "]" for each in errors_in(reviewed.findings)}
    for given, planned in zip(wrapper.spec.components, reviewed.plan.components, strict=True):
        field, metadata = f"{planned.field}.template.metadata", map_at(given.template, "metadata")
        yield from check_shape(given.template.get("metadata"), "ObjectMeta", field)
        if group_of(planned.ref.api_version) != RBAC_GROUP:  # Their names may hold a colon.
            yield from check_names(metadata, field)
        yield from check_labels_and_annotations(metadata, field)
        yield from check_pod_templates(given, planned)
        yield from _check_volcano_topology(planned)
        yield from check_gated_pods(planned)
        ref, unknown = planned.ref, not planned.kind.traits.recognized
        if unknown and (meant := nearest(ref.kind, known_kinds(ref.api_version), cutoff=0.85)):
            problem = f"{shown(ref.kind)} is an unknown kind: did you mean {meant}?"
            yield warning(f"{planned.field}.template.kind", problem)
        elif unknown and ref.kind and not (planned.pod_sets or planned.field in refused):
            problem = f"{shown(ref.kind)} is an unknown kind, so any pods of it run outside quota"
            fix = "declare their templates in podSets, or ask an admin to describe the kind"
            yield warning(f"{planned.field}.template.kind", f"{problem}: {fix}", UNKNOWN_KIND)


def _check_volcano_topology(planned: PlannedComponent) -> Iterator[Finding]:
    """Warn of Volcano's default, which denies a task each node that one of its pods cannot use."""
    for pod_set in planned.pod_sets if group_of(planned.ref.api_version) == _VOLCANO else ():
        if pod_set.at_start > 1 and topology.annotations_of(pod_set):
            problem = "Volcano binds a task that Kueue spreads over several nodes only if its"
            yield warning(
                pod_set.field, f"{problem} admin has set predicateErrorCacheEnable: false"
            )


def _without_summaries(reviewed: Review, strict: tuple[Finding, ...]) -> Iterator[Finding]:
    """Drop the plan's error about a whole pod template if the strict check names the field."""
    summaries = {finding for finding in errors_in(reviewed.plan.findings) if not finding.waivable}
    for finding in reviewed.findings:
        inside = f"{finding.field}.spec."
        if not (finding in summaries and any(f.field.startswith(inside) for f in strict)):
            yield finding


def _check_queue(
    wrapper: AppWrapper, config: AppWrapperConfig, kueue: KueueSettings
) -> Iterator[Finding]:
    if keys.QUEUE_LABEL in wrapper.metadata.annotations:
        problem = "Kueue reads the queue from a label, so this counts only if it has no such label"
        field = f"metadata.annotations[{keys.QUEUE_LABEL}]"
        yield warning(field, f"{problem}: move it to metadata.labels")
    if wrapper.queue or config.default_queue_name:
        return
    fate = "stays suspended" if kueue.config.manage_without_queue else "runs outside any quota"
    yield warning(
        f"metadata.labels[{keys.QUEUE_LABEL}]",
        "no queue is named, so unless the namespace has a LocalQueue called "
        f"{keys.DEFAULT_QUEUE}, the AppWrapper {fate}: set this label",
        reasons.NO_QUEUE,
    )
