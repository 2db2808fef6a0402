"""LimitRanges in builtin mode, where a pod with no template is charged with another."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.quantities import parse_resources
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.validation.reapplying import keep_admission_apart
from kueue_appwrapper.workload.amend import PodDefaults, depends_on_defaults, separating_steps
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from tests.builders import container, job, template, wrapper
from tests.e2e.kinds.manifests import ray_cluster, ray_job, ray_spec
from tests.patches import patched
from tests.unit.situations import waiting

EIGHT = PodDefaults(largest_pod=parse_resources({"cpu": "8"}))


def plan_of(manifest):
    return waiting(manifest, KueueSettings(Mode.BUILTIN)).plan


def with_head(cpu, **spec):
    return wrapper("w", ray_job(cluster=ray_spec(template(cpu=cpu, **spec))))


SEPARATED = {
    "a head with room": (with_head("7500m"), EIGHT, False),
    "a head at the maximum": (with_head("8"), EIGHT, True),
    "no maximum": (with_head("8"), PodDefaults(), False),
    "a RuntimeClass takes the room": (
        with_head("7500m", runtimeClassName="vm"),
        replace(EIGHT, overheads={"vm": parse_resources({"cpu": "1m"})}),
        True,
    ),
}


@pytest.mark.parametrize(("manifest", "defaults", "want"), SEPARATED.values(), ids=SEPARATED)
def test_the_submitter_gets_its_own_pod_set_where_the_head_has_no_room(manifest, defaults, want):
    plan = plan_of(patched(manifest, list(separating_steps(plan_of(manifest), defaults))))

    assert [bool(each.reported) for each in plan.pod_sets()] == [True, True, want]
    assert list(separating_steps(plan, defaults)) == []


@pytest.mark.parametrize("manager", ["kubectl-client-side-apply", "kubectl-replace"])
def test_the_same_manifest_again_keeps_the_submitter(manager):
    given = with_head("8")
    stored = patched(given, list(separating_steps(plan_of(given), EIGHT)))
    request = AdmissionRequest("UPDATE", "team", User.of({}), given, stored, manager)

    assert patched(given, keep_admission_apart(request))["spec"] == stored["spec"] != given["spec"]


NEEDED = {
    "plain containers": (job(), False),
    "an init container": (job(pods=template(initContainers=[container(name="init")])), False),
    "a limit with no request": (job(pods=template(gpus=1)), True),
    "a sidecar": (
        job(pods=template(initContainers=[container(name="side", restartPolicy="Always")])),
        True,
    ),
    "an added container": (ray_cluster(), True),
    "an added pod": (ray_job(cluster=ray_spec() | {"workerGroupSpecs": []}), True),
}


@pytest.mark.parametrize(("part", "want"), NEEDED.values(), ids=NEEDED)
def test_limit_ranges_are_read_only_where_they_can_change_the_charge(part, want):
    assert depends_on_defaults(plan_of(wrapper("w", part))) == want
