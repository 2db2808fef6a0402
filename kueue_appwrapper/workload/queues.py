"""Which queue an AppWrapper is in, whether or not its Workload is prebuilt."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import CLUSTER
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.workload.view import Workload

QUEUEING_KEYS = (
    ("labels", keys.QUEUE_LABEL),
    ("labels", keys.PREBUILT_LABEL),
    ("annotations", keys.PREBUILT_LABEL),
    ("labels", keys.MAX_EXEC_TIME_LABEL),
)
"""The metadata that Kueue lets change only while a job is suspended."""


def names_a_queue(wrapper: AppWrapper) -> bool:
    """Whether the AppWrapper has a queue label or a prebuilt Workload."""
    return bool(wrapper.queue or wrapper.prebuilt_name)


def local_queue_of(wrapper: AppWrapper, workload: Workload | None) -> str:
    """The LocalQueue's name. A prebuilt Workload's own queue applies once we have read it."""
    return workload.local_queue if wrapper.prebuilt_name and workload else wrapper.queue


def queue_is_named_in(wrapper: AppWrapper) -> str:
    """Where the user corrects the queue's name. Empty if that is the AppWrapper's label."""
    return "spec.queueName in the prebuilt Workload" if wrapper.prebuilt_name else ""


def worker_of(wrapper: AppWrapper) -> str | None:
    """The MultiKueue worker that has its pods. Empty if none has, and None if they run here."""
    return (CLUSTER.read(wrapper.metadata.annotations) or "") if wrapper.is_dispatched else None
