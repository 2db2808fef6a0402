"""A pod that is resized in place counts, and what was added to it at its creation does not."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.pods import pod_of
from tests.builders import container, job, job_set, pod, stage, template, wrapper
from tests.unit.situations import HEALTHY, after, outcome, started

ENDED = ("Resetting", "ExceedsCharge", 1)


def live(name="pod", resized=(), **cpus):
    """A running pod with these containers. The CPU of those in `resized` was changed in place."""
    manifest = pod(name, template(containers=[container(name=n, cpu=c) for n, c in cpus.items()]))
    cpu = {"f:resources": {"f:requests": {"f:cpu": {}}}}
    fields = {"f:spec": {"f:containers": {f'k:{{"name":"{each}"}}': cpu for each in resized}}}
    manifest["metadata"] |= {
        "uid": name,
        "managedFields": [{"subresource": "resize", "fieldsV1": fields}],
    }
    return pod_of(manifest | {"status": {"phase": "Running"}})


ONE = job()
UNLIKE = job_set("set", stage("small"), stage("large", template(cpu="8")))
CASES = {
    "above its charge": (ONE, [live(main="8", resized=["main"])], ENDED),
    "below its charge": (ONE, [live(main="500m", resized=["main"])], HEALTHY),
    "created larger, by a webhook": (ONE, [live(main="8")], HEALTHY),
    "back up, beside an injected sidecar": (
        ONE,
        [live(main="1", proxy="2", resized=["main"])],
        HEALTHY,
    ),
    "a small injected sidecar": (ONE, [live(main="1", proxy="50m", resized=["proxy"])], HEALTHY),
    "a huge injected sidecar": (ONE, [live(main="1", proxy="8", resized=["proxy"])], ENDED),
    "one that is being deleted": (
        ONE,
        [live("new", main="1"), replace(live(main="8", resized=["main"]), delete_at=1.0)],
        HEALTHY,
    ),
    "the large one of two, down": (
        UNLIKE,
        [live("a", main="1"), live("b", main="4", resized=["main"])],
        HEALTHY,
    ),
    "the small one of two, up to the other's size": (
        UNLIKE,
        [live("a", main="8", resized=["main"]), live("b", main="8")],
        ENDED,
    ),
}


@pytest.mark.parametrize(("manifest", "pods", "want"), CASES.values(), ids=CASES)
def test_a_resize_in_place(manifest, pods, want):
    assert outcome(after(started(wrapper("w", manifest), *pods), 1)) == want
