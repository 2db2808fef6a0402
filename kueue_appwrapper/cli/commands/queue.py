"""`queue`: who waits and until when, and who runs."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.diagnosis.wording import amounts, counted, span
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import parse_resources
from kueue_appwrapper.k8s.times import format_duration, parse_time

_IF = "if each job uses its whole time limit and no new one goes ahead"
_REASONS_SHOWN = 5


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
    together = defaultdict(list)
    for view in [] if output else views:
        together[view["clusterQueue"] or (view["queue"],)].append(view)
    for position, sharing in enumerate(together.values()):
        if position:
            terminal.say()
        _show(sharing)


def start_sentence(start: Manifest) -> str:
    if start["by"] is None:
        return f"Its start is not known: {start['message']}."
    if not start["seconds"]:
        return "By the quota, it should start now."
    return f"It should start by {_when(start)}, {_IF}."


def _when(start: Manifest) -> str:
    if not start["seconds"]:
        return "?" if start["by"] is None else "now"
    minute = time.localtime((parse_time(start["by"]) or 0) + 59)
    form = "%H:%M" if start["seconds"] < 12 * 3600 else "%b %d %H:%M"
    return f"{time.strftime(form, minute)} (in {span(start['seconds'])})"


def _show(views: Sequence[Manifest]) -> None:
    """Show the LocalQueues of one ClusterQueue, which all have the same jobs."""
    view = views[0]
    waiting, later, running = view["waiting"], view["notYetQueued"], view["running"]
    title = f"Queue{'s' * (len(views) > 1)} {', '.join(each['queue'] for each in views)}"
    title += f", in ClusterQueue {view['clusterQueue']}" if view["clusterQueue"] else ""
    terminal.say(f"{title}: {len(waiting)} waiting, {len(running)} running", "cyan")
    for stopped in dict.fromkeys(each["stopped"] for each in views if each["stopped"]):
        terminal.say(f"{stopped}, so it admits nothing.", "red")
    for each in views:
        _show_limits(each)
    jobs = [*waiting, *later, *running]
    several = len({each["namespace"] for each in jobs}) > 1
    queues = len(views) > 1 or len({each["queue"] for each in jobs}) > 1
    header = ["NAME", *["QUEUE"] * queues, "PRIORITY", "USER", "REQUEST"]

    def cells(each: Manifest) -> list[str]:
        name = each["name"] if each["kind"] == "AppWrapper" else f"{each['kind']}/{each['name']}"
        return [
            f"{each['namespace']}/{name}" if several else name,
            *[each["queue"]] * queues,
            "?" if each["priority"] is None else str(each["priority"]),
            each["user"] or "-",
            _amounts(each["request"]),
            span(each["seconds"]),
            "-" if each["secondsLeft"] is None else span(each["secondsLeft"]),
        ]

    waits = [*header, "WAITED", "TIME LIMIT", "STARTS BY"]
    order = "in Kueue's order" if view["order"] == "kueue" else "in our estimate of Kueue's order"
    order += ": the LocalQueue that has lately used least goes first" * view["ordersByUsage"]
    rows = [[str(each["position"] or "-"), *cells(each), _when(each["start"])] for each in waiting]
    _table(f"Waiting, {order}.", ["#", *waits], rows)
    rows = [[*cells(each), _when(each["start"])] for each in later]
    _table("Not yet queued, until other jobs end.", waits, rows)
    _explain_starts([each["start"] for each in (*waiting, *later)])
    borrows = {True: "yes", False: "no", None: "?"}
    _table(
        "Running. Who borrows is an estimate, as Kueue records only the queue's total.",
        [*header, "RUNNING", "TIME LEFT", "BORROWS"],
        [[*cells(each), borrows[each["borrows"]]] for each in running],
    )
    _show_shares(view)


def _show_limits(view: Manifest) -> None:
    if default := view["defaultTimeLimitSeconds"]:
        most = view["maxTimeLimitSeconds"]
        limits = f"{format_duration(default)} by default"
        limits += f", and {format_duration(most)} at most" if most else ""
        terminal.say(f"The time limit in queue {view['queue']} is {limits}.")
    for problem in view["problems"]:
        terminal.warn(problem)


def _explain_starts(starts: Sequence[Manifest]) -> None:
    if any(start["by"] for start in starts):
        terminal.say(f"  These times hold {_IF}.")
    why = Counter(start["message"] for start in starts if not start["by"])
    for message, number in list(why.items())[:_REASONS_SHOWN]:
        terminal.say(f"  ? for {counted(number, 'job')}: {message}.")
    if len(why) > _REASONS_SHOWN:
        terminal.say("  `explain` gives the reason for each other job.")


def _show_shares(view: Manifest) -> None:
    header = ["LOCALQUEUE", "WAITING", "RUNNING", "HOLDS"]
    rows = [
        [
            f"{each['namespace']}/{each['queue']}" + " (stopped)" * bool(each["stopped"]),
            *(str(each["waiting"]), str(each["running"]), _amounts(each["holds"])),
            f"{each['weight']:g}",
            "?" if each["usageShare"] is None else f"{each['usageShare']:.0%}",
            _amounts(each["recentUsage"] or {}),
        ]
        for each in view["shares"]
    ]
    header += ["WEIGHT", "SHARE", "RECENT USAGE"] * view["ordersByUsage"]
    if len(rows) > 1 or view["ordersByUsage"]:
        _table("Shares of the ClusterQueue.", header, rows)
    header = ["CLUSTERQUEUE", "WAITING", "QUOTA", "HOLDS", "BORROWS"]
    rows = [
        [
            *(each["clusterQueue"], str(each["waiting"])),
            *(_amounts(each[figure]) for figure in ("quota", "holds", "borrows")),
            *(f"{each['weight']:g}", str(each["weightedShare"])),
        ]
        for each in view["cohort"]
    ]
    header += ["WEIGHT", "WEIGHTED SHARE"] * any(
        each["weightedShare"] is not None for each in view["cohort"]
    )
    if len(rows) > 1:
        _table("Shares of the cohort.", header, rows)


def _amounts(resources: Manifest) -> str:
    return amounts(parse_resources(resources)) or "-"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        terminal.say(title)
        terminal.Table("  ").show([header, *(row[: len(header)] for row in rows)])
