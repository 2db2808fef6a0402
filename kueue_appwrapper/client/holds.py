"""Suspends and resumes an AppWrapper."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import HOLD
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED
from kueue_appwrapper.client.errors import UsageError
from kueue_appwrapper.client.wrappers import follow, read_wrapper
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.workload.queues import names_a_queue


async def suspend(
    client: Client, namespace: str, name: str, wait: bool, seconds: float | None
) -> AppWrapper:
    """Set the hold. With `wait`, return once the pods are gone, or time out after `seconds`."""
    wrapper = await read_wrapper(client, namespace, name)
    if not wrapper.is_ours:
        raise UsageError(f"AppWrapper {name} is managed by {wrapper.spec.managed_by}")
    if wrapper.status.phase in ENDED_PHASES and not wrapper.status.holds("QuotaReserved"):
        raise UsageError(f"AppWrapper {name} has already {wrapper.status.phase.lower()}")
    wrapper = await set_hold(client, wrapper, True)
    return await follow(client, wrapper, _has_stopped, seconds) if wait else wrapper


async def resume(client: Client, namespace: str, name: str, seconds: float | None) -> bool:
    """Return whether the AppWrapper was suspended. Raises TimeoutError after `seconds`."""
    wrapper = await read_wrapper(client, namespace, name)
    status, held = wrapper.status, bool(HOLD.read(wrapper.metadata.annotations))
    if status.phase in ENDED_PHASES:
        raise UsageError(f"AppWrapper {name} has {status.phase.lower()}: submit it again")
    if status.reason(QUOTA_RESERVED) == reasons.DEACTIVATED:
        # Kueue may never admit that Workload again. Setting a hold makes the operator delete it.
        wrapper, held = await set_hold(client, wrapper, True), True
        wrapper = await follow(client, wrapper, is_held, seconds)
    unqueued = not names_a_queue(wrapper)
    by_spec = (
        unqueued and wrapper.spec.suspend and status.reason(QUOTA_RESERVED) != reasons.NO_QUEUE
    )
    if by_spec:
        await change(client, wrapper, {}, spec={"suspend": False})
    if held:
        # Wait for the reason Held to clear, or a following `suspend` would return on seeing it.
        wrapper = await set_hold(client, wrapper, False)
        await follow(client, wrapper, lambda latest: not is_held(latest), seconds)
    return held or by_spec


def _has_stopped(wrapper: AppWrapper) -> bool:
    return is_held(wrapper) or wrapper.status.phase in ENDED_PHASES


def is_held(wrapper: AppWrapper) -> bool:
    """Whether the hold has taken effect: the pods are gone and the Workload is out of the queue."""
    return wrapper.status.reason(QUOTA_RESERVED) == reasons.HELD


async def set_hold(client: Client, wrapper: AppWrapper, held: bool) -> AppWrapper:
    return await change(client, wrapper, {"annotations": {HOLD.key: "true" if held else None}})


async def change(
    client: Client, wrapper: AppWrapper, metadata: Manifest, **parts: Manifest
) -> AppWrapper:
    own = wrapper.metadata
    patch = {"metadata": {"uid": own.uid, **metadata}, **parts}
    return AppWrapper.model_validate(
        await client.patch(APPWRAPPERS, own.namespace, own.name, patch)
    )
