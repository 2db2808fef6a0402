"""Where the API server is and who we are, from a kubeconfig or the pod's service account."""

import base64
import os
import ssl
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube import kubeconfig
from kueue_appwrapper.kube.credentials import credentials_for, tls_trusting
from kueue_appwrapper.kube.errors import LoginError
from kueue_appwrapper.kube.proxy import is_socks, proxy_for

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Login:
    server: str
    server_name: str | None
    """The name that the server's certificate must have, if it is not the server's own."""
    proxy: URL | None
    tls: ssl.SSLContext
    namespace: str
    """The namespace of the kubeconfig's context, or of the service account."""
    headers: kubeconfig.Headers
    user: Manifest = field(repr=False)
    arguments: tuple[str | None, str | None, str, Sequence[str]]
    """What `log_in` was called with."""

    @property
    def http_proxy(self) -> URL | None:
        return None if is_socks(self.proxy) else self.proxy

    def connector(self, **options: Any) -> aiohttp.TCPConnector:
        if self.proxy is None or self.http_proxy:
            return aiohttp.TCPConnector(**options)
        # Few need it, and every command would wait for its import.
        from kueue_appwrapper.kube.socks import SocksConnector

        return SocksConnector(self.proxy, **options)

    def authorization(self) -> str:
        """Return the Authorization header's value. A token that is in a file may rotate there."""
        user = self.user
        with suppress(OSError):
            user["token"] = _token_in(user)
        if user.get("token"):
            return f"Bearer {user['token']}"
        name, password = text_at(user, "username"), text_at(user, "password")
        return aiohttp.encode_basic_auth(name, password) if name else ""

    async def renewed(self) -> "Login":
        fresh = await log_in(*self.arguments)
        old, new = self.tls, fresh.tls
        same_trust = old.get_ca_certs(True) == new.get_ca_certs(True)
        same_trust &= old.verify_mode == new.verify_mode
        by_token = not any(key.startswith("client-") for key in (*self.user, *fresh.user))
        # Connections are pooled by their TLS context, and a new token needs no new ones.
        return replace(fresh, tls=self.tls) if same_trust and by_token else fresh


async def log_in(
    path: str | None = None,
    context: str | None = None,
    as_user: str = "",
    as_groups: Sequence[str] = (),
) -> Login:
    files = path or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [*map(os.path.expanduser, files.split(os.pathsep))]
    files, found = os.pathsep.join(paths), [*filter(os.path.exists, paths)]
    if not found and (path or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise LoginError(f"there is no kubeconfig at {files}: give --kubeconfig or set KUBECONFIG")
    try:
        namespace, cluster, user = kubeconfig.read_context(found, context) if found else _in_pod()
        user |= await credentials_for(user, cluster)
        server = cluster["server"].rstrip("/")
        proxy = proxy_for(server, text_at(cluster, "proxy-url"))
        if is_socks(proxy) and cluster.get("tls-server-name"):
            raise ValueError("its tls-server-name needs an HTTP proxy, and not a SOCKS one")
        return Login(
            server=server,
            server_name=cluster.get("tls-server-name"),
            proxy=proxy,
            tls=_tls(cluster, user),
            namespace=namespace,
            headers=kubeconfig.headers_for(cluster, user, as_user, as_groups),
            user=user | {"token": _token_in(user)},
            arguments=(path, context, as_user, as_groups),
        )
    except Exception as problem:  # A file, a plugin or an issuer may give anything.
        source = f"the kubeconfig at {files}" if found else "the service account"
        raise LoginError(f"cannot use {source}: {problem}") from problem


def _in_pod() -> tuple[str, Manifest, Manifest]:
    """Return the service account as a kubeconfig's namespace, cluster and user."""
    host, port = (os.environ[f"KUBERNETES_SERVICE_{part}"] for part in ("HOST", "PORT"))
    server = str(URL.build(scheme="https", host=host, port=int(port)))
    cluster = {"server": server, "certificate-authority": _SERVICE_ACCOUNT / "ca.crt"}
    namespace = (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    return namespace, cluster, {"tokenFile": _SERVICE_ACCOUNT / "token"}


def _token_in(user: Manifest) -> str:
    in_file = Path(user["tokenFile"]).read_text().strip() if user.get("tokenFile") else ""
    return in_file or str(user.get("token") or "").strip()


def _tls(cluster: Manifest, user: Manifest) -> ssl.SSLContext:
    context = tls_trusting(cluster, "certificate-authority")
    if user.get("client-certificate") and user.get("client-key"):
        context.load_cert_chain(user["client-certificate"], user["client-key"])
    elif certificate := _pem(user, "client-certificate"):
        # The ssl module reads a key only from a file.
        with tempfile.TemporaryDirectory() as folder:
            pair = Path(folder, "pair")
            pair.write_bytes(certificate + b"\n" + _pem(user, "client-key"))
            context.load_cert_chain(pair)
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _pem(user: Manifest, key: str) -> bytes:
    data = base64.b64decode(text_at(user, f"{key}-data"))
    return data or (Path(user[key]).read_bytes() if user.get(key) else b"")
