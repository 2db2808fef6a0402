"""Removes what the cluster added to an object, so that it can be created again."""

from collections.abc import Callable, Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at

_SERVER_METADATA = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_KUEUE_LABELS = ("cluster-queue-name", "local-queue-name", "managed", "podset", "queue-name")
_KUEUE_ANNOTATIONS = ("pod-suspending-parent", "role-hash", "workload")
_ADDED_LABELS = (
    keys.WRAPPER_LABEL,
    keys.COMPONENT_LABEL,
    keys.ARRAY_LABEL,
    *(keys.KUEUE_PREFIX + name for name in _KUEUE_LABELS),
)
_ADDED_ANNOTATIONS = (
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/revision",
    keys.LAST_APPLIED,
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    keys.OWNER_UID,
    keys.POD_ATTEMPT,
    keys.POD_PREVIOUS_END,
    keys.INJECTED_KEYS,
    *(keys.KUEUE_PREFIX + name for name in _KUEUE_ANNOTATIONS),
)
_JOB_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_JOB_LABELS = (*_JOB_UID_LABELS, "batch.kubernetes.io/job-name", "job-name")
_TOKEN_VOLUME = "kube-api-access-"


def strip_object(manifest: Manifest) -> None:
    """Remove the cluster's fields in place, and those that users also set if it was stored."""
    metadata = map_at(manifest, "metadata")
    stored = bool(metadata.get("uid") or metadata.get("resourceVersion"))
    if keys.OWNER_UID in map_at(metadata, "annotations"):
        _strip_variables(manifest)
    match manifest.get("apiVersion"), manifest.get("kind"):
        case "batch/v1", "Job":
            _strip_job(manifest)
        case "v1", "Pod" if stored:
            _strip_pod(manifest)
        case "v1", "Service" if stored:
            _strip_service(manifest)
        case "v1", "PersistentVolumeClaim":
            if "pv.kubernetes.io/bound-by-controller" in map_at(metadata, "annotations"):
                _drop(map_at(manifest, "spec"), ("volumeName",))
    manifest.pop("status", None)
    _drop(metadata, _SERVER_METADATA)
    if stored:
        _drop(metadata, ("finalizers", "ownerReferences", "generateName"))
    _strip_labels(manifest, _ADDED_LABELS, _ADDED_ANNOTATIONS)


def strip_pod_template(template: Manifest) -> None:
    """Remove Kueue's metadata and gates, which would queue the pods again or gate them for ever."""
    _drop(map_at(template, "metadata"), ("creationTimestamp",))
    _strip_labels(template, _ADDED_LABELS, _ADDED_ANNOTATIONS)
    if template.get("metadata") == {}:
        del template["metadata"]
    spec = map_at(template, "spec")
    _drop_named(spec, "schedulingGates", lambda name: name.startswith(keys.KUEUE_PREFIX))


def _strip_variables(value: object) -> None:
    """Remove the variables of its former AppWrapper, which would win over the new one's."""
    if isinstance(value, dict):
        _drop_named(value, "env", lambda name: name.startswith("APPWRAPPER_"))
    for child in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        _strip_variables(child)


def _strip_job(job: Manifest) -> None:
    spec = map_at(job, "spec")
    selected = map_at(spec, "selector", "matchLabels")
    if spec.get("manualSelector") is not True and any(key in selected for key in _JOB_UID_LABELS):
        del spec["selector"]
        _strip_labels(job, _JOB_LABELS)
        _strip_labels(map_at(spec, "template"), _JOB_LABELS)


def _strip_service(service: Manifest) -> None:
    """Remove the addresses and node ports, which the original still has."""
    spec = map_at(service, "spec")
    if spec.get("clusterIP") != "None":
        _drop(spec, ("clusterIP", "clusterIPs"))
    _drop(spec, ("healthCheckNodePort",))
    for port in maps_at(spec, "ports"):
        _drop(port, ("nodePort",))


def _strip_pod(pod: Manifest) -> None:
    def is_token(name: str) -> bool:
        return name.startswith(_TOKEN_VOLUME)

    spec = map_at(pod, "spec")
    _drop(spec, ("ephemeralContainers", "nodeName", "preemptionPolicy", "priority"))
    _drop_named(spec, "volumes", is_token)
    for container in maps_at(spec, "containers") + maps_at(spec, "initContainers"):
        _drop_named(container, "volumeMounts", is_token)
    # A controller would adopt a pod that still matched its selector.
    _strip_labels(pod, (*_JOB_LABELS, "controller-revision-hash", "pod-template-hash"))


def _strip_labels(holder: Manifest, labels: Iterable[str], annotations: Iterable[str] = ()) -> None:
    metadata = map_at(holder, "metadata")
    for part, unwanted in (("labels", labels), ("annotations", annotations)):
        _drop(map_at(metadata, part), unwanted)
        if metadata.get(part) == {}:
            del metadata[part]


def _drop(parent: Manifest, unwanted: Iterable[str]) -> None:
    for key in unwanted:
        parent.pop(key, None)


def _drop_named(parent: Manifest, field: str, unwanted: Callable[[str], bool]) -> None:
    items = parent.get(field)
    if isinstance(items, list) and items:
        parent[field] = [item for item in items if not unwanted(text_at(item, "name"))]
        if not parent[field]:
            del parent[field]
