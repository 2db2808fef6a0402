"""A full ResourceQuota is a wait. It uses no retry, and Kueue's quota is free meanwhile."""

from tests.builders import indexed_pods, job, pod, resource, service, template, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.kinds.manifests import FINISHING, SERVING, named, plural
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import in_phase

IMPATIENT = {
    "admissionGracePeriodDuration": "2s",
    "retryPausePeriodDuration": "0s",
    "retryLimit": 0,
}


def limit(tenant, **hard):
    tenant.create(resource("v1", "ResourceQuota", "cap", spec={"hard": hard}))
    wait_for(lambda: tenant.get("resourcequotas", "cap")["status"]["used"])


def test_each_sort_of_refusal_is_waited_for(tenant):
    widget, brief = CustomKind(tenant), template("exit 0")
    limit(tenant, pods="0", services="0")
    parts = {
        "job": [job("a", brief)],
        "pod": [pod("b", brief)],
        "indexed": [indexed_pods("c", 2, brief)],
        "count": [service(), job("d", brief)],
    }
    # Its controller reports no refusal.
    tenant.create(wrapper("custom", widget.component(), **IMPATIENT))
    for name, components in parts.items():
        tenant.create(wrapper(name, *components, **IMPATIENT))

    for name in (*parts, "custom"):
        assert (
            "exceeded quota: cap" in steps.waits(tenant, name, "BackingOff", "is room")["message"]
        )
        steps.workload_says(tenant, name, "QuotaReserved", "False")
    tenant.delete("resourcequotas", "cap")
    for name in parts:
        # Any edit has it try at once, and not only at its next look.
        steps.annotate(tenant, "aw", name, {"note": "there is room"})

    for name in parts:
        first, *_ = in_phase(tenant, name, "Succeeded")["status"]["attempts"]
        assert first["reason"] == "ResourceQuotaFull"


def test_a_jobs_pods_take_turns_as_a_bare_ones_do(tenant):
    limit(tenant, pods="1")
    tenant.create(wrapper("w", job(parallelism=2, completions=2)))
    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "exceeded quota: cap")
    (first,) = steps.running_pods(tenant, "w", 1)

    steps.survives_without_grace(tenant, "w", warmupGracePeriodDuration="5m")

    assert steps.uids(steps.pods(tenant, "w", "Running")) == steps.uids([first])


def test_other_kinds_wait_under_their_real_controllers(tenant, needs):
    kinds = ("PyTorchJob", "MPIJob", "JobSet", "RayJob", "Volcano Job")
    manifests = [*(FINISHING[kind]("sleep 3600") for kind in kinds), SERVING["LeaderWorkerSet"]()]
    parts = {f"kind{number}": manifest for number, manifest in enumerate(manifests)}
    needs(*map(plural, manifests))
    limit(tenant, pods="0")
    for name, manifest in parts.items():
        tenant.create(wrapper(name, named(manifest, name), **IMPATIENT))

    for name in parts:
        steps.waits(tenant, name, "BackingOff", "is room")
    tenant.delete("resourcequotas", "cap")
    for name in parts:
        steps.set_annotations(tenant, name, admissionGracePeriodDuration="1m")

    for name, manifest in parts.items():
        steps.ready(tenant, name)
        # Their webhooks must let us take our finalizer off.
        tenant.delete(plural(manifest), name)
    for name in parts:
        steps.says(tenant, name, "Unhealthy", "MissingComponent")
    steps.gone(tenant, *map(plural, manifests))
