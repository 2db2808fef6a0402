"""The proxy that the environment names for a server, as Kubernetes' Go clients choose it."""

import ipaddress
import urllib.request
from contextlib import suppress

from yarl import URL


def proxy_for(server: str) -> str | None:
    url, proxies = URL(server), urllib.request.getproxies()
    host = url.host or ""
    # urllib does not know address ranges.
    ranges = ("127.0.0.0/8", "::1", *proxies.get("no", "").split(","))
    if host == "localhost" or any(_contains(each, host) for each in ranges):
        return None
    return None if urllib.request.proxy_bypass(f"{host}:{url.port}") else proxies.get(url.scheme)


def _contains(network: str, host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False)
    return False
