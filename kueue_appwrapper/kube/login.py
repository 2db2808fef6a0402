"""Where the API server is and who we are, from a kubeconfig or the pod's service account."""

import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# The kubernetes package fails on import if it finds no home folder, as under a UID with no passwd
# entry. Container runtimes give such a user the same one.
if os.path.expanduser("~") == "~":
    os.environ["HOME"] = "/"

from kubernetes.aio import config as library
from kubernetes.aio.client.configuration import Configuration

from kueue_appwrapper.kube import kubeconfig
from kueue_appwrapper.kube.errors import LoginError

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Login:
    configuration: Configuration
    tls: ssl.SSLContext
    namespace: str
    """The namespace of the kubeconfig's context, or of the service account."""
    headers: kubeconfig.Headers
    arguments: tuple[str | None, str | None, str, Sequence[str]]
    """What `log_in` was called with."""

    @property
    def server(self) -> str:
        return str(self.configuration.host).rstrip("/")

    async def authorization(self) -> str | None:
        """The Authorization header's current value. A service account's token rotates on disk."""
        value = await self.configuration.get_api_key_with_prefix("BearerToken", "authorization")
        return value and value.strip()

    async def renewed(self) -> "Login":
        fresh = await log_in(*self.arguments)
        old, new = self.tls, fresh.tls
        same_trust = old.get_ca_certs(True) == new.get_ca_certs(True)
        same_trust &= old.verify_mode == new.verify_mode
        by_token = not (self.configuration.cert_file or fresh.configuration.cert_file)
        # Connections are pooled by their TLS context, and a new token needs no new ones.
        return replace(fresh, tls=self.tls) if same_trust and by_token else fresh


async def log_in(
    path: str | None = None,
    context: str | None = None,
    as_user: str = "",
    as_groups: Sequence[str] = (),
) -> Login:
    configuration = Configuration()
    loaders: Any = library
    files = path or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: ASYNC240
    found = any(map(os.path.exists, files.split(os.pathsep)))
    if not found and (path or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise LoginError(f"there is no kubeconfig at {files}: give --kubeconfig or set KUBECONFIG")
    try:
        if found:
            namespace, cluster, user = await _load(files, context, configuration)
        else:
            loaders.load_incluster_config(configuration)
            namespace, cluster, user = _service_account_namespace(), {}, {}
        headers = kubeconfig.headers_for(cluster, user, as_user, as_groups)
        arguments = path, context, as_user, as_groups
        return Login(configuration, _tls(configuration), namespace, headers, arguments)
    except Exception as problem:  # The loader passes on whatever its parsers and plugins raise.
        source = f"the kubeconfig at {files}" if found else "the service account"
        raise LoginError(f"cannot use {source}: {problem}") from problem


async def _load(
    files: str, context: str | None, configuration: Configuration
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Fill in `configuration`, and return the context's namespace, cluster and user."""
    loaders: Any = library.kube_config
    merged = loaders.KubeConfigMerger(files)
    # The package takes the last file's current context, and kubectl the first's.
    current = (each.get("current-context") for each in merged.config_files.values())
    context = context or next(filter(None, current), None)
    loader = loaders.KubeConfigLoader(merged.config, context, config_base_path=None)
    chosen = loader.current_context["context"]
    cluster = merged.config["clusters"].get_with_name(chosen["cluster"])["cluster"].value
    user, folder = dict[str, Any](), ""
    if chosen.get("user"):
        entry = merged.config["users"].get_with_name(chosen["user"])
        user, folder = entry.value.get("user") or {}, os.path.dirname(entry.path)
    await kubeconfig.prepare(cluster, user, folder)
    await loader.load_and_set(configuration)
    return chosen.get("namespace") or "default", cluster, user


def _service_account_namespace() -> str:
    return _NAMESPACE_FILE.read_text().strip()


def _tls(configuration: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Many clusters' own CAs lack extensions that Python 3.13 began to demand.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
