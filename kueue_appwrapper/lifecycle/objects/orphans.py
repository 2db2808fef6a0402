"""Cleans up the Workloads and finalizers that a deleted AppWrapper has left behind."""

from collections.abc import Collection, Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.objects.pod_deletion import release_verdict_finalizer
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.writes import discard


def sweep(
    workloads: Sequence[Workload], kept: Sequence[Live | Pod], still_running: Collection[str]
) -> list[Write]:
    """Release our finalizers, and delete the orphaned Workloads, whose quota Kueue would keep.

    `still_running` has the UID of each deleted AppWrapper that may have an unfinished pod.
    """
    writes = [write for target in kept for write in release_verdict_finalizer(target)]
    for workload in workloads:
        if workload.wrapper and workload.wrapper.uid not in still_running:
            writes += discard(workload)
    return writes


def remind_job_controller(pods: Sequence[Pod], now: float) -> list[Write]:
    """Annotate a deleted Job's pods, so that the Job controller removes its finalizer.

    It tries once for each change of a pod, and fails while a webhook for pods is down.
    """
    return [
        Patch(pod.ref, {"metadata": {"annotations": {keys.REMINDED_AT: format_time(now)}}})
        for pod in pods
        if pod.deleting and keys.JOB_FINALIZER in pod.finalizers
        if pod.finished and keys.REMINDED_AT not in pod.annotations
    ]
