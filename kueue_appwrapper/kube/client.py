"""A client that exchanges raw JSON with the API server.

A request that fails with a transient error is sent again, even a write. Callers make that safe with
a fixed name, a resourceVersion or a UID.

Requests have a concurrency limit, because each one in flight needs a connection, with its buffers.
"""

import asyncio
import copy
import io
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import orjson
from yarl import URL

from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.k8s.nesting import parse_json
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError, LoginError, NotLeaderError
from kueue_appwrapper.kube.login import Login, log_in
from kueue_appwrapper.kube.long_lists import TooLongError, cut_into_pages, streams_lists
from kueue_appwrapper.kube.resources import APPWRAPPERS, WORKLOADS, Resource, api_root
from kueue_appwrapper.kube.retrying import retrying

T = TypeVar("T")

_FIELD_MANAGER = "kueue-appwrapper"
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_PAGE_SIZE, _PAGE_BYTES = 500, 6 * 2**20
_NUMEROUS = (APPWRAPPERS, WORKLOADS)
_WHOLE_LIST_SECONDS = 60
_REQUESTS_AT_ONCE = 24
_WATCH_SLACK = 5
_A_MONTH, _LONGEST_SILENCE = 30 * 86_400, 60
LONGEST_LINE = 2**16
_START_UP_SECONDS = 20
_NO_SERVER_BEHIND = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
# Just under the time after which the API server closes an idle connection.
_KEEP_ALIVE = 80
# The pool uses its connections in turn, so none would ever be idle for that long. It would keep as
# many as the largest burst has opened, each with buffers as large as its largest response.
_REQUESTS_PER_CLOSE = 100


@dataclass
class _Connection:
    """What a client shares with its variants."""

    login: Login
    session: aiohttp.ClientSession
    resources: dict[tuple[str, str], Resource]
    starting_until: float = 0.0
    requests: int = 0


