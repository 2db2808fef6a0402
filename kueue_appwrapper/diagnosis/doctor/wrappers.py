"""Checks of stored objects: jobs that cannot start, orphaned Workloads, and idle quota."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, RESOURCES_DEPLOYED
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, error, warning
from kueue_appwrapper.diagnosis.explain.diagnose import diagnose
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.diagnosis.wording import amounts, kubectl, plugin_command, span
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD
from kueue_appwrapper.workload.view import Workload


def key_of(wrapper: AppWrapper) -> str:
    return f"{wrapper.metadata.namespace}/{wrapper.name}"


def unfinished(survey: Survey) -> list[AppWrapper]:
    return [w for w in survey.wrappers if w.is_ours and w.status.phase not in ENDED_PHASES]


def with_workloads(survey: Survey) -> Iterator[tuple[AppWrapper, Workload]]:
    by_uid = {wrapper.metadata.uid: wrapper for wrapper in survey.wrappers if wrapper.is_ours}
    for workload in survey.workloads:
        if workload.wrapper and workload.wrapper.uid in by_uid:
            yield by_uid[workload.wrapper.uid], workload


def explain_or(verb: str, wrapper: AppWrapper) -> tuple[str, str]:
    return plugin_command(wrapper, "explain"), plugin_command(wrapper, verb)


def never_starting(survey: Survey) -> Iterator[Problem]:
    for wrapper in unfinished(survey):
        reason = wrapper.status.reason(QUOTA_RESERVED)
        if reason in reasons.NEVER_STARTS:
            problem = f"{key_of(wrapper)} can never start: {wrapper.status.message(QUOTA_RESERVED)}"
            yield warning(reason, problem, *explain_or("cancel", wrapper))


def orphans(survey: Survey) -> Iterator[Problem]:
    alive = {wrapper.metadata.uid for wrapper in survey.wrappers}
    for workload in survey.workloads:
        if workload.wrapper and workload.wrapper.uid not in alive:
            namespace, name = workload.namespace, workload.ref.name
            holds = workload.reserved and not workload.finished
            problem = f"Workload {namespace}/{name} has outlived its AppWrapper"
            unblock = '{"metadata":{"finalizers":null}}'
            yield (error if holds else warning)(
                "OrphanedWorkload",
                f"{problem}, and holds quota" if holds else problem,
                kubectl(namespace, "patch", WORKLOAD_CRD, name, "--type=merge", "-p", unblock),
                kubectl(namespace, "delete", WORKLOAD_CRD, name, "--ignore-not-found"),
            )


def idle_quota(survey: Survey) -> Iterator[Problem]:
    for wrapper, workload in with_workloads(survey):
        if workload.finished or not (workload.reserved and workload.active):
            continue
        scaled_to_zero = keys.ELASTIC in workload.annotations and not any(workload.granted.values())
        if scaled_to_zero or not all(pod.finished for pod in pods_of(survey, wrapper)):
            continue
        status = wrapper.status
        times = (
            workload.reserved_at,
            status.since(RESOURCES_DEPLOYED),
            parse_time(status.pods_missing_since),
            parse_time(status.finished_at),
        )
        idle = survey.now - max(filter(None, times), default=survey.now)
        if idle >= survey.idle_after:
            cause = diagnose(ExplainSnapshot(wrapper, survey.now, workload)).cause
            problem = f"{key_of(wrapper)} has had quota and no pods for {span(idle)}. {cause}"
            yield warning("QuotaWithoutPods", problem, *explain_or("suspend", wrapper))


def pods_of(survey: Survey, wrapper: AppWrapper) -> Sequence[Pod]:
    return survey.pods.get((wrapper.metadata.namespace, wrapper.label), ())


def idle_gpus(survey: Survey) -> Iterator[Problem]:
    """Report those whose running pods use at most half of their GPUs. `idle_quota` has the rest."""
    workloads = {wrapper.metadata.uid: workload for wrapper, workload in with_workloads(survey)}
    for wrapper in unfinished(survey):
        pods, workload = pods_of(survey, wrapper), workloads.get(wrapper.metadata.uid)
        if all(pod.finished for pod in pods):
            continue
        summary = summarize(ExplainSnapshot(wrapper, survey.now))
        usage = wrapper.status.usage
        named = (usage and usage.gpus_per_unit) or {}
        held = round(float(gpus_in(summary.held, named)), 2)
        if not workload and any(pod.running and pod.claim_templates for pod in pods):
            continue  # Only its Workload tells how many devices that pod has.
        used = (workload.used_by(p) if workload else p.requests for p in pods if p.running)
        running = round(float(sum(gpus_in(each, named) for each in used)), 2)
        changes = (wrapper.status.since(RESOURCES_DEPLOYED), *(pod.ended_at for pod in pods))
        idle = survey.now - max(filter(None, changes), default=survey.now)
        if held and running <= held / 2 and idle >= survey.idle_after:
            problem = (
                f"{key_of(wrapper)} holds {held:g} GPU{'s' * (held != 1)}, and its running pods "
                f"have had {running:g} for {span(idle)}. {summary.diagnosis.cause}"
            )
            yield warning("IdleGPUs", problem, *explain_or("suspend", wrapper))


def unqueued(survey: Survey) -> Iterator[Problem]:
    queued = {workload.wrapper.uid for workload in survey.workloads if workload.wrapper}
    for wrapper in unfinished(survey):
        if wrapper.status.holds(QUOTA_RESERVED) and wrapper.metadata.uid not in queued:
            summary = summarize(ExplainSnapshot(wrapper, survey.now))
            used = amounts(summary.held or summary.unqueued) or "pods"
            problem = (
                f"{key_of(wrapper)} runs {used} outside any quota: give its namespace a "
                f"LocalQueue called {keys.DEFAULT_QUEUE}, and let Kueue manage that namespace"
            )
            yield warning("RunningWithoutQueue", problem, plugin_command(wrapper, "suspend"))
