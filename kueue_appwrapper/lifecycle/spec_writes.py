"""Our writes to the AppWrapper outside its status."""

from collections.abc import Mapping

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.writes import Patch, Write, at_version, put
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.model import Place


def _patch(seen: Observed, steps: list[Manifest]) -> list[Write]:
    version = seen.wrapper.metadata.resource_version
    return [Patch(seen.wrapper.ref, at_version(version, *steps))] if steps else []


def _we_report_admission(seen: Observed) -> bool:
    return seen.external and seen.queued and not seen.kueue.mismatch


def mark_started(seen: Observed, infos: Mapping[Place, PodSetInfo] | None = None) -> list[Write]:
    """The finalizer, and in external mode the admission. Without `infos`, those stored stay."""
    wrapper, steps = seen.wrapper, []
    if keys.WRAPPER_FINALIZER not in wrapper.metadata.finalizers:
        finalizers = [*wrapper.metadata.finalizers, keys.WRAPPER_FINALIZER]
        steps.append(put("/metadata/finalizers", finalizers))
    if not _we_report_admission(seen):
        return _patch(seen, steps)
    if wrapper.spec.suspend:
        steps.append(put("/spec/suspend", False))
    for planned, given in zip(seen.plan.components, wrapper.spec.components, strict=True):
        if infos is not None:
            wanted = [infos.get(p.place, PodSetInfo()) for p in planned.pod_sets if p.reported]
            if wanted != (given.pod_set_infos or []):
                path = f"/spec/components/{planned.index}/podSetInfos"
                steps.append(put(path, [info.dump() for info in wanted]))
    return _patch(seen, steps)


def mark_suspended(seen: Observed) -> list[Write]:
    if not _we_report_admission(seen):
        return []
    spec = seen.wrapper.spec
    steps = [] if spec.suspend else [put("/spec/suspend", True)]
    steps += (
        {"op": "remove", "path": f"/spec/components/{index}/podSetInfos"}
        for index, component in enumerate(spec.components)
        if component.pod_set_infos is not None
    )
    return _patch(seen, steps)


def add_default_queue(seen: Observed) -> list[Write]:
    """The webhook's job, for a wrapper that it did not see."""
    wrapper, lookups = seen.wrapper, seen.lookups
    if wrapper.queue or wrapper.prebuilt_workload or seen.workloads or seen.status.attempts:
        return []
    queue = seen.kueue.default_queue(
        seen.config.default_queue_name, lookups.namespace_labels, lookups.has_default_queue
    )
    labels = wrapper.metadata.labels | {keys.QUEUE_LABEL: queue}
    return _patch(seen, [put("/metadata/labels", labels)] if queue else [])
