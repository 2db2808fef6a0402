"""`explain` still answers when it cannot read the owners of a pod."""

import asyncio

import pytest

from kueue_appwrapper.client.explain import look_at
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import PODS, Resource
from tests.builders import deployment, wrapper
from tests.unit.situations import started

OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": True}
POD = {"metadata": {"name": "pod", "uid": "pod", "ownerReferences": [OWNER]}}


class HidesReplicaSets:
    def __init__(self, status):
        self.status = status

    def variant(self, **rules):
        return self

    async def discover(self, api_version, kind):
        return Resource(api_version, kind, f"{kind.lower()}s")

    async def list(self, resource, namespace, **selectors):
        return [POD] if resource == PODS else []

    async def get(self, resource, namespace, name):
        if resource.kind == "ReplicaSet":
            raise ApiError(self.status, "no")


@pytest.mark.parametrize("status", [403, 429])
def test_such_a_pod_is_shown_under_no_component_and_the_gap_is_named(status):
    running = started(wrapper("w", deployment())).wrapper

    seen = asyncio.run(look_at(HidesReplicaSets(status), running))

    assert [pod.name for pod in seen.pods] == ["pod"]
    assert (seen.pod_components, seen.hidden) == ({}, ["owners of pods"])
