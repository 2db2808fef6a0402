"""Reads a MultiKueue worker with the kubeconfig that Kueue uses, if an admin has allowed that."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.kube.client import ApiClient, connect
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.kube.kubeconfig import read_context
from kueue_appwrapper.kube.resources import MULTIKUEUE_CLUSTERS, SECRETS, WORKLOADS

# A kubeconfig must not make the operator run a program, or send one of its own files.
_NOT_INLINE = {"exec", "auth-provider", "tokenFile", "client-certificate", "client-key"}
_SECONDS = 5


class CannotAskError(Exception):
    pass


def secret_of(worker: str, cluster: Manifest | None) -> str:
    """Return the name of the Secret with a worker's kubeconfig: Kueue's, or else one for us."""
    source = map_at(cluster, "spec", "clusterSource", "kubeConfig")
    is_secret = source.get("locationType") == "Secret"
    return text_at(source, "location") if is_secret else f"appwrapper-{worker}"


def kubeconfig_in(secret: Manifest | None, folder: str) -> str:
    """Write the Secret's kubeconfig into the folder, and return its path, if it is safe to use."""
    if not (encoded := text_at(secret, "data", "kubeconfig")):
        raise CannotAskError("its kubeconfig is in no Secret")
    with _quoting_nothing():
        (path := Path(folder, "kubeconfig")).write_bytes(base64.b64decode(encoded))
        if _NOT_INLINE & read_context([str(path)], None)[2].keys():
            raise CannotAskError("its kubeconfig names a file or a plugin")
    return str(path)


async def workload_on(
    client: ApiClient, kueue_namespace: str, worker: str, namespace: str, name: str
) -> Manifest | None:
    """Return the worker's Workload of this name, or None if it has none."""
    with _quoting_nothing(), tempfile.TemporaryDirectory() as folder:
        cluster = await client.get(MULTIKUEUE_CLUSTERS, "", worker)
        secret = await client.get(SECRETS, kueue_namespace, secret_of(worker, cluster))
        async with connect(kubeconfig_in(secret, folder)) as remote:
            careful = remote.variant(tries=1, timeout=_SECONDS, proves_absence=True)
            return await careful.get(WORKLOADS, namespace, name)


@contextmanager
def _quoting_nothing() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise CannotAskError(error.message) from None
    except (LoginError, OSError, ValueError, yaml.YAMLError):
        # These messages may quote the credentials.
        raise CannotAskError("its kubeconfig cannot be used") from None
