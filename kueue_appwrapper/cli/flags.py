"""Gives a command one option for each flag of a dataclass among its parameters."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args, get_origin

import typer

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.wrap.flags import OptionError, flags_of


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command as Typer needs it. It exits as for a misuse on an OptionError."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    flags = {name: list(_flags_of(group)) for name, group in groups.items()}

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        try:
            for name, group in groups.items():
                values = {p.name: read(given.pop(p.name)) for p, read in flags[name]}
                given[name] = group(**values)
            command(**given)
        except OptionError as problem:
            dashes = "" if problem.option in ("script", "command") else "--"
            hint = "; a command goes after --" if isinstance(problem.__cause__, OSError) else ""
            terminal.fail(f"{dashes}{problem}{hint}", terminal.MISUSE)

    # The first parameter is the login, whose options read best last.
    parameters = [p for name in reversed(flags) for p, _ in flags[name]]
    parameters[:0] = (p.replace(kind=p.KEYWORD_ONLY) for p in own.values() if p.name not in flags)
    expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded


def _flags_of(group: Any) -> Iterator[tuple[Parameter, Callable[[Any], Any]]]:
    """Yield each flag's parameter, and what turns its value into the field's."""
    for field, flag in flags_of(group):
        kind, names = get_args(field.type)[0], flag.spellings(field.name)
        kinds = {get_origin(each) or each for each in (kind, *get_args(kind))}
        default, read = field.default, lambda value: value
        parsed: Any = int if int in kinds and str not in kinds else str
        if Mapping in kinds:
            parsed, read = list[str], functools.partial(_pairs, names[0], flag.inherits)
        elif default == ():
            parsed, default, read = list[str], None, lambda value: value or ()
        annotation = Annotated[parsed, typer.Option(*names, metavar=flag.metavar, help=flag.help)]
        yield (
            Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation),
            read,
        )


def _pairs(flag: str, inherits: bool, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for key, equals, value in (each.partition("=") for each in given or ()):
        if not (key and (equals or (inherits and key in os.environ))):
            unset = ", which is not one of your variables" if inherits and key else ""
            terminal.fail(f"{flag}: expected KEY=VALUE, but found {key!r}{unset}", terminal.MISUSE)
        pairs[key] = value if equals else os.environ[key]
    return pairs
