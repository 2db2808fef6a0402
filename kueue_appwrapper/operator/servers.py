"""What the webhook, metrics and probe servers share."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.operator.options import StartError

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 5.0


@asynccontextmanager
async def serving(
    what: str, app: web.Application, address: Address | None, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve `app` inside the block, if there is an address. Requests in flight are answered."""
    # Cancel handlers whose caller has gone. Under load they would make later callers time out too.
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=_DRAIN_SECONDS, handler_cancellation=True
    )
    await runner.setup()
    try:
        if address:
            try:
                # The API server opens a connection for each request of a burst.
                await web.TCPSite(runner, *address, ssl_context=tls, backlog=1024).start()
            except (OSError, UnicodeError) as problem:
                raise StartError(f"cannot serve {what} on {address}: {problem}") from None
            log.info("serving %s on %s", what, address)
        yield
    finally:
        await runner.cleanup()