class ApiClient:
    _proves_absence = False
    _max_bytes: int | None = None

    def __init__(self, login: Login, session: aiohttp.ClientSession) -> None:
        self._connection = _Connection(login, session, {})
        self._may_write: Callable[[], bool] = lambda: True
        self._tries = 4
        self._timeout = 30.0
        self._headers: Sequence[tuple[str, str]] = ()
        self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self.on_error: Callable[[str, ApiError], None] = lambda method, error: None
        self.on_warning: Callable[[str], None] = lambda text: None

    @property
    def login(self) -> Login:
        return self._connection.login

    def variant(
        self,
        *,
        may_write: Callable[[], bool] | None = None,
        tries: int | None = None,
        timeout: float | None = None,
        concurrency: int | None = None,
        headers: Sequence[tuple[str, str]] = (),
        proves_absence: bool = False,
        max_bytes: int | None = None,
    ) -> "ApiClient":
        """Return a client with the same connections. `may_write` is asked before each write.

        With `concurrency`, the new client has its own concurrency limit instead of sharing ours.
        With `proves_absence`, `get` and `delete` raise if the resource's version is not served.
        """
        other = copy.copy(self)
        other._slots = asyncio.Semaphore(concurrency) if concurrency else self._slots
        other._may_write = may_write or self._may_write
        other._tries = tries or self._tries
        other._timeout = timeout or self._timeout
        other._headers = (*self._headers, *headers)
        other._proves_absence = proves_absence or self._proves_absence
        other._max_bytes = max_bytes or self._max_bytes
        return other

    def for_aggregated_apis(self) -> "ApiClient":
        """Return a client that gives up soon, and takes no 503 for an outage of the API server."""
        other = self.variant(tries=1, timeout=5)
        other._connection = copy.copy(self._connection)
        return other

    def metadata_only(self) -> "ApiClient":
        """Return a client whose lists hold only each object's metadata."""
        return self.variant(headers=[("Accept", _METADATA_LIST)])

    async def get(self, resource: Resource, namespace: str, name: str) -> Manifest | None:
        if not name:
            return None
        return await self._unless_absent("GET", resource.url(namespace, name))

    async def pages(
        self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Manifest]:
        """Yield a list in pages, each object once. The last page has the version to watch from."""
        url, query = resource.url(namespace), {"labelSelector": labels, "fieldSelector": fields}
        page, size = await self._page(url, query, _PAGE_SIZE)
        sent: set[tuple[str, str]] = set()
        if resource in _NUMEROUS and text_at(page, "metadata", "continue"):
            # One response is much faster than further pages. If it fails, those supply the rest.
            with suppress(ApiError, TooLongError):
                if streams_lists(await self.request("GET", "/version")):
                    async for part in self._whole(resource, url, query, page):
                        sent.update(map(key_of, part["items"]))
                        yield part
                    return
        # Lists of built-in kinds leave these fields out of their items.
        type_ = {"apiVersion": resource.api_version, "kind": resource.kind}
        while True:
            items = [item | type_ for item in page.get("items") or () if key_of(item) not in sent]
            yield page | {"items": items}
            if not (token := text_at(page, "metadata", "continue")):
                return
            size = min(size + size // 4 + 1, _PAGE_SIZE)
            page, size = await self._page(url, query | {"continue": token}, size)

    async def _whole(
        self, resource: Resource, url: str, query: dict[str, str], first_page: Manifest
    ) -> AsyncIterator[Manifest]:
        """Yield the parts of one response from the API server's cache, as they arrive."""
        version = first_page["metadata"]["resourceVersion"]
        query = query | {"resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}
        async with self.variant(timeout=_WHOLE_LIST_SECONDS)._send("GET", url, query) as response:
            async for part in cut_into_pages(response.content.iter_any(), resource, _PAGE_BYTES):
                yield part

    async def _page(self, url: str, query: dict[str, str], size: int) -> tuple[Manifest, int]:
        """Return a page and its limit, which is lowered until the page has few enough bytes."""
        client = self.variant(max_bytes=_PAGE_BYTES) if size > 1 else self
        try:
            return await client.request("GET", url, query=query | {"limit": str(size)}), size
        except TooLongError:
            return await self._page(url, query, max(size // 8, 1))

    async def list(
        self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> list[Manifest]:
        return [*await self.survey(resource, dict, namespace, labels=labels, fields=fields)]

    async def survey(
        self,
        resource: Resource,
        view: Callable[[Manifest], T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
    ) -> Sequence[T]:
        """Like `list`, but keeps only each object's view, so a long list takes little memory."""
        pages = self.pages(resource, namespace, labels=labels, fields=fields)
        return [view(item) async for page in pages for item in page["items"]]

    async def create(
        self, resource: Resource, manifest: Manifest, *, dry_run: bool = False, strict: bool = False
    ) -> Manifest:
        query = {"dryRun": "All" if dry_run else "", "fieldValidation": "Strict" if strict else ""}
        url = resource.url(text_at(manifest, "metadata", "namespace"))
        return await self.request("POST", url, manifest, query=query)

    async def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Manifest | Sequence[Manifest],
        subresource: str = "",
    ) -> Manifest:
        """Send a map as a merge patch, or a list as a JSON patch."""
        style = "merge" if isinstance(patch, dict) else "json"
        url = resource.url(namespace, name, subresource)
        return await self.request("PATCH", url, patch, f"application/{style}-patch+json")

    async def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        uid: str = "",
        propagation: str | None = "Background",
        grace: int | None = None,
    ) -> Manifest | None:
        """Return the object as the deletion left it, or None where it is known to be gone."""
        if not name:
            raise ValueError("a delete with no name would take the whole collection")
        options: Manifest = {"propagationPolicy": propagation, "gracePeriodSeconds": grace}
        if uid:
            options["preconditions"] = {"uid": uid}
        left = await self._unless_absent("DELETE", resource.url(namespace, name), options)
        return left if left and left.get("kind") != "Status" else None

    async def discover(self, api_version: str, kind: str) -> Resource | None:
        """Return a kind's resource. A miss is not cached, as a CRD may be installed later."""
        known = self._connection.resources
        if (api_version, kind) not in known and api_version:
            for entry in (await self._listing(api_root(api_version))).get("resources") or ():
                if "/" not in entry["name"]:
                    found = Resource(api_version, entry["kind"], entry["name"], entry["namespaced"])
                    known[api_version, found.kind] = found
        return known.get((api_version, kind))

    def undiscover(self, resource: Resource) -> None:
        self._connection.resources.pop(resource[:2], None)

    async def versions(self, group: str) -> Sequence[str]:
        """Return the apiVersions that a group is served in."""
        listing = await self._listing(api_root(f"{group}/").rstrip("/")) if group else {}
        return [text_at(version, "groupVersion") for version in maps_at(listing, "versions")]

    async def _listing(self, url: str) -> Manifest:
        try:
            return await self.request("GET", url)
        except ApiError as error:
            if error.not_found:
                return {}
            raise

    async def watch(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        version: str,
        seconds: int,
        labels: str = "",
        fields: str = "",
    ) -> AsyncGenerator[tuple[str, Manifest], None]:
        """Yield events after `version`, for `seconds`. Raises if the stream stays open longer."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            "labelSelector": labels,
            "fieldSelector": fields,
        }
        watcher = self.variant(timeout=seconds + _WATCH_SLACK)
        async with watcher._send("GET", resource.url(namespace), query) as response:
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in map(parse_json, filter(None, lines)):
                    body = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(body.get("code", 500), body.get("message", ""))
                    yield event["type"], body

    async def request(
        self,
        method: str,
        url: str,
        body: Any = None,
        content_type: str = "application/json",
        *,
        query: Mapping[str, str] | None = None,
    ) -> Manifest:
        data = None if body is None else orjson.dumps(body)
        query = dict(query or {})
        if method in ("POST", "PUT", "PATCH"):
            query.setdefault("fieldManager", _FIELD_MANAGER)

        async def once() -> Manifest:
            async with self._slots:
                if method != "GET" and not self._may_write():
                    raise NotLeaderError(f"{method} {url} was held back")
                async with self._send(method, url, query, data, content_type) as response:
                    answer: Manifest = parse_json(await self._read(response))
                    return answer

        return await retrying(self._tries, is_write=method != "GET")(once)

    async def lines(self, url: str, query: Mapping[str, str]) -> AsyncGenerator[bytes]:
        """Yield a text response's lines with their ends, and a long one in parts of LONGEST_LINE.

        A long silence raises, because the connection may have died unnoticed.
        """
        async with self.variant(timeout=_A_MONTH)._send("GET", url, query) as response:
            unfinished = b""
            while chunk := await asyncio.wait_for(response.content.readany(), _LONGEST_SILENCE):
                buffer, unfinished = io.BytesIO(unfinished + chunk), b""
                while line := buffer.readline(LONGEST_LINE):
                    if line.endswith(b"\n") or len(line) == LONGEST_LINE:
                        yield line
                    else:
                        unfinished = line
            if unfinished:
                yield unfinished

    def session(self) -> aiohttp.ClientSession:
        """Return a new session that has the current login, for a library that sends by itself."""
        login = self.login

        async def send(request: aiohttp.ClientRequest, handler: Any) -> Any:
            request.server_hostname = login.server_name
            if authorization := self.login.authorization():
                request.headers["Authorization"] = authorization
            return await handler(request)

        return aiohttp.ClientSession(
            connector=login.connector(ssl=login.tls),
            headers=[("User-Agent", _FIELD_MANAGER), *login.headers],
            proxy=login.http_proxy,
            middlewares=[send],
        )

    async def probe(self, url: str) -> None:
        """Raise unless the health endpoint, which answers in plain text, reports success."""
        async with self._send("GET", url, {}):
            return

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        if self._max_bytes is None:
            return await response.read()
        try:
            await response.content.readexactly(self._max_bytes)
        except asyncio.IncompleteReadError as whole:
            return whole.partial
        raise TooLongError

    async def _unless_absent(self, method: str, url: str, body: Any = None) -> Manifest | None:
        try:
            return await self.request(method, url, body)
        except ApiError as error:
            if error.not_found and not (error.unserved and self._proves_absence):
                return None
            raise

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        url: str,
        query: Mapping[str, str],
        data: bytes | None = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        connection, login = self._connection, self.login
        headers = [("Content-Type", content_type), *login.headers, *self._headers]
        connection.requests += 1
        if connection.requests % _REQUESTS_PER_CLOSE == 0:
            headers.append(("Connection", "close"))
        if authorization := login.authorization():
            headers.append(("Authorization", authorization))
        try:
            async with connection.session.request(
                method,
                URL(login.server + url, encoded=True),
                params={key: value for key, value in query.items() if value},
                data=data,
                headers=headers,
                ssl=login.tls,
                server_hostname=login.server_name,
                proxy=login.http_proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=self._timeout, connect=10),
            ) as response:
                for warning in response.headers.getall("Warning", ()):
                    self.on_warning(warning_text(warning))
                if response.status < 300:
                    yield response
                    return
                error = _refusal(response, await response.read())
                may_be_down = error.status in _NO_SERVER_BEHIND
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as problem:
            # A load balancer accepts a connection, and then drops it, while the server is down.
            may_be_down = isinstance(problem, aiohttp.ClientError)
            cause = str(problem) or "it timed out"
            error = ApiError(UNREACHABLE, f"no answer from {login.server}: {cause}")
        if may_be_down:
            connection.starting_until = time.monotonic() + _START_UP_SECONDS
        error.premature = time.monotonic() < connection.starting_until
        if error.status == HTTPStatus.UNAUTHORIZED:
            with suppress(LoginError):
                connection.login = await login.renewed()
        self.on_error(method, error)
        raise error


@asynccontextmanager
async def connect(
    path: str | None = None,
    context: str | None = None,
    as_user: str = "",
    as_groups: Sequence[str] = (),
) -> AsyncIterator[ApiClient]:
    """Yield a client for the kubeconfig at `path`, the default one, or the service account."""
    login = await log_in(path, context, as_user, as_groups)
    async with aiohttp.ClientSession(
        connector=login.connector(limit=0, keepalive_timeout=_KEEP_ALIVE),
        headers={"User-Agent": _FIELD_MANAGER, "Accept": "application/json"},
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield ApiClient(login, session)


def key_of(manifest: Manifest) -> tuple[str, str]:
    return manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    status = None
    with suppress(orjson.JSONDecodeError):
        status = orjson.loads(body)
    message = text_at(status, "message") or body[:500].decode(errors="replace").strip()
    retry_after = response.headers.get("Retry-After", "")
    return ApiError(
        response.status,
        message or f"HTTP {response.status}",
        text_at(status, "reason"),
        float(retry_after) if retry_after.isdecimal() else 0.0,
        maps_at(status, "details", "causes"),
    )


def warning_text(header: str) -> str:
    quoted = re.fullmatch(r'[0-9]{3} \S+ "(.*)"', header, re.DOTALL)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else header
