"""The checks of an AppWrapper's spec that need no request to the cluster.

The reconciler starts no AppWrapper that has an error here, so they apply without the webhook too.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import FORCED_DELETION, WARMUP_GRACE
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import (
    Finding,
    capped,
    error,
    errors_in,
    policy_error,
    warning,
)
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest, dig, group_of, map_at, text_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.nesting import was_cut
from kueue_appwrapper.k8s.times import format_duration
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.podgroup.gang import Candidates, Gang, plan_candidates, plan_gang
from kueue_appwrapper.validation.admins_limits import check_caps, check_priorities
from kueue_appwrapper.validation.dispatch import check_dispatch
from kueue_appwrapper.validation.limits import check_room_for_status
from kueue_appwrapper.validation.queue_label import check_misplaced
from kueue_appwrapper.validation.relations import check_relations
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.compose import check_composition
from kueue_appwrapper.workload.elasticity import check_elasticity, is_elastic
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.pods_ready import check_own_timeouts, pods_ready_timeout
from kueue_appwrapper.workload.queues import names_a_queue

RBAC_GROUP = "rbac.authorization.k8s.io"
_API_VERSION = re.compile(r"([^/]+/)?[^/]+")


@dataclass(frozen=True)
class Review:
    plan: Plan
    gang: Gang | None
    findings: tuple[Finding, ...]
    candidates: Candidates | None = None

    def errors_for(self, status: Status) -> list[Finding]:
        """Return the errors that keep an AppWrapper with this status from starting."""
        has_run = any(component.name for component in status.component_status)
        return [each for each in errors_in(self.findings) if not (each.waivable and has_run)]


def review(
    wrapper: AppWrapper,
    config: AppWrapperConfig,
    kueue: KueueSettings,
    pod_templates: Mapping[str, Manifest] | None = None,
) -> Review:
    plan = plan_wrapper(wrapper, config, pod_templates)
    if plan.is_elastic and not is_elastic(wrapper, plan, kueue):
        plan = plan_wrapper(wrapper, config, pod_templates, elastic=False)
    gang, gang_findings = plan_gang(wrapper, plan, config.pod_group)
    findings = (
        *(finding for c in plan.components for finding in _check_component(wrapper, c, config)),
        *plan.findings,
        *gang_findings,
        *check_priorities(wrapper, plan, config),
        *check_caps(wrapper.metadata.annotations, config),
        *_check_grace_periods(wrapper, plan, config),
        *_check_warm_up(wrapper, config, kueue),
        *_check_totals(wrapper, plan),
        *_check_queue(wrapper, config),
        *check_composition(wrapper, plan),
        *check_elasticity(wrapper, plan, kueue),
        *check_relations(wrapper),
        *check_dispatch(wrapper, plan),
        *way_in(kueue.mode).check(wrapper, plan, kueue),
    )
    # An AppWrapper that an earlier release has stored runs, unless we would add to it ourselves.
    adds = pod_templates and pod_templates != wrapper.status.pod_templates
    too_large = check_room_for_status(wrapper, plan, pod_templates or {}) if adds else None
    candidates = plan_candidates(wrapper, plan, config)
    return Review(plan, gang, capped((*filter(None, [too_large]), *findings)), candidates)


def _check_queue(wrapper: AppWrapper, config: AppWrapperConfig) -> Iterator[Finding]:
    if not names_a_queue(wrapper):
        given = (
            {"annotations": c.annotations, "template": c.template} for c in wrapper.spec.components
        )
        yield from check_misplaced(given, config.default_queue_name)


def _check_totals(wrapper: AppWrapper, plan: Plan) -> Iterator[Finding]:
    """Refuse a total that overflows Kueue's int64, since Kueue admits that and charges nothing."""
    for resource, amount in plan.requests().items() if wrapper.queue else ():
        if amount * (1000 if resource == "cpu" else 1) >= 2**63:
            problem = f"these pods ask for more {resource} than Kueue can count"
            yield error("spec.components", f"{problem}: check the quantity and its unit")


