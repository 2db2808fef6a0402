"""The entry point, and the one list of commands."""

import typer

from kueue_appwrapper.cli import config, manifests, run, sandbox

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run.run)
app.command()(config.config)
app.command()(manifests.manifests)
app.add_typer(sandbox.app, name="sandbox")


@app.callback()
def root() -> None:
    """Queue any Kubernetes workload in Kueue, as one unit."""


def main() -> None:
    app()
