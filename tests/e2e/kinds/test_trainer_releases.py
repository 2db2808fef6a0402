"""A TrainJob is charged for what its pods request, and they are those that it has when bare.

With `--with=trainer@2.3` or `--with=trainer@2.4` these run under that release.
"""

import pytest

from kueue_appwrapper.k8s.quantities import parse_resources, pod_requests, total
from kueue_appwrapper.plan.references import content_of
from tests.builders import wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers.steps import ready, workload
from tests.trainjobs import CASES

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
