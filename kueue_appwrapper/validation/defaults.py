"""The defaults that the webhook fills into a new AppWrapper."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import capped, warning
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at, text_at
from kueue_appwrapper.validation.exchange import Answer, set_at
from kueue_appwrapper.validation.queue_label import check_misplaced
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import KueueSettings

DEFAULT_PRIORITY = "default"


@dataclass(frozen=True)
class NamespaceFacts:
    """What defaulting needs to know about the AppWrapper's namespace."""

    labels: Mapping[str, str]
    has_default_queue: bool = False
    dispatches: bool = False
    """Its queue uses MultiKueue."""
    has_default_priority: bool = False
    """Kueue gives a job with no priority class the WorkloadPriorityClass `default`."""


def queue_of(manifest: Manifest) -> str:
    return text_at(manifest, "metadata", "labels", keys.QUEUE_LABEL)


def asked_queue(manifest: Manifest) -> str:
    """Return the queue that a new AppWrapper names. Older manifests have it in an annotation."""
    return queue_of(manifest) or text_at(manifest, "metadata", "annotations", keys.QUEUE_LABEL)


def is_ours(manifest: Manifest) -> bool:
    return dig(manifest, "spec", "managedBy") in keys.OUR_MANAGERS


def is_author(user: User, manifest: Manifest) -> bool:
    """Whether the AppWrapper's usage counts as this user's, or as nobody's."""
    return dig(manifest, "metadata", "labels", keys.USER_LABEL) in (None, _as_label(user.name))


def author_labels(user: User) -> dict[str, str]:
    return {keys.USER_LABEL: _as_label(user.name), keys.USER_ID_LABEL: _as_label(user.uid)}


def defaults(
    manifest: Manifest,
    user: User,
    config: AppWrapperConfig,
    kueue: KueueSettings,
    namespace: NamespaceFacts,
) -> Answer:
    """Return the defaults as a patch. The manifest may have any shape: its schema comes later."""
    labels = author_labels(user)
    queue = asked_queue(manifest) or kueue.default_queue(
        config.default_queue_name,
        namespace.labels,
        namespace.has_default_queue and is_ours(manifest),
    )
    # Validation could not tell a default from the author's choice.
    defaulted = maps_at(manifest, "spec", "components") if queue != asked_queue(manifest) else ()
    if misplaced := capped(check_misplaced(defaulted, queue)):
        return Answer(misplaced)
    if queue:
        labels[keys.QUEUE_LABEL] = queue
    if namespace.has_default_priority and not dig(
        manifest, "metadata", "labels", keys.PRIORITY_LABEL
    ):
        labels[keys.PRIORITY_LABEL] = DEFAULT_PRIORITY
    patch = set_at(manifest, ("metadata", "labels"), labels)
    components = dig(manifest, "spec", "components")
    dispatched = dig(manifest, "spec", "managedBy") == keys.MULTIKUEUE
    queued = (is_ours(manifest) or dispatched) and kueue.queues(bool(queue), namespace.labels)
    if not (queued and isinstance(components, list)):
        return Answer(patch=patch)
    if way_in(kueue.mode).suspend_on_create:
        manager = {"managedBy": keys.MULTIKUEUE} if namespace.dispatches else {}
        patch += set_at(manifest, ("spec",), {"suspend": True} | manager)
    given = [index for index, component in enumerate(components) if dig(component, "podSetInfos")]
    patch += [{"op": "remove", "path": f"/spec/components/{i}/podSetInfos"} for i in given]
    dropped = "this was dropped, because only an admission sets it on a queued AppWrapper"
    return Answer([warning(f"spec.components[{i}].podSetInfos", dropped) for i in given], patch)


def _as_label(text: str) -> str:
    """Make a label value by upstream's rule, so that existing selectors keep matching."""
    cut = text.encode(errors="replace")[: names.LABEL_LIMIT].decode(errors="replace")
    return re.sub(r"[^A-Za-z0-9_.-]", "_", cut).strip("-_.")
