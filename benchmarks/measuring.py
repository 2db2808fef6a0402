"""What the scenarios share: a fresh sandbox, parallel submission, and CPU and memory readings."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from kueue_appwrapper.sandbox.options import Options
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import Tenant
from tests.e2e.harness.sandbox import Sandbox

PATIENCE = 3600
KUEUE_MODE = os.environ.get("KUEUE_MODE", "external")
_SUBMITTERS = 4


@contextmanager
def fresh_sandbox(**options):
    folder = Path(tempfile.mkdtemp(prefix="appwrapper-bench-"))
    sandbox = Sandbox.up(folder, Options(**{"kueue_mode": KUEUE_MODE} | options))
    try:
        # An API server works on its new CRDs for some seconds after it is ready.
        settle(sandbox.process("apiserver"), share=0.1)
        yield sandbox
    finally:
        sandbox.down()
        shutil.rmtree(folder)


def tenant_with(sandbox, cpu):
    tenant = Tenant(sandbox.client)
    tenant.set_quota(cpu=cpu)
    return tenant


def queued(manifest):
    labels = {"labels": {K + "queue-name": Tenant.queue}}
    return manifest | {"metadata": manifest["metadata"] | labels}


def plain(name, command="sleep 1"):
    """A Job that Kueue queues directly. This is the baseline, which reports call the floor."""
    return queued(job(name, template(command)))


def wrapped(name, command="sleep 1", **options):
    return wrapper(name, job(name, template(command)), **options)


def in_parallel(action, items):
    with ThreadPoolExecutor(_SUBMITTERS) as pool:
        list(pool.map(action, items))


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process):
    """Resident memory."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def settle(*processes, window=2.0, share=0.05):
    """Wait until each process has used less than `share` of a core for a whole window."""
    for _ in range(int(PATIENCE / window)):
        before = [cpu_seconds(process) for process in processes]
        time.sleep(window)
        if all(cpu_seconds(p) - b < share * window for p, b in zip(processes, before, strict=True)):
            return
    raise TimeoutError("the cluster did not come to rest")


def writes_to(sandbox, tenant, *resources):
    """The audit events of all successful writes to these resources in the tenant's namespace."""
    return [
        event
        for event in sandbox.writes()
        if (target := event.get("objectRef", {})).get("namespace") == tenant.name
        and target["resource"] in resources
        and event["responseStatus"]["code"] < 300
    ]


def report(measure, figure):
    print(f"{measure:<62} {figure}", flush=True)
