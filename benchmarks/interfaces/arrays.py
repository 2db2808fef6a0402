"""Arrays, beside as many bare Jobs. No quota is free, so that only the commands are timed."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.interfaces.programs import SUBMIT, Shell, compare, seconds_for
from benchmarks.measuring import (
    PATIENCE,
    cpu_seconds,
    fresh_sandbox,
    plain,
    report,
    settle,
    tenant_with,
)
from tests.e2e.harness import wait_for

_SERVERS = ("operator", "kueue", "apiserver", "etcd")


def _submit(shell, indexes):
    return shell.ours(*SUBMIT, "--cpus=1", "--name=sweep", f"--array={indexes}", "--", "true")


def _bare_jobs(shell, size):
    return shell.create(plain(f"j-{index}") for index in range(size))


def _rest(sandbox):
    settle(*map(sandbox.process, _SERVERS[:2]))


def submit(sizes=(100, 1000)):
    def measured(name, action, *arguments):
        tenant, servers = tenant_with(sandbox, 0), [*map(sandbox.process, _SERVERS)]
        before = [*map(cpu_seconds, servers)]
        cost = action(Shell(sandbox, tenant.name), *arguments)
        used = zip(_SERVERS, map(cpu_seconds, servers), before, strict=True)
        figure = ", ".join(f"{server} {after - first:.1f} s" for server, after, first in used)
        _rest(sandbox)
        report(f"CPU during {name}", f"{figure}; then {len(tenant.list('workloads'))} Workloads")
        return cost

    with fresh_sandbox() as sandbox:
        for size in sizes:
            floor = measured(f"kubectl's creation of {size} bare Jobs", _bare_jobs, size)
            for indexes in (f"1-{size}", f"1-{size}%5"):
                name = f"`submit --array={indexes}`"
                compare(name, measured(name, _submit, indexes), floor)


def follow(sizes=(1000, 10_000)):
    """An array with a limit and a dependent, from its submission until it is cancelled."""
    for size in sizes:
        with fresh_sandbox() as sandbox:
            bare = tenant_with(sandbox, 0)
            shell = Shell(sandbox, bare.name)
            created = _bare_jobs(shell, size)
            _rest(sandbox)
            listed = shell.kubectl("get", "jobs")
            deleted = shell.kubectl("delete", "jobs", "--all", "--wait=false")
        with fresh_sandbox() as sandbox:
            _follow(sandbox, size, created, listed, deleted)


def _follow(sandbox, size, created, listed, deleted):
    tenant = tenant_with(sandbox, 0)
    shell = Shell(sandbox, tenant.name)
    compare(f"`submit` of an array of {size}, 5 at a time", _submit(shell, f"1-{size}%5"), created)
    _rest(sandbox)
    dependent = (*SUBMIT, "--name=report", "--after-any=sweep", "--", "true")
    compare("  `submit` of its dependent", shell.ours(*dependent), listed)
    with ThreadPoolExecutor(1) as background:
        waiting = background.submit(shell.ours, "wait", "sweep", code=1)
        _rest(sandbox)
        for line in ("list", "explain sweep", "explain report"):
            compare(f"  `{line}`", shell.ours(*line.split()), listed)
        compare("  `cancel`", shell.ours("cancel", "sweep"), deleted)

        def is_queued():
            return any("report" in each["metadata"]["name"] for each in tenant.list("workloads"))

        queued = seconds_for(wait_for, is_queued, timeout=PATIENCE)
        report("  and then until its dependent is queued", f"{queued:.1f} s")
        waited = waiting.result()
    report("  `wait`, through all that", f"CPU {waited.cpu:.2f} s, {waited.megabytes:.0f} MB")
