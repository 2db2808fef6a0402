"""`uninstall`: the last step of an uninstall that keeps the jobs running."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected


def uninstall(
    login: options.LoginOptions,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    hand_over: Annotated[
        bool,
        typer.Option("--hand-over", help="Leave the Workloads to the next operator, and return."),
    ] = False,
    timeout: options.Timeout = "0",
    operator: options.OperatorNamespace = "",
) -> None:
    seconds = options.seconds_of(timeout)
    try:
        with connected(login) as client:
            removed = client.uninstall(
                dry_run=dry_run,
                hand_over=hand_over,
                timeout=seconds,
                operator_namespace=operator,
                report=terminal.say,
            )
    except TimeoutError as late:
        terminal.fail(str(late))
    if not removed:
        terminal.say("No finalizer or gate of ours is left.")
