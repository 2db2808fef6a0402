"""The drivers, which hold all that differs between the sorts of component.

This is the only module here that other packages may import.
"""

from collections.abc import Sequence

from kueue_appwrapper.api.config import DescribedKind
from kueue_appwrapper.api.status import ComponentStatus
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.drivers.base import Driver, Owner, is_held
from kueue_appwrapper.lifecycle.drivers.counted import Counted, Opaque
from kueue_appwrapper.lifecycle.drivers.elastic import Resizable, ResizablePausable
from kueue_appwrapper.lifecycle.drivers.indexed import Indexed
from kueue_appwrapper.lifecycle.drivers.pausable import Pausable
from kueue_appwrapper.lifecycle.model import ComponentState, Observed
from kueue_appwrapper.plan.drivers import DriverName, choose_driver

__all__ = [
    "Driver",
    "Owner",
    "Resizable",
    "driver_for",
    "driver_of",
    "is_held",
    "may_be_between_stages",
    "stored_driver",
]

_DRIVERS: dict[DriverName, type[Driver]] = {
    DriverName.REPORTED: Driver,
    DriverName.PAUSABLE: Pausable,
    DriverName.OPAQUE: Opaque,
    DriverName.COUNTED: Counted,
    DriverName.INDEXED: Indexed,
    DriverName.RESIZABLE: Resizable,
    DriverName.RESIZABLE_PAUSABLE: ResizablePausable,
}


def driver_of(state: ComponentState) -> Driver:
    return _DRIVERS[state.plan.driver](state)


def may_be_between_stages(observed: Observed) -> bool:
    """Whether a component's success depends on whether pods can be created now."""
    pairs = zip(observed.plan.components, observed.deployed, strict=False)
    return any(_DRIVERS[plan.driver].may_be_between_stages(deployed) for plan, deployed in pairs)


def stored_driver(observed: Observed, index: int) -> type[Driver]:
    """Return the driver that stops a component, by the status alone: there may be no plan."""
    return driver_for(observed.status.component(index), observed.config.kinds)


def driver_for(stored: ComponentStatus, described: Sequence[DescribedKind] = ()) -> type[Driver]:
    kind = kind_of(*stored.ref[:2], described)
    return _DRIVERS[choose_driver(kind, has_pods=True, has_success_condition=False)]
