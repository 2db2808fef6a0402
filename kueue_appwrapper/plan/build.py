"""Builds the plan. It never raises on a user's input: every problem becomes a finding."""

from collections.abc import Iterator, Mapping, Sequence

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import Scope, check_annotations
from kueue_appwrapper.api.appwrapper import AppWrapper, Component
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, error, errors_in, warning
from kueue_appwrapper.api.status import DeclaredPodSet
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, clone, map_at, maps_at, ref_of, text_at
from kueue_appwrapper.k8s.paths import PathError, fill, pod_template_at
from kueue_appwrapper.k8s.quantities import pod_requests
from kueue_appwrapper.kinds import (
    Kind,
    MalformedError,
    PodSet,
    Ranks,
    UsesRuntime,
    as_elastic,
    asks_to_be_elastic,
    kind_of,
)
from kueue_appwrapper.plan.claims import without_made_claims
from kueue_appwrapper.plan.counting import PodCounter
from kueue_appwrapper.plan.drivers import choose_driver
from kueue_appwrapper.plan.inject import avoid_marked_nodes
from kueue_appwrapper.plan.model import Allocation, Plan, PlannedComponent, PlannedPodSet
from kueue_appwrapper.plan.partial import with_min_count
from kueue_appwrapper.plan.references import (
    check_references,
    ref_in,
    referenced_templates,
    release_key,
    runtime_key,
    wrapped_templates,
)

MAX_RESOURCES = 64


def plan_wrapper(
    wrapper: AppWrapper,
    config: AppWrapperConfig,
    pod_templates: Mapping[str, Manifest] | None = None,
    elastic: bool = True,
) -> Plan:
    """Return the plan. `pod_templates` has the content of each referenced object, by its key.

    Without `elastic`, a component that asks to be elastic has a fixed size.
    """
    templates = {**(pod_templates or {}), **wrapped_templates(wrapper)}
    metadata = wrapper.metadata
    findings = list(check_annotations(Scope.WRAPPER, metadata.annotations, "metadata.annotations"))
    missing = tuple(name for name in referenced_templates(wrapper) if name not in templates)
    if too_large := check_references(wrapper, templates):
        findings.append(too_large)
        templates = {}
    components = tuple(
        _ComponentPlanner(wrapper, index, config, templates, findings, elastic).plan()
        for index in range(len(wrapper.spec.components))
    )
    findings.extend(_across_components(components, counted=not (missing or errors_in(findings))))
    # Kueue admits no slice in part.
    if all(f.waivable for f in errors_in(findings)) and not any(c.elastic for c in components):
        components = with_min_count(components, findings)
    return Plan(without_made_claims(components), tuple(findings), missing)


