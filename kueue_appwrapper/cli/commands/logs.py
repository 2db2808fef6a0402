"""`logs`: the logs of all pods of an AppWrapper or an array."""

from collections.abc import Generator
from contextlib import closing, suppress
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Name, connected
from kueue_appwrapper.client import ClientError, LogLine


def logs(
    login: options.LoginOptions,
    name: Name,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until it has ended.")
    ] = False,
    rank: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only this rank.")] = None,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only this attempt.")
    ] = None,
    tail: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Begin with each pod's last N lines.")
    ] = None,
    namespace: options.Namespace = "",
) -> None:
    with connected(login, namespace) as client:
        lines = client.logs(name, follow=follow, rank=rank, attempt=attempt, tail=tail)
        if not print_logs(lines) and tail != 0:
            why = "It was deleted."
            with suppress(ClientError):
                why = client.job(name).status().message
            terminal.tell(f"There are no logs. {why}")


def print_logs(lines: Generator[LogLine]) -> bool:
    """Print the lines, and return whether there were any."""
    line = None
    # After an interrupt, the reading must stop before the connection closes.
    with closing(lines):
        for line in lines:
            source = "/".join(filter(None, (line.pod, line.container)))
            # A progress bar draws over its line, and a terminal would show only its last state.
            text = line.text.rpartition("\r")[2].expandtabs()
            terminal.say(f"[{source}{f' #{line.attempt}' if line.attempt > 1 else ''}] {text}")
    return line is not None
