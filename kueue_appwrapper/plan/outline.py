"""A plan from the stored status, for when the spec's cannot be built. It can only judge ends."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper, Component
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.status import ComponentStatus, DeclaredPodSet
from kueue_appwrapper.kinds import Ranks, kind_of
from kueue_appwrapper.plan.drivers import choose_driver
from kueue_appwrapper.plan.model import Allocation, Plan, PlannedComponent, PlannedPodSet


def outline_plan(wrapper: AppWrapper, config: AppWrapperConfig) -> Plan:
    """Return a plan that has counts and conditions, but no pod templates."""
    pairs = enumerate(zip(wrapper.spec.components, wrapper.status.component_status, strict=True))
    return Plan(tuple(_component(index, *pair, config) for index, pair in pairs), (), ())


def _component(
    index: int, given: Component, stored: ComponentStatus, config: AppWrapperConfig
) -> PlannedComponent:
    kind, settings = kind_of(*stored.ref[:2], config.kinds), given.annotations
    success = known.SUCCESS_CONDITION.read(settings) or kind.traits.success_condition
    return PlannedComponent(
        index=index,
        ref=stored.ref._replace(uid=""),
        kind=kind,
        driver=choose_driver(kind, bool(stored.pod_sets), success is not None),
        manifest=given.template,
        pod_sets=tuple(_pod_set(index, each) for each in stored.pod_sets),
        helper=known.COMPLETION.read(settings) == "ignore",
        retained=not stored.pod_sets,
        leaves_gang=False,
        success=success,
        failure=known.FAILURE_CONDITION.read(settings) or kind.traits.failure_condition,
    )


def _pod_set(index: int, stored: DeclaredPodSet) -> PlannedPodSet:
    pods = stored.size
    return PlannedPodSet(
        (index, stored.path), Allocation(pods, pods), pods, Ranks(), {}, {}, stored
    )
