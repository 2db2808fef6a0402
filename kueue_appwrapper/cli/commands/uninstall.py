"""`uninstall`: the last step of an uninstall that keeps the jobs running."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import ApiClient

_FIRST = "kueue-appwrapper manifests --no-crd | kubectl delete --ignore-not-found -f -"


@options.with_login
def uninstall(
    login: options.Login,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    given_namespace: options.OperatorNamespace = "",
) -> None:
    """Remove our finalizers and gates, once the operator is gone."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.doctor import operator_namespace
    from kueue_appwrapper.client.uninstall import leftovers, remove, still_installed

    async def strip(client: "ApiClient") -> int:
        namespace = await operator_namespace(client, given_namespace)
        if not dry_run and (obstacles := await still_installed(client, namespace)):
            problem = f"the operator is not gone ({'; '.join(obstacles)})"
            terminal.fail(
                f"{problem}: first run `{_FIRST}`, with the install's flags, or `helm uninstall`"
            )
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
