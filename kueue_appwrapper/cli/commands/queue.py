"""`queue`: who waits, and who runs."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.client.queues import QueueView
    from kueue_appwrapper.diagnosis.queue import Entry


@options.with_login
def queue(
    login: options.Login,
    name: Annotated[str, typer.Argument(metavar="[LOCALQUEUE]", help="Default: each one.")] = "",
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    """Show who waits in a queue, in Kueue's order as we estimate it, and who runs."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.queues import look_at_queues

    views, notes = in_cluster(login, lambda c: look_at_queues(c, namespace, name))
    if output:
        terminal.print_data([_data(view) for view in views], output)
    elif not views:
        terminal.tell("This namespace has no queue that you can see.")
    for position, view in enumerate([] if output else views):
        if position:
            terminal.say()
        _show(view)
    for note in notes:
        terminal.warn(note)


def _data(view: "QueueView") -> dict[str, object]:
    from kueue_appwrapper.k8s.quantities import format_resources

    def entry(each: "Entry") -> dict[str, object]:
        common = {
            key: getattr(each, key) for key in ("namespace", "name", "kind", "user", "priority")
        }
        return common | {
            "request": format_resources(each.request),
            "seconds": int(time.time() - each.since),
        }

    running = [
        entry(each)
        | {"secondsLeft": each.time_left and int(each.time_left), "borrows": each.borrows}
        for each in view.running
    ]
    waiting = [entry(each) for each in view.waiting]
    return {
        "queue": view.name,
        "clusterQueue": view.cluster_queue,
        "waiting": waiting,
        "running": running,
    }


def _show(view: "QueueView") -> None:
    from kueue_appwrapper.diagnosis.wording import amounts, span

    entries = (*view.waiting, *view.running)
    several = len({each.namespace for each in entries}) > 1

    def cells(each: "Entry") -> list[str]:
        name = each.name if each.kind == "AppWrapper" else f"{each.kind}/{each.name}"
        name = f"{each.namespace}/{name}" if several else name
        priority = "?" if each.priority is None else str(each.priority)
        return [
            name,
            priority,
            each.user or "-",
            amounts(each.request) or "-",
            span(time.time() - each.since),
        ]

    behind = f", in ClusterQueue {view.cluster_queue}" if view.cluster_queue else ""
    terminal.say(
        f"Queue {view.name}{behind}: {len(view.waiting)} waiting, {len(view.running)} running",
        "cyan",
    )
    header = ["NAME", "PRIORITY", "USER", "REQUEST"]
    if view.waiting:
        terminal.say(
            "Waiting. The order is an estimate: a job that fits may pass one that does not."
        )
        rows = ([str(place), *cells(each)] for place, each in enumerate(view.waiting, 1))
        terminal.Table("  ").show([["#", *header, "WAITED"], *rows])
    if view.running:
        terminal.say(
            "Running. Who borrows is an estimate, as Kueue records only the queue's total."
        )
        borrows = {True: "yes", False: "no", None: "?"}
        rows = (
            [
                *cells(each),
                "-" if each.time_left is None else span(each.time_left),
                borrows[each.borrows],
            ]
            for each in view.running
        )
        terminal.Table("  ").show([[*header, "RUNNING", "TIME LEFT", "BORROWS"], *rows])