def _check_component(
    wrapper: AppWrapper, component: PlannedComponent, config: AppWrapperConfig
) -> Iterator[Finding]:
    field, ref, manifest = f"{component.field}.template", component.ref, component.manifest
    group = group_of(ref.api_version)
    for name, value in (("apiVersion", ref.api_version), ("kind", ref.kind)):
        if not value:
            yield error(f"{field}.{name}", f"a component needs its {name}")
    if ref.api_version and not _API_VERSION.fullmatch(ref.api_version):
        # The API server takes `/v1` for `v1`, but our checks of a kind compare the text.
        yield error(f"{field}.apiVersion", "expected a version, or group/version, as in batch/v1")
    if was_cut(manifest):
        yield error(field, "it is nested too deeply to be read")
    if (group, ref.kind) == (keys.GROUP, keys.KIND):
        yield error(field, "an AppWrapper cannot hold another: list its components here instead")
    if group == RBAC_GROUP and ref.kind not in config.allowed_role_kinds:
        problem = f"a wrapped {ref.kind} could pass on the operator's own rights"
        fix = "create it yourself"
        if ref.kind in ("Role", "RoleBinding"):
            fix += ", or ask your admin to list it in appwrapper.allowedRoleKinds"
        yield policy_error(f"{field}.kind", f"{problem}: {fix}")
    namespace, own = text_at(manifest, "metadata", "namespace"), wrapper.metadata.namespace
    if namespace and own and namespace != own:
        problem = f"a component must be in its AppWrapper's namespace, {own}: remove this field"
        yield error(f"{field}.metadata.namespace", problem)
    if dig(manifest, "metadata", "ownerReferences"):
        problem = "the AppWrapper is a component's only owner: remove this field"
        yield policy_error(f"{field}.metadata.ownerReferences", problem)
    yield from _check_name(component)
    yield from _check_pod_labels(wrapper, component)
    if component.pod_sets and component.kind.is_suspended(manifest):
        problem = f"{ref} is itself suspended, so it would hold quota and run no pods"
        yield warning(field, f"{problem}: remove its suspend field")


def _check_name(component: PlannedComponent) -> Iterator[Finding]:
    """Check for a name that the API server accepts, but for which the controller makes no pod."""
    name, rule = component.ref.name, component.kind.readable_name_rule(component.manifest)
    if not (rule and is_object_name(name)):
        return
    field = f"{component.field}.template.metadata.name"
    because = f"because the controller of a {component.ref.kind} names other objects after it"
    if len(name) > rule.limit:
        problem = f"it has {len(name)} characters, and can have at most {rule.limit}"
        yield policy_error(field, f"{problem}, {because}: shorten it")
    elif rule.names_a_service and ("." in name or not name[0].isalpha()):
        yield policy_error(field, f"it must start with a letter and have no dots, {because}")


def _check_pod_labels(wrapper: AppWrapper, component: PlannedComponent) -> Iterator[Finding]:
    for pod_set in component.pod_sets:
        field = f"{pod_set.field}.metadata.labels"
        labels = map_at(pod_set.template, "metadata", "labels")
        if labels.get(keys.WRAPPER_LABEL) not in (None, wrapper.label):
            yield error(f"{field}[{keys.WRAPPER_LABEL}]", "the operator sets this label: remove it")
        if component.kind.traits.is_pod and keys.POD_INDEX_LABEL in labels:
            problem = "this label is reserved for indexed pods: remove it"
            yield policy_error(f"{field}[{keys.POD_INDEX_LABEL}]", problem)


def _check_grace_periods(
    wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig
) -> Iterator[Finding]:
    annotations = wrapper.metadata.annotations
    policy = policy_of(annotations, config)
    own = policy.longest_stop < config.fault_tolerance.grace_period_ceiling
    limit = FORCED_DELETION.key if own else "the admin's gracePeriodCeiling"
    if policy.longest_stop == policy.stop_limit:
        limit = "the admin's limits.terminationGracePeriod"
    for pod_set in plan.pod_sets():
        asked = dig(pod_set.template, "spec", "terminationGracePeriodSeconds")
        if isinstance(asked, int) and (given := policy.time_to_stop(asked)) < asked:
            yield warning(
                f"{pod_set.field}.spec.terminationGracePeriodSeconds",
                f"these pods get {format_duration(given)} to stop, and not {asked} s, "
                f"because of {limit}",
            )


def _check_warm_up(
    wrapper: AppWrapper, config: AppWrapperConfig, kueue: KueueSettings
) -> Iterator[Finding]:
    yield from check_own_timeouts(annotations := wrapper.metadata.annotations, kueue)
    timeout = pods_ready_timeout(annotations, kueue)
    if timeout and WARMUP_GRACE.key in annotations:
        period = policy_of(annotations, config).warmup_grace
        if period > timeout:
            problem = f"Kueue's waitForPodsReady ends an attempt after {format_duration(timeout)}"
            fix = f": set {keys.WAIT_FOR_PODS_READY} too" * kueue.has(
                Feature.OWN_PODS_READY_TIMEOUT
            )
            yield warning(WARMUP_GRACE.field, f"{problem}, which is sooner{fix}")
