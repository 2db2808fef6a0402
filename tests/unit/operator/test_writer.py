"""How the writes to many pods share the API server."""

import asyncio
from unittest.mock import Mock

from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.operator.wrappers.writer import SHARED_POD_WRITERS, Writer


class Cluster:
    """Deletes in namespace `slow` wait for `released`. Deleting `broken/pod-0` fails."""

    def __init__(self):
        self.deleted, self.waiting, self.released = [], 0, asyncio.Event()

    def variant(self, **rules):
        return self

    async def discover(self, api_version, kind):
        return PODS

    async def delete(self, resource, namespace, name, **options):
        if namespace == "slow":
            self.waiting += 1
            await self.released.wait()
        if (namespace, name) == ("broken", "pod-0"):
            raise ApiError(403, "no")
        self.deleted.append(namespace)


def deletes(count):
    return [Delete(Ref("v1", "Pod", f"pod-{index}")) for index in range(count)]


def test_slow_pods_in_one_namespace_hold_up_no_other():
    async def overtake():
        cluster = Cluster()
        writer = Writer(cluster, Mock())
        slow = asyncio.gather(*(writer.perform("slow", deletes(100)) for _ in range(10)))
        await asyncio.wait_for(asyncio.create_task(writer.perform("quick", deletes(50))), 60)
        meanwhile = list(cluster.deleted), cluster.waiting
        cluster.released.set()
        await slow
        return *meanwhile, len(cluster.deleted)

    first, waiting, in_all = asyncio.run(overtake())

    assert (first, in_all) == (["quick"] * 50, 1050)
    assert 10 < waiting <= 10 + SHARED_POD_WRITERS


def test_one_failed_pod_deletion_does_not_stop_the_others():
    cluster = Cluster()

    outcome = asyncio.run(Writer(cluster, Mock()).perform("broken", deletes(100)))

    assert [ref.name for ref in outcome.errors] == ["pod-0"]

    assert len(cluster.deleted) == 99
