"""Steps that are submitted from Python, each to run after the one before it."""

import sys
import time
from statistics import median

from benchmarks.interfaces.programs import JOB, cost_of, seconds_for
from benchmarks.measuring import PATIENCE, fresh_sandbox, plain, report, tenant_with
from kueue_appwrapper.client import Client
from tests.e2e.harness import condition

STEPS = 21
_PIPELINE = f"""
import sys, time
from kueue_appwrapper.client import Client

client, last, begun = Client(sys.argv[1], kubeconfig=sys.argv[2]), None, time.monotonic()
for step in range(int(sys.argv[3])):
    last = client.submit(["sleep", "0"], name=f"step-{{step}}", after=last, **{JOB})
print(time.monotonic() - begun)
assert last.wait().succeeded
"""


def _is_complete(job):
    return condition(job, "Complete")


def handover():
    """A bare Job is submitted half a second into each step, so that both meet the same machine."""
    with fresh_sandbox() as sandbox:
        tenant, bare = tenant_with(sandbox, 200), tenant_with(sandbox, 200)
        pods, jobs, bare_pods = tenant.record("pods"), tenant.record("jobs"), bare.record("pods")
        client, last = Client(tenant.name, kubeconfig=sandbox.kubeconfig), None
        for step in range(STEPS + 1):
            command = ["sleep", "1" if step else "5"]
            last = client.submit(command, name=f"step-{step}", after=last, **JOB)
        gaps, floor = [], []
        for step in range(STEPS):
            ended = jobs.wait(name=f"step-{step}", where=_is_complete).seen_at
            gaps.append(pods.wait("ADDED", count=step + 2).seen_at - ended)
            time.sleep(0.5)
            begun = time.monotonic()
            bare.create(plain(f"bare-{step}", "serve"))
            floor.append(bare_pods.wait("ADDED", count=step + 1).seen_at - begun)
        figure = f"{median(gaps) * 1000:.0f} ms, {median(gaps) / median(floor):.2f} x floor"
        report("From a step's success to the next step's first pod", figure)


def whole(sizes=(20, 200)):
    """The floor creates each bare Job as soon as a watch shows that the last is complete."""
    with fresh_sandbox() as sandbox:
        for size in sizes:
            floor = seconds_for(_one_after_another, tenant_with(sandbox, 200), size)
            namespace = tenant_with(sandbox, 200).name
            ours = cost_of(sys.executable, "-c", _PIPELINE, namespace, sandbox.kubeconfig, size)
            figure = f"{ours.seconds:.1f} s, {ours.seconds / floor:.2f} x floor"
            report(f"A pipeline of {size} steps, until its end", figure)
            report("  to submit each step", f"{float(ours.output) / size * 1000:.0f} ms")
            report("  the Python program", f"CPU {ours.cpu:.2f} s, {ours.megabytes:.0f} MB")


def _one_after_another(tenant, size):
    jobs = tenant.record("jobs")
    for step in range(size):
        tenant.create(plain(f"step-{step}", "sleep 0"))
        jobs.wait(name=f"step-{step}", where=_is_complete, timeout=PATIENCE)
    jobs.close()
