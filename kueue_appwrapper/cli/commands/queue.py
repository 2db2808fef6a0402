"""`queue`: who waits, and who runs."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.diagnosis.wording import amounts, span
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import parse_resources


def queue(
    login: options.LoginOptions,
    name: Annotated[str, typer.Argument(metavar="[LOCALQUEUE]", help="Default: each one.")] = "",
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    with connected(login, namespace) as client:
        views = client.queue(name)
    if output:
        terminal.print_data(views, output)
    elif not views:
        terminal.tell("This namespace has no queue that you can see.")
    for position, view in enumerate([] if output else views):
        if position:
            terminal.say()
        _show(view)


def _show(view: Manifest) -> None:
    waiting, running, shared = view["waiting"], view["running"], view["clusterQueue"]
    several = len({each["namespace"] for each in (*waiting, *running)}) > 1

    def cells(each: Manifest) -> list[str]:
        name = each["name"] if each["kind"] == "AppWrapper" else f"{each['kind']}/{each['name']}"
        name = f"{each['namespace']}/{name}" if several else name
        priority = "?" if each["priority"] is None else str(each["priority"])
        request = amounts(parse_resources(each["request"]))
        return [name, priority, each["user"] or "-", request or "-", span(each["seconds"])]

    title = f"Queue {view['queue']}" + (f", in ClusterQueue {shared}" if shared else "")
    terminal.say(f"{title}: {len(waiting)} waiting, {len(running)} running", "cyan")
    header = ["NAME", "PRIORITY", "USER", "REQUEST"]
    if waiting:
        terminal.say(
            "Waiting. The order is an estimate: a job that fits may pass one that does not."
        )
        rows = [[str(place), *cells(each)] for place, each in enumerate(waiting, 1)]
        terminal.Table("  ").show([["#", *header, "WAITED"], *rows])
    if running:
        terminal.say(
            "Running. Who borrows is an estimate, as Kueue records only the queue's total."
        )
        rows = [[*header, "RUNNING", "TIME LEFT", "BORROWS"]]
        for each in running:
            left = "-" if each["secondsLeft"] is None else span(each["secondsLeft"])
            rows.append(
                [*cells(each), left, {True: "yes", False: "no", None: "?"}[each["borrows"]]]
            )
        terminal.Table("  ").show(rows)
