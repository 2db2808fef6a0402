"""The commands that read every namespace, beside `kubectl get` of the same objects.

Each namespace has a ClusterQueue in one cohort, an AppWrapper that runs, and one that waits.
"""

from benchmarks.interfaces.programs import Shell, compare
from benchmarks.measuring import fresh_sandbox, in_parallel, settle, wrapped
from tests.builders import resource
from tests.e2e.harness import Tenant

_KUEUE = "kueue.x-k8s.io/v1beta2"
_FLAVOR = {"name": "teams", "resources": [{"name": "cpu", "nominalQuota": 1}]}
_POLICY = {
    "cohortName": "teams",
    "namespaceSelector": {},
    "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [_FLAVOR]}],
}
_QUEUES = "appwrappers,workloads,localqueues,clusterqueues"
_COMMANDS = {
    "list --all-namespaces": "appwrappers",
    "usage --all-namespaces": "appwrappers",
    "queue": _QUEUES,
    "explain second": _QUEUES,
}


def run(sizes=(50, 500)):
    def add_team(name):
        team = sandbox.client.within(name)
        team.create(resource("v1", "Namespace", name))
        team.create(resource(_KUEUE, "ClusterQueue", name, spec=_POLICY))
        team.create(resource(_KUEUE, "LocalQueue", Tenant.queue, spec={"clusterQueue": name}))
        team.create(wrapped("first", "serve", timeLimit="2h"))

    def add_waiting(name):
        sandbox.client.within(name).create(wrapped("second", "serve", timeLimit="2h"))

    with fresh_sandbox(nodes=32) as sandbox:
        sandbox.client.create(resource(_KUEUE, "ResourceFlavor", _FLAVOR["name"], spec={}))
        shell = Shell(sandbox, "team-0")
        for before, size in zip((0, *sizes), sizes, strict=False):
            for action in (add_team, add_waiting):
                in_parallel(action, [f"team-{number}" for number in range(before, size)])
                settle(sandbox.operator, sandbox.process("kueue"), share=0.1)
            for line, kinds in _COMMANDS.items():
                floor = shell.kubectl("get", kinds, "--all-namespaces")
                compare(f"`{line}` with {size} namespaces", shell.ours(*line.split()), floor)
