"""Follows an AppWrapper, an array or a selection until each of its AppWrappers is done."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Target, ignore
from kueue_appwrapper.client.wrappers import changes, follow
from kueue_appwrapper.kube.client import ApiClient


def is_over(wrapper: AppWrapper) -> bool:
    """Return whether it has ended, or was deactivated by Kueue's own time limit."""
    reason, message, blockers = wrapper.status.cause(QUOTA_RESERVED)
    if wrapper.has_ended or reason != reasons.DEACTIVATED:
        return wrapper.has_ended
    if blockers:
        return blockers[0].code == reasons.EXECUTION_TIME_EXCEEDED
    return foreign.exceeded_execution_time(message)


async def until_over(
    client: ApiClient,
    targets: Sequence[Target],
    timeout: float | None,
    on_change: Callable[[Target], None],
) -> list[Target]:
    """Return the targets once they are over. Raises TimeoutError, naming those that are not."""
    tasks = [asyncio.create_task(follow_all(client, t, is_over, on_change)) for t in targets]
    try:
        done, pending = await asyncio.wait(tasks, timeout=timeout, return_when="FIRST_EXCEPTION")
        for problem in filter(None, [task.exception() for task in done]):
            raise problem
        if late := [str(t) for t, task in zip(targets, tasks, strict=True) if task in pending]:
            raise TimeoutError(f"{', '.join(late)} has not ended")
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()


async def follow_all(
    client: ApiClient,
    target: Target,
    done: Callable[[AppWrapper], bool],
    on_change: Callable[[Target], None] = ignore,
) -> Target:
    """Return the target once `done` holds for all of it. Raises ClientError if it is deleted."""
    if not target.selector:

        def told(wrapper: AppWrapper) -> bool:
            on_change(target._replace(wrappers=[wrapper]))
            return done(wrapper)

        return target._replace(wrappers=[await follow(client, target.wrappers[0], told)])
    latest = {wrapper.name: wrapper for wrapper in target.wrappers}
    on_change(target)
    if all(map(done, latest.values())):
        return target
    stream = changes(client, target.namespace, labels=target.selector, known=list(latest))
    async with aclosing(stream):
        async for manifest, exists in stream:
            name = manifest["metadata"]["name"]
            if exists:
                latest[name] = read_wrapper(manifest)
            else:
                latest.pop(name, None)
            if not latest:
                how = "was deleted" if target.is_array else "no longer has any AppWrapper"
                raise ClientError(f"{target} {how}")
            on_change(now := target._replace(wrappers=list(latest.values())))
            if all(map(done, now.wrappers)):
                return now
    return target
