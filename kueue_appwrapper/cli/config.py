"""`config`: print the operator's config, merged over the defaults."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def config(
    file: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="A config, or a ConfigMap that holds one."),
    ] = None,
) -> None:
    """Check a config for the operator, and print it merged over the defaults."""
    import yaml

    from kueue_appwrapper.api.config import Config, ConfigError
    from kueue_appwrapper.operator.configuration import config_from_file

    try:
        merged, warnings = config_from_file(file) if file else (Config(), [])
    except ConfigError as problem:
        typer.echo(f"error: {_printable(str(problem))}", err=True)
        raise typer.Exit(1) from None
    for warning in warnings:
        typer.echo(f"warning: {_printable(warning)}", err=True)
    sys.stdout.write(yaml.safe_dump(merged.dump(), sort_keys=False))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
