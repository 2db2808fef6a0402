"""The options that commands share, spelt as kubectl spells them."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.completion import wrapper_names
from kueue_appwrapper.k8s.names import is_dns_label


class Form(StrEnum):
    JSON = "json"
    YAML = "yaml"


def wrapper_name(given: str) -> str:
    """Extract the name from `NAME`, `aw/NAME` or the output of `kubectl get -o name`."""
    kind, slash, name = given.rpartition("/")
    ours = kind.lower().partition(".")[0] in ("aw", "appwrapper", "appwrappers")
    if not name or (slash and not ours):
        raise typer.BadParameter("expected the name of an AppWrapper")
    return name


def checked_namespace(given: str) -> str:
    if given and not is_dns_label(given):
        raise typer.BadParameter("expected lower-case letters, digits and '-'")
    return given


Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The AppWrapper or array.",
        callback=wrapper_name,
        autocompletion=wrapper_names,
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME...",
        help="AppWrappers or arrays.",
        callback=lambda given: [wrapper_name(each) for each in given or ()],
        autocompletion=wrapper_names,
    ),
]
Selector = Annotated[
    str, typer.Option("--selector", "-l", metavar="LABELS", help="As for kubectl.")
]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="K=V", help="A label for the AppWrapper.")
]
Image = Annotated[str, typer.Option("--image", metavar="IMAGE", help="The container image.")]
Gpus = Annotated[
    int | None, typer.Option("--gpus", min=0, metavar="N", help="NVIDIA GPUs for each node.")
]
Cpus = Annotated[
    str | None, typer.Option("--cpus", metavar="N", help="CPUs for each node, such as 4 or 500m.")
]
Memory = Annotated[
    str, typer.Option("--memory", metavar="SIZE", help="Memory for each node, such as 16Gi.")
]
TimeLimit = Annotated[
    str, typer.Option("--time", metavar="DURATION", help="The time limit, such as 4h.")
]
Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE", help="Files or folders; - is standard input."),
]
FileOptions = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="FILE", help="The same as an argument."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The operator's config, or its ConfigMap."),
]
Output = Annotated[Form | None, typer.Option("--output", "-o", help="Print this, for programs.")]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace", "-n", metavar="NAME", callback=checked_namespace, help="The namespace."
    ),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace.")]
Timeout = Annotated[
    str, typer.Option("--timeout", metavar="DURATION", help="Such as 90s or 2h. 0 is no limit.")
]
OperatorNamespace = Annotated[
    str,
    typer.Option("--operator-namespace", metavar="NAME", help="Default: where its webhooks are."),
]


def seconds_of(duration: str, option: str = "--timeout") -> float | None:
    from kueue_appwrapper.k8s.times import parse_duration, without_days

    try:
        seconds = parse_duration(without_days(duration))
    except ValueError as problem:
        raise typer.BadParameter(str(problem), param_hint=option) from None
    return seconds if seconds > 0 else None


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    split = [each.partition("=") for each in given or ()]
    if bad := [key for key, equals, _ in split if not (key and equals)]:
        terminal.fail(f"{flag}: expected KEY=VALUE, but found {bad[0]!r}", terminal.MISUSE)
    return {key: value for key, _, value in split}


class Login(NamedTuple):
    """The options that say which cluster to use, and as whom."""

    kubeconfig: Annotated[
        str | None, typer.Option(metavar="FILE", help="Default: KUBECONFIG, or ~/.kube/config.")
    ] = None
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kubeconfig's context.")
    ] = None
    as_user: Annotated[str, typer.Option("--as", metavar="USER", help="Act as this user.")] = ""
    as_groups: Annotated[
        list[str], typer.Option("--as-group", metavar="GROUP", help="Act as one of this group.")
    ] = []


def with_login(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option for each field of its first parameter, which is a Login."""

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        command(Login(*(given.pop(name) for name in Login._fields)), **given)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(Login).parameters.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
