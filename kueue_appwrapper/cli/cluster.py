"""What the commands that need a cluster share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from typing import Annotated

import typer

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.options import LoginOptions
from kueue_appwrapper.client import Client, ClientError, UsageError
from kueue_appwrapper.client.errors import TLS_OBJECT


class _Warnings(logging.Handler):
    """Prints log records as escaped warnings: a watch or a login plugin may quote the cluster."""

    def emit(self, record: logging.LogRecord) -> None:
        terminal.warn(TLS_OBJECT.sub("", record.getMessage()))


@contextmanager
def connected(login: LoginOptions, namespace: str = "") -> Iterator[Client]:
    """Yield a Client, and end the command with a plain message if the cluster refuses it."""
    logging.basicConfig(handlers=[_Warnings()])
    client = Client(namespace, **vars(login), on_warning=terminal.warn, on_progress=terminal.tell)
    try:
        with client:
            yield client
    except ClientError as problem:
        code = terminal.MISUSE if isinstance(problem, UsageError) else terminal.NO
        terminal.fail(str(problem), code)


def _complete_name(ctx: typer.Context, incomplete: str) -> list[str]:
    login = {
        field.name: ctx.params[field.name]
        for field in fields(LoginOptions)
        if ctx.params.get(field.name)
    }
    # Errors are not printed, because they would appear inside the line that the user is typing.
    with suppress(ClientError), Client(ctx.params.get("namespace") or "", **login) as client:
        return [name for name in client.names() if name.startswith(incomplete)]
    return []


def _wrapper_name(given: str) -> str:
    """Accept `NAME`, `array/NAME`, `aw/NAME` or the output of `kubectl get -o name`."""
    kind, slash, name = given.rpartition("/")
    ours = kind.lower().partition(".")[0] in ("aw", "appwrapper", "appwrappers")
    if not name or (slash and not ours and kind != "array"):
        raise typer.BadParameter("expected the name of an AppWrapper")
    return f"appwrapper/{name}" if ours else given


Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The AppWrapper or array.",
        callback=_wrapper_name,
        autocompletion=_complete_name,
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME...",
        help="AppWrappers or arrays.",
        callback=lambda given: [_wrapper_name(each) for each in given or ()],
        autocompletion=_complete_name,
    ),
]
