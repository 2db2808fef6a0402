"""Finds a queue that is named on a component, where it does not queue the AppWrapper."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.findings import Finding, policy_error
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.paths import ROOT, PathError, value_at
from kueue_appwrapper.kinds import likely_pod_templates


def queue_holders(template: Manifest) -> Iterator[tuple[str, Manifest]]:
    """Yield each map that names a queue in an object or its pod templates, after that field."""
    for path in dict.fromkeys((ROOT, *likely_pod_templates(template))):
        with suppress(PathError):
            metadata = map_at(value_at(template, path), "metadata")
            for part in ("labels", "annotations"):
                if (holder := map_at(metadata, part)).get(keys.QUEUE_LABEL):
                    field = f"{path}.metadata.{part}[{keys.QUEUE_LABEL}]"
                    yield field.removeprefix(f"{ROOT}."), holder


def check_misplaced(components: Iterable[Manifest], default_queue: str = "") -> Iterator[Finding]:
    """Refuse the queues that are named inside an AppWrapper which names none itself."""
    fate = f"would go to the queue {default_queue}" if default_queue else "would have no queue"
    problem = f"a component cannot name the queue, so the AppWrapper {fate}"
    fix = "move this to the AppWrapper's own metadata.labels"
    for index, component in enumerate(components):
        holders = [(f"annotations[{keys.QUEUE_LABEL}]", map_at(component, "annotations"))]
        holders += [(f"{ROOT}.{f}", found) for f, found in queue_holders(map_at(component, ROOT))]
        for field, holder in holders:
            if holder.get(keys.QUEUE_LABEL) not in (None, "", default_queue):
                yield policy_error(f"spec.components[{index}].{field}", f"{problem}: {fix}")
