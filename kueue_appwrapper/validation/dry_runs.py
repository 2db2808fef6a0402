"""The objects that get a server-side dry run, and what its outcome means.

A dry run happens before admission, with no owner and none of the other components. So only the
API server's own validation of the content is an error. Other refusals warn, or are ignored.
"""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple, Protocol

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, error, errors_in, warning
from kueue_appwrapper.k8s.manifest import Manifest, Ref, ref_of, text_at
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.render import Additions, render_component, sample_pods
from kueue_appwrapper.validation.review import Review


class DryRun(NamedTuple):
    field: str
    manifest: Manifest

    @property
    def ref(self) -> Ref:
        return ref_of(self.manifest)


class RefusedRequest(Protocol):
    status: int
    message: str
    causes: Sequence[Manifest]


def dry_runs_of(
    wrapper: AppWrapper, review: Review, config: AppWrapperConfig, findings: Sequence[Finding]
) -> Iterator[DryRun]:
    """Yield the dry runs of each component that has all its pod templates and no error so far."""
    faulty = {found.field.partition("]")[0] for found in errors_in((*review.findings, *findings))}
    additions = review.gang.added_to(Additions()) if review.gang else Additions()
    for component in review.plan.components:
        complete = all(pod_set.template for pod_set in component.pod_sets)
        if not complete or component.field.removesuffix("]") in faulty:
            continue
        try:
            manifest = render_component(wrapper, component, config, additions)
        except ConflictError:
            continue
        yield _unowned(f"{component.field}.template", manifest)
        for member in sample_pods(wrapper, component, manifest):
            yield _unowned(f"{component.field}.template.template", member)


def _unowned(field: str, manifest: Manifest) -> DryRun:
    """Remove the owner reference: other webhooks look the owner up, and it is not stored yet."""
    manifest["metadata"].pop("ownerReferences", None)
    return DryRun(field, manifest)


def judge(
    dry_run: DryRun, refusal: RefusedRequest, kueue_manages_all: bool = False
) -> list[Finding]:
    status, message = refusal.status, refusal.message
    has_queue = bool(text_at(dry_run.manifest, "metadata", "labels", keys.QUEUE_LABEL))
    # A dry-run object has no owner, so with a default queue Kueue takes it for a job of its own.
    if foreign.is_a_rule_for_managed_jobs(message) and not (has_queue or kueue_manages_all):
        return []
    if status == HTTPStatus.CONFLICT:
        problem = f"{dry_run.ref} exists already: rename it, unless it will be gone by admission"
        return [warning(dry_run.field, problem)]
    if not foreign.is_from_a_policy(message):
        if status == HTTPStatus.UNPROCESSABLE_ENTITY:
            return _invalid(dry_run, refusal)
        if status == HTTPStatus.BAD_REQUEST and foreign.is_undecodable(message):
            return _unreadable(dry_run, message)
    objects = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
    if status in objects and not _is_ignored(message):
        problem = f"{dry_run.ref} would be refused if it were created now"
        return [warning(dry_run.field, f"{problem}: {_shown(dry_run, message)}")]
    return []


def _invalid(dry_run: DryRun, refusal: RefusedRequest) -> list[Finding]:
    findings = []
    for cause in refusal.causes or [{"message": refusal.message}]:
        inside, message = text_at(cause, "field"), text_at(cause, "message")
        field = dry_run.field if inside in ("", "<nil>") else f"{dry_run.field}.{inside}"
        # The API server drops a user's nulls, except in a list, so any other came from a patch.
        patched = not inside.endswith("]") and foreign.is_about_a_null(message)
        if not (patched or _is_ignored(message)):
            findings.append(
                error(field, f"the API server refuses this: {_shown(dry_run, message)}")
            )
    return findings


def _unreadable(dry_run: DryRun, message: str) -> list[Finding]:
    unknown = f"{dry_run.ref.kind} has no such field: check its spelling and indentation"
    named = [error(f"{dry_run.field}.{name}", unknown) for name in foreign.unknown_fields(message)]
    unread = f"the API server cannot read this: {_shown(dry_run, message)}"
    return named or [error(dry_run.field, unread)]


def _is_ignored(message: str) -> bool:
    """Return whether the refusal may pass, or says nothing about the object as we would create it.

    Kueue gates a pod that has no owner yet, and the operator's rights have a check of their own.
    """
    spurious = foreign.is_about_scheduling_gates(message) or foreign.lacks_right_to_create(message)
    return spurious or foreign.is_retryable(message)


def _shown(dry_run: DryRun, message: str) -> str:
    """Hide the message for a Secret: it may quote the data, and ends up in audit and CI logs."""
    if dry_run.ref.kind == "Secret":
        return "the reason may quote the Secret, so get it from `kubectl create --dry-run=server`"
    return message
