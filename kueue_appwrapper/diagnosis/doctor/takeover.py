"""Where we would treat stored AppWrappers differently from project-codeflare/appwrapper."""

from collections.abc import Iterator
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.diagnosis.doctor.model import Survey
from kueue_appwrapper.diagnosis.doctor.wrappers import unfinished
from kueue_appwrapper.diagnosis.wording import amounts, counted
from kueue_appwrapper.k8s.quantities import total
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.review import Review, review
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.capabilities import capabilities_of
from kueue_appwrapper.workload.kueue import DEFAULT_MODE, WORKLOAD_CRD, KueueSettings
from kueue_appwrapper.workload.view import Workload


class Difference(NamedTuple):
    namespace: str
    name: str
    aspect: str
    """`acceptance`, `charge` or `failure handling`."""
    message: str


def differences(survey: Survey) -> list[Difference]:
    config = survey.config.appwrapper
    capabilities = capabilities_of(survey.crds.get(WORKLOAD_CRD))
    kueue = KueueSettings(survey.mode or DEFAULT_MODE, capabilities=capabilities)
    workloads = {
        workload.wrapper.uid: workload for workload in survey.workloads if workload.wrapper
    }
    found = []
    for wrapper in unfinished(survey):
        reviewed = review(wrapper, config, kueue, wrapper.status.pod_templates)
        aspects = {"acceptance": _acceptance(wrapper, reviewed, config, kueue)}
        # After an error that cannot be waived, the plan is too unreliable to compare.
        if all(finding.waivable for finding in errors_in(reviewed.findings)):
            aspects["charge"] = _charge(wrapper, reviewed.plan, workloads.get(wrapper.metadata.uid))
            aspects["failure handling"] = _failure_handling(wrapper, reviewed.plan, config)
        for aspect, messages in aspects.items():
            place = wrapper.metadata.namespace, wrapper.name
            found += [Difference(*place, aspect, message) for message in messages]
    return found


def _acceptance(
    wrapper: AppWrapper, reviewed: Review, config: AppWrapperConfig, kueue: KueueSettings
) -> Iterator[str]:
    has_run = any(component.name for component in wrapper.status.component_status)
    blocking = reviewed.errors_for(wrapper.status)
    for finding in blocking:
        yield f"it would not start{' again' if has_run else ''}: {finding}"
    for finding in errors_in(validate_create(wrapper.dump(), config, kueue).findings):
        if finding not in blocking:
            yield f"a new one like it would be refused: {finding}"


def _charge(wrapper: AppWrapper, plan: Plan, workload: Workload | None) -> Iterator[str]:
    if plan.is_elastic:
        return
    stored = [p for component in wrapper.status.component_status for p in component.pod_sets]
    pods = sum(component.size for component in plan.components)
    if workload:
        before = sum(charge.count for charge in workload.charges)
    else:
        before = sum(p.size for p in stored) if stored else pods
    if before != pods:
        yield f"it is charged for {counted(before, 'pod')}, and would be for {pods}"
    charged = total((c.requests, c.count) for c in workload.charges) if workload else None
    if charged is not None and charged != plan.requests():
        now, then = (amounts(each) or "nothing" for each in (charged, plan.requests()))
        yield f"it is charged {now}, and in external mode would be charged {then}"


def _failure_handling(wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig) -> Iterator[str]:
    resets = policy_of(wrapper.metadata.annotations, config).reset_on_pod_failure
    for component in plan.components:
        if component.retained:
            yield f"{component.ref} would be kept through a retry or a preemption, not recreated"
        if not component.pod_sets or component.fails_with_a_pod:
            continue
        if not resets and component.kind.outlives_a_failed_pod(component.manifest):
            otherwise = f"unless {known.POD_FAILURE_POLICY.name} is reset"
            yield f"a failed pod would be left to {component.ref}, with no reset, {otherwise}"
        if (completions := component.kind.completions(component.manifest)) > component.size:
            after = f"after all {completions} completions, not after {component.size}"
            yield f"{component.ref} would succeed {after}"
