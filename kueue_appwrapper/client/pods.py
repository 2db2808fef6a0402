"""Finds the pods of an AppWrapper or an array, each with its attempt and its rank."""

from typing import NamedTuple

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import INDEX_LABEL
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.client.targets import Target
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import PODS


class RankedPod(NamedTuple):
    manifest: Manifest
    attempt: int
    rank: int


async def pods_of(client: ApiClient, target: Target) -> list[RankedPod]:
    """Return them in the order of their AppWrappers, and then of their ranks."""
    selector = target.selector or f"{keys.WRAPPER_LABEL}={target.wrappers[0].label}"
    by_label = {wrapper.label: wrapper for wrapper in target.wrappers}
    positions = {label: position for position, label in enumerate(by_label)}
    found: dict[tuple[int, int, str], RankedPod] = {}
    for pod in await client.list(PODS, target.namespace, labels=selector):
        label = text_at(pod, "metadata", "labels", keys.WRAPPER_LABEL)
        if (wrapper := by_label.get(label)) is None or not _is_pod_of(wrapper, pod):
            continue
        number = whole_number(dig(pod, "metadata", "annotations", keys.POD_ATTEMPT))
        ranked = RankedPod(pod, number or wrapper.status.attempts[-1].number, _rank(pod, wrapper))
        found[positions[label], ranked.rank, pod["metadata"]["name"]] = ranked
    return [found[place] for place in sorted(found)]


def _is_pod_of(wrapper: AppWrapper, pod: Manifest) -> bool:
    """Return whether a pod with its name in a label is its own, and not a namesake's."""
    uid = text_at(pod, "metadata", "labels", keys.COMPONENT_LABEL).partition(".")[0]
    return bool(wrapper.status.attempts) and uid in ("", wrapper.metadata.uid)


def _rank(pod: Manifest, wrapper: AppWrapper) -> int:
    """Return the rank that its controller has given it, or else its index in its pod set."""
    variables = (v for c in maps_at(pod, "spec", "containers") for v in maps_at(c, "env"))
    given = [variable.get("value") for variable in variables if variable.get("name") == "RANK"]
    pod_sets = (each for stored in wrapper.status.component_status for each in stored.pod_sets)
    labels = [INDEX_LABEL.read(pod_set.annotations) or "" for pod_set in pod_sets]
    ranks = map(whole_number, (*given, *map(map_at(pod, "metadata", "labels").get, labels)))
    return next((rank for rank in ranks if rank is not None), 0)
