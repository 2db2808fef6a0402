"""Cancels AppWrappers, and runs ended ones again."""

from collections.abc import Sequence

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import DEACTIVATED, FAILED_COMPONENT, TIME_LIMIT
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Report, Target, for_all, lowest_first
from kueue_appwrapper.k8s.manifest import ensure_map
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.wrap.edits import Edits


async def cancel(
    client: ApiClient, targets: Sequence[Target], delete_claims: bool, tell: Report, report: Report
) -> None:
    async def delete(wrapper: AppWrapper) -> None:
        own = wrapper.metadata
        await client.delete(APPWRAPPERS, own.namespace, own.name, uid=own.uid)

    async def cancel_one(target: Target) -> str:
        # An array's last elements go first, or each would take the slot that an earlier one leaves.
        await for_all(reversed(target.wrappers), delete)
        return f"{target} is cancelled"

    if claims := ", ".join(c for t in targets for w in t.wrappers for c in _claims_of(w)):
        if not delete_claims:
            raise ClientError(
                f"nothing was cancelled, because these volume claims would go too: {claims}. Add "
                "--yes (in Python, delete_claims=True), or `suspend` to keep them"
            )
        tell(f"These volume claims go too, with their data: {claims}")
    await for_all(targets, cancel_one, report)


def _claims_of(wrapper: AppWrapper) -> list[str]:
    """Return the names of its volume claims. One that never started has made none."""
    created = wrapper.status.component_status
    return [each.name for each in created if each.name and each.kind == "PersistentVolumeClaim"]


async def rerun(client: ApiClient, target: Target, edits: Edits, only_failed: bool) -> int:
    """Queue them again with the edits, and return how many that is."""
    chosen = _to_run_again(target, edits != Edits(), only_failed)
    if any(wrapper.prebuilt_name for wrapper in chosen):
        raise ClientError(f"{target} has used up its prebuilt Workload, so it cannot run again")

    async def again(wrapper: AppWrapper) -> None:
        own = wrapper.metadata
        # Our model drops fields that it does not know, so the stored manifest is what is edited.
        manifest = await client.get(APPWRAPPERS, own.namespace, own.name)
        if manifest is None or manifest["metadata"]["uid"] != own.uid:
            raise ClientError(f"AppWrapper {own.name} was deleted")
        edits.apply(manifest, reported_plan(read_wrapper(manifest)))
        annotations = ensure_map(manifest, "metadata", "annotations")
        number = max(wrapper.status.rerun or 0, known.RERUN.read(annotations) or 0) + 1
        annotations |= {known.RERUN.key: str(number), known.HOLD.key: None}
        patch = {
            "metadata": {"uid": own.uid, "annotations": annotations},
            "spec": {"components": manifest["spec"]["components"]},
        }
        await client.patch(APPWRAPPERS, own.namespace, own.name, patch)

    limit = known.ARRAY_LIMIT.read(target.wrappers[0].metadata.annotations)
    for batch in lowest_first(chosen, limit):
        await for_all(batch, again)
    return len(chosen)


def _to_run_again(target: Target, edited: bool, only_failed: bool) -> list[AppWrapper]:
    """Return those that have ended, and those that wait and may now ask for something else."""
    stopped = {w.name for w in target.wrappers if w.status.reason(QUOTA_RESERVED) == DEACTIVATED}
    changed = (w for w in target.wrappers if edited or w.status.pod_templates)
    waiting = {w.name for w in changed if w.is_waiting_here} - stopped
    idle = [w for w in target.wrappers if w.has_ended or w.name in waiting]
    if len(idle) < len(target.wrappers) and not (only_failed and target.selector):
        if stopped:
            raise ClientError(f"{target} was deactivated in Kueue: `resume` it instead")
        hint = ", or rerun only those that have failed, with --failed" if target.selector else ""
        raise ClientError(f"{target} has not ended: wait for it{hint}")
    return [wrapper for wrapper in idle if _last_run_failed(wrapper) or not only_failed]


def _last_run_failed(wrapper: AppWrapper) -> bool:
    status = wrapper.status
    if wrapper.has_ended or not (status.rerun and status.attempts):
        return status.phase == Phase.FAILED
    last = status.attempts[-1]
    failed = last.failed_pod or last.reason in (FAILED_COMPONENT, TIME_LIMIT)
    return bool(failed) and not known.HOLD.read(wrapper.metadata.annotations)
