"""`suspend`: stop an AppWrapper's pods, and take it out of its queue."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal


def suspend(
    name: options.Name,
    wait: Annotated[bool, typer.Option(help="Return once its pods are gone.")] = True,
    timeout: options.Timeout = "5m",
    namespace: options.Namespace = "",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Stop an AppWrapper's pods and give its quota back."""
    from kueue_appwrapper.api.status import ENDED_PHASES
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client import holds

    seconds = options.seconds_of(timeout)

    try:
        wrapper = in_cluster(
            kubeconfig, context, lambda c: holds.suspend(c, namespace, name, wait, seconds)
        )
    except TimeoutError:
        terminal.fail(f"AppWrapper {name} is still stopping after {timeout}: `explain` says why")
    if wrapper.status.phase in ENDED_PHASES:
        terminal.say(f"AppWrapper {name} has {wrapper.status.phase.lower()}, and frees its quota")
    else:
        terminal.say(
            f"AppWrapper {name} is {'suspended' if holds.is_held(wrapper) else 'stopping'}"
        )
