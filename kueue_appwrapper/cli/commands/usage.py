"""`usage`: GPU-hours and CPU-hours."""

from typing import Annotated, Literal

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected


def usage(
    login: options.LoginOptions,
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="Such as 12h or 7d. Default: ever.")
    ] = "",
    by: Annotated[
        Literal["user", "queue", "namespace"], typer.Option(help="What each line is for.")
    ] = "user",
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = None,
) -> None:
    seconds = options.seconds_of(since, "--since") if since else None
    with connected(login, namespace) as client:
        rows = client.usage(since=seconds, by=by, all_namespaces=all_namespaces)
    if output:
        terminal.print_data(rows, output)
    else:
        lines = (
            [
                row[by] or "-",
                str(row["wrappers"]),
                f"{row['gpuHours']:.2f}",
                f"{row['cpuHours']:.2f}",
            ]
            for row in rows
        )
        terminal.Table().show([[by.upper(), "APPWRAPPERS", "GPU-HOURS", "CPU-HOURS"], *lines])
    terminal.tell(
        "Deleted AppWrappers are not counted, but appwrapper_resource_seconds_total keeps them."
    )
    if seconds:
        terminal.tell("The share of an AppWrapper that began before this period is an estimate.")
