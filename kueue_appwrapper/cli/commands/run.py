"""`run`: start the operator."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.operator.main import main
from kueue_appwrapper.operator.options import RunOptions, parse_controllers

LogLevel = Literal["debug", "info", "warning", "error"]


def run(
    kubeconfig: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: KUBECONFIG, ~/.kube/config, or the pod's own."),
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kubeconfig's context.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: ConfigMap appwrapper-operator-config, if any."),
    ] = None,
    namespace: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            envvar="NAMESPACE",
            help="Where the Lease, Secret and ConfigMap are. Default: the login's namespace.",
        ),
    ] = "",
    controllers: Annotated[
        str, typer.Option(metavar="LIST", help="Any of appwrapper, orphans, nodes and pod-gangs.")
    ] = "appwrapper,orphans,nodes",
    no_webhooks: Annotated[
        bool, typer.Option("--no-webhooks", help="Serve no webhooks. For development only.")
    ] = False,
    leader_elect: Annotated[
        bool, typer.Option("--leader-elect", help="Write only while holding the Lease.")
    ] = False,
    webhook_bind_address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the webhooks are served.")
    ] = ":9443",
    metrics_bind_address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Default: the config's, :8443. 0 is nowhere.")
    ] = "",
    health_bind_address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Default: the config's, :8081. 0 is nowhere.")
    ] = "",
    cert_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Serve its tls.crt and tls.key, and make no certificate."),
    ] = None,
    log_level: Annotated[
        LogLevel, typer.Option(case_sensitive=False, help="The least that is logged.")
    ] = "info",
) -> None:
    try:
        options = RunOptions(
            kubeconfig=kubeconfig,
            context=context,
            config_file=config,
            namespace=namespace,
            controllers=parse_controllers(controllers),
            webhooks=not no_webhooks,
            leader_elect=leader_elect,
            webhook_address=Address.parse(webhook_bind_address),
            metrics_address=metrics_bind_address,
            health_address=health_bind_address,
            cert_dir=cert_dir,
        )
        for address in filter(None, (metrics_bind_address, health_bind_address)):
            Address.parse_optional(address)
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None

    raise typer.Exit(main(options, log_level.upper()))
