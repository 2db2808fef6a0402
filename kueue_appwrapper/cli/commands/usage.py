"""`usage`: GPU-hours and CPU-hours."""

import csv
import io
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.client.usage import groups_of
from kueue_appwrapper.k8s.text import printable

_HEADINGS = {"wrappers": "APPWRAPPERS", "gpuHours": "GPU-HOURS", "cpuHours": "CPU-HOURS"}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet would take for a formula, a number, a truth value or a date.
_NOT_TEXT = re.compile(rf"[^a-z]|(true|false)$|({_MONTHS})[a-z]{{0,6}}[-. /]?[0-9]", re.IGNORECASE)


def usage(
    login: options.LoginOptions,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="Such as 12h, 7d or 2026-12-15, in UTC.")
    ] = "",
    until: Annotated[str, typer.Option(metavar="WHEN", help="The same. Default: now.")] = "",
    month: Annotated[
        str, typer.Option(metavar="YYYY-MM", help="A calendar month in UTC, in place of those.")
    ] = "",
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT,...",
            help="What each line is for: user (default), queue, namespace, flavor.",
        ),
    ] = None,
    prometheus: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="Ask this Prometheus, which knows deleted AppWrappers too. "
            "Default: this month, and every namespace.",
        ),
    ] = "",
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    output: Annotated[
        Literal["json", "yaml", "csv"] | None,
        typer.Option("--output", "-o", help="Print this, for programs."),
    ] = None,
) -> None:
    start, end = _when(since, "--since"), _when(until, "--until")
    with connected(login, namespace) as client:
        names = groups_of(by or "user")
        rows = client.usage(
            since=start,
            until=end,
            month=month,
            by=names,
            all_namespaces=all_namespaces,
            prometheus=prometheus,
        )
    figures = [name for name in _HEADINGS if not (prometheus and name == "wrappers")]
    if output == "csv":
        terminal.say(_csv_line([*names, *figures]))
        for row in rows:
            texts = [_as_text(row[name]) for name in names]
            terminal.say(_csv_line(texts + [_figure(row[name], 6) for name in figures]))
    elif output:
        terminal.print_data(rows, output)
    else:
        header = [name.upper() for name in names] + [_HEADINGS[name] for name in figures]
        lines = (
            [row[name] or "-" for name in names] + [_figure(row[name], 2) for name in figures]
            for row in rows
        )
        terminal.Table().show([header, *lines])
    if not prometheus:
        terminal.tell("Deleted AppWrappers are not counted. With --prometheus URL, they are.")


def _when(text: str, option: str) -> float | datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    try:
        return options.seconds_of(text, option) if text else None
    except typer.BadParameter:
        expected = "expected a duration such as 90s, 12h or 7d, or a time such as 2026-12-15T08:00"
        raise typer.BadParameter(expected, param_hint=option) from None


def _figure(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)


def _as_text(name: str) -> str:
    name = printable(name)
    return f"'{name}" if _NOT_TEXT.match(name) else name


def _csv_line(cells: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(cells)
    return line.getvalue()
