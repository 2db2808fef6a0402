"""`mode`: name the mode, or switch Kueue and the operator to the other."""

import sys
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.cli.inputs import read_config
from kueue_appwrapper.diagnosis.mode import Switch
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import Mode
from kueue_appwrapper.workload.switching import FATE_OF_RUNNING

_INTERRUPTED = 130
_RED_HAT = (
    "Red Hat's operator lists an external framework in a form that Kueue does not match, so use "
    "builtin mode: list AppWrapper among that operator's own frameworks"
)


def mode(
    login: options.LoginOptions,
    wanted: Annotated[
        Mode | None, typer.Argument(metavar="[builtin|external]", help="Switch to this mode.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    timeout: options.Timeout = "5m",
    operator: options.OperatorNamespace = "",
    config: options.ConfigFile = None,
) -> None:
    seconds, given = options.seconds_of(timeout), read_config(config) if config else None

    def confirm(switch: Switch) -> None:
        if yes or not switch.restarts:
            return
        if not sys.stdin.isatty():
            terminal.fail("nothing was changed, because there is no terminal to ask on: give --yes")
        if not typer.confirm(f"Switch to {wanted} mode?", err=True):
            terminal.fail("nothing was changed")

    with connected(login) as client:
        if wanted is None:
            client.mode(operator_namespace=operator, config=given, report=terminal.say)
            return
        try:
            needed = client.switch_mode(
                wanted,
                dry_run=dry_run,
                timeout=seconds,
                operator_namespace=operator,
                config=given,
                show=_show,
                confirm=confirm,
            )
        except KeyboardInterrupt:
            terminal.fail("interrupted: run this command again to finish the switch", _INTERRUPTED)
    if needed and dry_run:
        terminal.say("Nothing was changed, because this is a dry run.")
    else:
        terminal.say(f"Kueue and the operator are in {wanted} mode{'' if needed else ' already'}.")


def _show(switch: Switch, running: int | None) -> None:
    """Print the changes. One that another tool would undo is shown as that tool's values."""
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
        return
    for line in (line for change in switch.changes for line in change.diff()):
        terminal.say(line, {"+": "green", "-": "red"}.get(line[0], ""))
    if not switch.restarts:
        return
    terminal.say(f"This restarts {', and then '.join(map(str, switch.restarts))}.")
    terminal.say("No AppWrapper starts meanwhile.")
    count = "" if running is None else f" ({running} now)"
    terminal.say(f"Running AppWrappers{count} {FATE_OF_RUNNING[switch.mode]}.")
    if lacks := way_in(switch.mode).lacks:
        terminal.say(f"What {switch.mode} mode lacks: {'; '.join(lacks)}.")
