"""Chooses a component's driver. `lifecycle.drivers` holds what each of them does."""

from enum import Enum, auto

from kueue_appwrapper.kinds import Elastic, Kind, SuspendsInPlace


class DriverName(Enum):
    REPORTED = auto()
    """Its controller runs its pods, and reports how it ends."""
    PAUSABLE = auto()
    """As REPORTED, and it can be suspended in place."""
    OPAQUE = auto()
    """We do not know its controller. Only a success condition says that it has succeeded."""
    COUNTED = auto()
    """As OPAQUE, but with no success condition, so we count the pods that have succeeded."""
    INDEXED = auto()
    """We run its pods."""
    RESIZABLE = auto()
    """As REPORTED, and its quota follows its size."""
    RESIZABLE_PAUSABLE = auto()


def choose_driver(kind: Kind, has_pods: bool, has_success_condition: bool) -> DriverName:
    if kind.traits.opaque:
        return DriverName.COUNTED if has_pods and not has_success_condition else DriverName.OPAQUE
    if kind.traits.template_path and has_pods:
        return DriverName.INDEXED
    pausable = isinstance(kind, SuspendsInPlace)
    if isinstance(kind, Elastic):
        return DriverName.RESIZABLE_PAUSABLE if pausable else DriverName.RESIZABLE
    return DriverName.PAUSABLE if pausable else DriverName.REPORTED
