"""Lets a field of a dataclass be both a Python argument and a flag of the command line."""

from collections.abc import Iterator
from dataclasses import Field, fields
from typing import Annotated, Any, NamedTuple, get_args, get_origin

FILLED_IN = {"filled_in": True}
"""The metadata of a field that is no option, because the Client fills it in."""


class Flag(NamedTuple):
    """How a field is shown as a flag. It goes into the field's `Annotated` type."""

    metavar: str
    help: str
    names: str = ""
    """Its spellings, with spaces between them. By default, the field's name with dashes."""
    inherits: bool = False
    """A key with no value takes it from the caller's environment."""

    def spellings(self, field: str) -> list[str]:
        return self.names.split() or [f"--{field.replace('_', '-')}"]


def flags_of(options: Any) -> Iterator[tuple[Field[Any], Flag]]:
    """Yield each field of a dataclass that is also a flag."""
    for field in fields(options):
        if get_origin(field.type) is Annotated:
            yield field, get_args(field.type)[1]


class OptionError(ValueError):
    """An option has a value that cannot work."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{option}: {problem}")
        self.option = option
