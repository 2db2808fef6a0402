"""The command line, Python and YAML, each beside the least that kubectl or a bare Job could do."""

import json
import subprocess
import sys
import time
from statistics import median

from benchmarks.measuring import PATIENCE, fresh_sandbox, plain, report, settle, tenant_with
from kueue_appwrapper.client import Client
from tests.builders import K, resource, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.harness.recorder import Change, Recorder
from tests.e2e.wrappers import steps

ROUNDS, CALLS, ELEMENTS, STEPS, PODS = 11, 100, 1000, 21, 512
_JOB = {"image": "busybox", "queue": "user-queue", "cpus": 1}


def seconds_for(action, *arguments, **options):
    begun = time.monotonic()
    action(*arguments, **options)
    return time.monotonic() - begun


def _program(sandbox, tenant, *words, stdin=None):
    """Run kubectl, or our command line."""
    ours = (sys.executable, "-m", "kueue_appwrapper")
    program, words = ((sandbox.kubectl,), words[1:]) if words[0] == "kubectl" else (ours, words)
    login = (f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={tenant.name}")
    line = [*program, words[0], *login, *words[1:]]
    subprocess.run(line, input=stdin, text=True, check=True, capture_output=True)


def one_job():
    with fresh_sandbox(run_commands=True) as sandbox:
        tenant = tenant_with(sandbox, 200)
        client = Client(tenant.name, kubeconfig=sandbox.kubeconfig)
        job = client.submit(["sh", "-c", "echo hello; sleep infinity"], name="w", **_JOB)
        steps.ready(tenant, "w")
        other = tenant_with(sandbox, 0)
        lines = {
            "kubectl get": (tenant, "kubectl", "get", "appwrappers"),
            "submit": (other, "submit", "--image=busybox", "--queue=user-queue", "--", "true"),
            "list": (tenant, "list"),
            "explain": (tenant, "explain", "w"),
            "logs": (tenant, "logs", "w"),
        }
        rounds = [
            [seconds_for(_program, sandbox, *line) for line in lines.values()]
            for _ in range(ROUNDS)
        ]
        medians = [median(samples) for samples in zip(*rounds, strict=True)]
        for name, took in zip(lines, medians, strict=True):
            report(f"`{name}` for one job", f"{took:.2f} s, {took - medians[0]:.2f} s more")
        calls = (lambda: tenant.get("aw", "w"), job.status)
        rounds = [
            [sum(seconds_for(call) for _ in range(CALLS)) for call in calls] for _ in range(ROUNDS)
        ]
        floor, ours = map(median, zip(*rounds, strict=True))
        report(f"{CALLS} calls of Job.status()", f"{ours:.2f} s, {ours / floor:.2f} x plain GETs")


def array():
    """No quota is free, so that only the submission is timed."""
    jobs = {"apiVersion": "v1", "kind": "List", "items": [plain(f"j-{n}") for n in range(ELEMENTS)]}
    ours = ("submit", "--image=busybox", "--queue=user-queue", "--cpus=1")
    lines = {
        f"kubectl creating {ELEMENTS} bare Jobs": ("kubectl", "create", "--filename=-"),
        f"An array of {ELEMENTS}": (*ours, f"--array=1-{ELEMENTS}", "--", "true"),
        "  with a limit of 5": (*ours, f"--array=1-{ELEMENTS}%5", "--", "true"),
    }
    with fresh_sandbox() as sandbox:
        for name, line in lines.items():
            tenant = tenant_with(sandbox, 0)
            took = seconds_for(_program, sandbox, tenant, *line, stdin=json.dumps(jobs))
            settle(sandbox.operator, sandbox.process("kueue"))
            report(name, f"{took:.1f} s, {len(tenant.list('workloads'))} Workloads")


def pipeline():
    with fresh_sandbox() as sandbox:
        tenant = tenant_with(sandbox, 200)
        pods, jobs, floor = tenant.record("pods"), tenant.record("jobs"), []
        for count in range(1, STEPS + 1):
            begun = time.monotonic()
            tenant.create(plain(f"bare-{count}", "serve"))
            floor.append(pods.wait("ADDED", count=count).seen_at - begun)
            time.sleep(0.5)
        client, last = Client(tenant.name, kubeconfig=sandbox.kubeconfig), None
        for step in range(STEPS + 1):
            command = ["sleep", "1" if step else "5"]
            last = client.submit(command, name=f"step-{step}", after=last, **_JOB)
        last.wait()
        gaps = [
            pods.wait("ADDED", count=STEPS + step + 2).seen_at
            - jobs.wait(name=f"step-{step}", where=lambda job: condition(job, "Complete")).seen_at
            for step in range(STEPS)
        ]
        figure = f"{median(gaps) * 1000:.0f} ms, {median(gaps) / median(floor):.2f} x floor"
        report("From a step's success to the next step's first pod", figure)


def _until_all_run(tenant, manifest):
    first_seen = {}

    def note(*event):
        change = Change(*event)
        if change.object["status"]["phase"] == "Running":
            first_seen.setdefault(change.name, change.seen_at)

    pods = Recorder(tenant, "pods", keep=note)
    begun = time.monotonic()
    tenant.create(manifest)
    wait_for(lambda: len(first_seen) >= PODS, timeout=PATIENCE)
    pods.close()
    return max(first_seen.values()) - begun


def jobset():
    each = {"parallelism": PODS // 8, "completions": PODS // 8, "template": template(cpu="100m")}
    spec = {"replicatedJobs": [{"name": "workers", "replicas": 8, "template": {"spec": each}}]}
    alone = resource("jobset.x-k8s.io/v1alpha2", "JobSet", "wide", spec=spec)
    bare = alone | {"metadata": {"name": "wide", "labels": {K + "queue-name": "user-queue"}}}
    floor, ours = [], []
    for samples, manifest in ((floor, bare), (ours, wrapper("wide", alone))) * 2:
        with fresh_sandbox(addons=("jobset",), nodes=8) as sandbox:
            samples.append(_until_all_run(tenant_with(sandbox, 200), manifest))
    figure = f"{median(ours):.1f} s, {median(ours) / median(floor):.2f} x floor"
    report(f"A JobSet of {PODS} pods, until all run", figure)
