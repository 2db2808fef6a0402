"""The proxy for a server, as Kubernetes' Go clients choose it."""

import ipaddress
import os
from contextlib import suppress

from yarl import URL

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(server: str, configured: str = "") -> URL | None:
    """Return the configured proxy, or else the environment's. Raises ValueError for a bad one."""
    url = URL(server)
    if not configured and any(_covers(each, url) for each in _direct()):
        return None
    if not (text := configured or _variable(f"{url.scheme}_proxy")):
        return None
    proxy = URL(text if "://" in text else f"http://{text}")
    if proxy.scheme not in _SCHEMES or not proxy.host:
        raise ValueError(f"expected a proxy that starts with one of {', '.join(_SCHEMES)}")
    return proxy


def is_socks(proxy: URL | None) -> bool:
    return proxy is not None and proxy.scheme.startswith("socks")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _direct() -> list[str]:
    entries = (each.strip().lower() for each in _variable("no_proxy").split(","))
    return ["127.0.0.0/8", "::1", "localhost", *filter(None, entries)]


def _covers(entry: str, server: URL) -> bool:
    host = server.host or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    name = entry.removesuffix(f":{server.port}").strip("[]")
    # `.a.test` and `*.a.test` are only the names below it, and `a.test` is also itself.
    below = name.removeprefix("*") if name.startswith((".", "*.")) else f".{name}"
    return entry == "*" or host == name or host.endswith(below)
