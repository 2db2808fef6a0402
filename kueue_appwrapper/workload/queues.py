"""Which queue an AppWrapper is in, whether or not its Workload is prebuilt."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.workload.prebuilt import PREBUILT_KEYS, prebuilt_name
from kueue_appwrapper.workload.view import Workload

QUEUEING_KEYS = (
    ("labels", keys.QUEUE_LABEL),
    *PREBUILT_KEYS,
    ("labels", keys.MAX_EXEC_TIME_LABEL),
)
"""The metadata that Kueue lets change only while a job is suspended."""


def names_a_queue(wrapper: AppWrapper) -> bool:
    """Whether the AppWrapper has a queue label or a prebuilt Workload."""
    return bool(wrapper.queue or prebuilt_name(wrapper))


def local_queue_of(wrapper: AppWrapper, workload: Workload | None) -> str:
    """The LocalQueue's name. A prebuilt Workload's own queue applies once we have read it."""
    if prebuilt_name(wrapper) and workload:
        return text_at(workload.spec, "queueName")
    return wrapper.queue


def queue_is_named_in(wrapper: AppWrapper) -> str:
    """Where the user corrects the queue's name. Empty if that is the AppWrapper's label."""
    return "spec.queueName in the prebuilt Workload" if prebuilt_name(wrapper) else ""


def given_workload_name(wrapper: AppWrapper) -> str:
    """The Workload name that the AppWrapper specifies. If empty, a label finds the Workload."""
    return prebuilt_name(wrapper)
