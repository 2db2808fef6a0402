"""The real ApiClient on a simulated network, where the test releases each request and event."""

import asyncio
from dataclasses import dataclass
from functools import partial

from kueue_appwrapper.k8s.manifest import clone
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError
from kueue_appwrapper.kube.informer import REPLAY_SECONDS
from kueue_appwrapper.kube.resources import Resource
from tests.builders import STAGER_API

CHANGING = (
    resources.APPWRAPPERS,
    resources.WORKLOADS,
    resources.PODS,
    resources.POD_TEMPLATES,
    Resource("batch/v1", "Job", "jobs"),
    Resource("v1", "Service", "services"),
    Resource(STAGER_API, "Stager", "stagers"),
    Resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups"),
)
_BY_PLURAL = {r.plural: r for r in (*vars(resources).values(), *CHANGING) if type(r) is Resource}

REFUSED, ANSWER_LOST, SENT_TWICE = FAULTS = ("refused", "answer lost", "sent twice")


@dataclass(eq=False)
class _Watch:
    kind: str
    position: int
    turn: asyncio.Future | None = None
    burst_until: int = 0


class Link(ApiClient):
    def __init__(self, server, on_refused_create=lambda manifest: None):
        self.writes = 0
        self.lagging = frozenset()
        """The kinds whose watches deliver nothing for now."""
        self.faults = []
        """The fault for each of the next requests: one of FAULTS, or None."""
        self.refusal = None
        """The ApiError that every create gets for now."""
        self.forbidden = frozenset()
        """The (method, kind) of each request that gets a 403 for now."""
        self.refused_deletions = set()
        """The UIDs of the objects whose deletion, or the read before it, has got such a 403."""
        self._server, self._on_refused_create = server, on_refused_create
        self._requests, self._watches = [], []

    def moves(self):
        """The possible next steps. Each lets one request through, or delivers one watch event."""
        self._requests = [turn for turn in self._requests if not turn.done()]
        turns = self._requests + [
            watch.turn
            for watch in self._watches
            if watch.kind not in self.lagging and watch.position < len(self._server.log(watch.kind))
        ]
        return [partial(turn.set_result, None) for turn in turns if not turn.done()]

    def deliver_at_once(self, kind):
        """The watch's next step delivers all its pending events, with no reconcile between them."""
        for watch in self._watches:
            if watch.kind == kind:
                watch.burst_until = len(self._server.log(kind))

    def variant(self, **rules):
        return self

    def expire_watches(self):
        for watch in self._watches:
            if not watch.turn.done():
                watch.turn.set_exception(ApiError(410, "too old resource version"))

    async def discover(self, api_version, kind):
        return next((r for r in CHANGING if r[:2] == (api_version, kind)), None)

    async def watch(self, resource, namespace="", *, version, seconds, labels="", fields=""):
        self._authorize("GET", resource.kind)
        log = self._server.log(resource.kind)
        seen = sum(int(obj["metadata"]["resourceVersion"]) <= int(version) for _, obj in log)
        if seconds == REPLAY_SECONDS:
            # A new connection does not lag.
            await self._turn()
            for position, (change, obj) in enumerate(log[seen:], seen):
                if event := _as_selected(change, obj, log[:position], labels):
                    yield event
            return
        self._watches.append(watch := _Watch(resource.kind, seen))
        try:
            while True:
                if watch.position >= watch.burst_until:
                    watch.turn = asyncio.get_running_loop().create_future()
                    await watch.turn
                change, obj = log[watch.position]
                watch.position += 1
                if event := _as_selected(change, obj, log[: watch.position - 1], labels):
                    yield event
        finally:
            self._watches.remove(watch)

    async def request(self, method, url, body=None, content_type="", *, query=None):
        resource, name = _parse(url)
        if (resource, method) == (resources.EVENTS, "POST") or (query or {}).get("dryRun"):
            return body
        serve = partial(self._serve, method, resource.kind, name, body, query or {})
        if resource not in CHANGING:
            return clone(serve())
        await self._turn()
        fault = self.faults.pop(0) if self.faults else None
        if fault == REFUSED:
            raise ApiError(500, "simulated refusal")
        self._authorize(method, resource.kind, body)
        if self.refusal and method == "POST":
            raise self.refusal
        self.writes += method != "GET"
        try:
            answer = clone(serve())
        finally:
            # The cluster can change while the response is in flight.
            await self._turn()
        if fault == ANSWER_LOST:
            raise ApiError(UNREACHABLE, "simulated loss of the answer")
        if fault == SENT_TWICE:
            return await self.request(method, url, body, query=query)
        return answer

    def _authorize(self, method, kind, body=None):
        if (method, kind) in self.forbidden:
            if method == "POST":
                self._on_refused_create(body)
            if method == "DELETE":
                self.refused_deletions.add(body.get("preconditions", {}).get("uid"))
            if method == "GET" and ("DELETE", kind) in self.forbidden:
                self.refused_deletions |= {o["metadata"]["uid"] for o in self._server.all(kind)}
            raise ApiError(403, f"simulated refusal of {method} {kind}", "Forbidden")

    async def _turn(self):
        self._requests.append(turn := asyncio.get_running_loop().create_future())
        await turn

    def _serve(self, method, kind, name, body, query):
        server = self._server
        if method == "POST":
            return server.create(body, by_operator=True)
        if method == "PATCH":
            return server.patch(kind, name, body, by_operator=True)
        if method == "DELETE":
            uid = body.get("preconditions", {}).get("uid")
            options = body["propagationPolicy"], body["gracePeriodSeconds"], uid
            return server.delete(server.get(kind, name), *options)
        if name:
            return server.get(kind, name)
        items = [obj for obj in server.all(kind) if _selected(obj, query["labelSelector"])]
        return {"metadata": {"resourceVersion": str(server.version)}, "items": items}


def _parse(url):
    parts = url.split("/")[3 if url.startswith("/api/") else 4 :]
    if parts[0] == "namespaces" and len(parts) > 2:
        parts = parts[2:]
    return _BY_PLURAL[parts[0]], parts[1] if len(parts) > 1 else ""


def _as_selected(change, obj, earlier, selector):
    """An object that stops matching is reported as deleted, in the last state that matched."""
    if _selected(obj, selector):
        return change, clone(obj)
    uid, version = obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
    old = next((old for _, old in reversed(earlier) if old["metadata"]["uid"] == uid), None)
    if old and _selected(old, selector):
        return "DELETED", clone(old | {"metadata": old["metadata"] | {"resourceVersion": version}})
    return None


def _selected(obj, selector):
    labels = obj["metadata"].get("labels", {})
    return all(_meets(labels, requirement) for requirement in selector.split(","))


def _meets(labels, requirement):
    key, _, value = requirement.partition("=")
    if key.startswith("!"):
        return key[1:] not in labels
    return not key or (key in labels and value in ("", labels[key]))
