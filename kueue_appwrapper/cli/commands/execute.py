"""`exec`: run a command in a pod of an AppWrapper."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options
from kueue_appwrapper.cli.cluster import Name, connected

Command = Annotated[
    list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Default: bash, or else sh.")
]
Rank = Annotated[int, typer.Option(min=0, metavar="N", help="The pod's rank.")]


def execute(
    login: options.LoginOptions,
    name: Name,
    command: Command = None,
    rank: Rank = 0,
    namespace: options.Namespace = "",
    # People type kubectl's `-it` from habit. Input is always passed on, and a terminal is detected.
    habit: Annotated[bool, typer.Option("--stdin", "-i", "--tty", "-t", hidden=True)] = False,
) -> None:
    with connected(login, namespace) as client:
        raise typer.Exit(client.exec(name, command or (), rank=rank))
