"""The cluster's own checks of an AppWrapper, for `validate --server`."""

import re
from dataclasses import replace
from http import HTTPStatus

from kueue_appwrapper.api.findings import Finding, Severity, warning
from kueue_appwrapper.files.documents import Document
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.validation.validate import Validation

Checked = list[tuple[Document, Validation]]

_DENIAL = re.compile(r'admission webhook "[^"]*" denied the request: ([0-9]+ errors:\n- )?')
_FIELD = re.compile(r"((?:apiVersion|kind|metadata|spec)\S*): (.*)", re.DOTALL)


async def with_server_checks(client: ApiClient, checked: Checked) -> Checked:
    """Add the findings of a server-side dry run. An AppWrapper that did not parse is not sent."""
    results = []
    for document, validation in checked:
        added = await _dry_run(client, document.manifest) if validation.wrapper else []
        findings = tuple(dict.fromkeys((*validation.findings, *added)))
        results.append((document, replace(validation, findings=findings)))
    return results


async def _dry_run(client: ApiClient, given: Manifest) -> list[Finding]:
    manifest = clone(given)
    metadata = ensure_map(manifest, "metadata")
    metadata["namespace"] = metadata.get("namespace") or client.login.namespace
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
            found += findings_in_refusal(refusal.message)
    return found + [finding_in_warning(text) for text in warnings]


def findings_in_refusal(message: str) -> list[Finding]:
    denial = _DENIAL.match(message)
    rest = message[denial.end() :] if denial else message
    lines = rest.split("\n- ") if denial and denial[1] else [rest]
    return [_finding(Severity.ERROR, line) for line in lines]


def finding_in_warning(text: str) -> Finding:
    return _finding(Severity.WARNING, text)


def _finding(severity: Severity, line: str) -> Finding:
    match = _FIELD.fullmatch(line)
    return Finding(severity, match[1], match[2]) if match else Finding(severity, "", line)
