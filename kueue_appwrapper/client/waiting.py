"""Follows an AppWrapper, an array or a selection until each of its AppWrappers is done."""

from collections.abc import Callable
from contextlib import aclosing

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import Target
from kueue_appwrapper.client.wrappers import changes, follow
from kueue_appwrapper.kube.client import ApiClient


def is_over(wrapper: AppWrapper) -> bool:
    """It has ended, or Kueue's own time limit has stopped it until someone resumes it."""
    reason, message, blockers = wrapper.status.cause(QUOTA_RESERVED)
    if wrapper.has_ended or reason != reasons.DEACTIVATED:
        return wrapper.has_ended
    if blockers:
        return blockers[0].code == reasons.EXECUTION_TIME_EXCEEDED
    return foreign.exceeded_execution_time(message)


async def follow_all(
    client: ApiClient,
    target: Target,
    done: Callable[[AppWrapper], bool],
    on_change: Callable[[Target], None] = lambda target: None,
) -> Target:
    """The target, once `done` holds for all that it has. Raises ClientError if all are deleted."""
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
