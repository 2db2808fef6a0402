"""Manifests and steps for the tests of claimed devices."""

import pytest

from kueue_appwrapper.sandbox.devices import DEVICE_CLASS, RESOURCE
from tests.builders import resource, template
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps


def gpus(count, name="gpus", device_class=DEVICE_CLASS):
    request = {"name": "gpu", "exactly": {"deviceClassName": device_class, "count": count}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    return resource("resource.k8s.io/v1", "ResourceClaimTemplate", name, spec=spec)


def claiming(pods=None, templates=("gpus",)):
    """The pod template, with a claim from each of these for its first container."""
    pods = pods or template()
    pods["spec"]["resourceClaims"] = [
        {"name": n, "resourceClaimTemplateName": n} for n in templates
    ]
    uses = [{"name": name} for name in templates]
    pods["spec"]["containers"][0].setdefault("resources", {})["claims"] = uses
    return pods


def offer(tenant, count):
    """Have the queue offer GPUs only by claims."""
    if not tenant.find("deviceclasses", DEVICE_CLASS):
        pytest.skip("needs a sandbox with --with dra")
    tenant.set_quota(gpu=0, **{RESOURCE: count})


def charged(tenant, name="w"):
    return charged_in(steps.workload(tenant, name))


def charged_in(workload):
    assignments = workload["status"]["admission"]["podSetAssignments"]
    return sum(int(each["resourceUsage"].get(RESOURCE, 0)) for each in assignments)


def results_of(claim):
    return claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])


def allocated(tenant):
    """The GPUs that the scheduler has given to the tenant's claims."""
    results = (each for claim in tenant.list("resourceclaims") for each in results_of(claim))
    return sum(each["driver"] == DEVICE_CLASS for each in results)


def runs_with(tenant, count, name="w"):
    wait_for(lambda: charged(tenant, name) == allocated(tenant) == count, f"{count} devices")


def replace(tenant, manifest):
    tenant.delete("resourceclaimtemplates", manifest["metadata"]["name"])
    tenant.create(manifest)
