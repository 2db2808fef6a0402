"""`config`: print the operator's config, merged over the defaults."""

from pathlib import Path
from typing import Annotated

import typer

from kueue_appwrapper.api.config import Config, ConfigError
from kueue_appwrapper.cli import terminal
from kueue_appwrapper.files.config import config_from_file


def config(
    file: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="A config, or a ConfigMap that holds one."),
    ] = None,
) -> None:
    try:
        merged, warnings = config_from_file(file) if file else (Config(), [])
    except ConfigError as problem:
        terminal.fail_at_length(str(problem))
    for warning in warnings:
        terminal.warn(warning)
    terminal.print_data(merged.dump(), "yaml")
