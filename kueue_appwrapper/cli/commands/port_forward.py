"""`port-forward`: reach a port of an AppWrapper's pod from here."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options
from kueue_appwrapper.cli.cluster import Name, connected
from kueue_appwrapper.cli.commands.execute import Rank


def port_forward(
    login: options.LoginOptions,
    name: Name,
    ports: Annotated[
        list[str], typer.Argument(metavar="[LOCAL:]PORT...", help="Such as 8888 or 9000:8888.")
    ],
    rank: Rank = 0,
    namespace: options.Namespace = "",
) -> None:
    with connected(login, namespace) as client:
        raise typer.Exit(client.port_forward(name, *ports, rank=rank))
