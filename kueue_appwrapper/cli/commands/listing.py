"""`list`: one line for each AppWrapper."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.diagnosis.summary import Summary
    from kueue_appwrapper.kube.client import ApiClient

_GONE = {"Deleted": "It was deleted.", "Unselected": "It no longer matches the selector."}


@options.with_login
def list_wrappers(
    login: options.Login,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    selector: options.Selector = "",
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to print changes.")] = False,
    elements: Annotated[
        bool, typer.Option("--elements", help="Show each element of an array.")
    ] = False,
    output: options.Output = None,
) -> None:
    """List AppWrappers, with what each holds and why it is where it is."""
    from kueue_appwrapper.api.unreadable import read_wrapper
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.wrappers import changes, departure
    from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
    from kueue_appwrapper.diagnosis.summary import summarize
    from kueue_appwrapper.kube.resources import APPWRAPPERS

    printer = _Printer(output, all_namespaces, folds=not (elements or output), watches=watch)

    def summary_of(manifest: dict[str, Any]) -> "Summary":
        return summarize(ExplainSnapshot(read_wrapper(manifest), time.time()))

    async def show(client: "ApiClient") -> None:
        scope = "" if all_namespaces else namespace or client.login.namespace
        summaries = await client.survey(APPWRAPPERS, summary_of, scope, labels=selector)
        if output and not watch:
            terminal.print_data([summary.data() for summary in summaries], output)
        elif summaries:
            printer.show(summaries)
        elif not watch:
            terminal.tell(
                f"No AppWrappers in {f'namespace {scope}' if scope else 'any namespace'}."
            )
        if watch:
            async for manifest, exists in changes(client, scope, labels=selector):
                summary = summary_of(manifest)
                if not exists:
                    summary = _as_gone(summary, await departure(client, manifest))
                printer.show([summary])

    in_cluster(login, show)


def _as_gone(summary: "Summary", how: str) -> "Summary":
    from dataclasses import replace

    from kueue_appwrapper.diagnosis.explain.model import Diagnosis

    return replace(summary, phase=how, held={}, unqueued={}, diagnosis=Diagnosis(how, _GONE[how]))


class _Printer:
    """Prints an AppWrapper again only when its line has changed."""

    def __init__(
        self, output: options.Form | None, with_namespace: bool, folds: bool, watches: bool
    ) -> None:
        self._output, self._watches = output, watches
        self._first_column = 0 if with_namespace else 1
        self._table = terminal.Table()
        self._folds = folds
        self._arrays: dict[tuple[str, str], dict[str, Summary]] = {}
        self._shown: dict[str, object] = {}

    def show(self, summaries: Sequence["Summary"]) -> None:
        from kueue_appwrapper.diagnosis.summary import HEADER

        rows = [] if self._shown else [["NAMESPACE", *HEADER]]
        for summary in summaries:
            if self._folds and summary.wrapper.array:
                continue
            metadata, data = summary.wrapper.metadata, summary.data() if self._watches else {}
            state = data if self._output else data | {"detail": ""}
            if self._shown.get(metadata.uid) == state:
                continue
            self._shown[metadata.uid] = state
            if self._output is options.Form.YAML:
                terminal.say("---")
            if self._output:
                terminal.print_data(data, self._output)
            rows.append([metadata.namespace, *summary.cells()])
        if not self._output:
            self._table.show(
                [row[self._first_column :] for row in (*rows, *self._folded(summaries))]
            )

    def _folded(self, summaries: Sequence["Summary"]) -> list[list[str]]:
        from kueue_appwrapper.diagnosis.arrays import array_cells

        changed = {}
        for summary in (each for each in summaries if self._folds and each.wrapper.array):
            key = summary.wrapper.metadata.namespace, summary.wrapper.array
            changed[key] = elements = self._arrays.setdefault(key, {})
            elements[summary.wrapper.name] = summary
            if summary.phase in _GONE:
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
