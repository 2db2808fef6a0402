"""Each way of logging in that a kubeconfig or a pod offers."""

import asyncio
import base64
import json
import ssl
import sys

import pytest
from aiohttp import web

from kueue_appwrapper.kube import login
from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.errors import LoginError
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from tests.unit.kube.test_kubeconfig import authorization, logged_in, written


def encoded(content):
    return base64.b64encode(content).decode()


def jwt(expiry):
    return f"e30.{encoded(json.dumps({'exp': expiry}).encode()).rstrip('=')}.x"


def provider(name, **config):
    settings = {key.replace("_", "-"): value for key, value in config.items()}
    return {"auth-provider": {"name": name, "config": settings}}


GCLOUD = {
    "cmd_path": sys.executable,
    "cmd_args": """-c 'print("{\\"credential\\": {\\"access_token\\": \\"new\\"}}")'""",
    "access_token": "old",
}
USERS = {
    "nobody": ({}, ""),
    "a password": ({"username": "a", "password": "b"}, "Basic YTpi"),
    "a valid oidc token": (provider("oidc", id_token=jwt(2**40)), f"Bearer {jwt(2**40)}"),
    "a valid gcp token": (provider("gcp", expiry="2999-01-01T00:00:00Z", **GCLOUD), "Bearer old"),
    "an expired one": (provider("gcp", expiry="2001-01-01T00:00:00Z", **GCLOUD), "Bearer new"),
}


@pytest.mark.parametrize(("user", "want"), USERS.values(), ids=USERS)
def test_a_user_gives_its_header(tmp_path, user, want):
    assert authorization(written(tmp_path, user)) == want


def test_a_gcp_expiry_may_be_a_yaml_timestamp(tmp_path):
    written(tmp_path, provider("gcp", expiry="WHEN", **GCLOUD))
    (path := tmp_path / "c").write_text(path.read_text().replace("WHEN", "2001-01-01T00:00:00Z"))

    assert authorization(str(path)) == "Bearer new"


async def serve(answer, tls=None):
    await (runner := web.ServerRunner(web.Server(answer))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    return runner, f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"


def test_an_expired_oidc_token_is_refreshed_at_its_issuer(tmp_path):
    async def issuer(request):
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})
        asked = [request.headers["Authorization"], *(await request.post()).values()]
        return web.json_response({"id_token": " ".join(asked)})

    async def run():
        runner, url = await serve(issuer)
        given = {"client_id": "a", "client_secret": "b", "refresh_token": "r"}
        user = provider("oidc", id_token=jwt(1), idp_issuer_url=url, **given)
        try:
            return (await login.log_in(written(tmp_path, user))).authorization()
        finally:
            await runner.cleanup()

    assert asyncio.run(run()) == "Bearer Basic YTpi refresh_token r"


@pytest.mark.parametrize("inline", [False, True], ids=["files", "data"])
def test_both_kinds_of_session_present_the_certificate_and_check_the_name(tmp_path, inline):
    authority = new_authority("ca")
    (tmp_path / "ca.crt").write_bytes(authority.certificate)
    issue_into(tmp_path / "pair", "localhost", authority)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    tls.load_cert_chain(tmp_path / "pair/tls.crt", tmp_path / "pair/tls.key")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    tls.verify_mode, names = ssl.CERT_REQUIRED, []
    tls.sni_callback = lambda socket, name, context: names.append(name)

    def fields(files):
        data = {f"{k}-data": encoded((tmp_path / file).read_bytes()) for k, file in files.items()}
        return data if inline else files

    async def answer(request):
        return web.json_response({"as": request.headers["Impersonate-User"]})

    async def run():
        runner, url = await serve(answer, tls)
        user = fields({"client-certificate": "pair/tls.crt", "client-key": "pair/tls.key"})
        cluster = fields({"certificate-authority": "ca.crt"})
        cluster |= {"server": url, "tls-server-name": "localhost"}
        try:
            path = written(tmp_path, user | {"as": "ann"}, cluster)
            async with connect(path) as client, client.session() as session:
                return [await client.request("GET", "/"), await (await session.get(url)).json()]
        finally:
            await runner.cleanup()

    assert (asyncio.run(run()), names) == ([{"as": "ann"}] * 2, ["localhost"] * 2)


def test_a_pod_uses_its_service_account_and_follows_its_token(tmp_path, monkeypatch):
    monkeypatch.setattr(login, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    (tmp_path / "ca.crt").write_bytes(new_authority("ca").certificate)
    (tmp_path / "namespace").write_text("ours\n")
    (token := tmp_path / "token").write_text("first")
    found = logged_in(None)
    headers = [found.authorization()]
    token.write_text("second")
    headers.append(found.authorization())
    token.unlink()
    headers.append(found.authorization())

    assert (found.server, found.namespace) == ("https://[::1]:6443", "ours")
    assert len(found.tls.get_ca_certs()) == 1
    assert headers == ["Bearer first", "Bearer second", "Bearer second"]


BAD_FILES = {
    "": "no current-context",
    "[]": "no current-context",
    "{": "cannot use the kubeconfig",
    "current-context: a": "no context a",
    "{current-context: a, contexts: [{name: a, context: {cluster: b}}]}": "no cluster b",
}


@pytest.mark.parametrize(("text", "want"), BAD_FILES.items())
def test_a_bad_file_is_refused_with_the_reason(tmp_path, text, want):
    (tmp_path / "config").write_text(text)
    with pytest.raises(LoginError, match=want):
        logged_in(str(tmp_path / "config"))
