"""`suspend`: stop the pods of AppWrappers, and take them out of their queues."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Names, connected


def suspend(
    login: options.LoginOptions,
    names: Names = None,
    selector: options.Selector = "",
    wait: Annotated[bool, typer.Option(help="Return once the pods are gone.")] = True,
    timeout: options.Timeout = "5m",
    namespace: options.Namespace = "",
) -> None:
    seconds = options.seconds_of(timeout)

    try:
        with connected(login, namespace) as client:
            client.suspend(
                *names or (), selector=selector, wait=wait, timeout=seconds, report=terminal.say
            )
    except TimeoutError as late:
        terminal.fail(f"{late} after {timeout}: `explain` says why")
