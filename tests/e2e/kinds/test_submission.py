"""What the cluster makes of each kind's pod templates, before any pod exists."""

import pytest
import yaml

from tests.builders import K, container, job, pod, resource, stateful_set, template, wrapper
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.harness.programs import output_of
from tests.e2e.kinds import manifests as kinds
from tests.e2e.kinds.manifests import pods, ray_cluster, ray_job, ray_spec, volcano_job
from tests.e2e.kueue.racks import asking, build_racks
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import ready, running_pods

pytestmark = pytest.mark.usefixtures("controllers")

LEVEL = "pod-security.kubernetes.io/"
TWICE = "PodsWouldBeQueuedTwice"
HUGE = {"limits": {"hugepages-2Mi": "4Mi", "memory": "1Gi"}}
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
EVERY_KIND = {name: manifest for name, (manifest, _) in kinds.LONGEST_NAMES.items()}
EVERY_KIND["Job"] = job()


@pytest.fixture
def controllers(needs):
    needs(*map(kinds.plural, EVERY_KIND.values()), "trainjobs")


def with_claims():
    mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    mounts["volumeDevices"] = [{"name": "raw", "devicePath": "/dev/raw"}]
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": name}, "spec": spec} for name in ("data", "raw")]
    return stateful_set(
        "x", template(containers=[container(**mounts)]), volumeClaimTemplates=claims
    )


def with_a_larger_leader():
    manifest, rack = kinds.leader_worker_set(), asking(required_topology="rack")
    memory = {"limits": {"memory": "1Gi"}}
    manifest["spec"]["replicas"] = 2
    for role, resources in (("leaderTemplate", HUGE), ("workerTemplate", memory)):
        manifest["spec"]["leaderWorkerTemplate"][role] = template(
            containers=[container(resources=resources)], annotations=rack, restartPolicy="Always"
        )
    return manifest


def test_every_pod_set_is_a_valid_pod_template_as_a_provisioning_request_needs(tenant, kueue_mode):
    extras = {"enableInTreeAutoscaling": True}
    extras["gcsFaultToleranceOptions"] = {"redisAddress": "redis.invalid:6379"}
    sidecar = container(name="sidecar", restartPolicy="Always", resources=HUGE)
    unmasked = container(securityContext={"procMount": "Unmasked"})
    cases = [
        *([each] for each in EVERY_KIND.values()),
        [pod()],
        [ray_cluster(ray_spec(**extras))],
        [ray_job(submissionMode="SidecarMode")],
        [with_claims()],
        [with_a_larger_leader()],
        [job(pods=template(initContainers=[sidecar]))],
        [job(pods=template(resources=HUGE))],
        [job(pods=template(containers=[unmasked], hostUsers=False))],
    ]
    if kueue_mode == "external":
        imageless = template(containers=[{"name": "node"}])
        cases.append([kinds.training_runtime(imageless), kinds.train_job(image="busybox")])
    for index, components in enumerate(cases):
        tenant.create(wrapper(f"w{index}", *components, queue="none"))

    wait_for(lambda: len(tenant.list("workloads")) == len(cases))

    for workload in tenant.list("workloads"):
        for each in workload["spec"]["podSets"]:
            copy = resource("v1", "PodTemplate", each["name"], template=each["template"])
            tenant.create(copy, dry_run=True)


def secure(tenant, **levels):
    labels = {LEVEL + mode: level for mode, level in levels.items()}
    tenant.patch("namespaces", tenant.name, {"metadata": {"labels": labels}})
    wait_for(lambda: "PodSecurity" in said_of(tenant, job()))


def said_of(tenant, *components):
    tenant.create(wrapper("w", *components), dry_run=True)
    return " ".join(tenant.warnings)


def test_submission_says_that_pod_security_will_refuse_the_pods(tenant, cli):
    secure(tenant, enforce="restricted", warn="privileged")
    refused = 'will be refused, because each violates PodSecurity "restricted:latest"'

    silent = [kind for kind, each in EVERY_KIND.items() if refused not in said_of(tenant, each)]

    assert silent == []
    assert refused in said_of(tenant, job(pods=template(serviceAccountName="made-later")))
    assert refused in cli("validate", "-", "--server", stdin=wrapper("w")).err
    assert refused in cli("submit", "-q", tenant.queue, "-f", "-", stdin=job("given")).err


