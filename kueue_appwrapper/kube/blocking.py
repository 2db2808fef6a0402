"""A small blocking API client on raw dictionaries, for the sandbox and tests.

A resource is named as for kubectl: `pods`, `Pod`, `aw`, `podgroups.scheduling.volcano.sh`.
A client may be shared by threads. It never uses a proxy.
"""

import base64
import http.client
import select
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import orjson
import yaml

Object = dict[str, Any]
Objects = list[Object]

_JSON = "application/json"
_DISCOVERY = f"{_JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ClientError(Exception):
    """A request that could not be made, or was refused."""


class ApiError(ClientError):
    """The API server's refusal: its HTTP `status`, `reason` and `message`."""

    def __init__(self, status: int, body: bytes) -> None:
        try:
            self.body: Object = orjson.loads(body)
        except orjson.JSONDecodeError:
            self.body = {"message": body.decode(errors="replace")}
        self.status = status
        self.reason: str = self.body.get("reason", "")
        self.message: str = self.body.get("message", "")
        super().__init__(f"{status} {self.reason}: {self.message}")


class UnknownResourceError(ClientError):
    """The cluster serves no such resource, or several."""


UNREACHABLE = (OSError, http.client.HTTPException)


class _Resource(NamedTuple):
    group: str
    api_version: str
    plural: str
    kind: str
    short_names: list[str]
    namespaced: bool


@dataclass(frozen=True)
class Endpoint:
    url: str
    tls: ssl.SSLContext
    token: str | None

    @classmethod
    def from_kubeconfig(cls, path: Path) -> "Endpoint":
        """Read the current context, which must log in with a token or a client certificate."""
        config = yaml.safe_load(path.read_text())

        def named(section: str, name: str) -> Any:
            return next(e[section] for e in config[f"{section}s"] if e["name"] == name)

        def pem(entry: Object, key: str) -> bytes:
            if key in entry:
                return Path(path.parent, entry[key]).read_bytes()
            return base64.b64decode(entry.get(f"{key}-data", ""))

        context = named("context", config["current-context"])
        cluster, user = named("cluster", context["cluster"]), named("user", context["user"])
        authority = pem(cluster, "certificate-authority").decode()
        tls = ssl.create_default_context(cadata=authority or None)
        if certificate := pem(user, "client-certificate"):
            with tempfile.NamedTemporaryFile() as chain:
                chain.write(certificate + b"\n" + pem(user, "client-key"))
                chain.flush()
                tls.load_cert_chain(chain.name)
        elif "token" not in user:
            raise ClientError(f"{path} has neither a token nor a client certificate")
        return cls(cluster["server"], tls, user.get("token"))


class Watch:
    """An open watch. Iterating gives (type, object) until it ends or any thread closes it."""

    def __init__(self, link: http.client.HTTPSConnection, reply: http.client.HTTPResponse) -> None:
        self._link, self._reply = link, reply

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        try:
            for line in self._reply:
                if not line.endswith(b"\n"):
                    return
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], orjson.dumps(event["object"]))
                yield event["type"], event["object"]
        except UNREACHABLE:
            return
        finally:
            self._link.close()

    def close(self) -> None:
        if connected := self._link.sock:
            # Unlike the TLS socket's own method, this one is safe while another thread reads.
            with suppress(OSError):
                socket.socket.shutdown(connected, socket.SHUT_RDWR)


