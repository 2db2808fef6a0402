"""Restores our label on components and pods, because our watches select by it."""

from collections.abc import Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.k8s.manifest import Ref, dig
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import ComponentState, Deployed, Observed


def makes_unlabelled_pods(observed: Observed, found: Sequence[Deployed]) -> bool:
    """Whether a component may create a pod that our watch will miss, until we label it."""
    rows = zip(observed.plan.components, observed.status.component_status, found, strict=False)
    states = (
        ComponentState(plan=plan, stored=stored, live=plan.with_templates(each.live))
        for plan, stored, each in rows
    )
    unlabelled = (pod_set for state in states for pod_set in driver_of(state).unlabelled_pod_sets())
    return observed.status.holds(QUOTA_RESERVED) and any(unlabelled)


def restore_labels(observed: Observed) -> list[Write]:
    label = observed.wrapper.label
    lost: list[Ref] = []
    for deployed in observed.deployed:
        # A component's template may give the label another value.
        live = deployed.live
        if live and not dig(live.manifest, "metadata", "labels", keys.WRAPPER_LABEL):
            lost.append(live.ref)
        lost += (pod.ref for pod in deployed.pods if pod.labels.get(keys.WRAPPER_LABEL) != label)
    return [
        Patch(ref, {"metadata": {"uid": ref.uid, "labels": {keys.WRAPPER_LABEL: label}}})
        for ref in dict.fromkeys(lost)
    ]
