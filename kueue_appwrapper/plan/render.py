"""Builds the manifests of the objects that we create."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import KEEP_PROGRESS
from kueue_appwrapper.api.appwrapper import AppWrapper, PodSetInfo
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.policy import Policy, policy_of
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.devices import rename_templates
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    clone,
    controller_reference,
    ensure_map,
    map_at,
    maps_at,
)
from kueue_appwrapper.k8s.paths import pod_template_at
from kueue_appwrapper.kinds import SuspendsInPlace, UsesRuntime, gate_pods
from kueue_appwrapper.plan.drivers import DriverName
from kueue_appwrapper.plan.environment import add_environment
from kueue_appwrapper.plan.inject import ConflictError, avoid_marked_nodes, inject, record_injection
from kueue_appwrapper.plan.model import Place, PlannedComponent

_DEFAULT_GRACE = 30
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")


@dataclass(frozen=True)
class Additions:
    """What an admission and a gang add to the pod templates."""

    admitted: Mapping[Place, PodSetInfo] = field(default_factory=dict)
    joins: Mapping[Place, Callable[[Manifest], None]] = field(default_factory=dict)
    """For each pod set in the gang, the edit that makes its template join."""
    claim_copies: Mapping[str, str] = field(default_factory=dict)
    """The ResourceClaimTemplate to name in place of each that was charged."""
    unfollowed: Container[int] = ()
    """The components whose pods Kueue could take for jobs of their own, by index."""


def own(manifest: Manifest, wrapper: AppWrapper, name: str) -> Manifest:
    """Set the name of `manifest` and mark it as owned by the AppWrapper, in place."""
    metadata = ensure_map(manifest, "metadata")
    for key in (*_SET_BY_THE_SERVER, "generateName"):
        metadata.pop(key, None)
    metadata["name"] = name
    if wrapper.metadata.namespace:
        metadata["namespace"] = wrapper.metadata.namespace
    ensure_map(metadata, "labels").setdefault(keys.WRAPPER_LABEL, wrapper.label)
    if wrapper.metadata.uid:
        metadata["ownerReferences"] = [controller_reference(wrapper.ref)]
        # An orphaning delete removes the ownerReference, so this annotation also names the owner.
        ensure_map(metadata, "annotations")[keys.OWNER_UID] = wrapper.metadata.uid
    return manifest


def render_component(
    wrapper: AppWrapper, component: PlannedComponent, config: AppWrapperConfig, additions: Additions
) -> Manifest:
    """Return the object to create, or raise ConflictError. The plan must be complete and valid."""
    manifest, kind = clone(component.manifest), component.kind
    keeps = component.keeps_progress(KEEP_PROGRESS.read(wrapper.metadata.annotations))
    pausable = kind if keeps and isinstance(kind, SuspendsInPlace) else None
    if pausable:
        pausable.outlast_disruptions(manifest)
    policy = policy_of(wrapper.metadata.annotations, config, wrapper.status.max_time_limit_seconds)
    for pod_set in component.pod_sets:
        template = pod_template_at(manifest, pod_set.path)
        try:
            inject(template, PodSetInfo(labels={keys.WRAPPER_LABEL: wrapper.label}))
            if admitted := additions.admitted.get(pod_set.place):
                inject(template, admitted)
            if join := additions.joins.get(pod_set.place):
                join(template)
        except ConflictError as conflict:
            raise ConflictError(f"{pod_set.field}: {conflict}") from None
        rename_templates(template["spec"], additions.claim_copies)
        if wrapper.metadata.uid:
            # A template that was copied from another AppWrapper's pod may have this label already.
            template["metadata"]["labels"][keys.COMPONENT_LABEL] = wrapper.component_label(
                component.index
            )
        if component.holds_pods and kind.traits.passes_on_finalizers:
            _keep_for_verdict(template)
        unfollowed = component.index in additions.unfollowed
        add_environment(template, wrapper, pausable is not None, unfollowed)
        _limit_grace(template, policy)
        if pausable:
            record_injection(template)
        if config.scheduler_name and not (
            template["spec"].get("schedulerName") or kind.traits.makes_own_gang
        ):
            template["spec"]["schedulerName"] = config.scheduler_name
        if config.autopilot.inject_anti_affinities:
            avoid_marked_nodes(template, config.autopilot)
    gate_pods(manifest, kind, (pod_set.path for pod_set in component.pod_sets))
    if isinstance(kind, UsesRuntime):
        manifest = kind.collapsed(manifest)
    own(manifest, wrapper, component.ref.name)
    if kind.traits.opaque and wrapper.queue:
        # Its controller may copy the label to its pods, which Kueue would then queue again.
        manifest["metadata"]["labels"].pop(keys.QUEUE_LABEL, None)
    if component.needs_finalizer:
        _keep_for_verdict(manifest)
    return manifest


def _limit_grace(template: Manifest, policy: Policy) -> None:
    """Write in the time that a pod gets to stop, so that it holds whoever deletes the pod first."""
    if policy.stop_limit is not None:
        # An admission policy refuses a user's deletion that asks for longer.
        seconds = str(max(int(policy.stop_limit), 1))
        ensure_map(template, "metadata", "annotations")[keys.STOP_LIMIT] = seconds
    spec = template["spec"]
    asked = spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE)
    if isinstance(asked, int) and (given := policy.time_to_stop(asked)) < asked:
        spec["terminationGracePeriodSeconds"] = max(int(given), 1)


def indexed_pod_name(group: str, index: int) -> str:
    return names.dns_label(group, f"-{index}")


def render_indexed_pod(
    wrapper: AppWrapper, group: Manifest, index: int, replacement: int
) -> Manifest:
    """Build one indexed pod from its rendered PodTemplate."""
    template = clone(group["template"])
    given = {part: map_at(template, "metadata", part) for part in ("labels", "annotations")}
    given["labels"][keys.POD_INDEX_LABEL] = str(index)
    given["annotations"][keys.POD_REPLACEMENT] = str(replacement)
    spec = template["spec"]
    name = indexed_pod_name(group["metadata"]["name"], index)
    if spec.get("subdomain"):
        # Without a hostname, the pod gets no DNS record under its headless Service.
        spec["hostname"] = name
    for container in maps_at(spec, "containers") + maps_at(spec, "initContainers"):
        # The index comes first, so that the user's variables can refer to it.
        variable = {"name": keys.POD_INDEX_VARIABLE, "value": str(index)}
        container["env"] = [variable, *maps_at(container, "env")]
    pod = own({"apiVersion": "v1", "kind": "Pod", "metadata": given, "spec": spec}, wrapper, name)
    _keep_for_verdict(pod)
    return pod


def sample_pods(wrapper: AppWrapper, component: PlannedComponent, made: Manifest) -> list[Manifest]:
    """Return one of each sort of pod that the operator would create from a rendered component."""
    runs_pods = component.driver is DriverName.INDEXED
    return [render_indexed_pod(wrapper, made, index=0, replacement=0)] if runs_pods else []


def _keep_for_verdict(manifest: Manifest) -> None:
    metadata = manifest["metadata"]
    given = metadata.get("finalizers")
    others = [f for f in given if f != keys.VERDICT_FINALIZER] if isinstance(given, list) else []
    metadata["finalizers"] = [*others, keys.VERDICT_FINALIZER]
