"""What a TrainJob is charged under each release of Trainer, and what is refused."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.plan.references import release_key
from kueue_appwrapper.plan.render import Additions, render_component
from tests.builders import wrapper
from tests.e2e.kinds.manifests import train_job
from tests.trainjobs import CASES, patched, runtime
from tests.unit.situations import parsed, settings

CLAIM = {"name": "chips", "resourceClaimTemplateName": "chips"}


def planned(own_runtime, job, release=None):
    known = {release_key(job): {"trainerRelease": release}} if release else {}
    return plan_wrapper(parsed(wrapper("w", own_runtime, job)), settings(), known)


def charges(plan):
    assert not plan.findings
    return [(p.allocation.wanted, p.requests.get("nvidia.com/gpu", 0)) for p in plan.pod_sets()]


def created(plan):
    return render_component(parsed(wrapper("w")), plan.components[1], settings(), Additions())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_release_is_charged_for_its_own_pods(case):
    found = {r: charges(planned(case.runtime, case.job, r)) for r in case.charges}

    assert found == case.charges
    assert charges(planned(case.runtime, case.job)) == case.charges[4]


def test_the_ranks_and_the_pinned_size_follow_the_replicas():
    plan = planned(runtime(replicas=2), train_job(numNodes=4))

    assert [pod_set.ranks.sub_group_count for pod_set in plan.pod_sets()] == [2]
    assert created(plan)["spec"]["trainer"]["numNodes"] == 4


@pytest.mark.parametrize(
    "job", [train_job(resourceClaimsPerNode=[CLAIM]), patched({"resourceClaims": [CLAIM]})]
)
def test_added_claims_are_in_the_pod_set(job):
    (pod_set,) = planned(runtime(), job).pod_sets()

    assert pod_set.template["spec"]["resourceClaims"] == [CLAIM]


@pytest.mark.parametrize(("release", "pinned"), [(2, None), (4, {"requests": {"cpu": "1"}})])
def test_a_pin_neither_states_nor_drops_a_containers_claims(release, pinned):
    resources = {"requests": {"cpu": "1"}, "claims": [{"name": "chips"}]}
    claiming = runtime(containers=[{"resources": resources}], resourceClaims=[CLAIM])

    trainer = created(planned(claiming, train_job(), release))["spec"]["trainer"]

    assert trainer.get("resourcesPerNode") == pinned


REFUSED = {
    "Trainer 2.1": (runtime(), train_job(), 1, "needs Trainer 2.2 or later"),
    "a later field of the trainer": (runtime(), train_job(gpusPerNode=8), 4, "gpusPerNode"),
    "a later field of a pod": (runtime(), patched({"overhead": {"cpu": 1}}), 4, "overhead"),
    "a later field of a container": (
        runtime(),
        patched({"initContainers": [{"name": "a", "restartPolicy": "Always"}]}),
        4,
        "restartPolicy",
    ),
    "nodes that cannot be divided": (runtime(replicas=2), train_job(numNodes=3), 4, "divided"),
}


@pytest.mark.parametrize(("own_runtime", "job", "release", "words"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_charged_is_refused(own_runtime, job, release, words):
    (refusal,) = errors_in(planned(own_runtime, job, release).findings)

    assert words in refusal.message
