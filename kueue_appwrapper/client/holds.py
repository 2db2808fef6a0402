"""Suspends and resumes AppWrappers."""

import asyncio
from collections.abc import Sequence

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import ARRAY_LIMIT, HOLD
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Report, Target, for_all, lowest_first
from kueue_appwrapper.client.waiting import follow_all
from kueue_appwrapper.client.wrappers import follow
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.workload.queues import names_a_queue


async def suspend(
    client: ApiClient, targets: Sequence[Target], wait: bool, timeout: float | None, report: Report
) -> None:
    for target in await for_all(targets, lambda target: _hold_all(client, target)):
        try:
            async with asyncio.timeout(timeout):
                latest = await follow_all(client, target, has_stopped) if wait else target
        except TimeoutError:
            raise TimeoutError(f"{target} is still stopping") from None
        if all(wrapper.has_ended for wrapper in latest.wrappers):
            phase = latest.representative.status.phase.lower()
            report(f"{target} has {phase}, and frees its quota")
        else:
            stopped = all(map(has_stopped, latest.wrappers))
            report(f"{target} is {'suspended' if stopped else 'stopping'}")


async def resume(
    client: ApiClient, targets: Sequence[Target], timeout: float | None, report: Report
) -> None:
    async def resume_one(target: Target) -> str:
        async with asyncio.timeout(timeout):
            changed = await _resume_all(client, target)
        return f"{target} {'is resumed' if changed else 'was not suspended'}"

    await for_all(targets, resume_one, report)


async def _hold_all(client: ApiClient, target: Target) -> Target:
    """Set the hold on each that has not ended."""

    async def hold(wrapper: AppWrapper) -> AppWrapper:
        if not wrapper.is_managed:
            raise ClientError(f"AppWrapper {wrapper.name} is managed by {wrapper.spec.managed_by}")
        if not wrapper.has_ended or wrapper.status.holds(QUOTA_RESERVED):
            return await set_hold(client, wrapper, True)
        if target.selector:
            return wrapper
        raise ClientError(f"AppWrapper {wrapper.name} has already {wrapper.status.phase.lower()}")

    # An array's last elements go first, or each would take the slot that an earlier one leaves.
    return target._replace(wrappers=(await for_all(reversed(target.wrappers), hold))[::-1])


async def _resume_all(client: ApiClient, target: Target) -> bool:
    """Resume each that has not ended, and return whether any was suspended."""
    unended = [wrapper for wrapper in target.wrappers if not wrapper.has_ended]
    if not (unended or target.selector):
        phase = target.wrappers[0].status.phase.lower()
        raise ClientError(f"{target} has {phase}: `rerun` runs it again")
    changed: list[bool] = []
    for batch in lowest_first(unended, ARRAY_LIMIT.read(target.wrappers[0].metadata.annotations)):
        changed += await for_all(batch, lambda wrapper: _resume(client, wrapper))
    if any(changed):
        # Wait for the reason Held to clear, or a following `suspend` would return on seeing it.
        await follow_all(client, target, lambda latest: not is_held(latest))
    return any(changed)


async def _resume(client: ApiClient, wrapper: AppWrapper) -> bool:
    status, held = wrapper.status, bool(HOLD.read(wrapper.metadata.annotations))
    if status.reason(QUOTA_RESERVED) == reasons.DEACTIVATED:
        # Kueue may never admit that Workload again. Setting a hold makes the operator delete it.
        wrapper, held = await set_hold(client, wrapper, True), True
        wrapper = await follow(client, wrapper, is_held)
        await set_hold(client, wrapper, False)
        await follow(client, wrapper, lambda latest: not is_held(latest))
    elif held:
        await set_hold(client, wrapper, False)
    unqueued = not names_a_queue(wrapper)
    by_spec = (
        unqueued and wrapper.spec.suspend and status.reason(QUOTA_RESERVED) != reasons.NO_QUEUE
    )
    if by_spec:
        await change(client, wrapper, {}, spec={"suspend": False})
    return held or by_spec


def has_stopped(wrapper: AppWrapper) -> bool:
    return is_held(wrapper) or wrapper.has_ended


def is_held(wrapper: AppWrapper) -> bool:
    """Return whether the hold has removed its pods and taken it out of the queue."""
    return wrapper.status.reason(QUOTA_RESERVED) == reasons.HELD


async def set_hold(client: ApiClient, wrapper: AppWrapper, held: bool) -> AppWrapper:
    return await change(client, wrapper, {"annotations": {HOLD.key: "true" if held else None}})


async def change(
    client: ApiClient, wrapper: AppWrapper, metadata: Manifest, **parts: Manifest
) -> AppWrapper:
    own = wrapper.metadata
    patch = {"metadata": {"uid": own.uid, **metadata}, **parts}
    return read_wrapper(await client.patch(APPWRAPPERS, own.namespace, own.name, patch))
