"""Runs kubectl or our command line, and reports its time and memory beside a floor's."""

import json
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from benchmarks.measuring import report
from tests.e2e.harness import Tenant

SUBMIT = ("submit", "--image=busybox", f"--queue={Tenant.queue}")
JOB = {"image": "busybox", "queue": Tenant.queue, "cpus": 1}
# A program's peak memory starts at its parent's, so the parent must be small.
_METER = """
import os, sys, time
begun = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.monotonic() - begun, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000
print("\\n", *figures, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: str


def seconds_for(action, *arguments, **options):
    begun = time.monotonic()
    action(*arguments, **options)
    return time.monotonic() - begun


def cost_of(*line, stdin=None, code=0):
    metered = [sys.executable, "-S", "-c", _METER, *map(str, line)]
    with tempfile.TemporaryFile("w+") as output:
        ran = subprocess.run(metered, input=stdin, text=True, stdout=output, stderr=subprocess.PIPE)
        *figures, exit_code = map(float, ran.stderr.splitlines()[-1].split())
        assert exit_code == code, ran.stderr
        output.seek(0)
        return Cost(*figures, output.read())


class Shell:
    """Runs programs as the admin, in one namespace."""

    def __init__(self, sandbox, namespace):
        self._kubectl = sandbox.kubectl
        self._login = (f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={namespace}")

    def ours(self, command, *words, code=0):
        program = (sys.executable, "-m", "kueue_appwrapper")
        return cost_of(*program, command, *self._login, *words, code=code)

    def kubectl(self, *words, stdin=None):
        return cost_of(self._kubectl, *self._login, *words, stdin=stdin)

    def create(self, manifests):
        listed = {"apiVersion": "v1", "kind": "List", "items": list(manifests)}
        return self.kubectl("create", "--filename=-", stdin=json.dumps(listed))


def compare(measure, ours, floor):
    def told(cost):
        return f"{cost.seconds:.2f} s, CPU {cost.cpu:.2f} s, {cost.megabytes:.0f} MB"

    report(measure, f"{told(ours)}: {ours.seconds / floor.seconds:.2f} x floor ({told(floor)})")
