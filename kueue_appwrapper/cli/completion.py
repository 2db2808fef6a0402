"""Shell completion of AppWrappers' names. Typer completes commands and options itself."""

from contextlib import suppress
from typing import Any

import typer

_SECONDS = 3.0


def wrapper_names(ctx: typer.Context, incomplete: str) -> list[str]:
    import asyncio

    from kueue_appwrapper.kube.client import connect
    from kueue_appwrapper.kube.errors import ApiError, LoginError
    from kueue_appwrapper.kube.resources import APPWRAPPERS

    async def names() -> list[str]:
        given = ctx.params
        login: Any = map(given.get, ("kubeconfig", "context", "as_user", "as_groups"))
        async with connect(*login) as client:
            namespace = given.get("namespace") or client.login.namespace
            found = await client.variant(tries=1, timeout=_SECONDS).list(APPWRAPPERS, namespace)
        return [wrapper["metadata"]["name"] for wrapper in found]

    # Errors are not printed, because they would appear inside the line that the user is typing.
    with suppress(ApiError, LoginError):
        return [name for name in asyncio.run(names()) if name.startswith(incomplete)]
    return []
