"""What the watch on Warning Events keeps in memory."""

import asyncio
from unittest.mock import AsyncMock, Mock

from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.operator.wrappers import warning_watch

OWNERS = {
    "replicas": Ref("apps/v1", "Deployment", "server", "server"),
    "server": Ref("workload.codeflare.dev/v1beta2", "AppWrapper", "w", "w"),
}


def warning(name, version):
    subject = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "replicas", "uid": "replicas"}
    metadata = {"namespace": "team", "name": name, "uid": name, "resourceVersion": str(version)}
    return {"metadata": metadata, "involvedObject": subject, "reason": name}


class Cluster:
    def __init__(self):
        self.changes = asyncio.Queue()

    def variant(self, **options):
        return self

    async def pages(self, *where, **selectors):
        yield {"metadata": {"resourceVersion": "1"}, "items": []}

    async def watch(self, *where, **selectors):
        while True:
            yield await self.changes.get()
            self.changes.task_done()

    async def send(self, *change):
        self.changes.put_nowait(change)
        await self.changes.join()


def test_a_traced_object_is_remembered_until_its_last_event_expires(monkeypatch):
    read = AsyncMock(side_effect=lambda locator, namespace, subject: OWNERS[subject.uid])
    monkeypatch.setattr(warning_watch, "read_controller", read)

    async def history():
        cluster, traced = Cluster(), asyncio.Event()
        watch = warning_watch.WarningWatch(cluster, Mock(enqueue=lambda key: traced.set()))
        running = asyncio.create_task(watch.run())
        await cluster.send("ADDED", warning("first", 2))
        await cluster.send("ADDED", warning("second", 3))
        await asyncio.wait_for(traced.wait(), 60)
        await cluster.send("DELETED", warning("first", 4))
        assert [event.reason for event in watch.about("server")] == ["second"]
        await cluster.send("DELETED", warning("second", 5))
        assert "replicas" not in repr(vars(watch))
        running.cancel()

    asyncio.run(history())
