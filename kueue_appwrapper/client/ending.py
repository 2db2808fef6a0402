"""Cancels AppWrappers."""

from collections.abc import Sequence

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Report, Target, for_all
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS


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
