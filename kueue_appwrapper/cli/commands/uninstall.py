"""`uninstall`: the last step of an uninstall that keeps the jobs running."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected


def uninstall(
    login: options.LoginOptions,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    operator: options.OperatorNamespace = "",
) -> None:
    with connected(login) as client:
        if not client.uninstall(dry_run=dry_run, operator_namespace=operator, report=terminal.say):
            terminal.say("No finalizer or gate of ours is left.")
