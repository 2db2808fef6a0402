"""`manifests`: print the objects that install the operator."""

import sys
from typing import Annotated

import typer


def manifests(
    image: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="The operator's image. Optional with --no-crd."),
    ] = None,
    no_crd: Annotated[
        bool,
        typer.Option("--no-crd", help="Leave out the CRD, to uninstall and keep jobs running."),
    ] = False,
    overlays: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="NAME", help="Add pod-gangs, secrets or monitoring."),
    ] = None,
) -> None:
    """Print the install manifests, for `kubectl apply --server-side -f -`."""
    from kueue_appwrapper.install.render import as_yaml, render

    if image is None and not no_crd:
        raise typer.BadParameter("an install needs the operator's image", param_hint="--image")
    try:
        objects = render(image, crd=not no_crd, overlays=overlays or ())
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    sys.stdout.write(as_yaml(objects))
