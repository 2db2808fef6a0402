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

JOBS, SLOTS, ROUNDS = 300, 50, 5
_QUIET_SECONDS = 10


class Drained(NamedTuple):
    tenant: Tenant
    seconds: float
    cpu: Counter
    """Seconds, by program."""


def run():
    with fresh_sandbox(audit=True) as sandbox:
        tenant = _compare(sandbox, "wrapped", wrapped)
        report("  operator's memory", f"{megabytes(sandbox.operator):.0f} MB")
        _report_writes(sandbox, tenant)


def least():
    for what, requests in REPLAYS.items():
        with replaying(requests, audit=True) as sandbox:
            _compare(sandbox, what, suspended)


def _compare(sandbox, subject, make):
    """It takes turns with the floor, to meet the same machine. Returns the last tenant."""
    drains = {"floor": plain, subject: make}
    rounds = [{what: _drain(sandbox, m) for what, m in drains.items()} for _ in range(ROUNDS)]
    report(f"{JOBS} one-second Jobs through {SLOTS} slots, in {ROUNDS} rounds", "")
    for what in drains:
        runs = [each[what] for each in rounds]
        ratio = sum(run.seconds for run in runs) / sum(each["floor"].seconds for each in rounds)
        report(
            f"  {what}", f"{', '.join(f'{run.seconds:.1f}' for run in runs)} s, {ratio:.2f} x floor"
        )
        totals = ", ".join(f"{run.cpu.total():.1f}" for run in runs)
        report("    CPU time of all programs", f"{totals} s")
        for program, used in sum((run.cpu for run in runs), Counter()).most_common():
            report(f"    mean CPU time of {program}", f"{used / ROUNDS:.1f} s")
    return runs[-1].tenant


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


def _cpu_so_far(sandbox):
    seconds = {p.name: cpu_seconds(p) for p in sandbox.processes() if p.pid}
    seconds["this benchmark, with any replay"] = time.process_time()
    return Counter(seconds)


def _drain(sandbox, make):
    tenant = tenant_with(sandbox, SLOTS)
    workloads, cpu, begun = tenant.record("workloads"), _cpu_so_far(sandbox), time.monotonic()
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
    return Drained(tenant, max(finished.values()) - begun, _cpu_so_far(sandbox) - cpu)
