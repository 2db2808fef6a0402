"""The entry point, and the one list of commands.

A command's module is imported only when it is named, so that each pays only for what it needs.
"""

import atexit
import gc
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from kueue_appwrapper.api.keys import VERSION
from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.flags import with_flags

COMMANDS = {
    "submit": "Create an AppWrapper for a script, a command or manifests, and print its name.",
    "wrap": "Print one AppWrapper around all the objects in the files.",
    "validate": "Check AppWrappers as the webhook would. Exits with 1 if any would be refused.",
    "render": "Show what an AppWrapper would be charged. With -o, print what it would create.",
    "list": "List AppWrappers, with what each holds and why it is where it is.",
    "explain": "Say why an AppWrapper waits or has failed, and what to do.",
    "logs": "Print the logs of its pods, each line with its pod's name.",
    "shell": "Queue an interactive job, open a shell in it, and delete it on exit.",
    "exec": "Run a command or a shell in a running pod of an AppWrapper.",
    "port-forward": "Forward local ports to a running pod of an AppWrapper.",
    "wait": "Follow AppWrappers or arrays to their end. Exits with 0 only if all succeed.",
    "suspend": "Stop the pods of AppWrappers or arrays, and give their quota back.",
    "resume": "Queue suspended or deactivated AppWrappers again.",
    "rerun": "Run an ended AppWrapper or array again, with its volume claims as they are.",
    "cancel": "Stop and delete AppWrappers or arrays.",
    "queue": "Show who waits in a queue, in which order and until when, and who runs.",
    "usage": "Add up the GPU-hours and CPU-hours of the quota that AppWrappers have held.",
    "doctor": "Check the install, for admins. It changes nothing.",
    "mode": "Name or switch the mode: who makes Workloads. For admins.",
    "run": "Run the operator until it is stopped.",
    "config": "Check a config for the operator, and print it merged over the defaults.",
    "manifests": "Print the install manifests, for `kubectl apply --server-side -f -`.",
    "uninstall": "Remove our finalizers and gates, once the operator is gone.",
    "sandbox": "Run a real control plane and real Kueue locally, on simulated nodes.",
}
_FUNCTIONS = {"list": "listing", "exec": "execute", "port-forward": "port_forward"}
# A collection would find nothing, and take a sixth of the time of a long list.
_KEEP_ALL_THEY_READ = ("list", "explain", "queue", "usage")
DEBUG_VARIABLE = "KUEUE_APPWRAPPER_DEBUG"
_CERTIFICATES = "SSL_CERT_FILE"
_PLUGIN = "kubectl-appwrapper"
_KUBECTL_FLAG = re.compile(
    r"(-n|--(?:namespace|context|kubeconfig|as|as-group))"
    r"|-n.+|--(?:namespace|context|kubeconfig|as|as-group)=.*"
)
_SHORT_WITH_EQUALS = re.compile(r"(-[flnoq])=(.*)", re.DOTALL)
# kubectl runs a program of this name, where there is one, to complete a plugin's arguments.
_KUBECTL_COMPLETER = "kubectl_complete-"


@contextmanager
def _no_system_certificates() -> Iterator[None]:
    """Keep aiohttp's import from loading them into a default TLS context, which we never use."""
    given = os.environ.get(_CERTIFICATES)
    os.environ[_CERTIFICATES] = os.devnull
    try:
        yield
    finally:
        del os.environ[_CERTIFICATES]
        os.environ.update({} if given is None else {_CERTIFICATES: given})


class _LazyCommands(TyperGroup):
    """Holds only each command's summary, until the command is named."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            function = _FUNCTIONS.get(name, name)
            with _no_system_certificates():
                module = import_module(f"kueue_appwrapper.cli.commands.{function}")
            command, holder = getattr(module, function), typer.Typer(rich_markup_mode=None)
            if isinstance(command, typer.Typer):
                holder.add_typer(command, name=name, help=COMMANDS[name])
            else:
                text = f"{COMMANDS[name]}\n\n{command.__doc__ or ''}"
                parser = getattr(module, "Parser", None)
                holder.command(name, cls=parser, help=text)(with_flags(command))
            self.commands[name] = typer.main.get_group(holder).commands[name]
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_LazyCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name, _summary in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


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


def _start_quickly(command: str) -> None:
    """Avoid garbage collection during imports, and pydantic's scan of all packages for plugins."""
    gc.set_threshold(200_000)
    if command in _KEEP_ALL_THEY_READ:
        gc.disable()
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def main() -> None:
    program, arguments = os.path.basename(sys.argv[0]), command_first(without_equals(sys.argv[1:]))
    if program.startswith(_KUBECTL_COMPLETER):
        _ask_for_completions(sys.argv[1:])
        arguments = []
    is_operator = arguments[:1] == ["run"]
    if not is_operator:
        _start_quickly(next(iter(arguments), ""))
    try:
        app(arguments, prog_name=_PLUGIN if program.startswith("kubectl") else "kueue-appwrapper")
    except Exception as fault:
        # The operator's log is read by people who want the traceback.
        if os.environ.get(DEBUG_VARIABLE) or is_operator:
            raise
        problem = f"this is a bug in kueue-appwrapper: {type(fault).__name__}: {fault}"
        terminal.complain("error", f"{problem} (set {DEBUG_VARIABLE}=1 for the traceback)")
        sys.exit(terminal.NO)
