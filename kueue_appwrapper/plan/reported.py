"""The plan of a stored AppWrapper, for a user who may not read the admin's config."""

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.plan.model import Plan


def reported_plan(wrapper: AppWrapper) -> Plan:
    """Return the plan with the pod sets in the status, which the operator found by that config."""

    components = [
        component.but(pod_sets=wrapper.status.component(index).pod_sets or component.pod_sets)
        for index, component in enumerate(wrapper.spec.components)
    ]
    declared = wrapper.but(spec=wrapper.spec.but(components=components))
    return plan_wrapper(declared, AppWrapperConfig(), wrapper.status.pod_templates)
