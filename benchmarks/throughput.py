"""300 one-second Jobs through 50 slots, with and without a wrapper."""

import time
from collections import Counter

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
from tests.e2e.harness import condition, wait_for

JOBS, SLOTS = 300, 50
_QUIET_SECONDS = 10


def run():
    with fresh_sandbox(audit=True) as sandbox:
        operator = sandbox.operator
        _, floor = _drain(sandbox, plain)
        cpu = cpu_seconds(operator)
        tenant, ours = _drain(sandbox, wrapped)
        report(f"{JOBS} one-second Jobs through {SLOTS} slots, floor", f"{floor:.1f} s")
        report("  wrapped", f"{ours:.1f} s, {ours / floor:.2f} x floor")
        report(
            "  operator's CPU per wrapper", f"{(cpu_seconds(operator) - cpu) / JOBS * 1000:.1f} ms"
        )
        report("  operator's memory", f"{megabytes(operator):.0f} MB")
        writes = writes_to(sandbox, tenant, "appwrappers", "workloads")
        report("  writes to AppWrappers and Workloads per wrapper", f"{len(writes) / JOBS:.1f}")
        for (user, resource), count in sorted(Counter(map(_author, writes)).items()):
            report(f"    {resource} by {user}", f"{count / JOBS:.1f}")
        time.sleep(_QUIET_SECONDS)
        idle = len(writes_to(sandbox, tenant, "appwrappers", "workloads")) - len(writes)
        report(f"  writes in the next {_QUIET_SECONDS} s", idle)


def _author(event):
    return event["user"]["username"].rpartition(":")[2], event["objectRef"]["resource"]


def _drain(sandbox, make):
    tenant = tenant_with(sandbox, SLOTS)
    workloads, begun = tenant.record("workloads"), time.monotonic()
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
    settle(sandbox.operator, sandbox.process("kueue"))
    return tenant, max(finished.values()) - begun
