"""The name of an AppWrapper's Workload."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import RERUN
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.names import LABEL_LIMIT, digest

_WORKLOAD_PREFIX = "appwrapper-"


def workload_name(wrapper_name: str, wrapper_uid: str, limit: int = 253) -> str:
    """The name that Kueue's own integration would choose."""
    suffix = digest(keys.KIND, keys.GROUP, wrapper_name, wrapper_uid, length=5)
    return f"{(_WORKLOAD_PREFIX + wrapper_name)[: limit - 6].rstrip('.')}-{suffix}"


def name_for(wrapper: AppWrapper) -> str:
    """Return its Workload's name.

    On a manager that is short, as MultiKueue makes it a label. It also differs for each run, or
    the last run's finished Workload on a worker would finish this one.
    """
    if not wrapper.is_dispatched:
        return workload_name(wrapper.name, wrapper.metadata.uid)
    run = RERUN.read(wrapper.metadata.annotations) or ""
    return workload_name(wrapper.name, f"{wrapper.metadata.uid}{run}", LABEL_LIMIT)


def wrapper_name_in(name: str, wrapper_uid: str) -> str | None:
    """The AppWrapper's name within a Workload's name, or None if the hash does not match."""
    candidate = name[len(_WORKLOAD_PREFIX) : -6]
    return candidate if workload_name(candidate, wrapper_uid) == name else None
