"""Real kopf feeds a cache from a small API server, whatever that server does."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

import orjson
import pytest
from aiohttp import web

from kueue_appwrapper.kube import kopf_watches
from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.resources import LOCAL_QUEUES
from tests.unit.kube.kubeconfigs import write_kubeconfig

TYPE = {"apiVersion": LOCAL_QUEUES.api_version, "kind": LOCAL_QUEUES.kind}
VERSION = {"groupVersion": LOCAL_QUEUES.api_version, "version": TYPE["apiVersion"].split("/")[1]}
GROUP = {"name": LOCAL_QUEUES.group, "versions": [VERSION], "preferredVersion": VERSION}
SERVED = {"name": "localqueues", "singularName": "", "namespaced": True, "verbs": ["list", "watch"]}


class Server:
    """Has the default LocalQueue of each namespace in `queues`."""

    def __init__(self, kubeconfig, installed):
        self.kubeconfig, self.installed, self.down = kubeconfig, installed, False
        self.queues, self.version, self.watches, self.requests = {}, 1, [], []

    def issue(self, token):
        self.token = token
        write_kubeconfig(self.kubeconfig, self.url, token=token)

    def send(self, event):
        for watch in self.watches:
            watch.put_nowait(event)

    def add(self, namespace, **marks):
        self.version += 1
        metadata = {"namespace": namespace, "name": "default", "uid": namespace, **marks}
        queue = TYPE | {"metadata": metadata | {"resourceVersion": str(self.version)}}
        self.queues[namespace] = queue
        self.send({"type": "ADDED", "object": queue})

    def remove(self, namespace):
        self.version += 1
        return {"type": "DELETED", "object": self.queues.pop(namespace)}

    async def interrupt(self, event=None):
        """End the open watches, after `event`."""
        self.send(event)
        self.send(None)
        await until(lambda: not self.watches)

    async def answer(self, request):
        self.requests.append((request.method, request.path))
        if self.down or request.headers["Authorization"] != f"Bearer {self.token}":
            return web.json_response({}, status=503 if self.down else 401)
        discovery = {
            "/api": {"versions": ["v1"]},
            "/api/v1": {"resources": [SERVED | {"name": "namespaces", "kind": "Namespace"}]},
            "/apis": {"groups": [GROUP] if self.installed else []},
            f"/apis/{TYPE['apiVersion']}": {"resources": [SERVED | TYPE] if self.installed else []},
        }
        if request.path in discovery:
            return web.json_response(discovery[request.path])
        if not self.installed:
            return web.json_response({}, status=404)
        assert request.query["fieldSelector"] == "metadata.name=default"
        if "watch" not in request.query:
            metadata = {"resourceVersion": str(self.version)}
            return web.json_response({"metadata": metadata, "items": [*self.queues.values()]})
        await (response := web.StreamResponse()).prepare(request)
        self.watches.append(events := asyncio.Queue())
        try:
            while event := await events.get():
                await response.write(orjson.dumps(event) + b"\n")
        finally:
            self.watches.remove(events)
        return response


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


@pytest.fixture
def watching(tmp_path, monkeypatch):
    """Yields the server, and a wait for the cache. Its own lists are too rare to help."""
    monkeypatch.setattr(kopf_watches, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(kopf_watches, "WATCH_SECONDS", (3600, 3600))

    @asynccontextmanager
    async def start(installed=True):
        server = Server(tmp_path / "config", installed)
        handler = web.Server(server.answer, handler_cancellation=True)
        await (runner := web.ServerRunner(handler, shutdown_timeout=0.1)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        server.issue("first")
        async with connect(str(server.kubeconfig)) as client:
            watches = kopf_watches.KopfWatches(client, [LOCAL_QUEUES])
            cache = watches.informer(
                client,
                LOCAL_QUEUES,
                lambda queue: queue["metadata"]["namespace"],
                fields="metadata.name=default",
            )
            process, caching = map(asyncio.create_task, (watches.run(), cache.run()))
            if installed:
                await until(lambda: server.watches and cache.synced.is_set())
            yield server, lambda *names: until(lambda: sorted(cache) == [*names])
            assert (process.done(), caching.done()) == (False, False)
            os.kill(os.getpid(), signal.SIGTERM)
            await asyncio.wait_for(process, 30)
            caching.cancel()
        await runner.cleanup()

    return start


async def rotated_token(server):
    server.issue("second")
    await server.interrupt()


async def outage(server):
    server.down = True
    await server.interrupt()
    server.requests.clear()
    await until(lambda: len(server.requests) > 5)
    server.down = False


async def failed_watch(server):
    await server.interrupt({"type": "ERROR", "object": {"code": 500}})


async def reinstalled_kueue(server):
    server.installed = False
    await server.interrupt()
    server.requests.clear()
    await until(lambda: len(server.requests) > 5)
    server.installed = True


@pytest.mark.parametrize("fault", [rotated_token, outage, failed_watch, reinstalled_kueue])
def test_events_arrive_after_a_fault(watching, fault):
    async def run():
        async with watching() as (server, cache_has):
            await fault(server)
            await until(lambda: server.watches)
            server.add("a")
            await cache_has("a")
            server.send(server.remove("a"))
            await cache_has()

    asyncio.run(run())


def test_kueue_may_be_installed_after_the_operator(watching):
    async def run():
        async with watching(installed=False) as (server, cache_has):
            await until(lambda: len(server.requests) > 5)
            server.installed = True
            await until(lambda: server.watches)
            server.add("a")
            await cache_has("a")

    asyncio.run(run())


def test_a_deletion_between_two_of_kopfs_lists_is_found_at_once(watching):
    async def run():
        async with watching() as (server, cache_has):
            server.add("a")
            server.add("b")
            await cache_has("a", "b")
            server.remove("a")
            await server.interrupt({"type": "ERROR", "object": {"code": 410}})
            await cache_has("b")

    asyncio.run(run())


def test_a_deletion_of_which_kopf_says_nothing_is_found_by_a_regular_list(watching, monkeypatch):
    async def run():
        async with watching() as (server, cache_has):
            monkeypatch.setattr(kopf_watches, "WATCH_SECONDS", (0.01, 0.01))
            server.add("a")
            server.add("b")
            server.send(server.remove("b"))
            await cache_has("a")
            server.remove("a")
            await cache_has()

    asyncio.run(run())


def test_no_mark_on_an_object_stops_the_watch_or_makes_kopf_write(watching):
    async def run():
        async with watching() as (server, cache_has):
            server.add("a", annotations={"workload.codeflare.dev/last-handled-configuration": "{"})
            server.add(
                "b",
                annotations={"kopf.zalando.org/last-handled-configuration": "{"},
                finalizers=["kopf.zalando.org/KopfFinalizerMarker"],
            )
            server.add("c")
            server.send(server.remove("c"))
            await cache_has("a", "b")
        return {method for method, _ in server.requests}

    assert asyncio.run(run()) == {"GET"}
