"""Cancels AppWrappers, and runs ended ones again."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import DEACTIVATED, FAILED_COMPONENT, TIME_LIMIT
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Target, for_all
from kueue_appwrapper.k8s.manifest import ensure_map, ref_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.wrap.edits import Edits


def claims_of(target: Target) -> list[str]:
    """The volume claims that go with these AppWrappers. One that never started has made none."""
    return [
        stored.name
        for wrapper in target.wrappers
        for stored, given in zip(
            wrapper.status.component_status, wrapper.spec.components, strict=False
        )
        if stored.name and ref_of(given.template).kind == "PersistentVolumeClaim"
    ]


async def cancel(client: ApiClient, target: Target) -> None:
    async def delete(wrapper: AppWrapper) -> None:
        own = wrapper.metadata
        await client.delete(APPWRAPPERS, own.namespace, own.name, uid=own.uid)

    # An array's last elements go first, or each would take the slot that an earlier one leaves.
    await for_all(reversed(target.wrappers), delete)


async def rerun(client: ApiClient, target: Target, edits: Edits, only_failed: bool) -> int:
    """Returns how many are run again."""
    chosen = _to_run_again(target, edits != Edits(), only_failed)
    if any(wrapper.prebuilt_name for wrapper in chosen):
        raise ClientError(f"{target} has used up its prebuilt Workload, so it cannot run again")

    async def again(wrapper: AppWrapper) -> None:
        own = wrapper.metadata
        # Our model drops fields that it does not know, so the stored manifest is what is edited.
        manifest = await client.get(APPWRAPPERS, own.namespace, own.name)
        if manifest is None or manifest["metadata"]["uid"] != own.uid:
            raise ClientError(f"AppWrapper {own.name} was deleted")
        edits.apply(manifest)
        annotations = ensure_map(manifest, "metadata", "annotations")
        number = max(wrapper.status.rerun or 0, known.RERUN.read(annotations) or 0) + 1
        annotations |= {known.RERUN.key: str(number), known.HOLD.key: None}
        patch = {
            "metadata": {"uid": own.uid, "annotations": annotations},
            "spec": {"components": manifest["spec"]["components"]},
        }
        await client.patch(APPWRAPPERS, own.namespace, own.name, patch)

    await for_all(chosen, again)
    return len(chosen)


def _to_run_again(target: Target, edited: bool, only_failed: bool) -> list[AppWrapper]:
    """One that waits can be given other options, since it may never fit with those that it has."""
    stopped = {w.name for w in target.wrappers if w.status.reason(QUOTA_RESERVED) == DEACTIVATED}
    waiting = {w.name for w in target.wrappers if edited and w.is_waiting_here} - stopped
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
