"""Builds one AppWrapper around a list of manifests."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    clone,
    dig,
    ensure_map,
    group_of,
    map_at,
    ref_of,
    text_at,
)
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.paths import PathError, pod_template_at
from kueue_appwrapper.kinds import MalformedError, kind_of
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.validation.queue_label import queue_holders
from kueue_appwrapper.validation.validate import is_mcad, validate_create
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.queues import QUEUEING_KEYS
from kueue_appwrapper.wrap.exported import strip_object, strip_pod_template
from kueue_appwrapper.wrap.flags import Flag, OptionError

_WRAPPER_LABELS = (keys.PRIORITY_LABEL, *(key for part, key in QUEUEING_KEYS if part == "labels"))
_WRAPPER_ANNOTATION_PREFIXES = (
    keys.PREFIX,
    f"provreq.{keys.KUEUE_PREFIX}",
    keys.WAIT_FOR_PODS_READY,
)
# These tell a GitOps tool how to treat what it applies, which is now the AppWrapper.
_GITOPS_PREFIXES = ("argocd.argoproj.io/", "helm.sh/", "kustomize.toolkit.fluxcd.io/")
_NAMES_THE_OBJECT = "argocd.argoproj.io/tracking-id"
_COMPONENT_ANNOTATIONS = {a.key for a in known.ALL if a.scope is known.Scope.COMPONENT}
# Set-up kinds that tutorials put in a job's file. The webhook refuses every cluster-scoped kind.
_CLUSTER_SCOPED = {
    "": ("Namespace", "PersistentVolume"),
    "apiextensions.k8s.io": ("CustomResourceDefinition",),
    "rbac.authorization.k8s.io": ("ClusterRole", "ClusterRoleBinding"),
    "scheduling.k8s.io": ("PriorityClass",),
    "storage.k8s.io": ("StorageClass",),
    keys.KUEUE_GROUP: ("ClusterQueue", "LocalQueue", "ResourceFlavor", "WorkloadPriorityClass"),
}


@dataclass(frozen=True)
class PodSetOption:
    """Declares a pod set in each manifest that has this path, and this name if one is given."""

    path: str
    replicas: int
    name: str = ""


@dataclass(frozen=True, kw_only=True)
class WrapperOptions:
    """The AppWrapper's own metadata. It overrides the values in the manifests."""

    name: Annotated[str, Flag("NAME", "Default: the first object's, or else a new one.")] = ""
    queue: Annotated[
        str, Flag("NAME", "The LocalQueue. Default: the objects' own label.", "--queue -q")
    ] = ""
    priority_class: Annotated[str, Flag("NAME", "A WorkloadPriorityClass.")] = ""
    pod_group: Annotated[
        str,
        Flag("SCHEDULER", "Gang the pods: auto, kubernetes, kai, volcano, coscheduling or none."),
    ] = ""
    labels: Annotated[
        Mapping[str, str] | None, Flag("K=V", "A label for the AppWrapper.", "--label")
    ] = None
    annotations: Annotated[
        Mapping[str, str] | None, Flag("K=V", "An annotation for the AppWrapper.", "--annotation")
    ] = None
    retries: Annotated[int | None, Flag("N", "How often to run it again after a failure.")] = None


@dataclass(frozen=True, kw_only=True)
class WrapOptions(WrapperOptions):
    namespace: str = ""
    pod_sets: Sequence[PodSetOption] = ()


@dataclass(frozen=True)
class Wrapped:
    manifest: Manifest
    findings: tuple[Finding, ...]
    """In a finding's field, component N stands for input manifest N."""


