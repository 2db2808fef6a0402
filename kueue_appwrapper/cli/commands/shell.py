"""`shell`: an interactive job."""

from dataclasses import replace

import typer

from kueue_appwrapper.cli import options
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.cli.commands.execute import Command
from kueue_appwrapper.wrap.arguments import arguments_in
from kueue_appwrapper.wrap.submission import Submission


def shell(
    login: options.LoginOptions,
    given: Submission,
    command: Command = None,
    namespace: options.Namespace = "",
) -> None:
    """Its time limit is 1h, unless you give --time."""
    with connected(login, namespace) as client:
        raise typer.Exit(client.shell(**arguments_in(replace(given, command=command or ()))))
