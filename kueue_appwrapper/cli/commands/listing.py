"""`list`: one line for each AppWrapper."""

from collections.abc import Sequence
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.client.status import DEPARTURES
from kueue_appwrapper.diagnosis.arrays import array_cells
from kueue_appwrapper.diagnosis.summary import HEADER, Summary


def listing(
    login: options.LoginOptions,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    selector: options.Selector = "",
    me: options.Me = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to print changes.")] = False,
    elements: Annotated[
        bool, typer.Option("--elements", help="Show each element of an array.")
    ] = False,
    output: options.Output = None,
) -> None:
    printer = _Printer(output, all_namespaces, folds=not (elements or output), watches=watch)

    with connected(login, namespace) as client:
        selector = client.mine(selector) if me else selector
        found = client.list(selector=selector, all_namespaces=all_namespaces)
        if output and not watch:
            terminal.print_data([status.summary.data() for status in found], output)
        elif found:
            printer.show([status.summary for status in found])
        elif not watch:
            scope = "any namespace" if all_namespaces else f"namespace {client.namespace}"
            terminal.tell(f"No AppWrappers in {scope}.")
        if watch:
            for status in client.watch(selector=selector, all_namespaces=all_namespaces):
                printer.show([status.summary])


class _Printer:
    """Prints an AppWrapper again only when its line has changed."""

    def __init__(
        self, output: str | None, with_namespace: bool, folds: bool, watches: bool
    ) -> None:
        self._output, self._watches = output, watches
        self._first_column = 0 if with_namespace else 1
        self._table = terminal.Table()
        self._folds = folds
        self._arrays: dict[tuple[str, str], dict[str, Summary]] = {}
        self._shown: dict[str, object] = {}

    def show(self, summaries: Sequence[Summary]) -> None:
        rows = [] if self._shown else [["NAMESPACE", *HEADER]]
        for summary in summaries:
            if self._folds and summary.wrapper.array:
                continue
            metadata, data = summary.wrapper.metadata, summary.data() if self._watches else {}
            state = data if self._output else data | {"detail": ""}
            if self._shown.get(metadata.uid) == state:
                continue
            self._shown[metadata.uid] = state
            if self._output == "yaml":
                terminal.say("---")
            if self._output:
                terminal.print_data(data, self._output)
            rows.append([metadata.namespace, *summary.cells()])
        if not self._output:
            self._table.show(
                [row[self._first_column :] for row in (*rows, *self._folded(summaries))]
            )

    def _folded(self, summaries: Sequence[Summary]) -> list[list[str]]:
        changed = {}
        for summary in (each for each in summaries if self._folds and each.wrapper.array):
            key = summary.wrapper.metadata.namespace, summary.wrapper.array
            changed[key] = elements = self._arrays.setdefault(key, {})
            elements[summary.wrapper.name] = summary
            if summary.phase in DEPARTURES:
                del elements[summary.wrapper.name]
        rows = []
        for key, elements in changed.items():
            cells = (
                array_cells(list(elements.values())) if elements else [key[1], summaries[-1].phase]
            )
            if self._shown.get("/".join(key)) != (state := (cells[:2], cells[-1])):
                self._shown["/".join(key)] = state
                rows.append([key[0], *cells])
        return rows
