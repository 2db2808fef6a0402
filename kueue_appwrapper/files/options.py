"""Reads the files that hold options of `submit`. Each function raises FileError or OSError."""

import io
import shlex
import tomllib
from pathlib import Path

from dotenv.parser import parse_stream

from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import MAX_FILE_BYTES, REPLACEMENT, decode

# Linux passes no single argument or variable of more than 128 KiB to a program.
_MAX_LINE = 64 * 1024


def variables(path: Path) -> dict[str, str]:
    """Return the variables of a `.env` file. No message quotes it, as it may hold secrets."""
    found = {}
    for line in parse_stream(io.StringIO(_text(path))):
        if line.error or (line.key and line.value is None):
            blank = line.original.string[: -len(line.original.string.lstrip())].count("\n")
            raise FileError(line.original.line + blank, "expected NAME=VALUE")
        if line.key:
            found[line.key] = line.value or ""
    return found


def argument_lines(path: Path) -> list[list[str]]:
    """Return the words of each line that is neither blank nor a comment, split as by a shell."""
    trials = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                trials.append(shlex.split(line))
            except ValueError as problem:
                raise FileError(number, str(problem).lower()) from None
    return trials


def table(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as problem:
        raise FileError(0, f"this is not TOML: {problem}") from None


def _text(path: Path) -> str:
    with path.open("rb") as file:
        text = decode(file.read(MAX_FILE_BYTES + 1))
    for number, line in enumerate(text.content.split("\n"), 1):
        is_comment = line.lstrip().startswith("#")
        if "\0" in line or (text.lossy and REPLACEMENT in line and not is_comment):
            raise FileError(number, "this is not UTF-8 text: save the file as UTF-8")
        if len(line) > _MAX_LINE:
            raise FileError(number, f"this line is longer than the limit of {_MAX_LINE >> 10} KiB")
    return text.content
