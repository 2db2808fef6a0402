"""`uninstall`: the last step of an uninstall that keeps the jobs running."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import Client

_FIRST = "kueue-appwrapper manifests --no-crd | kubectl delete --ignore-not-found -f -"


@options.with_login
def uninstall(
    login: options.Login,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    operator_namespace: options.OperatorNamespace = options.OPERATOR_NAMESPACE,
) -> None:
    """Remove our finalizers and gates, once the operator is gone."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.uninstall import leftovers, remove, still_installed

    async def strip(client: "Client") -> int:
        if not dry_run and (obstacles := await still_installed(client, operator_namespace)):
            problem = f"the operator is not gone ({'; '.join(obstacles)})"
            terminal.fail(f"{problem}: first run `{_FIRST}`, with the --with flags of the install")
        count = 0
        async for leftover in leftovers(client):
            if leftover.mark.is_on(leftover.manifest):
                if not dry_run:
                    await remove(client, leftover)
                terminal.say(f"{'Would remove' if dry_run else 'Removed'} {leftover}")
                count += 1
        return count

    if not in_cluster(login, strip):
        terminal.say("No finalizer or gate of ours is left.")
