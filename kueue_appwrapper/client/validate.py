"""The cluster's own checks of an AppWrapper, for `validate --server`."""

from http import HTTPStatus

from kueue_appwrapper.api.findings import Finding, warning
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.validation.exchange import finding_in_warning, findings_in_refusal


async def dry_run(client: ApiClient, given: Manifest, namespace: str) -> list[Finding]:
    manifest = clone(given)
    metadata = ensure_map(manifest, "metadata")
    metadata["namespace"] = metadata.get("namespace") or namespace
    metadata.pop("resourceVersion", None)
    warnings: list[str] = []
    listener = client.variant()
    listener.on_warning = warnings.append
    found = []
    try:
        await listener.create(APPWRAPPERS, manifest, dry_run=True, strict=True)
    except ApiError as refusal:
        if refusal.transient or (refusal.not_found and not refusal.reason):
            raise
        if refusal.status == HTTPStatus.CONFLICT:
            found.append(warning("metadata.name", "an AppWrapper of this name exists already"))
        else:
            found += findings_in_refusal(refusal.message, refusal.causes)
    return found + [finding_in_warning(text) for text in warnings]
