"""Checks an AppWrapper's requests against the admin's limits."""

from collections.abc import Iterator, Mapping

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.queue_limits import QueueLimits, time_asked
from kueue_appwrapper.k8s.manifest import dig, text_at
from kueue_appwrapper.k8s.times import format_duration
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.defaults import DEFAULT_PRIORITY

_LABEL = f"metadata.labels[{keys.PRIORITY_LABEL}]"


def check_time_limit(annotations: Mapping[str, str], queue: QueueLimits) -> Iterator[Finding]:
    """Refuse a request above the maximum. Without a request, say what the queue gives."""
    field, asked = known.TIME_LIMIT.field, time_asked(annotations)
    if refusal := queue.refusal(annotations):
        yield error(field, refusal)
    elif queue.default and not asked:
        given = f"its queue gives it a time limit of {format_duration(queue.default)}"
        most = queue.maximum and queue.maximum > queue.default and format_duration(queue.maximum)
        yield warning(field, f"{given}, and allows up to {most}" if most else given)
    yield from (warning(field, problem) for problem in queue.problems)


def check_grace_under(
    wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig, queue: QueueLimits
) -> Iterator[Finding]:
    """Warn of each termination grace period that the queue's maximum shortens."""
    annotations = wrapper.metadata.annotations
    for pod_set in plan.pod_sets() if queue.maximum else ():
        asked = dig(pod_set.template, "spec", "terminationGracePeriodSeconds")
        if not isinstance(asked, int):
            continue
        given = policy_of(annotations, config, queue.maximum).time_to_stop(asked)
        if given < min(asked, policy_of(annotations, config).time_to_stop(asked)):
            yield warning(
                f"{pod_set.field}.spec.terminationGracePeriodSeconds",
                f"these pods get {format_duration(given)} to stop, and not {asked} s, "
                f"because of the maxTimeLimit of {queue.source}",
            )


def check_caps(annotations: Mapping[str, str], config: AppWrapperConfig) -> Iterator[Finding]:
    """Warn of each annotation that the config caps. A manifest from elsewhere must still run."""
    limits = config.limits
    if (most := limits.retry_limit) is not None and (
        known.RETRY_LIMIT.read(annotations) or 0
    ) > most:
        yield warning(known.RETRY_LIMIT.field, f"your admin's limit of {most} applies instead")
    for annotation, cap in (
        (known.RETRY_PAUSE, limits.retry_pause),
        (known.FORCED_DELETION, limits.termination_grace_period),
        (known.DELETE_AFTER_SUCCESS, limits.delete_after_success),
        (known.DELETE_AFTER_FAILURE, limits.delete_after_failure),
        (known.FAILURE_HOLD, limits.delete_after_failure),
    ):
        if cap is not None and (annotation.read(annotations) or 0) > cap:
            problem = f"your admin's limit of {format_duration(cap)} applies instead"
            yield warning(annotation.field, problem)


def allowed_priorities(namespace: str, config: AppWrapperConfig) -> list[str] | None:
    """Return the classes that a namespace may name. None if it has no limit, or is not known."""
    classes = config.limits.priority_classes
    return classes.get(namespace, classes.get("*")) if namespace else None


def check_priority_label(name: str, namespace: str, config: AppWrapperConfig) -> Iterator[Finding]:
    # Kueue can give this class to each job that names none.
    if name != DEFAULT_PRIORITY:
        yield from _check_priority(_LABEL, name, namespace, config)


def check_priorities(
    wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig
) -> Iterator[Finding]:
    """Check each place that gives a priority to the Workload, the pods or their gang."""
    own = wrapper.metadata
    if allowed_priorities(own.namespace, config) is None:
        return
    yield from check_priority_label(own.labels.get(keys.PRIORITY_LABEL, ""), own.namespace, config)
    named = {known.GANG_PRIORITY_CLASS.field: known.GANG_PRIORITY_CLASS.read(own.annotations) or ""}
    for component in plan.components:
        if path := component.kind.traits.priority_field:
            field = f"{component.field}.template.{'.'.join(path)}"
            named[field] = text_at(component.manifest, *path)
        for pod_set in component.pod_sets:
            field = f"{pod_set.field}.spec.priorityClassName"
            named[field] = text_at(pod_set.template, "spec", "priorityClassName")
    for field, name in named.items():
        yield from _check_priority(field, name, own.namespace, config)


def _check_priority(
    field: str, name: str, namespace: str, config: AppWrapperConfig
) -> Iterator[Finding]:
    allowed = allowed_priorities(namespace, config)
    if name and allowed is not None and name not in allowed:
        problem = f"namespace {namespace} may not use priority class {name}"
        fix = f"use {' or '.join(allowed)}" if allowed else "remove it"
        ask = "or ask your admin about appwrapper.limits.priorityClasses"
        yield error(field, f"{problem}: {fix}, {ask}", reasons.PRIORITY_NOT_ALLOWED)
