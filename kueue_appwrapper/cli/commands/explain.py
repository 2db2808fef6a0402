"""`explain`: why an AppWrapper is in its current state, and what to do about it."""

import time

from kueue_appwrapper.api.status import Attempt
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Name, connected
from kueue_appwrapper.cli.commands.queue import start_sentence
from kueue_appwrapper.diagnosis.explain.tree import Branch
from kueue_appwrapper.diagnosis.wording import span
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import parse_time


def explain(
    login: options.LoginOptions,
    name: Name,
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    with connected(login, namespace) as client:
        found = client.explain(name)
    if output:
        terminal.print_data(found, output)
        return
    terminal.say(found["cause"], "red" if found["code"] == "Failed" else "cyan")
    if found["detail"]:
        terminal.say(f"  {found['detail']}")
    if found["advice"]:
        terminal.say(found["advice"])
    for command in found["commands"]:
        terminal.say(f"  {command}")
    if found["timeLimit"]:
        terminal.say(found["timeLimit"])
    if start := found["start"]:
        terminal.say(start_sentence(start))
    if quota := found["quota"]:
        terminal.say()
        terminal.Table().show([[*map(str.upper, quota[0])], *([*row.values()] for row in quota)])
    terminal.say()
    for line in _branch(**found["tree"]).lines():
        terminal.say(line)
    _show_attempts([*map(Attempt.model_validate, found["attempts"])], time.time())
    for warning in found["warnings"]:
        terminal.warn(warning)
    if found["hidden"]:
        terminal.warn(f"you may not read {', '.join(found['hidden'])}, so those were left out")


def _branch(children: list[Manifest], **own: str) -> Branch:
    return Branch(**own, children=[_branch(**child) for child in children])


def _show_attempts(attempts: list[Attempt], now: float) -> None:
    rows = [["ATTEMPT", "STARTED", "LASTED", "END", "DETAIL"]]
    for attempt in attempts:
        start = parse_time(attempt.started_at) or now
        lasted = span((parse_time(attempt.ended_at) or now) - start)
        detail, pod = attempt.message or attempt.disruption or "", str(attempt.failed_pod or "")
        detail = detail if pod in detail else "; ".join(filter(None, (detail, f"first {pod}")))
        rows.append(
            [str(attempt.number), attempt.started_at, lasted, attempt.reason or "-", detail]
        )
    if rows[1:]:
        terminal.say()
        terminal.Table().show(rows)
    for attempt in attempts[-3:]:
        if (failure := attempt.last_lines) and failure.log:
            terminal.say()
            terminal.say(f"The last lines of pod {failure.name}, in attempt {attempt.number}:")
            for line in failure.log.splitlines():
                terminal.say(f"  {line}")
    warned = [attempt for attempt in attempts if attempt.warning_events]
    for attempt in warned[-1:]:
        terminal.say()
        terminal.say(f"Warning Events of attempt {attempt.number}:")
        for warning in attempt.warning_events or ():
            terminal.say(f"  {warning}")
