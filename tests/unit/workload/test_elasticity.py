"""Which AppWrappers can be elastic, and what becomes of those that cannot."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from tests.builders import K, deployment, job, job_set, stage, template, wrapper
from tests.e2e.kinds import manifests
from tests.e2e.kueue.resizing import ELASTIC, batch, elastic, pytorch, ray
from tests.unit.situations import parsed, reviewed, settings

NEW = KueueSettings(capabilities=Capabilities(release=(0, 19)))
ASKS = {ELASTIC: "true"}
GATE = [{"name": ELASTIC}]


def annotated(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def beside(*others, **options):
    return wrapper("w", elastic(batch()), *others, **options)


def dispatched():
    made = beside()
    made["spec"]["managedBy"] = K + "multikueue"
    return made


def with_an_elastic_stage():
    first = stage("a")
    first["template"]["metadata"] = {"annotations": ASKS}
    return wrapper("w", job_set("x", first))


IN_A_RACK = template(annotations={K + "podset-required-topology": "rack"})
REFUSED = {
    "builtin mode": (beside(), replace(NEW, mode=Mode.BUILTIN), "mode external"),
    "a Kueue without slices": (beside(), KueueSettings(), "ElasticJobsViaWorkloadSlices"),
    "MultiKueue": (dispatched(), NEW, "a queue of one cluster"),
    "a prebuilt Workload": (beside(labels={K + "prebuilt-workload-name": "p"}), NEW, "prebuilt"),
    "another component's topology": (beside(job("b", IN_A_RACK)), NEW, "required-topology"),
    "another component's partial admission": (
        beside(annotated(job("b", parallelism=3), {K + "job-min-parallelism": "1"})),
        NEW,
        "job-min-parallelism",
    ),
    "another kind": (wrapper("w", elastic(job_set("x", stage("a")))), NEW, "only a Job"),
    "a rigid PyTorchJob": (
        wrapper("w", elastic(manifests.pytorch(Worker="serve"))),
        NEW,
        "elasticPolicy",
    ),
    "the AppWrapper itself": (annotated(wrapper(), ASKS), NEW, "move this to a component"),
    "a part of a component": (with_an_elastic_stage(), NEW, "would never start"),
    "the gate alone": (wrapper("w", job(pods=template(schedulingGates=GATE))), NEW, "lifts"),
}


@pytest.mark.parametrize(("manifest", "kueue", "fix"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_work_is_refused_with_the_fix(manifest, kueue, fix):
    (refusal,) = errors_in(validate_create(manifest, settings(), kueue).findings)

    assert fix in refusal.message


def created(manifest, kueue):
    """Whether it keeps Kueue's annotation, and the gates of its pods."""
    own = parsed(wrapper("w", elastic(manifest)))
    checked = review(own, settings(), kueue)
    assert not checked.errors_for(own.status)
    made = render_component(own, checked.plan.components[0], settings(), Additions())
    pods = made["spec"]["template"]["spec"]
    return ELASTIC in made["metadata"]["annotations"], pods.get("schedulingGates")


CREATED = {
    "a Job keeps the annotation": (batch(), NEW, (True, GATE)),
    "Kueue would refuse it on a Deployment": (deployment(), NEW, (False, GATE)),
    "a given gate is not doubled": (
        job(pods=template(schedulingGates=GATE)),
        NEW,
        (True, GATE),
    ),
    "a stored one that cannot be elastic runs at a fixed size": (
        job(pods=template(schedulingGates=GATE)),
        replace(NEW, mode=Mode.BUILTIN),
        (False, None),
    ),
}


@pytest.mark.parametrize(("manifest", "kueue", "want"), CREATED.values(), ids=CREATED)
def test_pods_are_gated_only_where_we_lift_the_gate(manifest, kueue, want):
    assert created(manifest, kueue) == want


COUNTS = {
    "an autoscaler's bound is not charged": ([elastic(manifests.ray_cluster(ray()))], [1, 2]),
    "it shares no PodSet": ([elastic(batch()), batch() | {"metadata": {"name": "b"}}], [2, 2]),
    "no PodSet may be admitted in part": ([elastic(job("b")), pytorch()], [1, 2]),
}


@pytest.mark.parametrize(("components", "counts"), COUNTS.values(), ids=COUNTS)
def test_the_first_slice(components, counts):
    manifest = wrapper("w", *components)
    checked = reviewed(manifest, NEW)

    pod_sets = compose_workload(parsed(manifest), checked.plan, None)["spec"]["podSets"]

    assert not errors_in(checked.findings)
    assert [(p["count"], p.get("minCount")) for p in pod_sets] == [(n, None) for n in counts]
