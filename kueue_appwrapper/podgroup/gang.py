"""Whether an AppWrapper gets a gang, which components join it, and its initial size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.plan.render import Additions, own
from kueue_appwrapper.podgroup import NO_GANG, SCHEDULERS, scheduler_name, scheduler_of
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings, no_requests
from kueue_appwrapper.podgroup.permitted import check_settings, with_default_queue

OPTIONS = (known.GANG_MIN_MEMBER, known.GANG_TIMEOUT, known.GANG_QUEUE, known.GANG_PRIORITY_CLASS)


@dataclass(frozen=True)
class Gang:
    name: str
    scheduler: GangScheduler
    scheduler_name: str
    settings: GangSettings
    members: tuple[PlannedComponent, ...]
    min_member: int
    """The gang's size at the start of an attempt."""

    @property
    def ref(self) -> Ref:
        return self.scheduler.ref(self.name)

    def has_joined(self, pod: Pod) -> bool:
        """Return whether a pod is in the gang. Another operator may have moved it to its own."""
        return self.scheduler.group_of(pod) == self.name

    def least_requests(self, size: int) -> Resources:
        """Return the least of each resource that any `size` of the initial pods request."""
        pod_sets = [pod_set for member in self.members for pod_set in member.pod_sets]
        least: Resources = {}
        for name in {name for pod_set in pod_sets for name in pod_set.requests}:
            left, least[name] = size, Decimal(0)
            for amount, count in sorted((p.requests.get(name, 0), p.at_start) for p in pod_sets):
                least[name] += amount * min(count, left)
                left -= min(count, left)
        return least

    def objects(self, wrapper: AppWrapper, size: int) -> list[Manifest]:
        objects = self.scheduler.objects(self.name, size, self.settings)
        return [own(each, wrapper, each["metadata"]["name"]) for each in objects]

    def added_to(self, additions: Additions) -> Additions:
        places = (pod_set.place for member in self.members for pod_set in member.pod_sets)
        return replace(additions, joins=dict.fromkeys(places, self._join))

    def _join(self, template: Manifest) -> None:
        self.scheduler.join(template, self.name, self.settings)
        template["spec"]["schedulerName"] = self.scheduler_name


def gang_with(scheduler: GangScheduler, wrapper: AppWrapper, plan: Plan, config: Gangs) -> Gang:
    members = tuple(c for c in plan.components if c.pod_sets and not (c.helper or c.leaves_gang))
    # The hash avoids a clash with the PodGroup names that Kubeflow and others use.
    suffix = f"-gang-{names.digest(wrapper.metadata.uid, length=5)}"
    settings = GangSettings.read(wrapper.metadata.annotations)
    return Gang(
        name=names.dns_label(wrapper.name, suffix),
        scheduler=scheduler,
        scheduler_name=scheduler_name(scheduler, config),
        settings=with_default_queue(settings, wrapper.metadata.namespace, config),
        members=members,
        min_member=known.GANG_MIN_MEMBER.read(wrapper.metadata.annotations) or _at_start(members),
    )


def plan_gang(wrapper: AppWrapper, plan: Plan, config: Gangs) -> tuple[Gang | None, list[Finding]]:
    """Return the gang, if any, and findings. Only a gang that was asked for reports an obstacle."""
    asked = known.POD_GROUP.read(wrapper.metadata.annotations)
    choice = config.default if asked is None else asked
    if choice == NO_GANG:
        return None, list(_unused_options(wrapper, None))
    if choice not in SCHEDULERS:
        choices = ", ".join(SCHEDULERS)
        problem = f"{choice!r} is no gang scheduler: use {choices} or {NO_GANG}"
        return None, [error(known.POD_GROUP.field, problem)]
    gang = gang_with(SCHEDULERS[choice], wrapper, plan, config)
    if obstacles := list(_obstacles(gang, plan)):
        return None, obstacles if asked else []
    at_start = _at_start(gang.members)
    if gang.min_member > at_start:
        problem = (
            f"{gang.min_member} can never be met: only {at_start} of the gang's pods exist before "
            f"any is bound, so use {at_start} or fewer"
        )
        return None, [error(known.GANG_MIN_MEMBER.field, problem)]
    findings = [
        *check_settings(gang.scheduler, gang.settings, wrapper.metadata.namespace, config),
        *_unused_options(wrapper, gang.scheduler),
        *_pods_without_requests(gang),
    ]
    return gang if at_start else None, findings


def _at_start(members: Sequence[PlannedComponent]) -> int:
    return sum(pod_set.at_start for member in members for pod_set in member.pod_sets)


def _obstacles(gang: Gang, plan: Plan) -> Iterator[Finding]:
    fix = f"remove {known.POD_GROUP.key}, or set it to none on this component"
    for component in plan.components:
        if scheduler_of(component.ref):
            problem = f"{component.ref} is written by hand: remove it, or {known.POD_GROUP.key}"
            yield error(component.field, problem)
    for member in gang.members:
        if member.kind.traits.makes_own_gang:
            yield error(member.field, f"{member.ref} makes its own PodGroup: {fix}")
            continue
        for pod_set in member.pod_sets:
            field, template = pod_set.field, pod_set.template
            for other in SCHEDULERS.values():
                if place := other.joining_field(template):
                    yield error(f"{field}.{place}", f"these pods already join a PodGroup: {fix}")
            yield from check_scheduler_name(template, gang.scheduler_name, f"{field}.")


def check_scheduler_name(template: Manifest, needed: str, prefix: str = "") -> Iterator[Finding]:
    named = text_at(template, "spec", "schedulerName")
    if named not in (*keys.UNSET_SCHEDULERS, needed):
        problem = f"{named} would ignore the gang, which needs {needed}"
        yield error(f"{prefix}spec.schedulerName", f"{problem}: remove this field")


def _pods_without_requests(gang: Gang) -> Iterator[Finding]:
    if gang.scheduler.counts_pods_without_requests and gang.min_member > 1:
        for member in gang.members:
            for pod_set in member.pod_sets:
                if pod_set.template and pod_set.allocation.wanted and not pod_set.requests:
                    yield warning(pod_set.field, no_requests(gang.scheduler))


def _unused_options(wrapper: AppWrapper, scheduler: GangScheduler | None) -> Iterator[Finding]:
    understood = (known.GANG_MIN_MEMBER.key, *scheduler.understands) if scheduler else ()
    for option in OPTIONS:
        if option.key in wrapper.metadata.annotations and option.key not in understood:
            cause = f"{scheduler.name} has no such setting" if scheduler else "there is no gang"
            yield warning(option.field, f"this has no effect, because {cause}")