class _ComponentPlanner:
    def __init__(
        self,
        wrapper: AppWrapper,
        index: int,
        config: AppWrapperConfig,
        templates: Mapping[str, Manifest],
        findings: list[Finding],
        elastic: bool,
    ) -> None:
        self._component: Component = wrapper.spec.components[index]
        self._index = index
        self._field = f"spec.components[{index}]"
        self._kind = kind_of(*ref_of(self._component.template)[:2], config.kinds)
        if elastic and asks_to_be_elastic(self._component.template):
            self._kind = as_elastic(self._kind, self._component.template) or self._kind
        self._ref = _planned_ref(wrapper, index, self._kind)
        self._strict = config.strict_kinds
        self._autopilot = config.autopilot
        self._templates = templates
        self._findings = findings
        self._declared = self._component.pod_sets or []

    def plan(self) -> PlannedComponent:
        settings = self._component.annotations
        self._findings += check_annotations(Scope.COMPONENT, settings, f"{self._field}.annotations")
        filled, awaited = self._with_referenced_templates()
        runtime = self._templates.get(runtime_key(filled))
        if runtime is not None:
            runtime = runtime | self._templates.get(release_key(filled), {})
        filled = self._expanded(filled, runtime)
        counter = PodCounter(self._kind, filled, self._field, self._strict, self._findings)
        counted = counter.pod_sets(self._declared)
        manifest = self._kind.completed(filled) if counted else filled
        derived = self._kind.traits.derives_templates
        planned = (self._pod_set(pod_set, manifest, awaited) for pod_set in counted)
        pod_sets = tuple(filter(None, planned))
        success = known.SUCCESS_CONDITION.read(settings) or self._kind.traits.success_condition
        return PlannedComponent(
            index=self._index,
            ref=self._ref,
            kind=self._kind,
            driver=choose_driver(self._kind, bool(pod_sets), success is not None),
            manifest=manifest,
            pod_sets=pod_sets,
            helper=known.COMPLETION.read(settings) == "ignore",
            retained=self._retained(has_pods=bool(counted)),
            leaves_gang=known.LEAVE_GANG.read(settings) == "none",
            success=success,
            failure=known.FAILURE_CONDITION.read(settings) or self._kind.traits.failure_condition,
            runtime=runtime,
            added_resources=frozenset() if derived else _added_resources(manifest, pod_sets),
            lacks_templates=derived and manifest != filled,
        )

    def _expanded(self, manifest: Manifest, runtime: Manifest | None) -> Manifest:
        if not isinstance(self._kind, UsesRuntime):
            return manifest
        try:
            if not runtime_key(manifest):
                raise MalformedError(
                    "template.spec", "it must name the runtime that holds its pod templates"
                )
            return manifest if runtime is None else self._kind.expanded(manifest, runtime)
        except MalformedError as problem:
            self._findings.append(error(f"{self._field}.{problem.path}", str(problem)))
            return manifest

    def _with_referenced_templates(self) -> tuple[Manifest, set[str]]:
        """Return the manifest with its PodTemplates copied in, and the paths still without one."""
        manifest, awaited = self._component.template, set()
        for index, entry in enumerate(self._declared):
            field = f"{self._field}.podSets[{index}]"
            self._findings += check_annotations(
                Scope.POD_SET, entry.annotations, f"{field}.annotations"
            )
            if name := known.POD_TEMPLATE_REF.read(entry.annotations):
                if manifest is self._component.template:
                    manifest = clone(manifest)
                try:
                    fill(manifest, entry.path, _as_written(self._templates.get(name, {"spec": {}})))
                except PathError as problem:
                    self._findings.append(error(f"{field}.path", str(problem)))
                if name not in self._templates:
                    awaited.add(entry.path)
        return manifest, awaited

    def _pod_set(
        self, pod_set: PodSet, manifest: Manifest, awaited: set[str]
    ) -> PlannedPodSet | None:
        position = next((i for i, d in enumerate(self._declared) if d.path == pod_set.path), None)
        unknown = pod_set.path in awaited or (pod_set.written_out and bool(awaited))
        try:
            template = {} if unknown else _charged(manifest, pod_set)
            requests = pod_requests(map_at(template, "spec"))
            if len(requests) > MAX_RESOURCES:
                raise ValueError(f"it requests more than the limit of {MAX_RESOURCES} resources")
        except ValueError as problem:
            by_path = position is not None and isinstance(problem, PathError)
            field = f"podSets[{position}].path" if by_path else pod_set.path
            if not (pod_set.written_out and errors_in(self._findings)):
                self._findings.append(error(f"{self._field}.{field}", str(problem)))
            return None
        marked = requests.keys() & self._autopilot.resource_taints
        if marked and self._autopilot.inject_anti_affinities:
            # Kueue reads the affinity when it assigns a topology.
            avoid_marked_nodes(template := clone(template), self._autopilot)
        given = None if position is None else self._declared[position].annotations
        reported = DeclaredPodSet(
            path=pod_set.path,
            replicas=pod_set.count,
            annotations=(_rank_annotations(pod_set.ranks) | (given or {})) or None,
        )
        return PlannedPodSet(
            place=(self._index, pod_set.path),
            allocation=Allocation(wanted=pod_set.count, granted=pod_set.count),
            at_start=pod_set.at_start,
            ranks=pod_set.ranks,
            template=template,
            requests=requests,
            reported=None if pod_set.written_out else reported,
            groups=pod_set.groups,
        )

    def _retained(self, has_pods: bool) -> bool:
        asked = known.RETAIN.read(self._component.annotations)
        if asked and has_pods:
            field = f"{self._field}.annotations[{known.RETAIN.key}]"
            problem = "its pods would outlive their quota: only a component with no pods can stay"
            self._findings.append(error(field, problem))
        return not has_pods and (self._kind.traits.retained if asked is None else asked)


