"""The controllers that a chaos run plays itself: that of Stagers, and an admission check's."""

import threading
from contextlib import suppress

from kueue_appwrapper.sandbox.appwrapper import NAMESPACE, WORKER_ACCOUNT
from tests.builders import STAGER_API, resource
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.wrappers import steps
from tests.faults.checker import deleting, name_of, reserved
from tests.faults.stager import has_succeeded, missing_pods

_STAGERS = "stagers.sim.example.com"


def install_stagers(client):
    group, version = STAGER_API.split("/")
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Stager", "plural": "stagers"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
    }
    client.apply(
        resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", _STAGERS, spec=spec)
    )
    rule = {"apiGroups": [group], "resources": ["stagers"], "verbs": ["*"]}
    role = resource("rbac.authorization.k8s.io/v1", "ClusterRole", _STAGERS, rules=[rule])
    role["metadata"]["labels"] = {"workload.codeflare.dev/aggregate-to-operator": "true"}
    client.apply(role)
    wait_for(lambda: "stagers" in str(client.get("clusterroles", "appwrapper-extra-kinds-role")))


def let_the_manager_wrap_stagers(tenant):
    """On a worker, the manager's account may wrap only what it may create itself."""
    group = "rbac.authorization.k8s.io"
    account = {"kind": "ServiceAccount", "namespace": NAMESPACE, "name": WORKER_ACCOUNT}
    role = {"apiGroup": group, "kind": "ClusterRole", "name": _STAGERS}
    tenant.create(
        resource(f"{group}/v1", "RoleBinding", _STAGERS, roleRef=role, subjects=[account])
    )


def require_admission_check(tenant):
    tenant.create(steps.kueue("AdmissionCheck", tenant.name, spec={"controllerName": "a.b/c"}))
    steps.set_condition(tenant, "admissionchecks", tenant.name, "Active")
    strategy = {"admissionChecks": [{"name": tenant.name}]}
    tenant.patch("clusterqueues", tenant.name, {"spec": {"admissionChecksStrategy": strategy}})


class Bystanders:
    def __init__(self, witness):
        self._witness, self._client = witness, witness.client
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        while not self._stopped.wait(0.2):
            for stager in self._witness.current("stagers"):
                with suppress(ApiError):
                    self._run_stage(stager)
            for workload in self._witness.current("workloads"):
                with suppress(ApiError):
                    self._pass_checks(workload)

    def _run_stage(self, stager):
        if has_succeeded(stager, self._witness.current("pods")):
            done = {
                "metadata": {"uid": stager["metadata"]["uid"]},
                "status": {"phase": "Succeeded"},
            }
            self._client.patch("stagers", name_of(stager), done)
        if not missing_pods(stager, self._witness.current("pods")):
            return
        pods, live = self._client.list("pods"), self._client.get("stagers", name_of(stager))
        for pod in [] if deleting(live) else missing_pods(live, pods):
            self._client.create(pod)

    def _pass_checks(self, workload):
        checks = workload.get("status", {}).get("admissionChecks", ())
        pending = [check["name"] for check in checks if check["state"] == "Pending"]
        if reserved(workload) and pending == [workload["metadata"]["namespace"]]:
            patch = {
                "metadata": {"resourceVersion": workload["metadata"]["resourceVersion"]},
                "status": {"admissionChecks": [check | {"state": "Ready"} for check in checks]},
            }
            self._client.patch("workloads", name_of(workload), patch, subresource="status")
