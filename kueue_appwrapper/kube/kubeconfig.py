"""Reads the fields of a kubeconfig as kubectl does, where the kubernetes package would not."""

import asyncio
import base64
import os
import sys
from collections.abc import Sequence
from urllib.parse import quote

import orjson

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at

Headers = tuple[tuple[str, str], ...]
_OWN_CREDENTIALS = ("token", "tokenFile", "client-certificate", "client-certificate-data")
_FOR_A_PLUGIN = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


def headers_for(
    cluster: Manifest, user: Manifest, as_user: str, as_groups: Sequence[str]
) -> Headers:
    """What every request carries. The arguments override the kubeconfig. Raises ValueError."""
    extra = map_at(user, "as-user-extra").items()
    headers = [
        *(("Impersonate-Group", group) for group in as_groups or user.get("as-groups") or ()),
        *([("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else ()),
        *((f"Impersonate-Extra-{quote(k, safe='')}", v) for k, values in extra for v in values),
    ]
    if name := as_user or user.get("as"):
        headers.append(("Impersonate-User", name))
    elif headers:
        raise ValueError("acting as a group or a UID needs a user too: give --as")
    if unfit := [value for _, value in headers if not str(value).isprintable()]:
        raise ValueError(f"cannot act as {unfit[0]!r}")
    if cluster.get("disable-compression"):
        headers.append(("Accept-Encoding", "identity"))
    return tuple((key, str(value)) for key, value in headers)


async def prepare(cluster: Manifest, user: Manifest, folder: str) -> None:
    """Edit both entries in place. `folder` holds the user's file. Raises ValueError."""
    if "://" not in (server := text_at(cluster, "server")):
        cluster["server"] = f"https://{server}"
    if not (text_at(cluster, "proxy-url") or "http").startswith("http"):
        raise ValueError("its proxy-url is not supported: only an HTTP or HTTPS proxy is")
    if (provider := text_at(user, "auth-provider", "name")) not in ("", "oidc", "gcp"):
        raise ValueError(f"its auth-provider {provider} is not supported: use an exec plugin")
    if user.get("tokenFile"):
        user.pop("token", None)
    plugin = user.pop("exec", None)
    if plugin and not any(map(user.get, _OWN_CREDENTIALS)):
        user |= await _credentials_from(plugin, cluster, folder)


async def _credentials_from(plugin: Manifest, cluster: Manifest, folder: str) -> Manifest:
    """The kubernetes package hides a plugin's prompts, and goes on as nobody if it fails."""
    command, mode = plugin["command"], plugin.get("interactiveMode")
    interactive = mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if mode == "Always" and not interactive:
        raise ValueError(f"its plugin {command} needs a terminal")
    spec: Manifest = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {key: cluster[key] for key in _FOR_A_PLUGIN if key in cluster}
        for entry in maps_at(cluster, "extensions"):
            if entry.get("name") == _PLUGIN_EXTENSION:
                spec["cluster"]["config"] = entry.get("extension")
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {entry["name"]: entry["value"] for entry in maps_at(plugin, "env")}
    try:
        process = await asyncio.create_subprocess_exec(
            os.path.join(folder, command) if os.sep in command else command,
            *plugin.get("args") or (),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except FileNotFoundError:
        hint = text_at(plugin, "installHint")
        raise ValueError(f"its plugin {command} is not installed. {hint}".strip()) from None
    answer, _ = await process.communicate()
    if process.returncode:
        raise ValueError(f"its plugin {command} exited with code {process.returncode}")
    status = map_at(orjson.loads(answer), "status")
    pems = {
        "client-certificate-data": text_at(status, "clientCertificateData"),
        "client-key-data": text_at(status, "clientKeyData"),
    }
    found = {key: base64.b64encode(pem.encode()).decode() for key, pem in pems.items() if pem}
    if token := status.get("token"):
        found["token"] = token
    if not found:
        raise ValueError(f"its plugin {command} gave no credentials")
    return found
