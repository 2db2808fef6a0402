"""A TrainJob is charged for what its pods request, and they are those that it has when bare.

With `--with=trainer@2.3` or `--with=trainer@2.4` these run under that release.
"""

import pytest

from kueue_appwrapper.k8s.quantities import parse_resources, pod_requests, total
from kueue_appwrapper.plan.references import content_of
from tests.builders import template, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.kinds.manifests import train_job, training_runtime
from tests.e2e.wrappers import devices
from tests.e2e.wrappers.steps import ready, workload
from tests.trainjobs import CASES, patched, runtime

pytestmark = pytest.mark.only_in("external", "builtin mode refuses a TrainJob")


def requested(tenant, count):
    def all_of_them():
        found = tenant.list("pods")
        assert len(found) == count
        return total((pod_requests(pod["spec"]), 1) for pod in found)

    return wait_for(all_of_them, f"{count} pods")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_it_is_charged_for_the_pods_that_it_has_when_bare(new_tenant, cluster, needs, case):
    needs("trainjobs")
    crd = cluster.get("customresourcedefinitions", "trainjobs.trainer.kubeflow.org")
    if not (expected := case.charges.get(content_of(crd)["trainerRelease"])):
        pytest.skip("this release of Trainer refuses it")
    bare, wrapped = new_tenant(), new_tenant()
    for each in (bare, wrapped):
        each.create(case.runtime)

    wait_for(lambda: bare.create(case.job))  # Trainer's webhook must have seen the runtime.
    wrapped.create(wrapper("w", case.job))

    assert not ready(wrapped, "w")["status"].get("warnings")
    assignments = workload(wrapped, "w")["status"]["admission"]["podSetAssignments"]
    charged = total((parse_resources(each["resourceUsage"]), 1) for each in assignments)
    pods = sum(count for count, _ in expected)
    assert charged == requested(wrapped, pods) == requested(bare, pods)
    assert charged.get("nvidia.com/gpu", 0) == sum(count * gpus for count, gpus in expected)


FOUR = [{"name": "gpus", "resourceClaimTemplateName": "four"}]
USES = [{"name": "node", "resources": {"claims": [{"name": "gpus"}]}}]
CLAIMS = {
    "for each node": (runtime(), train_job(resourceClaimsPerNode=FOUR)),
    "by a runtime patch": (runtime(), patched({"resourceClaims": FOUR, "containers": USES})),
    "in place of the runtime's": (
        training_runtime(devices.claiming(template(cpu="100m"))),
        train_job(resourceClaimsPerNode=FOUR),
    ),
}


@pytest.mark.parametrize(("its_runtime", "manifest"), CLAIMS.values(), ids=CLAIMS)
def test_it_is_charged_for_its_own_claims(tenant, needs, its_runtime, manifest):
    needs("trainjobs")
    crd = tenant.get("customresourcedefinitions", "trainjobs.trainer.kubeflow.org")
    if content_of(crd)["trainerRelease"] < 4:
        pytest.skip("only a runtime can have claims in this release of Trainer")
    devices.offer(tenant, 8)
    tenant.create(devices.gpus(1))
    tenant.create(its_runtime)

    tenant.create(wrapper("w", manifest, devices.gpus(4, "four")))

    assert not ready(tenant, "w")["status"].get("warnings")
    devices.runs_with(tenant, 8)
