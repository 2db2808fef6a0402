"""Whether an AppWrapper gets a gang, which components join it, and its initial size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig, Gangs
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, group_of, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.plan.render import Additions, own
from kueue_appwrapper.podgroup import (
    AUTO,
    CHOICES,
    NO_GANG,
    SCHEDULERS,
    by_preference,
    overrules_the_admin,
    scheduler_name,
    scheduler_of,
)
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings, no_requests
from kueue_appwrapper.podgroup.permitted import check_settings, with_default_queue

OPTIONS = (known.GANG_MIN_MEMBER, known.GANG_TIMEOUT, known.GANG_QUEUE, known.GANG_PRIORITY_CLASS)
_BUILT_IN = ("", "apps", "batch")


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
        joins = {
            pod_set.place: partial(self._join, group_of(member.ref.api_version) in _BUILT_IN)
            for member in self.members
            for pod_set in member.pod_sets
        }
        return replace(additions, joins=joins)

    def _join(self, built_in: bool, template: Manifest) -> None:
        join = self.scheduler.join if built_in else self.scheduler.join_through_a_crd
        join(template, self.name, self.settings)
        template["spec"]["schedulerName"] = self.scheduler_name


@dataclass(frozen=True)
class Candidates:
    """The gangs that `auto` may make, best first. The cluster decides which of them it is."""

    gangs: tuple[Gang, ...]
    obstacle: str
    """Why the first of the other schedulers is ruled out."""

    def of(self, scheduler: GangScheduler | None) -> Gang | None:
        return next((gang for gang in self.gangs if gang.scheduler is scheduler), None)

    @property
    def why_no_gang(self) -> str:
        if not self.gangs:
            return f"podGroup {AUTO} adds no gang, because of {self.obstacle}"
        names = " or ".join(gang.scheduler.name for gang in self.gangs)
        return (
            f"it runs without a gang, because at its start the cluster had no usable {names} "
            "scheduler: `kubectl appwrapper doctor` says what to turn on"
        ) + (f". Others are ruled out by {self.obstacle}" if self.obstacle else "")


def _choice(wrapper: AppWrapper, config: Gangs) -> str:
    asked = known.POD_GROUP.read(wrapper.metadata.annotations)
    return config.default if asked is None else asked


def gang_with(scheduler: GangScheduler, wrapper: AppWrapper, plan: Plan, config: Gangs) -> Gang:
    members = tuple(c for c in plan.components if c.pod_sets and not (c.helper or c.leaves_gang))
    # The hash avoids a clash with the PodGroup names that Kubeflow and others use.
    suffix = f"-gang-{names.digest(wrapper.metadata.uid, length=5)}"
    settings = GangSettings.read(wrapper.metadata.annotations)
    for pod_set in (pod_set for member in members for pod_set in member.pod_sets):
        settings = scheduler.with_pods_settings(settings, pod_set.template)
    settings = replace(settings, automatic=_choice(wrapper, config) == AUTO)
    return Gang(
        name=names.dns_label(wrapper.name, suffix),
        scheduler=scheduler,
        scheduler_name=scheduler_name(scheduler, config),
        settings=with_default_queue(settings, wrapper.metadata.namespace, config),
        members=members,
        min_member=known.GANG_MIN_MEMBER.read(wrapper.metadata.annotations) or _at_start(members),
    )


def plan_gang(wrapper: AppWrapper, plan: Plan, config: Gangs) -> tuple[Gang | None, list[Finding]]:
    """Return the gang, if any, and findings. Only a gang that was asked for reports an obstacle.

    With `auto` there is none yet, and only the author's own settings can be an error.
    """
    annotations, namespace = wrapper.metadata.annotations, wrapper.metadata.namespace
    if (choice := _choice(wrapper, config)) == NO_GANG:
        return None, list(_unused_options(wrapper, None))
    if choice == AUTO:
        given = GangSettings.read(annotations)
        stated = {option.field for option in OPTIONS if option.key in annotations}
        refused = (
            f for s in SCHEDULERS.values() for f in check_settings(s, given, namespace, config)
        )
        gang = gang_with(next(iter(SCHEDULERS.values())), wrapper, plan, config)
        return None, [
            *_too_large(gang),
            *{f.field: f for f in refused if f.field in stated}.values(),
        ]
    if choice not in SCHEDULERS:
        return None, [
            error(known.POD_GROUP.field, f"{choice!r} is no gang scheduler: use {CHOICES}")
        ]
    gang = gang_with(SCHEDULERS[choice], wrapper, plan, config)
    if obstacles := list(_obstacles(gang, plan)):
        return None, obstacles if known.POD_GROUP.read(annotations) else []
    if too_large := list(_too_large(gang)):
        return None, too_large
    findings = [
        *check_settings(gang.scheduler, gang.settings, namespace, config),
        *_unused_options(wrapper, gang.scheduler),
        *_pods_without_requests(gang),
    ]
    return gang if _at_start(gang.members) else None, findings


def plan_candidates(wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig) -> Candidates | None:
    """Return what `auto` may choose from. None if it does not apply, and so has nothing to say."""
    annotations, gangs = wrapper.metadata.annotations, config.pod_group
    if _choice(wrapper, gangs) != AUTO:
        return None
    usable, obstacles = [], list[Finding]()
    for scheduler in by_preference(gangs):
        gang = gang_with(scheduler, wrapper, plan, gangs)
        if not _at_start(gang.members):
            return None
        refused = check_settings(scheduler, gang.settings, wrapper.metadata.namespace, gangs)
        found = [*_obstacles(gang, plan), *refused]
        pod_sets = (pod_set for member in gang.members for pod_set in member.pod_sets)
        named = any(text_at(each.template, "spec", "schedulerName") for each in pod_sets)
        if not named and (why := overrules_the_admin(scheduler, config)):
            found.append(error("appwrapper.schedulerName", why))
        usable += [] if found else [gang]
        obstacles += found
    if not (usable or known.POD_GROUP.read(annotations)):
        return None
    usable.sort(key=lambda gang: len(list(_unused_options(wrapper, gang.scheduler))))
    return Candidates(
        tuple(usable), f"{obstacles[0].field}: {obstacles[0].message}" if obstacles else ""
    )


def _too_large(gang: Gang) -> Iterator[Finding]:
    if gang.min_member > (at_start := _at_start(gang.members)):
        problem = (
            f"{gang.min_member} can never be met: only {at_start} of the gang's pods exist before "
            f"any is bound, so use {at_start} or fewer"
        )
        yield error(known.GANG_MIN_MEMBER.field, problem)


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
        if member.elastic and gang.scheduler.waits_for_gated_pods:
            problem = (
                f"{gang.scheduler.name} would bind no pod of {member.ref} while it waits to grow"
            )
            yield error(member.field, f"{problem}: use another gang scheduler, or {fix}")
        for pod_set in member.pod_sets:
            field, template = pod_set.field, pod_set.template
            for other in SCHEDULERS.values():
                if place := other.joining_field(template):
                    yield error(f"{field}.{place}", f"these pods already join a PodGroup: {fix}")
            yield from check_scheduler_name(template, gang.scheduler_name, f"{field}.")
            yield from _check_priority(template, gang.scheduler, gang.settings, f"{field}.")


def _check_priority(
    template: Manifest, scheduler: GangScheduler, settings: GangSettings, prefix: str
) -> Iterator[Finding]:
    named, shared = text_at(template, "spec", "priorityClassName"), settings.priority_class
    if scheduler.shares_priority and named and named != shared:
        problem = f"the pods of a {scheduler.name} gang share one PriorityClass, here {shared}"
        yield error(f"{prefix}spec.priorityClassName", f"{problem}: use that in place of {named}")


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
