"""A worker's kubeconfig runs nothing in the operator, and is never quoted."""

import asyncio
import base64

import pytest
import yaml

from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.workers import CannotAskError, secret_of, workload_on


class Manager:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig

    async def get(self, resource, namespace, name):
        if resource.kind != "Secret":
            source = {"kubeConfig": {"locationType": "Secret", "location": "east"}}
            return {"spec": {"clusterSource": source}}
        if self.kubeconfig is None:
            raise ApiError(403, "secrets is forbidden")
        return {"data": {"kubeconfig": base64.b64encode(self.kubeconfig.encode()).decode()}}


def with_user(**user):
    return yaml.safe_dump(
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://east.invalid"}}],
            "users": [{"name": "u", "user": user}],
        }
    )


CASES = {
    "no right to it": (None, "secrets is forbidden"),
    "a plugin": (with_user(exec={"command": "absent"}), "its kubeconfig names a file or a plugin"),
    "a file": (with_user(tokenFile="absent"), "its kubeconfig names a file or a plugin"),
    "bad YAML": ("token: [hunter2", "its kubeconfig cannot be used"),
}


@pytest.mark.parametrize(("kubeconfig", "why"), CASES.values(), ids=CASES)
def test_why_a_worker_cannot_be_asked(kubeconfig, why):
    with pytest.raises(CannotAskError, match=f"^{why}$"):
        asyncio.run(workload_on(Manager(kubeconfig), "kueue-system", "east", "team", "w"))


SOURCES = {
    "Kueue's Secret": ({"kubeConfig": {"locationType": "Secret", "location": "s"}}, "s"),
    "a file": ({"kubeConfig": {"locationType": "Path", "location": "/k"}}, "appwrapper-east"),
    "a ClusterProfile": ({"clusterProfileRef": {"name": "p"}}, "appwrapper-east"),
}


@pytest.mark.parametrize(("source", "want"), SOURCES.values(), ids=SOURCES)
def test_which_secret_has_a_workers_kubeconfig(source, want):
    assert secret_of("east", {"spec": {"clusterSource": source}}) == want
