"""Restores our label on components and pods, because our watches select by it."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Ref, dig
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.model import Observed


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
