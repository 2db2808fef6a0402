"""After the operator is gone, `uninstall` sees every AppWrapper's quota back."""

from concurrent.futures import ThreadPoolExecutor

from tests import builders as b
from tests.commands import run
from tests.e2e.cli.test_admin import admin, kubectl, past_the_webhooks
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps


def test_quota_is_held_until_a_job_ends_and_no_longer(private_sandbox, new_tenant, kueue_mode):
    box = private_sandbox(kueue_mode=kueue_mode)
    tenant = new_tenant(box)
    tenant.set_quota(cpu=6)
    helped = (
        b.job("helped", completions=3),
        b.component(b.deployment("helper"), completion="ignore"),
    )
    running = {
        "helped": helped,
        "indexed": [b.indexed_pods(size=1)],
        "fails": [
            b.job("fails", backoffLimit=0),
            b.component(b.deployment("idle"), completion="ignore"),
        ],
        "endless": [b.deployment("endless")],
    }
    for name, components in running.items():
        tenant.create(b.wrapper(name, *components))
        steps.ready(tenant, name)
    tenant.create(b.wrapper("unqueued", b.job("unqueued", completions=2), queue=None))
    steps.ready(tenant, "unqueued")
    tenant.create(b.wrapper("queued", b.job("queued")))
    steps.waits(tenant, "queued")
    check = admin(box, "uninstall", "--dry-run")
    assert (check.code, "4 AppWrappers" in check.err, "--hand-over" in check.err) == (1, True, True)
    assert admin(box, "uninstall", "--dry-run", "--timeout", "0").code == 0
    box.operator.stop()
    manifests = run("manifests", "--no-crd", "--with", "pod-gangs", "--with", "secrets").out
    kubectl(box, "delete", "--ignore-not-found", "--wait=false", "-f", "-", stdin=manifests)
    past_the_webhooks(lambda: tenant.create(b.wrapper("probe"), dry_run=True))

    def holds(cpus):
        def used():
            (flavor,) = tenant.get("clusterqueues", tenant.name)["status"]["flavorsReservation"]
            return next(each["total"] for each in flavor["resources"] if each["name"] == "cpu")

        wait_for(lambda: used() == str(cpus), f"{cpus} CPUs to be held")

    def end_next(prefix, code=0):
        def found():
            pods = tenant.list("pods", fields="status.phase=Running")
            return [pod for pod in pods if steps.name_of(pod).startswith(prefix)]

        steps.end(tenant, wait_for(found)[0], code)

    end_next("fails", 1)
    end_next("helped-")
    wait_for(lambda: tenant.get("jobs", "fails")["status"].get("conditions", [])[1:])
    in_a_script = admin(box, "uninstall")
    assert (in_a_script.code, f"{tenant.name}/indexed" in in_a_script.err) == (1, True)
    # A script sees the helper of a job that has ended off, and frees that job's quota.
    assert f"Freed the quota of AppWrapper {tenant.name}/fails" in in_a_script.out
    late = admin(box, "uninstall", "--timeout", "1ms")
    assert (late.code, "3 AppWrappers" in late.err) == (1, True), late
    holds(4)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(admin, box, "uninstall", "--timeout", "90s")
        end_next("helped-")
        end_next("helped-")
        holds(2)
        assert [steps.name_of(each) for each in tenant.list("deployments")] == ["endless"]
        steps.end(tenant, steps.running_pods(tenant, "indexed", 1)[0])
        holds(1)
        end_next("unqueued-")
        end_next("unqueued-")
    assert waiting.result().code == 0
    assert admin(box, "uninstall").code == 0

    tenant.delete("aw", "endless")
    holds(0)
    tenant.request("DELETE", tenant.path("aw"))
    steps.gone(tenant, "aw", "workloads", "jobs", "pods")
