"""`explain`: why an AppWrapper is in its current state, and what to do about it."""

from typing import TYPE_CHECKING

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def explain(
    login: options.Login,
    name: options.Name,
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    """Say why an AppWrapper waits or has failed, and what to do."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.explain import look_at
    from kueue_appwrapper.client.targets import find_targets
    from kueue_appwrapper.diagnosis.arrays import Tally

    async def look(client: "ApiClient") -> "ExplainSnapshot":
        (target,) = await find_targets(client, namespace, [name])
        wrapper = target.most_telling
        if target.is_array:
            terminal.tell(
                f"Array {name}: {Tally.of(target.wrappers)}. This is about {wrapper.name}."
            )
        return await look_at(client, wrapper)

    _show(in_cluster(login, look), output)


def _show(snapshot: "ExplainSnapshot", output: options.Form | None) -> None:
    from dataclasses import asdict

    from kueue_appwrapper.diagnosis.explain.quota import allowances
    from kueue_appwrapper.diagnosis.explain.tree import tree
    from kueue_appwrapper.diagnosis.summary import summarize

    summary, status, root = summarize(snapshot), snapshot.status, tree(snapshot)
    diagnosis, quota = summary.diagnosis, [row.cells() for row in allowances(snapshot)]
    if output:
        more = {
            "advice": diagnosis.advice,
            "commands": list(diagnosis.commands),
            "quota": quota,
            "tree": asdict(root),
            "attempts": [attempt.dump() for attempt in status.attempts],
            "warnings": status.warnings,
            "hidden": list(snapshot.hidden),
        }
        terminal.print_data(summary.data() | more, output)
        return
    terminal.say(diagnosis.cause, "red" if diagnosis.code == "Failed" else "cyan")
    if diagnosis.detail:
        terminal.say(f"  {diagnosis.detail}")
    if diagnosis.advice:
        terminal.say(diagnosis.advice)
    for command in diagnosis.commands:
        terminal.say(f"  {command}")
    if quota:
        terminal.say()
        terminal.Table().show(
            [[key.upper() for key in quota[0]], *(list(r.values()) for r in quota)]
        )
    terminal.say()
    for line in root.lines():
        terminal.say(line)
    _show_attempts(snapshot)
    for warning in status.warnings:
        terminal.warn(warning)
    if snapshot.hidden:
        terminal.warn(f"you may not read {', '.join(snapshot.hidden)}, so those were left out")


def _show_attempts(snapshot: "ExplainSnapshot") -> None:
    from kueue_appwrapper.diagnosis.wording import span
    from kueue_appwrapper.k8s.times import parse_time

    rows = [["ATTEMPT", "STARTED", "LASTED", "END", "DETAIL"]]
    for attempt in snapshot.status.attempts:
        start = parse_time(attempt.started_at) or snapshot.now
        lasted = span((parse_time(attempt.ended_at) or snapshot.now) - start)
        detail, pod = attempt.message or "", str(attempt.failed_pod or "")
        detail = detail if pod in detail else "; ".join(filter(None, (detail, f"first {pod}")))
        rows.append(
            [str(attempt.number), attempt.started_at, lasted, attempt.reason or "-", detail]
        )
    if rows[1:]:
        terminal.say()
        terminal.Table().show(rows)
    for attempt in snapshot.status.attempts[-3:]:
        if (failure := attempt.failed_pod) and failure.log:
            terminal.say()
            terminal.say(f"The last lines of pod {failure.name}, in attempt {attempt.number}:")
            for line in failure.log.splitlines():
                terminal.say(f"  {line}")
    warned = [attempt for attempt in snapshot.status.attempts if attempt.warning_events]
    for attempt in warned[-1:]:
        terminal.say()
        terminal.say(f"Warning Events of attempt {attempt.number}:")
        for warning in attempt.warning_events or ():
            terminal.say(f"  {warning}")
