"""`uninstall`: the last step of an uninstall that keeps the jobs running."""

import math
import sys
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected


def uninstall(
    login: options.LoginOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list them, and fail if a job still runs.")
    ] = False,
    hand_over: Annotated[
        bool,
        typer.Option("--hand-over", help="Leave the Workloads to the next operator, and return."),
    ] = False,
    timeout: options.Timeout = "",
    operator: options.OperatorNamespace = "",
) -> None:
    # A job may run for days, so a script waits only if it asks to, and otherwise fails.
    waits = timeout or (sys.stdout.isatty() and not dry_run)
    seconds = (options.seconds_of(timeout or "0") or math.inf) if waits else None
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
