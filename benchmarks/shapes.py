"""Large jobs of several shapes, sent as YAML. Each is timed bare and wrapped, at two sizes."""

import time
from collections import defaultdict
from functools import cache
from secrets import token_hex
from statistics import mean

from benchmarks.measuring import (
    PATIENCE,
    cpu_seconds,
    fresh_sandbox,
    in_parallel,
    megabytes,
    queued,
    report,
    settle,
    tenant_with,
)
from tests.builders import K, job, job_set, resource, stage, template, wrapper
from tests.e2e.harness import Tenant, wait_for
from tests.e2e.harness.recorder import Recorder
from tests.e2e.kinds.manifests import CPU, pytorch

# Earlier runs' pods stay, and this order gives each side the same number of them.
_WRAPPED_IN_TURN = (False, True, True, False)
_GROUP, _SCHEDULER = "scheduling.x-k8s.io", "scheduler-plugins-scheduler"


class _Running:
    """When each new pod was first seen to run, in any namespace."""

    def __init__(self, sandbox):
        self._new, self.since = set(), {}
        self._watch = Recorder(sandbox.client.within(None), "pods", keep=self._note)

    def _note(self, _version, type_, _name, pod, seen_at):
        uid = pod["metadata"]["uid"]
        if type_ == "ADDED":
            self._new.add(uid)
        if uid in self._new and pod["status"]["phase"] == "Running":
            self.since.setdefault(uid, seen_at)

    def wait(self, count):
        wait_for(lambda: len(self.since) >= count, f"{count} pods to run", timeout=PATIENCE)
        return max(self.since.values())

    def close(self):
        self._watch.close()


def _submitting(manifests):
    """Make a shape from a function that returns the bare manifests and the wrapped ones."""

    def prepare(sandbox, _running, size, wrap):
        tenant = tenant_with(sandbox, 200)
        return lambda: list(map(tenant.create, manifests(size)[wrap]))

    return prepare


def _either_way(*components):
    return list(map(queued, components)), [wrapper("wide", *components)]


@_submitting
def _job_set(size):
    return _either_way(job_set("wide", stage("w", template(cpu=CPU), replicas=8, size=size // 8)))


@_submitting
def _pytorch(size):
    return _either_way(pytorch(Master=(1, template(cpu=CPU)), Worker=(size - 1, template(cpu=CPU))))


@_submitting
def _components(size):
    return _either_way(*(job(f"part-{index}", template(cpu=CPU)) for index in range(size)))


@_submitting
def _gang(size):
    group = resource(f"{_GROUP}/v1alpha1", "PodGroup", "wide", spec={"minMember": size})
    member = template(cpu=CPU, labels={f"{_GROUP}/pod-group": "wide"}, schedulerName=_SCHEDULER)
    bare, ours = (job("wide", pods, parallelism=size) for pods in (member, template(cpu=CPU)))
    return [group, queued(bare)], [wrapper("wide", ours, podGroup="coscheduling")]


def _resize(sandbox, running, size, wrap):
    tenant = tenant_with(sandbox, 200)
    elastic = job("wide", template(cpu=CPU), parallelism=1, completions=size)
    elastic["metadata"]["annotations"] = {K + "elastic-job": "true"}
    tenant.create(_either_way(elastic)[wrap][0])
    running.wait(1)
    return lambda: tenant.patch("jobs", "wide", {"spec": {"parallelism": size}})


@cache
def _tenant(sandbox, _number):
    """The runs share them, since Kueue is slow to add each of thousands of flavors."""
    return Tenant(sandbox.client)


def _namespaces(sandbox, _running, size, wrap):
    tenants = [_tenant(sandbox, number) for number in range(size)]
    name = f"one-{token_hex(4)}"
    bare = job(name, template(cpu=CPU))
    manifest = wrapper(name, bare) if wrap else queued(bare)
    return lambda: in_parallel(lambda tenant: tenant.create(manifest), tenants)


def _once(sandbox, prepare, size, wrap):
    """Return the seconds until all pods run, and the operator's CPU time and growth in memory."""
    running, operator = _Running(sandbox), sandbox.operator
    begin = prepare(sandbox, running, size, wrap)
    settle(sandbox.process("apiserver"), window=1.0, share=0.2)
    cpu, memory, begun = cpu_seconds(operator), megabytes(operator), time.monotonic()
    begin()
    took = running.wait(size) - begun
    running.close()
    settle(operator, window=1.0)
    return took, cpu_seconds(operator) - cpu, megabytes(operator) - memory


def _scenario(title, prepare, sizes, *addons):
    def compare(sandbox, size):
        runs = defaultdict(list)
        for wrap in _WRAPPED_IN_TURN:
            runs[wrap].append(_once(sandbox, prepare, size, wrap))
        floor = mean(took for took, *_ in runs[False])
        took, cpu, memory = map(mean, zip(*runs[True], strict=True))
        operator = f"the operator {cpu:.1f} s of CPU and {memory:+.0f} MB"
        report(title.format(size), f"{took:.1f} s, {took / floor:.2f} x floor; {operator}")

    def run():
        with fresh_sandbox(addons=addons, nodes=12) as sandbox:
            for size in sizes:
                compare(sandbox, size)

    return run


SCENARIOS = {
    "jobset": _scenario("A JobSet of {} pods", _job_set, (48, 512), "jobset"),
    "pytorchjob": _scenario("A PyTorchJob of {} pods", _pytorch, (51, 512), "training-operator"),
    "components": _scenario("{} Jobs as components", _components, (20, 200)),
    "gang": _scenario("A gang of {} pods", _gang, (51, 512), "coscheduling"),
    "resize": _scenario("An elastic Job that grows to {} pods", _resize, (51, 512)),
    "namespaces": _scenario("One Job in each of {} namespaces", _namespaces, (50, 500)),
}
