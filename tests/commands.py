"""Runs the command line inside the test's process."""

from typing import NamedTuple

import orjson
from typer.testing import CliRunner

from kueue_appwrapper.cli.main import app, command_first


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return orjson.loads(self.out)


def run(*arguments, stdin=None):
    """`stdin` is text, bytes, or a manifest. An exception that would be a traceback is raised."""
    given = (
        orjson.dumps(stdin, option=orjson.OPT_INDENT_2) if isinstance(stdin, dict | list) else stdin
    )
    words = command_first([str(argument) for argument in arguments])
    result = CliRunner().invoke(app, words, input=given, catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)
