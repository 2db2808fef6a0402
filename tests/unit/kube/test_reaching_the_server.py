"""We reach a server wherever kubectl does: through its proxies, and with its trust."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from kueue_appwrapper.k8s import pki
from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.proxy import proxy_for
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from tests.unit.kube.kubeconfigs import write_kubeconfig

NAME = "api.cluster.test"


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        (".example.com, 10.0.0.0/8,fd00::/8", "10.96.0.1", True),
        (".example.com, 10.0.0.0/8,fd00::/8", "11.0.0.1", False),
        (".example.com, 10.0.0.0/8,fd00::/8", "[fd00::1]", True),
        (".example.com, 10.0.0.0/8,fd00::/8", "api.example.com", True),
        (".example.com, 10.0.0.0/8,fd00::/8", "example.org", False),
        ("", "127.0.0.1", True),
        ("", "localhost", True),
        ("*.corp.test", "api.corp.test", True),
        ("*.corp.test", "corp.test", False),
        (".corp.test", "corp.test", False),
        ("CORP.test", "corp.test", True),
        ("corp.test", "api.corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("a.test,*", "b.test", True),
        ("corp.test:6443", "api.corp.test", True),
        ("corp.test:443", "api.corp.test", False),
        ("10.0.0.1:6443", "10.0.0.1", True),
        ("[fd00::1]:6443", "[fd00::1]", True),
    ],
)
def test_no_proxy_means_what_it_does_to_go(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("no_proxy", no_proxy)
    monkeypatch.setenv("https_proxy", "http://proxy.example")
    assert (proxy_for(f"https://{host}:6443") is None) == direct


def test_the_kubeconfigs_proxy_wins_and_then_the_variable_in_capitals(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://small.test")
    monkeypatch.setenv("HTTPS_PROXY", "capital.test:3128")
    assert str(proxy_for(f"https://{NAME}")) == "http://capital.test:3128"
    assert str(proxy_for("https://localhost", "http://own.test")) == "http://own.test"


def intermediate_authority():
    root, root_key = pki.opened(new_authority("root"))
    own = new_authority("intermediate")
    certificate, key = pki.opened(own)
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = x509.CertificateBuilder(
        root.subject, certificate.subject, key.public_key(), 2, now - day, now + day
    ).add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    return own._replace(certificate=pki.as_pem(signed.sign(root_key, hashes.SHA256())))


@asynccontextmanager
async def api_server(folder, authority, name):
    """Yield the port of a server that has `name` in its certificate."""

    async def answer(request):
        return web.json_response({"kind": "Pod"})

    issue_into(pair := folder / "server", name, authority)
    (folder / "ca.crt").write_bytes(authority.certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair / "tls.crt", pair / "tls.key")
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def get_a_pod(folder, server):
    write_kubeconfig(folder / "kubeconfig", server, authority=folder / "ca.crt")
    async with connect(str(folder / "kubeconfig")) as client:
        return await client.variant(tries=1).get(PODS, "team", "pod")


def test_a_ca_that_is_an_intermediate_is_trusted(tmp_path):
    async def get():
        async with api_server(tmp_path, intermediate_authority(), "localhost") as port:
            return await get_a_pod(tmp_path, f"https://127.0.0.1:{port}")

    assert asyncio.run(get()) == {"kind": "Pod"}


async def greet_as_http(reader, writer):
    request = await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return request.split()[1].rpartition(b":")[0]


async def greet_as_socks(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\5\0")
    name = await reader.readexactly((await reader.readexactly(5))[4] + 2)
    writer.write(b"\5\0\0\1" + bytes(6))
    return name[:-2]


async def hang_up(reader, writer):
    raise ConnectionError


async def through_a_proxy(folder, monkeypatch, scheme, greet):
    """Return the pod, and the names that the proxy was asked for. Only it knows where they are."""
    asked = []

    async def pipe(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        with suppress(ConnectionError):
            asked.append((await greet(reader, writer)).decode())
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))
        writer.close()

    async with api_server(folder, new_authority("ca"), NAME) as port:
        proxy = await asyncio.start_server(serve, "127.0.0.1", 0)
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        try:
            return await get_a_pod(folder, f"https://{NAME}:6443"), asked
        finally:
            proxy.close()


@pytest.mark.parametrize(
    ("scheme", "greet"),
    [
        ("", greet_as_http),
        ("http://", greet_as_http),
        ("socks5://", greet_as_socks),
        ("socks5h://", greet_as_socks),
    ],
)
def test_a_request_goes_through_the_proxy(tmp_path, monkeypatch, scheme, greet):
    got = asyncio.run(through_a_proxy(tmp_path, monkeypatch, scheme, greet))
    assert got == ({"kind": "Pod"}, [NAME])


def test_a_socks_proxy_that_hangs_up_is_a_server_that_does_not_answer(tmp_path, monkeypatch):
    with pytest.raises(ApiError, match=r"no answer from .* through the proxy"):
        asyncio.run(through_a_proxy(tmp_path, monkeypatch, "socks5://", hang_up))
