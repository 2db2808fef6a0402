"""The entry point, and the one list of commands.

Each command imports what it needs only when it runs, so that all of them start quickly.
"""

import atexit
import gc
import os
import re
import shlex
import sys
from typing import Annotated

import typer

from kueue_appwrapper.api.keys import VERSION
from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.commands import (
    cancel,
    config,
    doctor,
    explain,
    listing,
    logs,
    manifests,
    mode,
    queue,
    render,
    rerun,
    resume,
    run,
    sandbox,
    submit,
    suspend,
    uninstall,
    usage,
    validate,
    wait,
    wrap,
)

DEBUG_VARIABLE = "KUEUE_APPWRAPPER_DEBUG"
_PLUGIN = "kubectl-appwrapper"
_KUBECTL_FLAG = re.compile(
    r"(-n|--(?:namespace|context|kubeconfig|as|as-group))"
    r"|-n.+|--(?:namespace|context|kubeconfig|as|as-group)=.*"
)
_SHORT_WITH_EQUALS = re.compile(r"(-[flnoq])=(.*)", re.DOTALL)
# kubectl runs a program of this name, where there is one, to complete a plugin's arguments.
_KUBECTL_COMPLETER = "kubectl_complete-"

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=submit.SubmitCommand)(submit.submit)
app.command()(wrap.wrap)
app.command()(validate.validate)
app.command()(render.render)
app.command("list")(listing.list_wrappers)
app.command()(explain.explain)
app.command()(logs.logs)
app.command()(wait.wait)
app.command()(suspend.suspend)
app.command()(resume.resume)
app.command()(rerun.rerun)
app.command()(cancel.cancel)
app.command()(queue.queue)
app.command()(usage.usage)
app.command()(doctor.doctor)
app.command()(mode.mode)
app.command()(run.run)
app.command()(config.config)
app.command()(manifests.manifests)
app.command()(uninstall.uninstall)
app.add_typer(sandbox.app, name="sandbox")


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"kueue-appwrapper {VERSION}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Queue any Kubernetes workload in Kueue, as one unit."""


def without_equals(arguments: list[str]) -> list[str]:
    """Split `-o=json` in two. kubectl accepts that form, but Typer would read the value `=json`."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words: list[str] = []
    for argument in arguments[:end]:
        option = _SHORT_WITH_EQUALS.fullmatch(argument)
        words += option.groups() if option else (argument,)
    return words + arguments[end:]


def command_first(arguments: list[str]) -> list[str]:
    """Move the command to the front, since kubectl also accepts flags like `-n NAME` before it."""
    position = 0
    while position < len(arguments) and (flag := _KUBECTL_FLAG.fullmatch(arguments[position])):
        position += 2 if flag[1] else 1
    return [*arguments[position : position + 1], *arguments[:position], *arguments[position + 1 :]]


def _ask_for_completions(arguments: list[str]) -> None:
    """Ask Typer for bash completions: one candidate per line, which is also kubectl's format."""
    *typed, incomplete = arguments or [""]
    words = [_PLUGIN, *command_first(without_equals(typed)), incomplete]
    os.environ["_KUBECTL_APPWRAPPER_COMPLETE"] = "complete_bash"
    os.environ.update(COMP_WORDS=shlex.join(words), COMP_CWORD=str(len(words) - 1))


def _start_quickly() -> None:
    """Avoid garbage collection during imports, and pydantic's scan of all packages for plugins."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def main() -> None:
    program, arguments = os.path.basename(sys.argv[0]), command_first(without_equals(sys.argv[1:]))
    if program.startswith(_KUBECTL_COMPLETER):
        _ask_for_completions(sys.argv[1:])
        arguments = []
    is_operator = arguments[:1] == ["run"]
    if not is_operator:
        _start_quickly()
    try:
        app(arguments, prog_name=_PLUGIN if program.startswith("kubectl") else "kueue-appwrapper")
    except Exception as fault:
        # The operator's log is read by people who want the traceback.
        if os.environ.get(DEBUG_VARIABLE) or is_operator:
            raise
        problem = f"this is a bug in kueue-appwrapper: {type(fault).__name__}: {fault}"
        terminal.complain("error", f"{problem} (set {DEBUG_VARIABLE}=1 for the traceback)")
        sys.exit(terminal.NO)
