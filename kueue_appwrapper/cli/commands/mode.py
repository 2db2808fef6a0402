"""`mode`: name the mode, or switch Kueue and the operator to the other."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.diagnosis.doctor.model import Survey
    from kueue_appwrapper.diagnosis.mode import Switch
    from kueue_appwrapper.kube.client import ApiClient

_INTERRUPTED = 130
_RED_HAT = (
    "Red Hat's operator lists an external framework in a form that Kueue does not match, so use "
    "builtin mode: list AppWrapper among that operator's own frameworks"
)


class Choice(StrEnum):
    """Repeats `Mode`, whose module would slow down the start of every command."""

    BUILTIN = "builtin"
    EXTERNAL = "external"


@options.with_login
def mode(
    login: options.Login,
    wanted: Annotated[
        Choice | None, typer.Argument(metavar="[builtin|external]", help="Switch to this mode.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    timeout: options.Timeout = "5m",
    given_namespace: options.OperatorNamespace = "",
    config: options.ConfigFile = None,
) -> None:
    """Name or switch the mode: who makes Workloads. For admins."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.cli.inputs import read_config
    from kueue_appwrapper.client.doctor import operator_namespace
    from kueue_appwrapper.client.mode import (
        Switcher,
        check,
        count_running,
        plan,
        restarts_due,
        survey_mode,
    )
    from kueue_appwrapper.workload.kueue import Mode

    patience = options.seconds_of(timeout)
    given = read_config(config) if config else None

    async def look(client: "ApiClient") -> "Survey":
        return await survey_mode(client, await operator_namespace(client, given_namespace), given)

    async def name(client: "ApiClient") -> None:
        survey = await look(client)
        current = _name_mode(survey)
        for rollout in await restarts_due(client, survey, from_file=bool(given)):
            fix = f"run `kueue-appwrapper mode {current}`"
            terminal.warn(f"{rollout} may not have read Kueue's config yet: {fix}")

    if wanted is None:
        in_cluster(login, name)
        return

    async def prepare(client: "ApiClient") -> "Switch":
        survey = await look(client)
        switch = await plan(client, survey, Mode(wanted), from_file=bool(given))
        _show_diffs(switch)
        _leave_to_managers(switch)
        if switch.restarts:
            _show_effects(switch, await count_running(client))
            await check(client, switch)
        return switch

    switch = in_cluster(login, prepare)
    if switch.done:
        terminal.say(f"Kueue and the operator are in {wanted} mode already.")
        return
    if dry_run:
        terminal.say("Nothing was changed, because this is a dry run.")
        return
    if switch.restarts and not yes:
        _ask(f"Switch to {wanted} mode?")
    try:
        in_cluster(
            login, lambda client: Switcher(client, patience, terminal.tell).carry_out(switch)
        )
    except KeyboardInterrupt:
        terminal.fail("interrupted: run this command again to finish the switch", _INTERRUPTED)
    terminal.say(f"Kueue and the operator are in {wanted} mode.")


def _name_mode(survey: "Survey") -> str:
    """Print the mode and return it, or exit if Kueue's config contradicts it."""
    from kueue_appwrapper.workload.kueue import mismatch

    fix = "run `kueue-appwrapper mode builtin` or `kueue-appwrapper mode external`"
    if not (current := survey.running_mode or survey.mode):
        terminal.fail(f"Kueue's config does not list AppWrappers: {fix}")
    terminal.say(current)
    if conflict := mismatch(current, survey.kueue):
        terminal.fail(f"{conflict.partition(':')[0]}, so no AppWrapper starts: {fix}")
    return current


def _show_diffs(switch: "Switch") -> None:
    """A config that another tool manages is shown as that tool's values instead."""
    if not any(change.manager for change in switch.changes):
        for line in (line for change in switch.changes for line in change.diff()):
            terminal.say(line, {"+": "green", "-": "red"}.get(line[0], ""))


def _leave_to_managers(switch: "Switch") -> None:
    """If another tool would undo one of the changes, print that tool's values and exit."""
    managed = [(change, change.manager) for change in switch.changes if change.manager]
    for number, (change, manager) in enumerate(managed):
        if number:
            terminal.say("---")
        what = "these values" if manager.is_helm else "this in its source"
        terminal.say(f"# {change} is managed by {manager.description}. Set {what}:")
        for line in change.diff()[2:]:
            if line[0] in "+-":
                terminal.say(f"#   {line}")
        terminal.print_data(change.values(), "yaml")
        if manager.owner_api_version.startswith("kueue.openshift.io/"):
            terminal.warn(_RED_HAT)
    if managed:
        terminal.fail(
            "nothing was changed, because an edit would be undone. Set what is shown, and then "
            "run this command again for the restarts"
        )


def _show_effects(switch: "Switch", running: int | None) -> None:
    from kueue_appwrapper.workload.choose import way_in
    from kueue_appwrapper.workload.switching import FATE_OF_RUNNING

    terminal.say(f"This restarts {', and then '.join(map(str, switch.restarts))}.")
    terminal.say("No AppWrapper starts meanwhile.")
    count = "" if running is None else f" ({running} now)"
    terminal.say(f"Running AppWrappers{count} {FATE_OF_RUNNING[switch.mode]}.")
    if lacks := way_in(switch.mode).lacks:
        terminal.say(f"What {switch.mode} mode lacks: {'; '.join(lacks)}.")


def _ask(question: str) -> None:
    if not sys.stdin.isatty():
        terminal.fail("nothing was changed, because there is no terminal to ask on: give --yes")
    if not typer.confirm(question, err=True):
        terminal.fail("nothing was changed")
