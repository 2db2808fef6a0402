"""A restart of the operator loses no state that it needs."""

from tests.builders import A, indexed_pods, job, service, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods

pytestmark = on_bare_sandbox


def test_a_kill_in_every_phase_changes_no_outcome(bare_sandbox, bare_tenant):
    t = bare_tenant
    jobs = t.record("jobs")
    stuck = template(annotations={TERMINATION_SECONDS: "never"})
    leaving = service("taken")
    leaving["metadata"]["finalizers"] = ["example.com/slow"]
    t.create(leaving)
    t.delete("services", "taken")
    generated = job() | {"metadata": {"generateName": "generated-"}}

    def crashing(name):
        return job(name, template("exit 1"), backoffLimit=0)

    wrappers = {
        "Suspended": wrapper("suspended", job("a"), queue="later"),
        "Resuming": wrapper(
            "resuming", generated, service("taken"), admissionGracePeriodDuration="5m"
        ),
        "Running": wrapper("running", job("b", ttlSecondsAfterFinished=0), indexed_pods("g", 1)),
        "Resetting": wrapper(
            "resetting", crashing("c"), retryLimit=1, retryPausePeriodDuration="1h"
        ),
        "Suspending": wrapper("suspending", job("d", stuck)),
        "Failed": wrapper(
            "failed", crashing("e"), retryLimit=0, deletionOnFailureGracePeriodDuration="1h"
        ),
        "Succeeded": wrapper("succeeded", job("f", template("exit 0"))),
        "Terminating": wrapper("terminating", job("h", stuck)),
    }
    for manifest in (*wrappers.values(), wrapper("abandoned", job("i"), queue="nowhere")):
        t.create(manifest)
    for name in ("running", "suspending", "terminating"):
        ready(t, name)
    steps.annotate(t, "aw", "suspending", {A + "hold": "true"})
    t.delete("aw", "terminating")
    for phase, manifest in wrappers.items():
        in_phase(t, name_of(manifest), phase)
    orphan = name_of(steps.workload(t, "abandoned"))
    wait_for(lambda: jobs.matching(where=lambda j: name_of(j).startswith("generated-")))

    bare_sandbox.operator.kill()
    t.create(steps.kueue("LocalQueue", "later", spec={"clusterQueue": t.name}))
    t.patch("services", "taken", {"metadata": {"finalizers": None}})
    for running in running_pods(t, "running", 2):
        end(t, running)
    t.delete("pods", "g-0")
    wait_for(lambda: t.get("jobs", "b")["metadata"]["deletionTimestamp"])
    for pod in steps.pods(t, "suspending") + steps.pods(t, "terminating"):
        steps.annotate(t, "pods", name_of(pod), {TERMINATION_SECONDS: None})
    steps.annotate(t, "aw", "resetting", {A + "retryPausePeriodDuration": "1s"})
    steps.annotate(t, "aw", "failed", {A + "deletionOnFailureGracePeriodDuration": "1s"})
    steps.annotate(t, "aw", "succeeded", {A + "successTTLDuration": "1s"})
    t.delete("aw", "abandoned")
    bare_sandbox.operator.start()

    ready(t, "suspended", attempt=1)
    ready(t, "resuming", attempt=1)
    assert len(in_phase(t, "running", "Succeeded")["status"]["attempts"]) == 1
    assert in_phase(t, "resetting", "Failed")["status"]["resettingCount"] == 1
    steps.waits(t, "suspending", "Held", "")
    assert steps.workload_says(t, "failed", "Finished")["reason"] == "Failed"
    wait_for(lambda: not any(t.find("jobs", name) for name in "bcdefh"))
    wait_for(lambda: not t.find("aw", "terminating") and not t.find("workloads", orphan))
    created = sorted(change.name.partition("-")[0] for change in jobs.matching("ADDED"))
    assert created == ["a", "b", "c", "c", "d", "e", "f", "generated", "h"]
