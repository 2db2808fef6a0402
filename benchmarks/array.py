"""One user submits a large array."""

import time

from benchmarks.measuring import fresh_sandbox, report, settle, tenant_with
from kueue_appwrapper.client import Client

ELEMENTS = 1000


def run():
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 5)
        client, begun = Client(tenant.name, kubeconfig=sandbox.kubeconfig), time.monotonic()
        options = {"image": "busybox", "queue": tenant.queue, "cpus": 1}
        client.submit(["sleep", "infinity"], array=f"1-{ELEMENTS}%5", **options)
        report(f"Submitting an array of {ELEMENTS}", f"{time.monotonic() - begun:.0f} s")
        settle(sandbox.operator)
        report("  Workloads, with a limit of 5", len(tenant.list("workloads")))
