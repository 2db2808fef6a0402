"""Asks Prometheus, or anything that has its HTTP API."""

import base64
import math
import os
import urllib.error
import urllib.request
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import NamedTuple

import orjson
from yarl import URL

from kueue_appwrapper.client.errors import ClientError, UsageError
from kueue_appwrapper.kube.proxy import proxy_for

_TOKEN = "PROMETHEUS_TOKEN"
_TIMEOUT = 150


class Series(NamedTuple):
    labels: dict[str, str]
    samples: list[tuple[float, float]]
    """Each time and value."""

    @property
    def value(self) -> float:
        return self.samples[-1][1]


class Prometheus:
    def __init__(self, address: str) -> None:
        try:
            url = URL(address)
            if url.scheme not in ("http", "https") or not url.host:
                raise ValueError
        except (ValueError, TypeError):
            raise UsageError("prometheus: expected a URL such as http://localhost:9090") from None
        self._url, self._login = url.with_user(None), ""
        self.name = f"Prometheus at {self._url.with_query(None)}"
        if url.user:
            pair = f"{url.user}:{url.password or ''}"
            self._login = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif token := os.environ.get(_TOKEN, "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UsageError(f"{_TOKEN}: expected one line of ASCII")
            self._login = f"Bearer {token}"
        try:
            proxy = proxy_for(str(self._url))
        except ValueError as problem:
            raise UsageError(f"{url.scheme.upper()}_PROXY: {problem}") from None
        proxies = urllib.request.ProxyHandler({url.scheme: str(proxy)} if proxy else {})
        self._opener = urllib.request.build_opener(proxies)

    def query(self, text: str, time: float) -> list[Series]:
        """Return the result of an instant query. One that may be partial is refused."""
        asked = {**self._url.query, "query": text, "time": f"{time:.3f}"}
        request = urllib.request.Request(str((self._url / "api/v1/query").with_query(asked)))
        if self._login:
            request.add_unredirected_header("Authorization", self._login)
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as reply:
                body = reply.read()
        except urllib.error.HTTPError as error:
            with error:
                raise ClientError(f"{self.name} answers {_refusal(error)}") from None
        except (OSError, HTTPException, ValueError) as error:
            why = getattr(error, "reason", error)
            raise ClientError(f"cannot reach {self.name}: {why}") from None
        try:
            answer = orjson.loads(body)
            found = [
                Series(dict(each["metric"]), [(float(t), float(n)) for t, n in samples])
                for each in answer["data"]["result"]
                if (samples := each.get("values") or [each["value"]])
            ]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ClientError(f"{self.name} does not answer as Prometheus does") from None
        if answer.get("warnings"):
            raise ClientError(f"{self.name} may have left data out: {answer['warnings']}")
        return [each for each in found if math.isfinite(each.value)]


def _refusal(error: urllib.error.HTTPError) -> str:
    if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"HTTP {error.code}: set {_TOKEN}, or put a user and a password into the URL"
    with suppress(ValueError, LookupError, TypeError, OSError, HTTPException):
        return f"HTTP {error.code}: {orjson.loads(error.read())['error']}"
    return f"HTTP {error.code}: is that its URL, with any path prefix?"
