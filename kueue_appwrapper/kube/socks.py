"""Connections through a SOCKS proxy, such as that of `ssh -D`."""

from typing import Any

import aiohttp
import aiohttp_socks
from aiohttp.connector import Connection
from yarl import URL

_USUAL_PORT = 1080
_FAILURES = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
    EOFError,
    OSError,
)


class SocksConnector(aiohttp_socks.ProxyConnector):
    """Lets the proxy resolve names, as Go does, and fails as aiohttp's own connector does."""

    def __init__(self, proxy: URL, **options: Any) -> None:
        login: dict[str, Any] = {"username": proxy.user, "password": proxy.password}
        super().__init__(proxy.host or "", proxy.port or _USUAL_PORT, rdns=True, **login, **options)

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        try:
            return await super().connect(*arguments, **options)
        except _FAILURES as problem:
            raise aiohttp.ClientConnectionError(f"through the proxy: {problem}") from problem
