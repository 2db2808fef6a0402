"""Follows an AppWrapper, an array or a selection until each of its AppWrappers is done."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.members import DELETED, Departed, TargetMembers
from kueue_appwrapper.client.targets import Target, ignore
from kueue_appwrapper.kube.client import ApiClient


def is_over(wrapper: AppWrapper) -> bool:
    """Return whether it has ended, is deleted, or was deactivated by Kueue's own time limit."""
    if isinstance(wrapper, Departed):
        return True
    reason, message, blockers = wrapper.status.cause(QUOTA_RESERVED)
    if wrapper.has_ended or reason != reasons.DEACTIVATED:
        return wrapper.has_ended
    if blockers:
        return blockers[0].code == reasons.EXECUTION_TIME_EXCEEDED
    return foreign.exceeded_execution_time(message)


def raise_if_deleted(target: Target) -> None:
    """Raise ClientError if all of it was deleted before it ended."""
    if all(wrapper.status.phase == DELETED for wrapper in target.wrappers):
        is_selection = target.selector and not target.is_array
        how = "no longer has any AppWrapper" if is_selection else "was deleted"
        raise ClientError(f"{target} {how}")


async def until_over(
    client: ApiClient,
    targets: Sequence[TargetMembers],
    timeout: float | None,
    on_change: Callable[[Target], None],
) -> list[Target]:
    """Return the targets once they are over. Raises TimeoutError, naming those that are not."""
    tasks = [asyncio.create_task(_until(client, t, is_over, on_change)) for t in targets]
    try:
        done, pending = await asyncio.wait(tasks, timeout=timeout, return_when="FIRST_EXCEPTION")
        for problem in filter(None, [task.exception() for task in done]):
            raise problem
        paired = zip(targets, tasks, strict=True)
        if late := [str(members.target) for members, task in paired if task in pending]:
            raise TimeoutError(f"{', '.join(late)} has not ended")
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()


async def follow_all(
    client: ApiClient, target: Target, done: Callable[[AppWrapper], bool]
) -> Target:
    """Return what is left of it, once `done` holds for that. Raises ClientError if nothing is."""
    latest = await _until(client, TargetMembers(target), done)
    return latest._replace(wrappers=[w for w in latest.wrappers if w.status.phase != DELETED])


async def _until(
    client: ApiClient,
    members: TargetMembers,
    done: Callable[[AppWrapper], bool],
    on_change: Callable[[Target], None] = ignore,
) -> Target:
    async with aclosing(members.states(client)) as states:
        while True:
            target = await anext(states)
            raise_if_deleted(target)
            on_change(target)
            if all(isinstance(wrapper, Departed) or done(wrapper) for wrapper in target.wrappers):
                return target
