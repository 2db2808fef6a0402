"""`suspend`: stop a wrapper's pods, and take it out of its queue."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import Client


def suspend(
    name: options.Name,
    wait: Annotated[bool, typer.Option(help="Return once its pods are gone.")] = True,
    timeout: options.Timeout = "5m",
    namespace: options.Namespace = "",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Stop an AppWrapper's pods and give its quota back."""
    from kueue_appwrapper.api.appwrapper import AppWrapper
    from kueue_appwrapper.api.status import ENDED_PHASES
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.wrappers import follow, is_held, read_wrapper, set_hold

    seconds = options.seconds_of(timeout)

    def settled(wrapper: AppWrapper) -> bool:
        return is_held(wrapper) or wrapper.status.phase in ENDED_PHASES

    async def hold(client: "Client") -> AppWrapper:
        wrapper = await read_wrapper(client, namespace, name)
        if not wrapper.is_ours:
            terminal.fail(f"AppWrapper {name} is managed by {wrapper.spec.managed_by}")
        if wrapper.status.phase in ENDED_PHASES and not wrapper.status.holds("QuotaReserved"):
            terminal.fail(f"AppWrapper {name} has already {wrapper.status.phase.lower()}")
        wrapper = await set_hold(client, wrapper, True)
        return await follow(client, wrapper, settled, seconds) if wait else wrapper

    try:
        wrapper = in_cluster(kubeconfig, context, hold)
    except TimeoutError:
        terminal.fail(f"AppWrapper {name} is still stopping after {timeout}: `explain` says why")
    if wrapper.status.phase in ENDED_PHASES:
        terminal.say(f"AppWrapper {name} has {wrapper.status.phase.lower()}, and frees its quota")
    else:
        terminal.say(f"AppWrapper {name} is {'suspended' if is_held(wrapper) else 'stopping'}")
