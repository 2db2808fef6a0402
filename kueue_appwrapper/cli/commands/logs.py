"""`logs`: the logs of all pods of an AppWrapper or an array."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.client import LogLine


@options.with_login
def logs(
    login: options.Login,
    name: options.Name,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until it has ended.")
    ] = False,
    rank: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only this rank.")] = None,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only this attempt.")
    ] = None,
    namespace: options.Namespace = "",
) -> None:
    """Print the logs of its pods, each line with its pod's name."""
    from kueue_appwrapper.cli.cluster import reporting_errors
    from kueue_appwrapper.client import Client

    job = Client(namespace, **login._asdict(), on_warning=terminal.warn).job(name)
    with reporting_errors():
        if not print_logs(job.logs(follow=follow, rank=rank, attempt=attempt)):
            terminal.tell(f"There are no logs. {job.status().message}")


def print_logs(lines: Iterable["LogLine"]) -> bool:
    """Returns whether there were any."""
    line = None
    for line in lines:
        source = "/".join(filter(None, (line.pod, line.container)))
        # A progress bar draws over its line, and a terminal would show only its last state.
        text = line.text.rpartition("\r")[2].expandtabs()
        terminal.say(f"[{source}{f' #{line.attempt}' if line.attempt > 1 else ''}] {text}")
    return line is not None
