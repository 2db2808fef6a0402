"""`list`: one line for each AppWrapper."""

import gc
import time
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.client.members import pause_after
from kueue_appwrapper.client.status import DEPARTURES
from kueue_appwrapper.diagnosis.summary import HEADER, Summary, array_cells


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
            gc.enable()
            for batch in client.watch_in_batches(selector, all_namespaces):
                time.sleep(pause_after(printer.show([status.summary for status in batch])))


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

    def show(self, summaries: Sequence[Summary]) -> int:
        """Print the lines, and return how many elements of arrays had to be added up."""
        rows = [] if self._shown else [["NAMESPACE", *HEADER]]
        arrays: dict[tuple[str, str], str] = {}
        for summary in summaries:
            metadata = summary.wrapper.metadata
            if self._folds and (array := summary.wrapper.array):
                arrays[metadata.namespace, array] = summary.phase
                elements = self._arrays.setdefault((metadata.namespace, array), {})
                elements[metadata.name] = summary
                if summary.phase in DEPARTURES:
                    del elements[metadata.name]
                continue
            data = summary.data() if self._watches else {}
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
            self._table.show([row[self._first_column :] for row in (*rows, *self._folded(arrays))])
        return sum(len(self._arrays[key]) for key in arrays)

    def _folded(self, last_phases: Mapping[tuple[str, str], str]) -> list[list[str]]:
        rows = []
        for key, phase in last_phases.items():
            elements = list(self._arrays[key].values())
            cells = array_cells(elements) if elements else [key[1], phase]
            if self._shown.get("/".join(key)) != (state := (cells[:2], cells[-1])):
                self._shown["/".join(key)] = state
                rows.append([key[0], *cells])
        return rows
