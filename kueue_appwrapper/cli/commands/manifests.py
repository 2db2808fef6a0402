"""`manifests`: print the objects that install the operator."""

import sys
from typing import Annotated

import typer

from kueue_appwrapper.api.keys import USUAL_NAMESPACE
from kueue_appwrapper.cli import options
from kueue_appwrapper.install.render import OVERLAYS, WEBHOOK_PORT, as_yaml, render
from kueue_appwrapper.k8s.names import is_label_key, is_label_word, is_object_name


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
        typer.Option(
            "--with",
            metavar="NAME",
            help=f"One of {', '.join(OVERLAYS)}.",
        ),
    ] = None,
    namespace: options.Namespace = "",
    kueue_namespace: Annotated[
        str, typer.Option(metavar="NAME", callback=options.checked_namespace, help="Kueue's.")
    ] = "kueue-system",
    kueue_service_account: Annotated[
        str, typer.Option(metavar="NAME", help="It is allowed to read AppWrappers.")
    ] = "kueue-controller-manager",
    webhook_port: Annotated[
        int, typer.Option(metavar="PORT", help="The webhooks'. A private GKE cluster needs 10250.")
    ] = WEBHOOK_PORT,
    monitoring_labels: Annotated[
        list[str] | None,
        typer.Option(
            "--monitoring-label",
            metavar="KEY=VALUE",
            help="A label by which Prometheus selects monitors and rules.",
        ),
    ] = None,
) -> None:
    if image is None and not no_crd:
        raise typer.BadParameter("an install needs the operator's image", param_hint="--image")
    if not (kueue_namespace and is_object_name(kueue_service_account)):
        raise typer.BadParameter("expected the namespace and the name of Kueue's ServiceAccount")
    try:
        objects = render(
            image,
            crd=not no_crd,
            overlays=overlays or (),
            namespace=namespace or USUAL_NAMESPACE,
            kueue_account=(kueue_namespace, kueue_service_account),
            webhook_port=webhook_port,
            monitoring_labels=dict(map(_label, monitoring_labels or ())),
        )
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    sys.stdout.write(as_yaml(objects))


def _label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and is_label_key(key) and is_label_word(value)):
        raise ValueError(f"{text!r} is not a label: use KEY=VALUE")
    return key, value
