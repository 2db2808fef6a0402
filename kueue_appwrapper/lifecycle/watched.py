"""A pod as the operator caches it. A template is copied to each of its pods, so that is bounded."""

import re
from collections.abc import Mapping
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, controller_of, map_at
from kueue_appwrapper.k8s.pods import Pod, pod_of

_MOST_ENTRIES, _MOST_NAMES = 48, 16
_ESSENTIAL = (keys.WRAPPER_LABEL, keys.COMPONENT_LABEL, keys.OWNER_UID, keys.POD_REPLACEMENT)
_READ_BY_US = re.compile(r"k8s\.io|kubeflow\.org|ray\.io|volcano\.sh|pod-group")


def watched_pod(manifest: Manifest) -> Pod:
    """Return the pod to cache. Only one that may itself be a component keeps its manifest."""
    owner, labels = controller_of(manifest), map_at(manifest, "metadata", "labels")
    may_be_component = owner is None or owner.kind == keys.KIND
    pod = pod_of(manifest, keep_manifest=may_be_component and keys.POD_INDEX_LABEL not in labels)
    entries, names = (pod.labels, pod.annotations), (pod.gates, pod.finalizers)
    if max(map(len, entries)) <= _MOST_ENTRIES and max(map(len, names)) <= _MOST_NAMES:
        return pod
    return replace(
        pod,
        labels=_bounded(pod.labels),
        annotations=_bounded(pod.annotations),
        gates=pod.gates[:_MOST_NAMES],
        finalizers=pod.finalizers[:_MOST_NAMES],
    )


def _bounded(entries: Mapping[str, str]) -> dict[str, str]:
    ordered = sorted(entries, key=lambda key: (key not in _ESSENTIAL, not _READ_BY_US.search(key)))
    return {key: entries[key] for key in ordered[:_MOST_ENTRIES]}
