"""Warning Events are copied into the AppWrapper's status, and stay after the attempt ends."""

import pytest

from tests.builders import claim, deployment, job, resource, wrapper
from tests.e2e.kinds import manifests
from tests.e2e.kinds.manifests import plural, pods, ray_spec
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready


def refused():
    return pods(serviceAccountName="nosuch")


REFUSED = {
    "Job": job(pods=refused()),
    "Deployment": deployment(pods=refused()),
    "PyTorchJob": manifests.pytorch(Worker=(1, refused())),
    "RayCluster": manifests.ray_cluster(ray_spec(refused())),
    "RayJob": manifests.ray_job(cluster=ray_spec(refused())),
    "Volcano Job": manifests.volcano_job(refused()),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_pods_that_are_refused_are_explained_during_and_after_the_attempt(tenant, needs, cli, kind):
    needs(plural(REFUSED[kind]))
    tenant.create(wrapper("w", REFUSED[kind], retryLimit=0))

    cli.explained("w", "PodsRefused", "error looking up service account")
    steps.set_annotations(tenant, "w", admissionGracePeriodDuration="0s")

    steps.workload_says(tenant, "w", "Finished")
    tenant.request("DELETE", tenant.path("events"))
    cli.explained("w", "Failed", "error looking up service account")


def warnings_of(attempt):
    """Leave out that Kueue's webhook refuses a pod, as it does until its cache has the Job."""
    return [each for each in attempt["warningEvents"] if "mpod.kb.io" not in each["message"]]


def with_volume(**source):
    return job(pods=pods(volumes=[{"name": "v", **source}]))


def test_a_volume_that_cannot_be_mounted_is_explained_until_it_can(tenant, cli):
    tenant.create(wrapper("w", with_volume(configMap={"name": "absent"})))

    cli.explained("w", "VolumeNotMounted", 'configmap "absent" not found')
    tenant.create(resource("v1", "ConfigMap", "absent"))

    [warning] = warnings_of(ready(tenant, "w", attempt=1)["status"]["attempts"][0])
    assert (warning["reason"], warning.get("blocking")) == ("FailedMount", None)


def test_a_claim_that_cannot_be_provisioned_is_named_beside_its_pod(tenant):
    unprovided = claim()
    unprovided["spec"]["storageClassName"] = "absent"
    user = with_volume(persistentVolumeClaim={"claimName": "checkpoints"})
    tenant.create(wrapper("w", unprovided, user))

    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", '"absent" not found')


def test_a_warning_with_any_reason_is_kept_unless_it_is_about_another_uid(tenant):
    tenant.create(wrapper("w", retryLimit=0))
    ready(tenant, "w")
    live = tenant.get("jobs", "job")["metadata"]

    for reason, uid in (("AboutANamesake", "another-uid"), ("NewInThisRelease", live["uid"])):
        subject = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": uid}
        fields = {"involvedObject": subject | {"namespace": tenant.name}, "type": "Warning"}
        tenant.create(resource("v1", "Event", reason.lower(), reason=reason, **fields))

    steps.warning_event(tenant, "w", "NewInThisRelease")
    tenant.delete("jobs", "job")
    [attempt] = in_phase(tenant, "w", "Failed")["status"]["attempts"]
    assert [warning["reason"] for warning in warnings_of(attempt)] == ["NewInThisRelease"]
