"""All terminal output. Control characters in text from files and clusters are escaped."""

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn, TextIO

import typer

from kueue_appwrapper.k8s.text import printable

NO, MISUSE = 1, 2
_GAP = "   "


def say(text: str = "", colour: str = "") -> None:
    """Print a line of the command's result to standard output."""
    _write(sys.stdout, _coloured(sys.stdout, printable(text), colour))


def tell(text: str) -> None:
    """Print a line that is not part of the result to standard error."""
    _write(sys.stderr, printable(text))


def complain(severity: str, text: str, place: str = "") -> None:
    """Print `place: severity: text`, the format that editors and CI systems link to a line."""
    label = _coloured(sys.stderr, f"{severity}:", "red" if severity == "error" else "yellow")
    _write(sys.stderr, f"{printable(place)}{': ' if place else ''}{label} {printable(text)}")


def warn(text: str, place: str = "") -> None:
    complain("warning", text, place)


def fail(text: str, code: int = NO) -> NoReturn:
    complain("error", text)
    raise typer.Exit(code)


def fail_at_length(text: str) -> NoReturn:
    """Like `fail`, for one of our own messages that has details on further lines."""
    first, *others = text.splitlines() or [""]
    complain("error", first)
    for line in others:
        tell(f"  {line}")
    raise typer.Exit(NO)


def print_data(value: Any, form: str) -> None:
    """Print a value as `json` or `yaml`."""
    # PyYAML would slow down `--help`.
    from kueue_appwrapper.files.write import as_json, as_yaml

    # Programs read this output, so it is UTF-8 whatever the locale is.
    sys.stdout.flush()
    sys.stdout.buffer.write((as_json(value) if form == "json" else as_yaml(value)).encode())
    sys.stdout.buffer.flush()


class Table:
    """Columns as kubectl prints them. They only ever widen, so that a watch stays aligned."""

    def __init__(self, indent: str = "") -> None:
        self._indent = indent
        self._widths: dict[int, int] = {}

    def show(self, rows: Sequence[Sequence[str]]) -> None:
        cells = [[printable(cell) for cell in row] for row in rows]
        for row in cells:
            for column, cell in enumerate(row):
                self._widths[column] = max(self._widths.get(column, 0), len(cell))
        if cells:
            _write(sys.stdout, "\n".join(map(self._line, cells)))

    def _line(self, row: Sequence[str]) -> str:
        padded = (cell.ljust(self._widths[column]) for column, cell in enumerate(row))
        return self._indent + _GAP.join(padded).rstrip()


def _coloured(stream: TextIO, text: str, colour: str) -> str:
    if not (colour and stream.isatty()):
        return text
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return typer.style(text, fg=colour, bold=True) if wanted else text


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
