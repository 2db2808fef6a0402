"""What one tenant can cost the others: the operator's memory, and its workers."""

import socket
import statistics
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import (
    PATIENCE,
    fresh_sandbox,
    in_parallel,
    report,
    settle,
    tenant_with,
    wrapped,
)
from tests.builders import (
    component,
    container,
    job,
    pod_set,
    pod_template,
    resource,
    template,
    wrapper,
)
from tests.e2e.harness import wait_for

LARGEST, HELD_UP, SAMPLES = 100, 48, 9


def _long_text(name):
    return wrapper(name, job(name), resource("v1", "ConfigMap", name, data={"a": "x" * 1_040_000}))


def _many_values(name):
    chain = {}
    for _ in range(49):
        chain = {"abcde": chain}
    return wrapper(name, job(name), resource("example.com/v1", "Data", name, spec=[chain] * 1990))


def _long_conditions(name):
    condition = "jsonpath={" + f".{'a' * 58}[*]" * 32 + "}"
    conditions = {"successCondition": condition, "failureCondition": condition}
    parts = (
        component(resource("v1", "ConfigMap", f"{name}-{n}"), **conditions) for n in range(235)
    )
    return wrapper(name, job(name), *parts)


def _variables(count):
    return template(containers=[container(env=[{"name": f"V{n}"} for n in range(count)])])


def _many_references(name):
    jobs = (resource("batch/v1", "Job", f"{name}-{n}", spec={}) for n in range(100))
    return wrapper(name, *(component(each, pod_set(podTemplateRef="shape")) for each in jobs))


def _many_variables(name):
    return wrapper(name, job(name, _variables(49_000)))


# Each shape, and the quota that it gets. With none, the AppWrappers wait.
_SHAPES = {
    "one long text, running": (_long_text, LARGEST),
    "100,000 values": (_many_values, 0),
    "470 long conditions": (_long_conditions, 0),
    "16 MiB of references": (_many_references, 0),
    "49,000 variables in a pod": (_many_variables, 0),
}


def memory():
    for shape, (make, quota) in _SHAPES.items():
        with fresh_sandbox() as sandbox:
            tenant = tenant_with(sandbox, quota)
            tenant.create(pod_template("shape", _variables(500)))
            in_parallel(tenant.create, [make(f"w{n}") for n in range(LARGEST)])
            settle(sandbox.operator, window=5)
            first = _peak_megabytes(sandbox.operator)
            sandbox.start_operator()
            settle(sandbox.operator, window=5)
            figures = f"{first:.0f} MB, and {_peak_megabytes(sandbox.operator):.0f} MB on a restart"
            report(f"Peak memory with {LARGEST} wrappers of {shape}", figures)


def _peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def hang():
    # The port takes connections, and nothing ever answers on them.
    with fresh_sandbox() as sandbox, closing(socket.create_server(("127.0.0.1", 0))) as silent:
        victim, other = tenant_with(sandbox, 0), tenant_with(sandbox, 16)
        in_parallel(victim.create, [wrapped(f"w{n}") for n in range(HELD_UP)])
        usual = _time_to_succeed(other, "before")
        sandbox.client.create(_webhook_for_jobs(victim.name, silent.getsockname()[1]))
        settle(sandbox.process("apiserver"), share=0.1)
        victim.set_quota(cpu=HELD_UP)
        wait_for(lambda: all(w["status"].get("admission") for w in victim.list("workloads")))
        meanwhile = _time_to_succeed(other, "during")
        report("A one-second job, from submission to success", _summary(usual))
        report(f"  while a webhook hangs for {HELD_UP} in another namespace", _summary(meanwhile))


def _time_to_succeed(tenant, prefix):
    wrappers, times = tenant.record("aw"), []
    for name in (f"{prefix}-{number}" for number in range(SAMPLES)):
        begun = time.monotonic()
        tenant.create(wrapped(name))
        ended = wrappers.wait(
            name=name, where=lambda w: w["status"]["phase"] == "Succeeded", timeout=PATIENCE
        )
        times.append(ended.seen_at - begun)
    return times


def _summary(times):
    return f"{statistics.median(times):.1f} s, and {max(times):.1f} s at worst"


def _webhook_for_jobs(namespace, port):
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
    webhook = {
        "name": "hangs.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"https://127.0.0.1:{port}"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"operations": ["CREATE"]}],
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    return resource(*kind, "hangs", webhooks=[webhook])
