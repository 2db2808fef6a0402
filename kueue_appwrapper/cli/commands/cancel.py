"""`cancel`: delete AppWrappers, but no volume claim by surprise."""

from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def cancel(
    login: options.Login,
    names: options.Names = None,
    selector: options.Selector = "",
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Delete their volume claims too.")
    ] = False,
    namespace: options.Namespace = "",
) -> None:
    """Stop and delete AppWrappers or arrays."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client import ending
    from kueue_appwrapper.client.targets import Target, find_targets, for_all

    async def delete(client: "ApiClient") -> None:
        targets = await find_targets(client, namespace, names or (), selector)
        if claims := [claim for target in targets for claim in ending.claims_of(target)]:
            terminal.tell(f"These volume claims go too, with their data: {', '.join(claims)}")
            if not yes:
                terminal.fail("nothing was cancelled: add --yes, or `suspend` to keep the claims")

        async def cancel_one(target: Target) -> str:
            await ending.cancel(client, target)
            return f"{target} is cancelled"

        await for_all(targets, cancel_one, terminal.say)

    in_cluster(login, delete)
