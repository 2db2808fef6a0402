"""Follows one wrapper, and changes its hold."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import HOLD
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.cluster import changes, existing_wrapper
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.resources import APPWRAPPERS


async def read_wrapper(client: Client, namespace: str, name: str) -> AppWrapper:
    return AppWrapper.model_validate(await existing_wrapper(client, namespace, name))


async def follow(
    client: Client, wrapper: AppWrapper, done: Callable[[AppWrapper], bool], timeout: float | None
) -> AppWrapper:
    """Its first state of which `done` is true. Raises TimeoutError, and fails if it is deleted."""
    if done(wrapper):
        return wrapper
    async with asyncio.timeout(timeout):
        latest = await _watch_until(client, wrapper, done)
    if latest is None:
        terminal.fail(f"AppWrapper {wrapper.name} was deleted")
    return latest


async def _watch_until(
    client: Client, wrapper: AppWrapper, done: Callable[[AppWrapper], bool]
) -> AppWrapper | None:
    metadata = wrapper.metadata
    async with aclosing(changes(client, metadata.namespace, name=metadata.name)) as stream:
        async for manifest, exists in stream:
            if manifest.get("metadata", {}).get("uid") != metadata.uid:
                break
            if done(latest := AppWrapper.model_validate(manifest)):
                return latest
            if not exists:
                break
    return None


def is_held(wrapper: AppWrapper) -> bool:
    """Its pods are gone, and its Workload is out of the queue."""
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
