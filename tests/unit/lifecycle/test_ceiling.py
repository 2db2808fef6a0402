"""What happens to a component that is edited while it runs."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.manifest import Live, Ref, clone
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.lifecycle.health.ceiling import enforce_charges
from tests.builders import (
    component,
    container,
    deployment,
    job,
    pod_set,
    service,
    template,
    wrapper,
)
from tests.unit.kinds.manifests import leader_worker_set
from tests.unit.situations import (
    HEALTHY,
    NOW,
    WIDGET,
    after,
    later,
    one_job,
    outcome,
    resuming,
    running,
    settled,
    started,
    terminating,
    with_component,
    with_status,
    with_workload,
)

ENDED = ("Resetting", "ExceedsCharge", 1)


def edited(observed, generation=2, **spec):
    manifest = clone(observed.deployed[0].live.manifest)
    manifest["metadata"]["generation"] = generation
    manifest["spec"] |= spec
    return replace(observed, deployed=[replace(observed.deployed[0], live=Live.of(manifest))])


def server(*pods, **annotations):
    return after(started(wrapper("w", deployment(), **annotations), *pods or [running()]), 0)


def with_webhooks_sidecar():
    created = started(wrapper("w", deployment()), running())
    return after(with_containers(created, container(), container(name="proxy"), generation=1), 0)


def with_containers(observed, *containers, generation=2):
    pods = observed.deployed[0].live.manifest["spec"]["template"]
    spec = pods["spec"] | {"containers": list(containers)}
    return edited(observed, generation, template=pods | {"spec": spec})


def patches(observed):
    return [
        w.patch["spec"] for w in settled(observed).writes if w.ref.kind in ("Deployment", "Job")
    ]


def surging(manifest, old, new, **fields):
    """It has `old` pods from long ago, and `new` ones that were created just now."""
    pods = [running(f"old-{i}", **fields) for i in range(old)]
    pods += (running(f"new-{i}", created_at=NOW, **fields) for i in range(new))
    return after(started(wrapper("w", manifest), *pods), 0)


def replacing_a_pod_at(seconds):
    pods = running("b"), running("c", created_at=NOW + seconds)
    return later(with_component(after(server(*TWO), 0), 0, *pods), seconds + 100)


def held_up(change):
    """Its Deployment runs, and is changed, while its Service cannot be created."""
    starting = with_component(resuming(wrapper("w", deployment(), service())), 0, running())
    busy = {starting.plan.components[1].ref: Refusal("its port is in use", True)}
    changed = change(after(replace(starting, refusals=busy), 0))
    return replace(changed, deployed=[changed.deployed[0], starting.deployed[1]])


def strategy(surge):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge}}}


SCALED = edited(server(), replicas=6)
PUT_BACK = edited(after(SCALED, 0), 3, replicas=1)
WAVES = one_job(running(), spec={"parallelism": 1, "completions": 4})
TWO = running("a"), running("b")
SIX = [running(name) for name in "abcdef"]
BUSY = {SCALED.deployed[0].live.ref: Refusal("busy", True)}
EIGHT, GROUPS = deployment(replicas=8), leader_worker_set()
OWN_PODS = {"controller": Ref("batch/v1", "Job", "job", "component-0-uid")}
CUSTOM = component(WIDGET, pod_set(replicas=4))

CASES = {
    "a resize is put back at once": (SCALED, HEALTHY, [{"replicas": None}]),
    "a busy API server is asked again": (
        replace(after(SCALED, 29), failed_writes=BUSY),
        HEALTHY,
        [{"replicas": None}],
    ),
    "a longer failure grace buys no time": (
        edited(server(failureGracePeriodDuration="9h"), replicas=2),
        HEALTHY,
        [{"replicas": None}],
    ),
    "a Job's parallelism is put back": (
        edited(WAVES, parallelism=3),
        HEALTHY,
        [{"parallelism": 1}],
    ),
    "its controller has time to remove the pods": (
        after(with_component(PUT_BACK, 0, *SIX), 89),
        HEALTHY,
        [],
    ),
    "also while another component cannot be created": (
        held_up(lambda observed: edited(observed, replicas=6)),
        ("Resuming", None, 0),
        [{"replicas": None}],
    ),
    "a smaller size is no excess": (after(edited(server(), replicas=0), 62), HEALTHY, []),
    "a webhook's sidecar is no excess": (after(with_webhooks_sidecar(), 62), HEALTHY, []),
    "nor does a later edit make it one": (
        after(edited(with_webhooks_sidecar(), paused=True), 62),
        HEALTHY,
        [],
    ),
    "a replaced pod that still terminates is no excess": (
        after(server(running(), terminating("old")), 3600),
        HEALTHY,
        [],
    ),
    "a rollout goes on while it replaces pods": (replacing_a_pod_at(300), HEALTHY, []),
    "a rollout's extra pod has the warm-up too": (after(server(*TWO), 300), HEALTHY, []),
    "a surge may be a quarter": (later(surging(EIGHT, 8, 2), 300), HEALTHY, []),
    "or one whole group": (later(surging(GROUPS, 6, 3), 300), HEALTHY, []),
    "a pod beyond that may overlap, however old the rollout is": (
        later(
            with_component(
                surging(deployment(), 1, 1), 0, *TWO, running("c", created_at=NOW + 200)
            ),
            209,
        ),
        HEALTHY,
        [],
    ),
    "a larger maxSurge is lowered": (
        surging(deployment(replicas=8, **strategy("100%")), 8, 0),
        HEALTHY,
        [strategy("25%")],
    ),
    "also in pods, and by an edit": (edited(server(), **strategy(2)), HEALTHY, [strategy("25%")]),
    "one that fits stays": (edited(server(), **strategy("100%")), HEALTHY, []),
    "a Job has time to remove pods that it made twice": (
        later(surging(job(), 1, 2, **OWN_PODS), 89),
        HEALTHY,
        [],
    ),
    "a custom kind's stages may overlap": (later(surging(CUSTOM, 4, 4), 9), HEALTHY, []),
}
STOPPED = {
    "more completions": after(edited(WAVES, parallelism=5, completions=5), 1),
    "a larger request": after(with_containers(server(), container(cpu="2")), 1),
    "a larger request during the start": after(
        held_up(lambda observed: with_containers(observed, container(cpu="2"))), 1
    ),
    "a renamed container": after(with_containers(server(), container(name="new", cpu="64")), 1),
    "a GPU in any container": after(
        with_containers(server(), container(), container(name="more", gpus=1)), 1
    ),
    "an extra pod that stays": after(server(*TWO), 362),
    "a rollout that never ends": replacing_a_pod_at(700),
    "a surge of more than a quarter": later(surging(EIGHT, 8, 3), 11),
    "a second extra group": later(surging(GROUPS, 6, 4), 11),
    "extra pods that a Job does not own itself": later(surging(job(), 1, 2), 11),
    "extra pods that a Job does not remove": later(surging(job(), 1, 2, **OWN_PODS), 91),
    "pods that stay after a put-back": after(with_component(PUT_BACK, 0, *SIX), 91),
    "one extra pod of a custom kind": later(surging(CUSTOM, 4, 1), 11),
    "a second resize": after(edited(PUT_BACK, generation=4, replicas=3), 1),
    "a resize that we may not undo": replace(
        after(SCALED, 1), failed_writes={SCALED.deployed[0].live.ref: Refusal("no", False)}
    ),
    "a resize that we keep failing to undo": replace(after(SCALED, 31), failed_writes=BUSY),
}


@pytest.mark.parametrize(("observed", "want", "writes"), CASES.values(), ids=CASES)
def test_the_attempt_goes_on(observed, want, writes):
    assert (outcome(observed), patches(observed)) == (want, writes)


@pytest.mark.parametrize("observed", STOPPED.values(), ids=STOPPED)
def test_the_attempt_ends_and_uses_a_retry(observed):
    assert outcome(observed) == ENDED


def test_pods_that_return_to_reclaimed_quota_end_the_attempt():
    observed = one_job(*TWO, spec={"parallelism": 2})
    observed = with_workload(observed, status={"reclaimablePods": [{"name": "w-0", "count": 1}]})

    assert outcome(after(observed, 362)) == ENDED


def test_a_rollout_beside_a_job_that_gave_quota_back_is_no_excess():
    observed = started(wrapper("w", deployment(), job(pods=template(cpu="2"), parallelism=2)), *TWO)
    observed = with_component(observed, 1, running())
    observed = with_workload(observed, status={"reclaimablePods": [{"name": "w-1", "count": 1}]})

    assert enforce_charges(
        observed, observed.status, observed.states(observed.status)
    ).warnings == [
        "Deployment server runs more pods than the 1 that are charged for it: "
        "if that lasts, the attempt ends"
    ]


def test_a_failure_that_is_kept_for_debugging_goes_once_it_is_scaled():
    observed = server(deletionOnFailureGracePeriodDuration="1h")
    kept = with_status(
        observed, observed.status.but(phase="Failed", finished_at="2027-01-15T08:00:00Z")
    )

    assert not settled(kept).status.holds("DeletingResources")
    assert settled(edited(kept, replicas=6)).status.holds("DeletingResources")
