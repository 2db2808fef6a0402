"""What waiting AppWrappers cost the operator, and whether they delay those of other queues."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks.copies import multiply
from benchmarks.measuring import (
    cpu_seconds,
    fresh_sandbox,
    in_parallel,
    megabytes,
    report,
    settle,
    tenant_with,
    wrapped,
)
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps

SIZES, BATCH, _LISTED = (5000, 50_000), 1000, 10_000
_IDLE_SECONDS = 60


def run():
    """A fifth of the stored AppWrappers wait. The last 1,000 of those are really submitted."""
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 1)
        tenant.create(wrapped("bygone", "sleep 0"))
        steps.in_phase(tenant, "bygone", "Succeeded")
        _add_one_that_waits(sandbox, tenant)
        ended = waiting = 0
        for size in SIZES:
            multiply(sandbox, tenant, "bygone", range(ended, ended := size * 4 // 5))
            multiply(sandbox, tenant, "patient", range(waiting, (waiting := size // 5) - BATCH))
            _rest(sandbox)
            cpu = cpu_seconds(sandbox.operator)
            in_parallel(tenant.create, [wrapped(f"w-{size}-{index}") for index in range(BATCH)])
            _rest(sandbox)
            each = (cpu_seconds(sandbox.operator) - cpu) / BATCH * 1000
            report(f"{size} stored, {waiting} waiting: CPU for each new one", f"{each:.1f} ms")
            report("  memory", f"{megabytes(sandbox.operator):.0f} MB")
        _idle(sandbox)
        _restart(sandbox)


def commands():
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 0)
        _add_one_that_waits(sandbox, tenant)
        multiply(sandbox, tenant, "patient", range(_LISTED - 1))
        _rest(sandbox)
        for command in ("list", "queue"):
            line = [sys.executable, "-m", "kueue_appwrapper", command, "-n", tenant.name]
            seconds = []
            for _ in range(5):
                begun = time.monotonic()
                output = output_of(*line, f"--kubeconfig={sandbox.kubeconfig}")
                seconds.append(time.monotonic() - begun)
                assert output.count("patient") == _LISTED
            report(f"`{command}` over {_LISTED} waiting wrappers", f"{median(seconds):.1f} s")


def _add_one_that_waits(sandbox, tenant):
    tenant.set_quota(cpu=0)
    tenant.create(wrapped("patient"))
    steps.waits(tenant, "patient")
    _rest(sandbox)


def _rest(sandbox):
    settle(sandbox.operator, *map(sandbox.process, ("kueue", "apiserver")), share=0.1)


def _idle(sandbox):
    before = cpu_seconds(sandbox.operator)
    time.sleep(_IDLE_SECONDS)
    share = (cpu_seconds(sandbox.operator) - before) / _IDLE_SECONDS
    report("  idle", f"{share:.2%} of a core")


def _restart(sandbox):
    other = tenant_with(sandbox, 1)
    wrappers = other.record("aw")
    sandbox.operator.kill()
    begun = time.monotonic()
    sandbox.operator.start()
    report("  from a restart to ready", f"{time.monotonic() - begun:.1f} s")
    report(
        "  and then a new wrapper is running after", f"{_newcomer(other, wrappers, 'new'):.2f} s"
    )
    settle(sandbox.operator)
    report("  memory after the restart", f"{megabytes(sandbox.operator):.0f} MB")


def _newcomer(tenant, wrappers, name):
    begun = time.monotonic()
    tenant.create(wrapped(name, "serve"))
    return (
        wrappers.wait(name=name, where=lambda w: w["status"]["phase"] == "Running").seen_at - begun
    )


def fairness():
    with fresh_sandbox() as sandbox:
        crowded, other = tenant_with(sandbox, 0), tenant_with(sandbox, 200)
        wrappers, names = other.record("aw"), [f"w-{index}" for index in range(BATCH)]
        floods = {
            "created": lambda name: crowded.create(wrapped(name)),
            "deleted": lambda name: crowded.delete("aw", name),
        }
        for verb, action in floods.items():
            samples = []
            with ThreadPoolExecutor(1) as background:
                flood = background.submit(in_parallel, action, names)
                while not flood.done() or _catching_up(crowded, verb):
                    time.sleep(1)
                    samples.append(_newcomer(other, wrappers, f"{verb}-{len(samples)}"))
                flood.result()
            measure = f"A new wrapper in another queue while {len(names)} are {verb}"
            report(measure, f"running after at most {max(samples):.2f} s ({len(samples)} tries)")
            settle(sandbox.operator, sandbox.process("kueue"))


def overtaking():
    with fresh_sandbox() as sandbox:
        tenant, names = tenant_with(sandbox, 0), [f"w-{index}" for index in range(BATCH)]
        in_parallel(tenant.create, map(wrapped, names))
        settle(sandbox.operator, sandbox.process("kueue"))
        workloads, samples = tenant.record("workloads"), []
        with ThreadPoolExecutor(1) as background:
            flood = background.submit(in_parallel, partial(tenant.delete, "aw"), names)
            while len(workloads.matching("DELETED")) < len(names):
                time.sleep(1)
                begun = time.monotonic()
                tenant.create(wrapped(f"new-{len(samples)}"))
                samples.append(workloads.wait("ADDED", count=len(samples) + 1).seen_at - begun)
            flood.result()
        measure = f"A new wrapper while {len(names)} in its own queue are deleted"
        report(measure, f"its Workload after at most {max(samples):.2f} s ({len(samples)} tries)")


def _catching_up(crowded, verb):
    """Whether the LocalQueue's count of pending Workloads still lags the creations or deletions."""
    pending = crowded.get("localqueues", crowded.queue)["status"]["pendingWorkloads"]
    return pending != (BATCH if verb == "created" else 0)