def wrap(
    manifests: Sequence[Manifest],
    options: WrapOptions,
    config: AppWrapperConfig,
    kueue: KueueSettings,
    templates: Mapping[str, Manifest] | None = None,
) -> Wrapped:
    metadata = _Metadata(options, manifests[0])
    components: list[Manifest] = []
    findings = list(metadata.overridden)
    for index, given in enumerate(manifests):
        field, template = f"spec.components[{index}].template", clone(given)
        if refusal := _unwrappable(template, field, config, kueue):
            return Wrapped({}, (refusal,))
        component = _component(template, options)
        findings += metadata.take_from(template, field)
        findings += _clean(component, field, config)
        findings += metadata.lift_from(template, field)
        components.append(component)
    manifest = {
        "apiVersion": keys.API_VERSION,
        "kind": keys.KIND,
        "metadata": metadata.dump(),
        "spec": {"components": components},
    }
    findings += _unused_pod_sets(options, manifests)
    reviewed = validate_create(manifest, config, kueue, templates).review
    deciding = [c for c in reviewed.plan.components if c.decides_success] if reviewed else []
    findings += _mark_helpers(manifest, deciding)
    if _has_progress_to_keep(deciding):
        ensure_map(manifest, "metadata", "annotations").setdefault(known.KEEP_PROGRESS.key, "true")
    for component in components:
        component["template"] = component.pop("template")  # The long part reads best last.
    return Wrapped(
        manifest, (*findings, *validate_create(manifest, config, kueue, templates).findings)
    )


def _unwrappable(
    template: Manifest, field: str, config: AppWrapperConfig, kueue: KueueSettings
) -> Finding | None:
    ref = ref_of(template)
    if is_mcad(template):
        return error(
            f"{field}.apiVersion", validate_create(template, config, kueue).findings[0].message
        )
    if ref.kind == keys.KIND:
        return error(f"{field}.kind", "this is an AppWrapper already: apply it as it is")
    if ref.kind in _CLUSTER_SCOPED.get(group_of(ref.api_version), ()):
        problem = f"a {ref.kind} is part of the cluster's set-up, and cannot be wrapped"
        return error(f"{field}.kind", f"{problem}: move it to another file, and apply that")
    return None


def _component(template: Manifest, options: WrapOptions) -> Manifest:
    """Build a component, and move component-scoped annotations from the template to it."""
    given = map_at(template, "metadata", "annotations")
    annotations = {
        key: given.pop(key)
        for key, value in list(given.items())
        if key in _COMPONENT_ANNOTATIONS and (key != known.POD_GROUP.key or value == "none")
    }
    pod_sets = [
        {"path": wanted.path, "replicas": wanted.replicas}
        for wanted in options.pod_sets
        if _applies(wanted, template)
    ]
    optional = {"annotations": annotations, "podSets": pod_sets}
    return {key: value for key, value in optional.items() if value} | {"template": template}


def _applies(wanted: PodSetOption, template: Manifest) -> bool:
    try:
        pod_template_at(template, wanted.path)
    except PathError:
        return False
    return wanted.name in ("", text_at(template, "metadata", "name"))


def _unused_pod_sets(options: WrapOptions, manifests: Sequence[Manifest]) -> Iterator[Finding]:
    for wanted in options.pod_sets:
        if not any(_applies(wanted, manifest) for manifest in manifests):
            named = f" called {wanted.name}" if wanted.name else ""
            yield error("--pod-set", f"no object{named} has a pod template at {wanted.path}")


