"""Checks the time limits on queues, and finds the jobs that a newer limit does not bind yet."""

from collections.abc import Iterator

from kueue_appwrapper.api.policy import time_limit_of
from kueue_appwrapper.api.queue_limits import limits_of, problems_of
from kueue_appwrapper.api.reasons import MALFORMED_LIMIT
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, warning
from kueue_appwrapper.diagnosis.doctor.wrappers import key_of, with_workloads
from kueue_appwrapper.diagnosis.wording import kubectl, plugin_command
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.k8s.times import format_duration


def time_limits(survey: Survey) -> Iterator[Problem]:
    queues = {
        (text_at(queue, "metadata", "namespace"), queue["metadata"]["name"]): queue
        for queue in survey.queues
    }
    for (namespace, name), queue in queues.items():
        edit = kubectl(namespace, "edit", "localqueue" if namespace else "clusterqueue", name)
        place = f"in namespace {namespace}, " if namespace else ""
        yield from (warning(MALFORMED_LIMIT, place + each, edit) for each in problems_of(queue))
    for wrapper, workload in with_workloads(survey):
        local = queues.get((workload.namespace, workload.local_queue))
        limits = limits_of(local, queues.get(("", workload.cluster_queue)))
        if not (limits.maximum and wrapper.status.holds(QUOTA_RESERVED)):
            continue
        unbound = not wrapper.status.max_time_limit_seconds
        left = (time_limit_of(wrapper) or 0) - (wrapper.status.seconds_run or 0)
        if unbound or left >= limits.maximum + 1:
            problem = (
                f"{key_of(wrapper)} was admitted before the maxTimeLimit of {limits.source} was "
                f"{format_duration(limits.maximum)}, which applies once it is queued again"
            )
            commands = (plugin_command(wrapper, verb) for verb in ("suspend", "resume"))
            yield warning("AdmittedBeforeLimit", problem, *commands)
