"""The operator's own API client, for tests and benchmarks, which have no event loop.

Resources are named as in kubectl: `pods`, `Pod`, `aw`, `podgroups.scheduling.volcano.sh`.
Threads may share a client. No request is sent twice.
"""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

import tenacity

from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.blocking import Connection, result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_NAME = "sandbox"
# The API server refuses lists until it has filled its cache, as it must for a new CRD.
_UNTIL_CACHED = tenacity.retry(
    retry=tenacity.retry_if_exception(
        lambda error: isinstance(error, ApiError) and error.status == HTTPStatus.TOO_MANY_REQUESTS
    ),
    stop=tenacity.stop_after_delay(30),
    wait=tenacity.wait_fixed(0.1),
    reraise=True,
)
# A client's variants and watches may outlive it, so each connection lasts until the exit.
_connections: list[Connection] = []


class SandboxClient:
    """`namespace` is the default for all calls. `warnings` holds the last write's API warnings."""

    def __init__(self, api: ApiClient, namespace: str = "default") -> None:
        self.api, self.namespace = api, namespace
        self.warnings: list[str] = []
        self._served: list[tuple[Resource, list[str]]] = []

    @classmethod
    def from_kubeconfig(cls, path: Path | str) -> "SandboxClient":
        _connections.append(connection := Connection(str(path)))
        return cls(connection.api.variant(tries=1, timeout=60, headers=[("User-Agent", _NAME)]))

    def within(self, namespace: str | None) -> "SandboxClient":
        """A client for another namespace. With None, `list` covers all namespaces."""
        return self._derive(self.api, namespace or "")

    def as_user(self, name: str, *groups: str) -> "SandboxClient":
        headers = [("Impersonate-User", name), *(("Impersonate-Group", g) for g in groups)]
        return self._derive(self.api.variant(headers=headers), self.namespace)

    def create(
        self, manifest: Manifest, *, dry_run: bool = False, strict: bool = False
    ) -> Manifest:
        query = {"dryRun": "All" if dry_run else "", "fieldValidation": "Strict" if strict else ""}
        return self.request("POST", self._path_of(manifest, ""), manifest, query)

    def apply(self, manifest: Manifest, *, manager: str = _NAME) -> Manifest:
        """Server-side apply, taking over any field that conflicts."""
        path = self._path_of(manifest, manifest["metadata"]["name"])
        query = {"fieldManager": manager, "force": "true"}
        return self.request("PATCH", path, manifest, query, "application/apply-patch+yaml")

    def get(self, resource: str, name: str, namespace: str | None = None) -> Manifest:
        return self.request("GET", self.path(resource, name, namespace))

    def find(self, resource: str, name: str, namespace: str | None = None) -> Manifest | None:
        """Like `get`, but None when there is no such object."""
        path = self.path(resource, name, namespace)
        try:
            return self.request("GET", path)
        except ApiError as error:
            if not error.not_found:
                raise
            return None

    def list(
        self, resource: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> builtins.list[Manifest]:
        query = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", self.path(resource, None, namespace), query=query)["items"] or []

    def patch(
        self,
        resource: str,
        name: str,
        patch: Manifest | Sequence[Manifest],
        namespace: str | None = None,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Manifest:
        path = f"{self.path(resource, name, namespace)}/{subresource}".rstrip("/")
        media = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        return self.request("PATCH", path, patch, {"dryRun": "All" if dry_run else ""}, media)

    def patch_status(
        self, resource: str, name: str, status: Manifest, namespace: str | None = None
    ) -> Manifest:
        return self.patch(resource, name, {"status": status}, namespace, subresource="status")

    def delete(
        self,
        resource: str,
        name: str,
        namespace: str | None = None,
        *,
        propagation: str | None = "Background",
        grace: int | None = None,
        missing_ok: bool = False,
    ) -> None:
        path = self.path(resource, name, namespace)
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": grace}
        try:
            self.request("DELETE", path, options)
        except ApiError as error:
            if not (missing_ok and error.not_found):
                raise

    def is_ready(self) -> bool:
        """Return True if the API server is ready, and otherwise raise an error with its reason."""
        result_of(self.api.probe("/readyz"))
        return True

    def serves(self, resource: str) -> bool:
        return bool(self._matches(resource))

    def path(self, resource: str, name: str | None = None, namespace: str | None = None) -> str:
        if name == "":
            raise ValueError("an empty name would address every object")
        return self.resolve(resource).url(namespace or self.namespace, name or "")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        media: str = "application/json",
    ) -> Manifest:
        api = self.api.variant()
        if method != "GET":
            self.warnings = []
            api.on_warning = self.warnings.append
            query = {"fieldManager": _NAME, **(query or {})}
        send = _UNTIL_CACHED(api.request) if method == "GET" else api.request
        return result_of(send(method, path, body, media, query=query))

    def resolve(self, resource: str, api_version: str | None = None) -> Resource:
        if resource == "workloads":  # Kubernetes has its own, once its gangs are on.
            resource = "workloads.kueue.x-k8s.io"
        if not (found := self._matches(resource, api_version)):
            problem = f"the cluster has no {resource} {api_version or ''}".strip()
            raise ApiError(HTTPStatus.NOT_FOUND, problem)
        # Discovery lists built-in groups and preferred versions first: `jobs` are batch/v1's.
        groups = {each.group for each in found}
        if len(groups) > 1 and "." in found[0].group:
            raise ValueError(f"qualify {resource} with one of {sorted(groups)}")
        return found[0]

    def _derive(self, api: ApiClient, namespace: str) -> "SandboxClient":
        derived = SandboxClient(api, namespace)
        derived._served = self._served
        return derived

    def _path_of(self, manifest: Manifest, name: str) -> str:
        namespace = text_at(manifest, "metadata", "namespace") or self.namespace
        return self.resolve(manifest["kind"], manifest["apiVersion"]).url(namespace, name)

    def _matches(self, resource: str, api_version: str | None = None) -> Sequence[Resource]:
        name, _, group = resource.partition(".")

        def known() -> Sequence[Resource]:
            return [
                each
                for each, short_names in self._served
                if name in (each.plural, each.kind, *short_names)
                and group in ("", each.group)
                and (group or not each.group.startswith("visibility."))  # It repeats Kueue's names.
                and api_version in (None, each.api_version)
            ]

        if not known():
            self._served[:] = [*self._discover("/api"), *self._discover("/apis")]
        return known()

    def _discover(self, root: str) -> Iterator[tuple[Resource, builtins.list[str]]]:
        api = self.api.variant(headers=[("Accept", _DISCOVERY)])
        for group in result_of(api.request("GET", root))["items"]:
            for version in group["versions"]:
                api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip(
                    "/"
                )
                for entry in version.get("resources", []):
                    kind = text_at(entry, "responseKind", "kind")
                    namespaced = entry["scope"] == "Namespaced"
                    resource = Resource(api_version, kind, entry["resource"], namespaced)
                    yield resource, entry.get("shortNames", [])
