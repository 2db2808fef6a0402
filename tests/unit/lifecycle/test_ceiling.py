"""What happens to a component that is edited while it runs."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.manifest import Live, clone
from kueue_appwrapper.k8s.writes import Refusal
from tests.builders import (
    container,
    deployment,
    wrapper,
)
from tests.unit.situations import (
    HEALTHY,
    NOW,
    after,
    later,
    one_job,
    outcome,
    running,
    settled,
    started,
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


SCALED = edited(server(), replicas=6)
WAVES = one_job(running(), spec={"parallelism": 1, "completions": 4})
TWO = running("a"), running("b")
BUSY = {SCALED.deployed[0].live.ref: Refusal("busy", True)}

CASES = {
    "a resize is tolerated through the failure grace": (after(SCALED, 59), HEALTHY, []),
    "and is then put back": (after(SCALED, 62), HEALTHY, [{"replicas": None}]),
    "a busy API server is asked again": (
        replace(after(SCALED, 62), failed_writes=BUSY),
        HEALTHY,
        [{"replicas": None}],
    ),
    "a longer failure grace buys no more time": (
        after(edited(server(failureGracePeriodDuration="9h"), replicas=2), 62),
        HEALTHY,
        [{"replicas": None}],
    ),
    "a Job's parallelism is put back": (
        after(edited(WAVES, parallelism=3), 62),
        HEALTHY,
        [{"parallelism": 1}],
    ),
    "a smaller size is no excess": (after(edited(server(), replicas=0), 62), HEALTHY, []),
    "a webhook's sidecar is no excess": (after(with_webhooks_sidecar(), 62), HEALTHY, []),
    "nor does a later edit make it one": (
        after(edited(with_webhooks_sidecar(), paused=True), 62),
        HEALTHY,
        [],
    ),
    "a rollout goes on while it replaces pods": (
        later(
            with_component(
                after(server(*TWO), 0), 0, running("b"), running("c", created_at=NOW + 300)
            ),
            400,
        ),
        HEALTHY,
        [],
    ),
    "a resize that was undone by hand has used the grace": (
        edited(after(edited(after(SCALED, 59), 3, replicas=1), 5), 4, replicas=6),
        HEALTHY,
        [{"replicas": None}],
    ),
    "a rollout's extra pod has the warm-up too": (after(server(*TWO), 300), HEALTHY, []),
}
STOPPED = {
    "more completions": after(edited(WAVES, parallelism=5, completions=5), 62),
    "a larger request": after(with_containers(server(), container(cpu="2")), 62),
    "a renamed container": after(with_containers(server(), container(name="new", cpu="64")), 62),
    "a GPU in any container": after(
        with_containers(server(), container(), container(name="more", gpus=1)), 62
    ),
    "an extra pod that stays": after(server(*TWO), 362),
    "a second resize": edited(after(after(SCALED, 62), 0), generation=4, replicas=3),
    "a resize that we may not undo": replace(
        after(SCALED, 62), failed_writes={SCALED.deployed[0].live.ref: Refusal("no", False)}
    ),
    "a resize that we keep failing to undo": replace(after(SCALED, 93), failed_writes=BUSY),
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


def test_a_failure_that_is_kept_for_debugging_goes_once_it_is_scaled():
    observed = server(deletionOnFailureGracePeriodDuration="1h")
    kept = with_status(
        observed, observed.status.but(phase="Failed", finished_at="2027-01-15T08:00:00Z")
    )

    assert not settled(kept).status.holds("DeletingResources")
    assert settled(edited(kept, replicas=6)).status.holds("DeletingResources")
