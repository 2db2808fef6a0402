"""`wait`: watch an AppWrapper until it succeeds or fails."""

from typing import TYPE_CHECKING

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import Client


def wait(
    name: options.Name,
    timeout: options.Timeout = "0",
    namespace: options.Namespace = "",
    output: options.Output = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Follow an AppWrapper to its end. Exits with 0 only if it succeeds."""
    import time

    from kueue_appwrapper.api.appwrapper import AppWrapper
    from kueue_appwrapper.api.status import ENDED_PHASES, Phase
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.wrappers import follow, read_wrapper
    from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
    from kueue_appwrapper.diagnosis.summary import summarize

    seconds, told = options.seconds_of(timeout), [""]

    def has_ended(wrapper: AppWrapper) -> bool:
        summary = summarize(ExplainSnapshot(wrapper, time.time()))
        line = f"{summary.phase or 'New'}: {summary.diagnosis.cause}"
        if summary.phase not in ENDED_PHASES and line != told[-1]:
            told[-1] = line
            terminal.tell(f"{time.strftime('%H:%M:%S')} {line}")
        return wrapper.status.phase in ENDED_PHASES

    async def to_the_end(client: "Client") -> AppWrapper:
        return await follow(client, await read_wrapper(client, namespace, name), has_ended, seconds)

    try:
        wrapper = in_cluster(kubeconfig, context, to_the_end)
    except TimeoutError:
        terminal.fail(f"AppWrapper {name} has not ended after {timeout}")
    summary, succeeded = (
        summarize(ExplainSnapshot(wrapper, time.time())),
        wrapper.status.phase == Phase.SUCCEEDED,
    )
    if output:
        terminal.print_data(summary.data() | {"phase": wrapper.status.phase}, output)
    else:
        verdict = "succeeded" if succeeded else f"failed: {wrapper.status.message('Unhealthy')}"
        terminal.say(f"AppWrapper {name} {verdict}", "green" if succeeded else "red")
    if not succeeded:
        raise typer.Exit(terminal.NO)
