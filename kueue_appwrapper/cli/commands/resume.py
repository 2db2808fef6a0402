"""`resume`: put AppWrappers back into their queues."""

from typing import TYPE_CHECKING

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def resume(
    login: options.Login,
    names: options.Names = None,
    selector: options.Selector = "",
    timeout: options.Timeout = "1m",
    namespace: options.Namespace = "",
) -> None:
    """Queue suspended or deactivated AppWrappers again."""
    import asyncio

    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client import holds
    from kueue_appwrapper.client.targets import Target, find_targets, for_all

    seconds = options.seconds_of(timeout)

    async def resume_each(client: "ApiClient") -> None:
        async def resume_one(target: Target) -> str:
            async with asyncio.timeout(seconds):
                changed = await holds.resume(client, target)
            return f"{target} {'is resumed' if changed else 'was not suspended'}"

        targets = await find_targets(client, namespace, names or (), selector)
        await for_all(targets, resume_one, terminal.say)

    try:
        in_cluster(login, resume_each)
    except TimeoutError:
        terminal.fail(f"the operator has not answered after {timeout}: run `resume` again later")