def test_pod_security_judges_rays_own_containers_as_kuberay_writes_them(tenant):
    secure(tenant, enforce="restricted")
    shape = template(containers=[container(securityContext=RESTRICTED)])

    assert said_of(tenant, ray_cluster(ray_spec(shape))) == ""
    assert "submitterPodTemplate: these pods will be" in said_of(
        tenant, ray_job(cluster=ray_spec(shape))
    )
    unlike_any_pod = template(runtimeClassName="missing")
    assert "would violate PodSecurity" in said_of(tenant, volcano_job(unlike_any_pod))


def test_pods_that_kueue_would_queue_again_are_refused_with_the_fix(tenant):
    widgets = CustomKind(tenant)
    with pytest.raises(ApiError, match="a second time: remove this label"):
        tenant.create(wrapper("w", volcano_job(pods(labels={K + "queue-name": tenant.queue}))))

    steps.default_queue(tenant)

    for part, entry in (
        (volcano_job(pods()), "Job.v1alpha1.batch"),
        (widgets.component(), "Widget.v1"),
    ):
        with pytest.raises(ApiError, match=f"a second time, .* an admin must list {entry}"):
            tenant.create(wrapper("w", part))


def test_a_default_queue_that_comes_later_keeps_it_waiting_and_topology_then_places_it(tenant, cli):
    nodes = build_racks(tenant, "abb")
    shape = pods(cpu="1", annotations=asking(required_topology="rack"))
    tenant.create(wrapper("w", volcano_job(shape, replicas=2), hold="true"))
    assert "predicateErrorCacheEnable" in " ".join(tenant.warnings)
    steps.default_queue(tenant)

    steps.set_annotations(tenant, "w", hold="false")

    cli.explained("w", TWICE, "externalFrameworks")
    assert not tenant.list("pods")
    tenant.delete("localqueues", "default")
    assert [nodes[each["spec"]["nodeName"]] for each in running_pods(tenant, "w", 2)] == ["b", "b"]
    assert len(tenant.list("workloads")) == 1


def test_a_misplaced_queue_is_followed_as_an_annotation_and_refused_on_a_component(tenant):
    named = {K + "queue-name": tenant.queue}
    annotated = wrapper("w", queue=None)
    annotated["metadata"]["annotations"] = named

    tenant.create(annotated)

    assert "move it to metadata.labels" in " ".join(tenant.warnings)
    ready(tenant, "w")
    assert steps.workload(tenant, "w")["spec"]["queueName"] == tenant.queue
    with pytest.raises(ApiError, match="move this to the AppWrapper's own"):
        tenant.create(wrapper("x", job(pods=template(labels=named)), queue=None))


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["apply", "server-side apply"])
def test_a_ray_job_whose_head_is_the_largest_pod_allowed_runs(tenant, sandbox, flags):
    limits = [{"type": "Pod", "max": {"cpu": "2"}}]
    tenant.create(resource("v1", "LimitRange", "largest", spec={"limits": limits}))
    shape = template(containers=[container(resources={"limits": {"cpu": "2"}})])
    manifest = wrapper("w", ray_job(cluster=ray_spec(shape)), retryLimit=0)
    login = ("--kubeconfig", sandbox.kubeconfig, "--namespace", tenant.name)
    apply = (sandbox.kubectl, *login, "apply", *flags, "-f-")

    output_of(*apply, stdin=yaml.safe_dump(manifest))
    running = running_pods(tenant, "w", 3)
    output_of(*apply, stdin=yaml.safe_dump(manifest))

    assignments = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert [each["resourceUsage"]["cpu"] for each in assignments] == ["2", "2", "500m"]
    ready(tenant, "w", attempt=1)
    assert steps.uids(running_pods(tenant, "w", 3)) == steps.uids(running)
