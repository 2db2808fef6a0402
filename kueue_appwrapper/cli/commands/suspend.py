"""`suspend`: stop the pods of AppWrappers, and take them out of their queues."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def suspend(
    login: options.Login,
    names: options.Names = None,
    selector: options.Selector = "",
    wait: Annotated[bool, typer.Option(help="Return once the pods are gone.")] = True,
    timeout: options.Timeout = "5m",
    namespace: options.Namespace = "",
) -> None:
    """Stop the pods of AppWrappers or arrays, and give their quota back."""
    import asyncio

    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client import holds
    from kueue_appwrapper.client.targets import find_targets, for_all
    from kueue_appwrapper.client.waiting import follow_all

    seconds = options.seconds_of(timeout)

    async def suspend_each(client: "ApiClient") -> None:
        targets = await find_targets(client, namespace, names or (), selector)
        targets = await for_all(targets, lambda target: holds.suspend(client, target))
        for target in targets:
            try:
                async with asyncio.timeout(seconds):
                    latest = await follow_all(client, target, holds.has_stopped) if wait else target
            except TimeoutError:
                terminal.fail(f"{target} is still stopping after {timeout}: `explain` says why")
            if all(wrapper.has_ended for wrapper in latest.wrappers):
                phase = latest.most_telling.status.phase.lower()
                terminal.say(f"{target} has {phase}, and frees its quota")
            else:
                stopped = all(map(holds.has_stopped, latest.wrappers))
                terminal.say(f"{target} is {'suspended' if stopped else 'stopping'}")

    in_cluster(login, suspend_each)
