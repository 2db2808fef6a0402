"""How long single steps take on an idle cluster. Times are when a watch saw each change."""

import time
from statistics import median

from benchmarks.least import REPLAYS, replaying, suspended
from benchmarks.measuring import fresh_sandbox, plain, report, tenant_with, wrapped
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import condition
from tests.e2e.wrappers import steps

RUNS = 41
# Seconds between samples, so that the work caused by one does not slow the next.
_REST = 0.5


def run():
    with fresh_sandbox() as sandbox:
        first_pod(sandbox, {"like the last": wrapped, "of a new template": _unlike_any_other})
        preemption(sandbox)
        crash(sandbox)


def least():
    for what, requests in REPLAYS.items():
        with replaying(requests) as sandbox:
            first_pod(sandbox, {what: suspended})
    with fresh_sandbox(operator=False, webhooks=False) as sandbox:
        # The most that CEL in place of the webhooks, or a remembered access review, could gain.
        sandbox.start_operator()
        first_pod(sandbox, {"the operator with no webhooks": suspended})


def _spread(samples):
    return f"median {median(samples) * 1000:.0f} ms, worst {max(samples) * 1000:.0f} ms"


def first_pod(sandbox, makers):
    """Each kind of submission takes turns with the floor, so that all meet the same machine."""
    tenant = tenant_with(sandbox, 200)
    pods, makers = tenant.record("pods"), {"floor": plain} | makers
    samples = {what: [] for what in makers}
    for index in range(RUNS + 1):
        for position, (what, make) in enumerate(makers.items()):
            count, begun = len(pods.matching("ADDED")) + 1, time.monotonic()
            tenant.create(make(f"run-{position}-{index}", "serve"))
            samples[what].append(pods.wait("ADDED", count=count).seen_at - begun)
            time.sleep(_REST)
    for what, times in samples.items():
        ratio = median(times[1:]) / median(samples["floor"][1:])
        report(f"Submit to first pod, {what}", f"{_spread(times[1:])}, {ratio:.2f} x floor")


def _unlike_any_other(name, command):
    return wrapper(name, job(name, template(command, annotations={"run": name})))


def preemption(sandbox):
    tenant = tenant_with(sandbox, 1)
    urgent = {K + "priority-class": tenant.priority_class(10)}
    jobs, pods = tenant.record("jobs"), tenant.record("pods")
    tenant.create(wrapped("victim", "serve"))
    whole, handover = [], []
    for index in range(RUNS):
        steps.ready(tenant, "victim", attempt=index + 1)
        (victim,) = steps.running_pods(tenant, "victim", 1)
        time.sleep(_REST)
        begun = time.monotonic()
        tenant.create(wrapped(f"urgent-{index}", "sleep 0.1", labels=urgent))
        created = jobs.wait("ADDED", f"urgent-{index}").seen_at
        whole.append(created - begun)
        handover.append(created - pods.wait("DELETED", steps.name_of(victim)).seen_at)
    report("Preemptor submitted to its Job created", _spread(whole))
    report("  of which, from the victim's last pod gone", _spread(handover))


def crash(sandbox):
    tenant = tenant_with(sandbox, 1)
    jobs, workloads, samples = tenant.record("jobs"), tenant.record("workloads"), []
    for name in (f"crash-{index}" for index in range(RUNS)):
        tenant.create(
            wrapper(name, job(name, template("sleep 0.3; exit 1"), backoffLimit=0), retryLimit=0)
        )
        verdict = jobs.wait(name=name, where=lambda live: condition(live, "Failed"))
        own = steps.name_of(steps.workload(tenant, name))
        freed = workloads.wait(name=own, where=lambda live: condition(live, "Finished"))
        samples.append(freed.seen_at - verdict.seen_at)
    report("A Job's Failed condition to its quota freed", _spread(samples))