def _as_written(stored: Manifest) -> Manifest:
    template = clone(stored)
    if (spec := map_at(template, "spec")).get("schedulerName") in keys.UNSET_SCHEDULERS:
        del spec["schedulerName"]
    return template


def _planned_ref(wrapper: AppWrapper, index: int, kind: Kind) -> Ref:
    template = wrapper.spec.components[index].template
    ref, prefix = ref_of(template)._replace(uid=""), text_at(template, "metadata", "generateName")
    if ref.name or not prefix:
        return ref
    # Keep a stored name, which the API server may have generated for another controller.
    if (stored := wrapper.status.component(index).name).startswith(prefix[:58]):
        return ref._replace(name=stored)
    limit = rule.limit if (rule := kind.readable_name_rule(template)) else names.LABEL_LIMIT
    return ref._replace(name=names.generated_name(prefix, wrapper.metadata.uid, index, limit))


def _added_resources(manifest: Manifest, pod_sets: Sequence[PlannedPodSet]) -> frozenset[str]:
    """Return the names of the resources that the pods request, and the user's templates do not."""
    added = {name for pod_set in pod_sets for name in pod_set.requests}
    for pod_set in (each for each in pod_sets if each.reported and each.template):
        added -= pod_requests(pod_template_at(manifest, pod_set.path)["spec"]).keys()
    return frozenset(added)


def _charged(manifest: Manifest, pod_set: PodSet) -> Manifest:
    template = pod_template_at(manifest, pod_set.path)
    spec = dict(template["spec"])
    added = {
        "containers": pod_set.added_containers,
        "initContainers": pod_set.added_init_containers,
    }
    for field, containers in added.items():
        taken = {text_at(container, "name") for container in maps_at(spec, field)}
        if new := [clone(c) for c in containers if text_at(c, "name") not in taken]:
            spec[field] = maps_at(spec, field) + new
    given = {field: map_at(template, "metadata", field) for field in ("labels", "annotations")}
    return {"metadata": {field: value for field, value in given.items() if value}, "spec": spec}


def _rank_annotations(ranks: Ranks) -> dict[str, str]:
    values = {
        known.INDEX_LABEL.key: ranks.index_label,
        known.SUB_GROUP_LABEL.key: ranks.sub_group_label,
        known.SUB_GROUP_COUNT.key: ranks.sub_group_count,
    }
    return {key: str(value) for key, value in values.items() if value}


def _across_components(components: Sequence[PlannedComponent], counted: bool) -> Iterator[Finding]:
    if counted and not any(component.pod_sets for component in components):
        yield error("spec.components", "no component has pods, so there is nothing to queue")
    seen: dict[Ref, PlannedComponent] = {}
    for component in components:
        field = f"{component.field}.template.metadata.name"
        if not component.ref.name:
            yield error(field, "a component needs a name or a generateName")
        elif (first := seen.setdefault(component.ref, component)) is not component:
            yield error(field, f"{component.ref} is also {first.field}: rename one of them")
    for component in components:
        runtime = seen.get(ref_in(runtime_key(component.manifest)))
        if runtime and runtime.index > component.index:
            yield error(runtime.field, f"{component.ref} needs {runtime.ref}: list that first")
    deciding = [component for component in components if component.decides_success]
    finishing = next((component for component in deciding if component.can_finish), None)
    for component in deciding:
        if finishing and not component.can_finish:
            yield warning(
                component.field,
                f"{component.ref} never finishes, so the AppWrapper keeps its quota after "
                f"{finishing.ref} has: if it is a helper, annotate the component with "
                f"{known.COMPLETION.key}: ignore",
            )
