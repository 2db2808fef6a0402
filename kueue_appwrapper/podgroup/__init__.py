"""Gangs, and the one list of gang schedulers. No I/O."""

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.podgroup.base import GangScheduler
from kueue_appwrapper.podgroup.coscheduling import Coscheduling
from kueue_appwrapper.podgroup.volcano import Volcano

NO_GANG = "none"
_ALL: tuple[GangScheduler, ...] = (Coscheduling(), Volcano())
SCHEDULERS = {scheduler.name: scheduler for scheduler in _ALL}


def scheduler_name(scheduler: GangScheduler, config: Gangs) -> str:
    return config.scheduler_names.get(scheduler.name, scheduler.usual_scheduler_name)


def config_problems(config: Gangs) -> list[str]:
    """The config's model cannot check these names, as it does not know the schedulers."""
    choices = ", ".join(SCHEDULERS)
    problems = [
        f"appwrapper.podGroup.schedulerNames.{name}: expected one of {choices}"
        for name in config.scheduler_names
        if name not in SCHEDULERS
    ]
    if config.default not in (NO_GANG, *SCHEDULERS):
        problems.append(f"appwrapper.podGroup.default: expected one of {choices}, {NO_GANG}")
    return problems
