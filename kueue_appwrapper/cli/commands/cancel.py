"""`cancel`: delete AppWrappers, but no volume claim by surprise."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Names, connected


def cancel(
    login: options.LoginOptions,
    names: Names = None,
    selector: options.Selector = "",
    me: options.Me = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Delete their volume claims too.")
    ] = False,
    namespace: options.Namespace = "",
) -> None:
    with connected(login, namespace) as client:
        selector = client.mine(selector) if me else selector
        client.cancel(*names or (), selector=selector, delete_claims=yes, report=terminal.say)
