"""The options that commands share, spelt as kubectl spells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from kueue_appwrapper.k8s.names import is_dns_label
from kueue_appwrapper.k8s.times import parse_duration, without_days
from kueue_appwrapper.wrap.flags import Flag


def checked_namespace(given: str) -> str:
    if given and not is_dns_label(given):
        raise typer.BadParameter("expected lower-case letters, digits and '-'")
    return given


Selector = Annotated[
    str, typer.Option("--selector", "-l", metavar="LABELS", help="As for kubectl.")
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
Output = Annotated[
    Literal["json", "yaml"] | None, typer.Option("--output", "-o", help="Print this, for programs.")
]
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
    try:
        seconds = parse_duration(without_days(duration))
    except ValueError as problem:
        raise typer.BadParameter(str(problem), param_hint=option) from None
    return seconds if seconds > 0 else None


@dataclass(frozen=True)
class LoginOptions:
    """The options that say which cluster to use, and as whom."""

    kubeconfig: Annotated[str | None, Flag("FILE", "Default: KUBECONFIG, or ~/.kube/config.")] = (
        None
    )
    context: Annotated[str | None, Flag("NAME", "The kubeconfig's context.")] = None
    as_user: Annotated[str, Flag("USER", "Act as this user.", "--as")] = ""
    as_groups: Annotated[
        Sequence[str], Flag("GROUP", "Act as one of this group.", "--as-group")
    ] = ()


Me = Annotated[bool, typer.Option("--me", help="Only what you have submitted.")]
