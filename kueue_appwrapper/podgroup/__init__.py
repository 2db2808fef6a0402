"""Gangs, and the one list of gang schedulers. No I/O."""

from kueue_appwrapper.api.config import AppWrapperConfig, Gangs
from kueue_appwrapper.k8s.manifest import Ref, group_of
from kueue_appwrapper.podgroup.base import GangScheduler
from kueue_appwrapper.podgroup.coscheduling import Coscheduling
from kueue_appwrapper.podgroup.kai import Kai
from kueue_appwrapper.podgroup.kubernetes import Kubernetes
from kueue_appwrapper.podgroup.volcano import Volcano

AUTO, NO_GANG = "auto", "none"
# In the order in which `auto` prefers them. The first leaves the pods with their usual scheduler.
_ALL: tuple[GangScheduler, ...] = (Kubernetes(), Kai(), Coscheduling(), Volcano())
SCHEDULERS = {scheduler.name: scheduler for scheduler in _ALL}
CHOICES = f"{', '.join(SCHEDULERS)}, {AUTO} or {NO_GANG}"
GANG_KINDS = frozenset(scheduler.kind for scheduler in _ALL)


def scheduler_of(ref: Ref) -> GangScheduler | None:
    """Return the scheduler whose gang this object is, in any version of its API."""
    kind = group_of(ref.api_version), ref.kind
    return next((s for s in _ALL if (group_of(s.api_version), s.kind) == kind), None)


def scheduler_name(scheduler: GangScheduler, config: Gangs) -> str:
    return config.scheduler_names.get(scheduler.name, scheduler.usual_scheduler_name)


def is_vouched_for(scheduler: GangScheduler, config: Gangs) -> bool:
    """Return whether the admin's config says that the cluster has it."""
    return scheduler.name in (config.default, *config.scheduler_names)


def by_preference(config: Gangs) -> list[GangScheduler]:
    """Return the schedulers in the order in which `auto` tries them. The admin's comes first."""
    return sorted(SCHEDULERS.values(), key=lambda scheduler: scheduler.name != config.default)


def overrules_the_admin(scheduler: GangScheduler, config: AppWrapperConfig) -> str:
    """Say why `auto` may not give it the pods that name no scheduler, if it may not."""
    given, gangs = config.scheduler_name, config.pod_group
    if given in ("", scheduler_name(scheduler, gangs)) or scheduler.name == gangs.default:
        return ""
    return f"pods go to {given}, and appwrapper.podGroup.schedulerNames.{scheduler.name} differs"


def config_problems(config: Gangs) -> list[str]:
    """Return an error for each unknown scheduler. The config's model does not know their names."""
    choices = ", ".join(SCHEDULERS)
    problems = [
        f"appwrapper.podGroup.schedulerNames.{name}: expected one of {choices}"
        for name in config.scheduler_names
        if name not in SCHEDULERS
    ]
    if config.default not in (AUTO, NO_GANG, *SCHEDULERS):
        problems.append(f"appwrapper.podGroup.default: expected one of {CHOICES}")
    return problems
