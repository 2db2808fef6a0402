"""Many users submit AppWrappers at once, and none retries a refused request."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import fresh_sandbox, megabytes, report, tenant_with, wrapped
from tests.e2e.harness import ApiError

WRAPPERS, USERS = 600, 60


def run():
    with fresh_sandbox() as sandbox, ThreadPoolExecutor(USERS) as users:
        tenant = tenant_with(sandbox, 0)

        def submit(index):
            begun = time.monotonic()
            try:
                tenant.create(wrapped(f"w-{index}"))
            except ApiError:
                return None
            return time.monotonic() - begun

        accepted = list(filter(None, users.map(submit, range(WRAPPERS))))
        report(f"{USERS} users submit {WRAPPERS} wrappers: turned away", WRAPPERS - len(accepted))
        report("  the slowest answer", f"{max(accepted):.1f} s")
        report("  operator's memory", f"{megabytes(sandbox.operator):.0f} MB")
