"""The commands and `Job.status()`, for a single AppWrapper."""

from statistics import median

from benchmarks.interfaces.programs import JOB, SUBMIT, Shell, seconds_for
from benchmarks.measuring import fresh_sandbox, report, tenant_with
from kueue_appwrapper.client import Client
from tests.e2e.wrappers import steps

ROUNDS, CALLS = 11, 100


def run():
    with fresh_sandbox(run_commands=True) as sandbox:
        tenant = tenant_with(sandbox, 200)
        client = Client(tenant.name, kubeconfig=sandbox.kubeconfig)
        job = client.submit(["sh", "-c", "echo hello; sleep infinity"], name="w", **JOB)
        steps.ready(tenant, "w")
        shell, other = Shell(sandbox, tenant.name), Shell(sandbox, tenant_with(sandbox, 0).name)
        lines = {
            "kubectl get": (shell.kubectl, "get", "appwrappers"),
            "submit": (other.ours, *SUBMIT, "--", "true"),
            "list": (shell.ours, "list"),
            "explain": (shell.ours, "explain", "w"),
            "logs": (shell.ours, "logs", "w"),
        }
        rounds = [[program(*words) for program, *words in lines.values()] for _ in range(ROUNDS)]
        floor = median(costs[0].seconds for costs in rounds)
        for name, costs in zip(lines, zip(*rounds, strict=True), strict=True):
            took, cpu, megabytes = map(median, zip(*(cost[:3] for cost in costs), strict=True))
            figure = f"{took:.2f} s, {took - floor:.2f} s more, CPU {cpu:.2f} s, {megabytes:.0f} MB"
            report(f"`{name}` for one job", figure)
        calls = (lambda: tenant.get("aw", "w"), job.status)
        rounds = [
            [sum(seconds_for(call) for _ in range(CALLS)) for call in calls] for _ in range(ROUNDS)
        ]
        floor, ours = map(median, zip(*rounds, strict=True))
        report(f"{CALLS} calls of Job.status()", f"{ours:.2f} s, {ours / floor:.2f} x plain GETs")