class _Metadata:
    """The AppWrapper's metadata, gathered from the options and the manifests."""

    def __init__(self, options: WrapOptions, first: Manifest) -> None:
        name = options.name or text_at(first, "metadata", "name")
        prefix = text_at(first, "metadata", "generateName")
        self._identity = {"name": name} if name else {"generateName": prefix}
        if (retries := options.retries) is not None and not 0 <= retries <= INT32_MAX:
            raise OptionError("retries", "expected a whole number that is not negative")
        asked = {
            ("", "namespace"): options.namespace,
            ("labels", keys.QUEUE_LABEL): options.queue,
            ("labels", keys.PRIORITY_LABEL): options.priority_class,
            ("annotations", known.POD_GROUP.key): options.pod_group,
            ("annotations", known.RETRY_LIMIT.key): "" if retries is None else str(retries),
        }
        self._asked = {("labels", key): value for key, value in (options.labels or {}).items()}
        self._asked |= {("annotations", k): v for k, v in (options.annotations or {}).items()}
        self.overridden = [
            warning(f"metadata.{part}[{key}]", f"{other} and {value} were given: using {value}")
            for (part, key), value in asked.items()
            if value and (other := self._asked.get((part, key), value)) != value
        ]
        self._asked |= {place: value for place, value in asked.items() if value}
        self._disputed: set[tuple[str, str]] = set()
        self._found: dict[tuple[str, str], object] = {}

    def take_from(self, template: Manifest, field: str) -> Iterator[Finding]:
        metadata = map_at(template, "metadata")
        annotations = map_at(metadata, "annotations")
        holders = [("", "namespace", "metadata.namespace", metadata)]
        holders += [("labels", keys.QUEUE_LABEL, *found) for found in queue_holders(template)]
        holders += [
            ("labels", key, f"metadata.labels[{key}]", map_at(metadata, "labels"))
            for key in _WRAPPER_LABELS
        ]
        holders += [
            ("annotations", key, f"metadata.annotations[{key}]", annotations)
            for key in annotations
            if key.startswith(_WRAPPER_ANNOTATION_PREFIXES) and key != keys.OWNER_UID
        ]
        for part, key, place, holder in holders:
            value = holder.pop(key, None)
            if value in (None, "") or (part, key) in self._asked:
                continue
            if (first := self._found.setdefault((part, key), value)) != value:
                problem = f"an earlier object has {first}, and an AppWrapper has only one"
                yield error(f"{field}.{place}", f"{problem}: make them agree")

    def lift_from(self, template: Manifest, field: str) -> Iterator[Finding]:
        """Copy the object's own labels, and move its GitOps annotations."""
        for key, value in map_at(template, "metadata", "labels").items():
            foreign = not key.startswith((keys.GROUP, keys.KUEUE_PREFIX)) and isinstance(value, str)
            if foreign and self._found.setdefault(("labels", key), value) != value:
                self._disputed.add(("labels", key))
        annotations = map_at(template, "metadata", "annotations")
        for key in [key for key in annotations if key.startswith(_GITOPS_PREFIXES)]:
            value, place = annotations.pop(key), ("annotations", key)
            if key == _NAMES_THE_OBJECT or place in self._asked:
                continue
            if (first := self._found.setdefault(place, value)) != value:
                problem = f"the AppWrapper gets an earlier object's value, {first}"
                yield warning(f"{field}.metadata.annotations[{key}]", problem)
        if not annotations:
            map_at(template, "metadata").pop("annotations", None)

    def dump(self) -> Manifest:
        agreed = {place: v for place, v in self._found.items() if place not in self._disputed}
        metadata: Manifest = dict(self._identity)
        for (part, key), value in (agreed | self._asked).items():
            (metadata.setdefault(part, {}) if part else metadata)[key] = value
        return metadata


def _clean(component: Manifest, field: str, config: AppWrapperConfig) -> Iterator[Finding]:
    template = component["template"]
    strip_object(template)
    ref = ref_of(template)
    kind = kind_of(ref.api_version, ref.kind, config.kinds)
    paths = [declared["path"] for declared in component.get("podSets", ())]
    with suppress(MalformedError):  # Validation reports it.
        paths += [pod_set.path for pod_set in kind.pod_sets(template)]
    for path in paths:
        with suppress(PathError):
            strip_pod_template(pod_template_at(template, path))
    for steps in kind.traits.suspend_fields if paths else ():
        if dig(template, *steps) is True:
            del map_at(template, *steps[:-1])[steps[-1]]
            problem = "removed, because the AppWrapper does the waiting"
            yield warning(f"{field}.{'.'.join(steps)}", problem)


def _has_progress_to_keep(deciding: Sequence[PlannedComponent]) -> bool:
    """Return whether some work can finish before the rest.

    The pods of a lone Job that all run at once do not count: they may be ranks of one program.
    """
    finishing = [c for c in deciding if c.can_finish and c.pod_sets]
    batches = (c.kind.completions(c.manifest) > c.size for c in finishing)
    return any(batches) or sum(not c.kind.traits.is_pod for c in finishing) > 1


def _mark_helpers(manifest: Manifest, deciding: Sequence[PlannedComponent]) -> Iterator[Finding]:
    finishing = next((component for component in deciding if component.can_finish), None)
    for component in deciding:
        if finishing and not component.can_finish:
            entry = manifest["spec"]["components"][component.index]
            entry.setdefault("annotations", {})[known.COMPLETION.key] = "ignore"
            yield warning(
                f"{component.field}.template",
                f"{component.ref} never finishes, so it is marked as a helper: "
                f"it is charged, and stops when {finishing.ref} has finished",
            )
