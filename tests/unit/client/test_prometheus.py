"""How the client logs in to Prometheus, and what it makes of an answer that it cannot use."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.prometheus import Prometheus

EMPTY = b'{"data": {"result": []}}'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.login = self.headers["Authorization"]
        code, body = self.server.answer
        self.send_response(code)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("PROMETHEUS_TOKEN", "token")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server


def ask(server, user, code, body):
    server.answer = code, body
    return Prometheus(f"http://{user}127.0.0.1:{server.server_port}").query("up", 0)


@pytest.mark.parametrize(("user", "want"), [("", "Bearer token"), ("a:b%40@", "Basic YTpiQA==")])
def test_it_logs_in(server, user, want):
    assert (ask(server, user, 200, EMPTY), server.login) == ([], want)


CASES = {
    "a refused login": (401, b"", "set PROMETHEUS_TOKEN"),
    "a refused query": (422, b'{"error": "too many samples"}', "too many samples"),
    "a login page": (200, b"<html>", "does not answer as Prometheus does"),
    "a partial answer": (200, EMPTY[:-1] + b', "warnings": ["a store is down"]}', "left data out"),
}


@pytest.mark.parametrize(("code", "body", "words"), CASES.values(), ids=CASES)
def test_an_error_says_why_and_has_no_password(server, code, body, words):
    with pytest.raises(ClientError, match=words) as raised:
        ask(server, "ann:secret@", code, body)
    assert "secret" not in str(raised.value)
