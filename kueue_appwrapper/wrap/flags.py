"""Lets a field of a dataclass be both a Python argument and a flag of the command line."""

from typing import NamedTuple


class Flag(NamedTuple):
    """How a field is shown as a flag. It goes into the field's `Annotated` type."""

    metavar: str
    help: str
    names: str = ""
    """Its spellings, with spaces between them. By default, the field's name with dashes."""
    inherits: bool = False
    """A key with no value takes it from the caller's environment."""


class OptionError(ValueError):
    """An option has a value that cannot work."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{option}: {problem}")
        self.option = option
