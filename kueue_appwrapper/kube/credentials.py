"""Gets a user's credentials from an exec plugin or an auth provider, as kubectl does."""

import asyncio
import base64
import os
import shlex
import ssl
import sys
import time

import aiohttp
import orjson

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.times import parse_time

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
_EXPIRY_MARGIN = 300


async def credentials_for(user: Manifest, cluster: Manifest) -> Manifest:
    """Return the fields to add to the kubeconfig's user. Raises ValueError."""
    settings = map_at(user, "auth-provider", "config")
    if provider := text_at(user, "auth-provider", "name"):
        if provider not in ("oidc", "gcp"):
            raise ValueError(f"its auth-provider {provider} is not supported: use an exec plugin")
        return {"token": await (_oidc_token if provider == "oidc" else _gcp_token)(settings)}
    if user.get("exec") and not any(map(user.get, _OWN_CREDENTIALS)):
        return await _from_plugin(user["exec"], cluster)
    return {}


def tls_trusting(entry: Manifest, key: str) -> ssl.SSLContext:
    """Return a TLS context that trusts the CA at `key`, or else the system's."""
    data = base64.b64decode(text_at(entry, f"{key}-data")).decode("ascii", "ignore")
    file = None if data else entry.get(key)
    context = ssl.create_default_context(cafile=file, cadata=data or None)
    # Many clusters' own CAs lack extensions that Python 3.13 began to demand.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Go trusts any certificate of a bundle, also an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


async def _from_plugin(plugin: Manifest, cluster: Manifest) -> Manifest:
    """Run an exec plugin, and return its credentials as the fields of a user."""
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
    variables["KUBERNETES_EXEC_INFO"] = orjson.dumps(request).decode()
    words, hint = [command, *(plugin.get("args") or ())], text_at(plugin, "installHint")
    status = map_at(await _run(words, variables, interactive, hint), "status")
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


async def _run(words: list[str], variables: Manifest, interactive: bool, hint: str = "") -> object:
    """Return the JSON that a program prints. Its prompts and errors reach the terminal."""
    try:
        process = await asyncio.create_subprocess_exec(
            *words,
            env=os.environ | variables,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except FileNotFoundError:
        raise ValueError(f"its plugin {words[0]} is not installed. {hint}".strip()) from None
    answer, _ = await process.communicate()
    if process.returncode:
        raise ValueError(f"its plugin {words[0]} exited with code {process.returncode}")
    return orjson.loads(answer)


def _is_fresh(expiry: float | None) -> bool:
    return expiry is None or expiry > time.time() + _EXPIRY_MARGIN


async def _gcp_token(settings: Manifest) -> str:
    # YAML makes a datetime of an expiry that has no quotes.
    token, expiry = text_at(settings, "access-token"), str(settings.get("expiry")).replace(" ", "T")
    if token and _is_fresh(parse_time(expiry)):
        return token
    if not settings.get("cmd-path"):
        raise ValueError("its gcp token has expired, and it has no cmd-path: use an exec plugin")
    words = [settings["cmd-path"], *shlex.split(text_at(settings, "cmd-args"))]
    return text_at(await _run(words, {}, interactive=False), "credential", "access_token")


async def _oidc_token(settings: Manifest) -> str:
    if token := text_at(settings, "id-token"):
        claims = orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if _is_fresh(claims.get("exp")):
            return token
    if not settings.get("refresh-token"):
        raise ValueError("its oidc id-token has expired, and it has no refresh-token")
    connector = aiohttp.TCPConnector(ssl=tls_trusting(settings, "idp-certificate-authority"))
    async with aiohttp.ClientSession(
        connector=connector, raise_for_status=True, trust_env=True
    ) as session:
        issuer = settings["idp-issuer-url"].rstrip("/")
        found = await (await session.get(f"{issuer}/.well-known/openid-configuration")).json()
        form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
        basic = aiohttp.encode_basic_auth(settings["client-id"], settings.get("client-secret", ""))
        answer = await session.post(
            found["token_endpoint"], data=form, headers={"Authorization": basic}
        )
        return str((await answer.json())["id_token"])
