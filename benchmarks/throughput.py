"""300 one-second Jobs through 50 slots, with and without an AppWrapper."""

import time
from collections import Counter
from typing import NamedTuple

from benchmarks.least import REPLAYS, replaying, suspended
from benchmarks.measuring import (
    PATIENCE,
    cpu_seconds,
    fresh_sandbox,
    in_parallel,
    megabytes,
    plain,
    report,
    settle,
    tenant_with,
    wrapped,
    writes_to,
)
from tests.e2e.harness import Tenant, condition, wait_for

JOBS, SLOTS = 300, 50
_QUIET_SECONDS = 10


class Drained(NamedTuple):
    tenant: Tenant
    seconds: float
    cpu: Counter
    """Milliseconds for each Job, by program."""


def run():
    with fresh_sandbox(audit=True) as sandbox:
        floor, ours = _drain(sandbox, plain), _drain(sandbox, wrapped)
        report(f"{JOBS} one-second Jobs through {SLOTS} slots, floor", f"{floor.seconds:.1f} s")
        report("  wrapped", _compared(ours, floor))
        report("  operator's memory", f"{megabytes(sandbox.operator):.0f} MB")
        _report_cpu(floor.cpu, ours.cpu)
        _report_writes(sandbox, ours.tenant)


def least():
    with fresh_sandbox(audit=True, operator=False, webhooks=False) as sandbox:
        floor = _drain(sandbox, plain)
        report(f"{JOBS} one-second Jobs through {SLOTS} slots, floor", f"{floor.seconds:.1f} s")
        for requests, reports in REPLAYS.items():
            with replaying(sandbox, reports):
                ours = _drain(sandbox, suspended)
            report(f"  {requests}", _compared(ours, floor))
            _report_cpu(floor.cpu, ours.cpu)


def _compared(ours, floor):
    return f"{ours.seconds:.1f} s, {ours.seconds / floor.seconds:.2f} x floor"


def _report_cpu(floor, ours):
    report("  CPU per Job, floor and wrapped", f"{floor.total():.0f} and {ours.total():.0f} ms")
    for program, used in ours.most_common():
        report(f"    {program}", f"{floor[program]:.0f} and {used:.0f} ms")


def _report_writes(sandbox, tenant):
    writes = writes_to(sandbox, tenant, "appwrappers", "workloads")
    report("  writes to AppWrappers and Workloads per wrapper", f"{len(writes) / JOBS:.1f}")
    for (user, resource), count in sorted(Counter(map(_author, writes)).items()):
        report(f"    {resource} by {user}", f"{count / JOBS:.1f}")
    time.sleep(_QUIET_SECONDS)
    idle = len(writes_to(sandbox, tenant, "appwrappers", "workloads")) - len(writes)
    report(f"  writes in the next {_QUIET_SECONDS} s", idle)


def _author(event):
    return event["user"]["username"].rpartition(":")[2], event["objectRef"]["resource"]


def _cpu_per_job(sandbox):
    seconds = {p.name: cpu_seconds(p) for p in sandbox.processes() if p.pid}
    seconds["this benchmark, with any replay"] = time.process_time()
    return Counter({name: used / JOBS * 1000 for name, used in seconds.items()})


def _drain(sandbox, make):
    tenant = tenant_with(sandbox, SLOTS)
    workloads, cpu, begun = tenant.record("workloads"), _cpu_per_job(sandbox), time.monotonic()
    in_parallel(tenant.create, [make(f"job-{index}") for index in range(JOBS)])
    finished, read = {}, 0

    def all_finished():
        nonlocal read
        for change in workloads.changes[read:]:
            read += 1
            if condition(change.object, "Finished"):
                finished.setdefault(change.name, change.seen_at)
        return len(finished) == JOBS

    wait_for(all_finished, "every Workload to finish", timeout=PATIENCE)
    workloads.close()
    settle(*(p for p in sandbox.processes() if p.pid and p.name in ("operator", "kueue")))
    return Drained(tenant, max(finished.values()) - begun, _cpu_per_job(sandbox) - cpu)
