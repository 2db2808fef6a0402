"""`sandbox`: a local cluster that needs no container engine."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.sandbox import launch
from kueue_appwrapper.sandbox.demo import run
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.options import KUBERNETES_VERSION, KUEUE_VERSION, Options

sandbox = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Directory = Annotated[Path, typer.Option("--dir", metavar="DIR", help="The sandbox's folder.")]
_DEFAULT_FOLDER = Path(".sandbox")
_SIMULATES = "The nodes are simulated, and execute nothing without --run-commands."
_RUNS = (
    "Whatever is submitted runs on this machine with your rights, and with your programs in place "
    "of the image. Submit only what you would run yourself."
)


@sandbox.command()
def up(
    folder: Directory = _DEFAULT_FOLDER,
    kubernetes_version: Annotated[
        str, typer.Option(metavar="VERSION", help="1.34, or 1.37, which has gangs and is built.")
    ] = KUBERNETES_VERSION,
    kueue_mode: Annotated[
        str,
        typer.Option(metavar="MODE", help="external, or builtin for Kueue's own integration."),
    ] = "external",
    kueue_version: Annotated[
        str, typer.Option(metavar="VERSION", help="The release of Kueue to build and run.")
    ] = KUEUE_VERSION,
    kueue_release: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run DIR/kueue, with DIR/manifests.yaml, instead."),
    ] = None,
    kueue_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keys that replace those of Kueue's config.")
    ] = None,
    workers: Annotated[
        int, typer.Option(min=0, max=9, metavar="N", help="Be a MultiKueue manager of N clusters.")
    ] = 0,
    addons: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="NAME",
            help="Add jobset, lws, mpi, training-operator, trainer, trainer@2.4, kuberay, spark, "
            "coscheduling, volcano, kai, or dra for GPUs by claims.",
        ),
    ] = None,
    nodes: Annotated[int, typer.Option(min=0, max=1000, metavar="N", help="Simulated nodes.")] = 4,
    no_operator: Annotated[
        bool, typer.Option("--no-operator", help="Leave it to you to run DIR/bin/operator.")
    ] = False,
    no_webhooks: Annotated[
        bool, typer.Option("--no-webhooks", help="Install and serve none of our webhooks.")
    ] = False,
    operator_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The operator's --config.")
    ] = None,
    crds: Annotated[
        list[Path] | None, typer.Option("--crd", metavar="FILE", help="Install these CRDs too.")
    ] = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Log every write to DIR/logs/audit.log.")
    ] = False,
    run_commands: Annotated[
        bool,
        typer.Option(
            "--run-commands",
            help="Run whatever is submitted, on this machine and with your rights.",
        ),
    ] = False,
) -> None:
    """Start a sandbox, and return once it is ready."""
    options = Options(
        kubernetes_version=kubernetes_version,
        kueue_mode=kueue_mode,
        kueue_version=kueue_version,
        kueue_release=kueue_release,
        kueue_config=kueue_config,
        workers=workers,
        addons=tuple(addons or ()),
        nodes=nodes,
        operator=not no_operator,
        webhooks=not no_webhooks,
        operator_config=operator_config,
        crds=tuple(crds or ()),
        audit=audit,
        run_commands=run_commands,
    )
    with _plain_errors():
        started = launch.up(folder, options, _progress)
    _progress(f"Ready. {_RUNS if run_commands else _SIMULATES} To use the sandbox:")
    kubeconfig, programs = (shlex.quote(str(started.path / name)) for name in ("kubeconfig", "bin"))
    typer.echo(f'export KUBECONFIG={kubeconfig} PATH={programs}:"$PATH"')
    if no_operator:
        _progress(f"Start the operator with {programs}/operator")


@sandbox.command()
def down(folder: Directory = _DEFAULT_FOLDER) -> None:
    """Stop what a sandbox started, and drop its data. Its logs stay."""
    with _plain_errors():
        stopped = Folder(folder).down()
    _progress(f"Stopped {', '.join(stopped)}" if stopped else "Nothing was running")


@sandbox.command()
def demo() -> None:
    """Watch three AppWrappers run, wait and preempt, in a sandbox that is then removed."""
    with _plain_errors():
        run(_progress)


def _progress(message: str) -> None:
    typer.echo(message, err=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    # Turn these signals into SystemExit, so that a half-started sandbox stops its programs.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (SandboxError, ApiError, LoginError, OSError) as error:
        terminal.fail_at_length(str(error))
