"""`doctor`: check an install, or what a takeover would change."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.cli.inputs import read_config
from kueue_appwrapper.k8s.manifest import Manifest


def doctor(
    login: options.LoginOptions,
    takeover: Annotated[
        bool,
        typer.Option(
            "--takeover", help="List the stored AppWrappers that we would treat otherwise."
        ),
    ] = False,
    idle: Annotated[
        str, typer.Option(metavar="DURATION", help="How long quota may be held with no pods.")
    ] = "10m",
    operator: options.OperatorNamespace = "",
    config: options.ConfigFile = None,
    output: options.Output = None,
) -> None:
    idle_after = options.seconds_of(idle, "--idle") or 0.0
    given = read_config(config) if config else None

    summary = list[str]()
    with connected(login) as client:
        if takeover:
            found = client.takeover(
                operator_namespace=operator, config=given, report=summary.append
            )
        else:
            checked = client.doctor(idle=idle_after, operator_namespace=operator, config=given)
            found = [each for each in checked["results"] if each["result"] not in ("ok", "warning")]
    if output:
        terminal.print_data(found if takeover else checked, output)
    elif takeover:
        rows = [[*difference.values()] for difference in found]
        terminal.Table().show(rows and [["NAMESPACE", "NAME", "ASPECT", "DIFFERENCE"], *rows])
        terminal.say(*summary)
    else:
        _show(checked)
    if found:
        raise typer.Exit(terminal.NO)


def _show(checked: Manifest) -> None:
    terminal.say(f"Mode: {checked['mode'] or 'unknown'}")
    if checked["lacks"]:
        terminal.say(f"  It lacks: {'; '.join(checked['lacks'])}")
        terminal.say("  To have these: kubectl appwrapper mode external")
    for result in checked["results"]:
        line = f"{result['result']:<8}{result['check']}"
        colour = {"error": "red", "ok": ""}.get(result["result"], "yellow")
        terminal.say(f"{line}: {result['message']}" if result["message"] else line, colour)
        for command in result["commands"]:
            terminal.say(f"{'':<10}{command}")
    versions = (f"{version} ({part})" for part, version in checked["versions"].items())
    terminal.say(f"Version: {', '.join(versions)}")