class Client:
    """Calls that name no namespace use `namespace`. `warnings` holds those of the last write."""

    def __init__(
        self,
        endpoint: Endpoint,
        namespace: str | None = "default",
        headers: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.endpoint = endpoint
        self.namespace = namespace
        self.warnings: list[str] = []
        self._headers = tuple(headers)
        self._resources: list[_Resource] = []
        self._local = threading.local()

    @classmethod
    def from_kubeconfig(cls, path: Path | str) -> "Client":
        return cls(Endpoint.from_kubeconfig(Path(path)))

    def within(self, namespace: str | None) -> "Client":
        """A client for another namespace. With None, it lists and watches all of them."""
        return self._derive(namespace, self._headers)

    def as_user(self, name: str, *groups: str) -> "Client":
        """A client that impersonates a user."""
        headers = [("Impersonate-User", name), *(("Impersonate-Group", g) for g in groups)]
        return self._derive(self.namespace, headers)

    def create(self, manifest: Object, *, dry_run: bool = False, strict: bool = False) -> Object:
        query = {"dryRun": dry_run and "All", "fieldValidation": strict and "Strict"}
        return self.request("POST", self._path_of(manifest, named=False), manifest, query)

    def apply(self, manifest: Object, *, manager: str = "sandbox") -> Object:
        """Server-side apply, taking over any field that conflicts."""
        query = {"fieldManager": manager, "force": "true"}
        path = self._path_of(manifest)
        return self.request("PATCH", path, manifest, query, "application/apply-patch+yaml")

    def get(self, resource: str, name: str, namespace: str | None = None) -> Object:
        return self.request("GET", self.path(resource, name, namespace))

    def find(self, resource: str, name: str, namespace: str | None = None) -> Object | None:
        """Like `get`, but None when there is no such object."""
        try:
            return self.get(resource, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(
        self, resource: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> Objects:
        return self.snapshot(resource, namespace, labels=labels, fields=fields)[0]

    def snapshot(
        self, resource: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> tuple[Objects, str]:
        """The objects, and the resourceVersion from which to watch them."""
        query = {"labelSelector": labels, "fieldSelector": fields}
        found = self.request("GET", self.path(resource, None, namespace), query=query)
        return found["items"] or [], found["metadata"]["resourceVersion"]

    def watch(
        self,
        resource: str,
        namespace: str | None = None,
        *,
        since: str,
        labels: str = "",
        fields: str = "",
    ) -> Watch:
        query = {"watch": "1", "resourceVersion": since}
        query |= {"labelSelector": labels, "fieldSelector": fields}
        link = self._connect(timeout=None)
        reply = self._send(link, "GET", self.path(resource, None, namespace), query, b"", {})
        if reply.status != 200:
            raise ApiError(reply.status, reply.read())
        return Watch(link, reply)

    def patch(
        self,
        resource: str,
        name: str,
        patch: Object | Objects,
        namespace: str | None = None,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Object:
        """A dictionary is a merge patch, and a list is a JSON patch."""
        path = f"{self.path(resource, name, namespace)}/{subresource}".rstrip("/")
        media = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        return self.request("PATCH", path, patch, {"dryRun": dry_run and "All"}, media)

    def patch_status(
        self, resource: str, name: str, status: Object, namespace: str | None = None
    ) -> Object:
        return self.patch(resource, name, {"status": status}, namespace, subresource="status")

    def delete(
        self,
        resource: str,
        name: str,
        namespace: str | None = None,
        *,
        propagation: str | None = "Background",
        grace: int | None = None,
        uid: str | None = None,
        missing_ok: bool = False,
    ) -> None:
        options = {
            "propagationPolicy": propagation,
            "gracePeriodSeconds": grace,
            "preconditions": {"uid": uid},
        }
        try:
            self.request("DELETE", self.path(resource, name, namespace), options)
        except ApiError as error:
            if not (missing_ok and error.status == 404):
                raise

    def serves(self, resource: str) -> bool:
        try:
            self._resolve(resource)
        except UnknownResourceError:
            return False
        return True

    def path(self, resource: str, name: str | None = None, namespace: str | None = None) -> str:
        return self._path(self._resolve(resource), name, namespace)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, object] | None = None,
        media: str = _JSON,
        accept: str = _JSON,
    ) -> Object:
        link = getattr(self._local, "link", None) or self._connect(timeout=60)
        self._local.link = link
        if link.sock and _has_input(link.sock):
            link.close()  # An idle connection turns readable when the server hangs up.
        content = b"" if body is None else orjson.dumps(body)
        headers = {"Content-Type": media, "Accept": accept}
        try:
            reply = self._send(link, method, path, query or {}, content, headers)
            payload = reply.read()
        except BaseException:
            link.close()
            raise
        if method != "GET":
            self.warnings = [_warning_text(w) for w in reply.headers.get_all("Warning", [])]
        if reply.status >= 400:
            raise ApiError(reply.status, payload)
        return orjson.loads(payload) if payload.startswith(b"{") else {}

    def _derive(self, namespace: str | None, headers: Sequence[tuple[str, str]]) -> "Client":
        derived = Client(self.endpoint, namespace, headers)
        derived._resources, derived._local = self._resources, self._local
        return derived

    def _connect(self, timeout: float | None) -> http.client.HTTPSConnection:
        host = urlsplit(self.endpoint.url).netloc
        return http.client.HTTPSConnection(host, context=self.endpoint.tls, timeout=timeout)

    def _send(
        self,
        link: http.client.HTTPSConnection,
        method: str,
        path: str,
        query: Mapping[str, object],
        content: bytes,
        headers: dict[str, str],
    ) -> http.client.HTTPResponse:
        parameters = urlencode({key: value for key, value in query.items() if value})
        link.putrequest(
            method, f"{urlsplit(self.endpoint.url).path.rstrip('/')}{path}?{parameters}"
        )
        headers = headers | {"User-Agent": "sandbox", "Content-Length": str(len(content))}
        if self.endpoint.token:
            headers["Authorization"] = f"Bearer {self.endpoint.token}"
        for name, value in (*headers.items(), *self._headers):
            link.putheader(name, value.encode())
        link.endheaders(content)
        return link.getresponse()

    def _path_of(self, manifest: Object, *, named: bool = True) -> str:
        version, metadata = manifest["apiVersion"], manifest.get("metadata", {})
        resource = self._resolve(manifest["kind"], version)
        return self._path(resource, metadata["name"] if named else None, metadata.get("namespace"))

    def _path(self, resource: _Resource, name: str | None, namespace: str | None) -> str:
        path = f"/{'apis' if resource.group else 'api'}/{resource.api_version}"
        if resource.namespaced and (namespace := namespace or self.namespace):
            path += f"/namespaces/{quote(namespace, safe='')}"
        path += f"/{resource.plural}"
        if name == "":
            raise ValueError("an empty name would address every object")
        return path if name is None else f"{path}/{quote(name, safe='')}"

    def _resolve(self, resource: str, api_version: str | None = None) -> _Resource:
        name, _, group = resource.partition(".")

        def matches() -> Sequence[_Resource]:
            return [
                r
                for r in self._resources
                if (name in (r.plural, r.kind) or name in r.short_names)
                and group in ("", r.group)
                and api_version in (None, r.api_version)
            ]

        if not (found := matches()):
            self._resources[:] = self._discover()
            found = matches()
        if not found:
            raise UnknownResourceError(f"the cluster has no {resource} {api_version or ''}".strip())
        # Discovery lists built-in groups and preferred versions first: `jobs` are batch/v1's.
        groups = {r.group for r in found}
        if len(groups) > 1 and "." in found[0].group:
            raise UnknownResourceError(f"qualify {resource} with one of {sorted(groups)}")
        return found[0]

    def _discover(self) -> Iterator[_Resource]:
        for root in ("/api", "/apis"):
            for entry in self.request("GET", root, accept=_DISCOVERY)["items"]:
                group = entry["metadata"].get("name", "")
                for version in entry["versions"]:
                    for resource in version.get("resources", []):
                        yield _Resource(
                            group,
                            f"{group}/{version['version']}".lstrip("/"),
                            resource["resource"],
                            resource.get("responseKind", {}).get("kind", ""),
                            resource.get("shortNames", []),
                            resource["scope"] == "Namespaced",
                        )


def _has_input(connected: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connected, select.POLLIN)
    return bool(poller.poll(0))


def _warning_text(header: str) -> str:
    """The text of `299 - "text"`, which http.client has read as Latin-1."""
    text = header.encode("latin-1").decode(errors="replace").split(" ", 2)[2]
    return text[1:-1].replace('\\"', '"').replace("\\\\", "\\")
