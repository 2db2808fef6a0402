"""Chooses the `Queueing` subclass for an AppWrapper. No other code branches on the Kueue mode."""

from collections.abc import Mapping

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.workload.elasticity import wants_slices
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.protocol import Queueing
from kueue_appwrapper.workload.queues import names_a_queue
from kueue_appwrapper.workload.ways.builtin import Builtin
from kueue_appwrapper.workload.ways.copy import WorkerCopyBuiltin, WorkerCopyExternal
from kueue_appwrapper.workload.ways.dispatched import DispatchedBuiltin, DispatchedExternal
from kueue_appwrapper.workload.ways.elastic import ExternalElastic
from kueue_appwrapper.workload.ways.external import External, ExternalPrebuilt
from kueue_appwrapper.workload.ways.queued import Queued
from kueue_appwrapper.workload.ways.unqueued import Unqueued

_WAYS: dict[Mode, type[Queued]] = {Mode.EXTERNAL: External, Mode.BUILTIN: Builtin}


def way_in(mode: Mode) -> type[Queued]:
    """The class for a mode, for facts that need no AppWrapper, such as the required RBAC rights."""
    return _WAYS[mode]


def way_for(
    wrapper: AppWrapper, kueue: KueueSettings, has_workload: bool, namespace: Mapping[str, str]
) -> type[Queueing]:
    """Return its way of queueing. One that has a Workload is queued, whatever any label says."""
    builtin = kueue.mode is Mode.BUILTIN
    if wrapper.is_dispatched:
        return DispatchedBuiltin if builtin else DispatchedExternal
    if wrapper.is_copy:
        return WorkerCopyBuiltin if builtin else WorkerCopyExternal
    if not (has_workload or kueue.queues(names_a_queue(wrapper), namespace)):
        return Unqueued
    if builtin or wrapper.prebuilt_name:
        return Builtin if builtin else ExternalPrebuilt
    return ExternalElastic if wants_slices(wrapper) else External


def may_inherit_status(wrapper: AppWrapper, has_status: bool) -> bool:
    """Whether it is a worker's copy, or on a manager where Kueue has overwritten its status.

    An author can give a new AppWrapper no status, not even an empty one, and can create no copy.
    """
    return has_status if wrapper.is_dispatched else wrapper.is_copy


def why_it_cannot_be_held_back(wrapper: AppWrapper) -> str:
    """Say why it cannot wait for others without quota. A copy has waited on its manager."""
    prebuilt = wrapper.prebuilt_name and not wrapper.is_copy
    return "its prebuilt Workload would hold quota while it waits" if prebuilt else ""
