"""One AppWrapper with many indexed pods, from submission to success."""

import time

from benchmarks.measuring import (
    PATIENCE,
    cpu_seconds,
    fresh_sandbox,
    megabytes,
    report,
    settle,
    tenant_with,
    writes_to,
)
from tests.builders import indexed_pods, template, wrapper

SIZES = (250, 500, 1000)


def run():
    with fresh_sandbox(audit=True, nodes=5) as sandbox:
        for size in SIZES:
            tenant = tenant_with(sandbox, 200)
            wrappers, cpu, begun = (
                tenant.record("aw"),
                cpu_seconds(sandbox.operator),
                time.monotonic(),
            )
            tenant.create(
                wrapper("wide", indexed_pods("g", size, template("sleep 20", cpu="100m")))
            )
            ended = wrappers.wait(
                where=lambda w: w["status"]["phase"] == "Succeeded", timeout=PATIENCE
            )
            settle(sandbox.operator)
            each = (cpu_seconds(sandbox.operator) - cpu) / size * 1000
            writes = len(writes_to(sandbox, tenant, "appwrappers"))
            took = ended.seen_at - begun
            figures = f"{each:.1f} ms of CPU per pod, {writes} writes to it in {took:.0f} s"
            report(
                f"One wrapper of {size} pods", f"{figures}, {megabytes(sandbox.operator):.0f} MB"
            )
