"""`doctor`: check an install, or what a takeover would change."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.diagnosis.doctor.model import Survey
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def doctor(
    login: options.Login,
    takeover: Annotated[
        bool,
        typer.Option(
            "--takeover", help="List the stored AppWrappers that we would treat otherwise."
        ),
    ] = False,
    idle: Annotated[
        str, typer.Option(metavar="DURATION", help="How long quota may be held with no pods.")
    ] = "10m",
    given_namespace: options.OperatorNamespace = "",
    config: options.ConfigFile = None,
    output: options.Output = None,
) -> None:
    """Check the install, for admins. It changes nothing."""
    from dataclasses import replace

    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.cli.inputs import read_config
    from kueue_appwrapper.client.doctor import operator_namespace, survey_install, survey_stored
    from kueue_appwrapper.client.reader import Reader

    idle_after = options.seconds_of(idle, "--idle") or 0.0
    given = read_config(config) if config else None

    async def look(client: "ApiClient") -> "Survey":
        reader = Reader(client)
        survey = await survey_stored(
            reader, await operator_namespace(client, given_namespace), given
        )
        return survey if takeover else await survey_install(reader, survey)

    survey = replace(in_cluster(login, look), idle_after=idle_after)
    if not (_show_takeover if takeover else _show_checks)(survey, output):
        raise typer.Exit(terminal.NO)


def _show_checks(survey: "Survey", output: options.Form | None) -> bool:
    """Print the results, and return whether every check ran and found no error."""
    from kueue_appwrapper.diagnosis.doctor.checks import run_checks
    from kueue_appwrapper.diagnosis.doctor.install import versions_of
    from kueue_appwrapper.workload.choose import way_in

    mode = survey.running_mode or survey.mode
    lacks = list(way_in(mode).lacks) if mode else []
    results = []
    for check, problems, hidden in run_checks(survey):
        results += [
            _result(check, p.severity.value, p.code, p.message, list(p.commands)) for p in problems
        ]
        if hidden:
            results.append(
                _result(check, "skipped", "", f"you may not read {', '.join(hidden)}", [])
            )
        elif not problems:
            results.append(_result(check, "ok", "", "", []))
    if output:
        about = {
            "mode": mode.value if mode else None,
            "lacks": lacks,
            "versions": versions_of(survey),
        }
        terminal.print_data(about | {"results": results}, output)
    else:
        terminal.say(f"Mode: {mode or 'unknown'}")
        if lacks:
            terminal.say(f"  It lacks: {'; '.join(lacks)}")
            terminal.say("  To have these: kubectl appwrapper mode external")
        found = (f"{version} ({part})" for part, version in versions_of(survey).items())
        for result in results:
            line = f"{result['result']:<8}{result['check']}"
            colour = {"error": "red", "ok": ""}.get(str(result["result"]), "yellow")
            terminal.say(f"{line}: {result['message']}" if result["message"] else line, colour)
            for command in result["commands"]:
                terminal.say(f"{'':<10}{command}")
        terminal.say(f"Version: {', '.join(found)}")
    return all(result["result"] in ("ok", "warning") for result in results)


def _result(
    check: str, result: str, code: str, message: str, commands: list[str]
) -> dict[str, str | list[str]]:
    return {
        "check": check,
        "result": result,
        "code": code,
        "message": message,
        "commands": commands,
    }


def _show_takeover(survey: "Survey", output: options.Form | None) -> bool:
    """Print what a takeover would change, and return True if it would change nothing."""
    from kueue_appwrapper.diagnosis.doctor.takeover import differences
    from kueue_appwrapper.diagnosis.doctor.wrappers import unfinished

    if "appwrappers" in survey.hidden:
        terminal.fail("you may not list AppWrappers in every namespace")
    if survey.config_problem:
        terminal.fail(survey.config_problem)
    if survey.hidden:
        terminal.warn(f"you may not read {', '.join(sorted(survey.hidden))}, so some may be missed")
    found = differences(survey)
    if output:
        terminal.print_data([difference._asdict() for difference in found], output)
        return not found
    if found:
        terminal.Table().show([("NAMESPACE", "NAME", "ASPECT", "DIFFERENCE"), *found])
    differing, stored = len({difference[:2] for difference in found}), len(unfinished(survey))
    terminal.say(f"{differing} of {stored} unfinished AppWrappers would be treated differently.")
    return not found
