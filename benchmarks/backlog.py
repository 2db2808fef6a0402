"""What waiting AppWrappers cost the operator, and whether they delay those of other queues."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks.copies import multiply, original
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
from kueue_appwrapper.kube.resources import APPWRAPPERS, WORKLOADS
from tests.builders import job, template, wrapper
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps

SIZES, BATCH, _LISTED = (5000, 50_000), 1000, 10_000
_IDLE_SECONDS = 45


def run():
    """A fifth of the stored AppWrappers wait. The last 1,000 of those are really submitted."""
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 1)
        tenant.create(wrapper("bygone", job("ended", template("sleep 0"))))
        steps.in_phase(tenant, "bygone", "Succeeded")
        patient, bygone = _one_that_waits(sandbox, tenant), original(tenant, "bygone")
        ended = waiting = 0
        for size in SIZES:
            sandbox.operator.kill()
            multiply(sandbox, bygone, range(ended, ended := size * 4 // 5))
            multiply(sandbox, patient, range(waiting, (waiting := size // 5) - BATCH))
            _rest(sandbox)
            report(f"{size} stored, of which {waiting} wait", "")
            _start(sandbox)
            _rest(sandbox)
            cpu = cpu_seconds(sandbox.operator)
            in_parallel(tenant.create, [wrapped(f"w-{size}-{index}") for index in range(BATCH)])
            _rest(sandbox)
            each = (cpu_seconds(sandbox.operator) - cpu) / BATCH * 1000
            report("  CPU for each new one", f"{each:.1f} ms")
            report("  memory", f"{megabytes(sandbox.operator):.0f} MB")
        _idle(sandbox)


def commands():
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 0)
        patient = _one_that_waits(sandbox, tenant)
        # Kueue has no part in these commands, and would take minutes to look at each Workload.
        sandbox.process("kueue").kill()
        sandbox.operator.kill()
        multiply(sandbox, patient, range(_LISTED - 1))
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
        for resource in (APPWRAPPERS, WORKLOADS):
            seconds = [_download(sandbox, f"{resource.url()}?resourceVersion=0") for _ in range(5)]
            report(f"  only to download the {resource.kind}s", f"{median(seconds):.1f} s")


def _download(sandbox, url):
    begun = time.monotonic()
    output_of(sandbox.kubectl, f"--kubeconfig={sandbox.kubeconfig}", "get", "--raw", url)
    return time.monotonic() - begun


def _one_that_waits(sandbox, tenant):
    tenant.set_quota(cpu=0)
    tenant.create(wrapper("patient", job("waiting")))
    steps.waits(tenant, "patient")
    _rest(sandbox)
    return original(tenant, "patient")


def _rest(sandbox):
    programs = map(sandbox.process, ("operator", "kueue", "apiserver"))
    settle(*(program for program in programs if program.pid), share=0.1)


def _idle(sandbox):
    before = cpu_seconds(sandbox.operator)
    time.sleep(_IDLE_SECONDS)
    share = (cpu_seconds(sandbox.operator) - before) / _IDLE_SECONDS
    report("  idle", f"{share:.2%} of a core")


def _start(sandbox):
    other = tenant_with(sandbox, 1)
    wrappers = other.record("aw")
    servers = [*map(sandbox.process, ("apiserver", "etcd"))]
    begun, cpu = time.monotonic(), sum(map(cpu_seconds, servers))
    sandbox.operator.start()
    report("  from the operator's start until it is ready", f"{time.monotonic() - begun:.1f} s")
    report("    the operator's CPU", f"{cpu_seconds(sandbox.operator):.1f} s")
    report("    that of the API server and etcd", f"{sum(map(cpu_seconds, servers)) - cpu:.1f} s")
    report(
        "  and then a new wrapper is running after", f"{_newcomer(other, wrappers, 'new'):.2f} s"
    )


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
