"""From the last release to this checkout, with AppWrappers in every phase and more arriving."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import pytest
import yaml

from kueue_appwrapper.api.keys import WRAPPER_FINALIZER
from kueue_appwrapper.sandbox import appwrapper, deploy
from tests import builders as build
from tests.builders import job, template, wrapper
from tests.e2e.harness import ROOT, TERMINATION_SECONDS, Tenant, wait_for
from tests.e2e.harness.endpoints import scrape
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods
from tests.faults.checker import reclaimed
from tests.faults.witness import Witness, start_second_apiserver

RELEASE = "a40fef1"
PATIENT = {"admissionGracePeriodDuration": "30m", "warmupGracePeriodDuration": "30m"}
SLOW_TO_STOP = {TERMINATION_SECONDS: "1"}
NEVER_STOPS = template(annotations={TERMINATION_SECONDS: "never"})
SIDECAR = build.container() | {"name": "proxy", "restartPolicy": "Always"}
HOLDING = "example.com/holding"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with the release's source and manifests."""
    git = ["git", "-C", ROOT, "archive", RELEASE, "kueue_appwrapper", "config"]
    if (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip(f"needs a clone that has commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def install(sandbox, release):
    """Replace today's manifests with the release's, and start its operator as the leader."""
    overlays = [f"--with={name}" for name in appwrapper.OVERLAYS]
    command = [sys.executable, "-P", "-m", "kueue_appwrapper", "manifests", "--image=i", *overlays]
    text = output_of(*command, env=os.environ | {"PYTHONPATH": str(release)})
    objects = list(yaml.safe_load_all(text))
    deploy.point_webhooks_at(objects, sandbox.port("operator-webhook"))
    deploy.apply(sandbox, objects)
    environment = {"TMPDIR": sandbox.private, "PYTHONPATH": release}
    command = [*sandbox.operator.command, "--leader-elect"]
    sandbox.operator.define(command, environment, sandbox.port("operator-health")).start()


def upgrade(sandbox, mode, after_each_step):
    """As a rolling update does it: the manifests first, then both replicas, then only the new."""
    deploy.apply(sandbox, appwrapper.manifests(sandbox))
    sandbox.start_operator("--leader-elect", name="new")
    # In builtin mode a new Workload waits for a replica that has the webhook for Workloads.
    if mode == "external":
        after_each_step()
    sandbox.route_webhooks("new")
    after_each_step()
    sandbox.operator.stop()
    wait_for(lambda: "\nappwrapper_leader 1.0" in scrape(sandbox, "new"), "the new one to lead")
    after_each_step()


def fill_every_phase(tenant):
    """Return the phase that each AppWrapper is left in."""
    blocker = build.resource("v1", "ConfigMap", "late")
    tenant.create(blocker | {"metadata": {"name": "late", "finalizers": [HOLDING]}})
    tenant.delete("configmaps", "late")
    helper = build.component(build.deployment("helper"), completion="ignore")
    failing = {"failureGracePeriodDuration": "0s", "retryPausePeriodDuration": "1h"}
    wanted = {
        "Running": [
            wrapper("gang", job("gang", parallelism=2), podGroup="coscheduling", **PATIENT),
            wrapper("mixed", job("half"), build.indexed_pods("ranks", 2), helper, **PATIENT),
            # In builtin mode the release charged too little for this one.
            wrapper("proxied", job("proxied", template(initContainers=[SIDECAR])), **PATIENT),
            wrapper("dropped", job("dropped", template(annotations=SLOW_TO_STOP)), **PATIENT),
            wrapper("held", job("held", NEVER_STOPS), **PATIENT),
            wrapper("deleted", job("deleted", NEVER_STOPS), **PATIENT),
            wrapper("retried", job("retried", backoffLimit=0), **failing, **PATIENT),
        ],
        "Resuming": [wrapper("late", blocker, job("late"), **PATIENT)],
        "Suspended": [wrapper("large", job("large", template(gpus=1), parallelism=2), **PATIENT)],
        "Succeeded": [wrapper("done", job("done", template("sleep 0")), **PATIENT)],
        "Failed": [
            wrapper("bad", job("bad", template("exit 1"), backoffLimit=0), retryLimit=0, **failing)
        ],
    }
    tenant.set_quota(gpu=1)
    phases = {
        name_of(tenant.create(each)): phase for phase, some in wanted.items() for each in some
    }
    for name, phase in phases.items():
        in_phase(tenant, name, phase)
    for each in wanted["Running"]:
        ready(tenant, name_of(each))

    end(tenant, tenant.get("pods", "ranks-0"))
    end(tenant, running_pods(tenant, "retried", 1)[0], 1)
    steps.set_annotations(tenant, "held", hold="true")
    tenant.delete("aw", "deleted")
    phases |= {"retried": "Resetting", "held": "Suspending", "deleted": "Terminating"}
    for name, phase in phases.items():
        in_phase(tenant, name, phase)
    return phases


@contextmanager
def steady_load(tenant):
    """Keep one short job going at a time. Yields a function that waits for a whole further one."""
    finished, enough = [], threading.Event()

    def run():
        for name in (f"load-{number}" for number in count()):
            tenant.create(wrapper(name, job(name, template("sleep 0.2")), **PATIENT))
            finished.append(in_phase(tenant, name, "Succeeded"))
            if enough.is_set():
                return

    def one_more():
        before = len(finished)
        wait_for(lambda: len(finished) > before + 1 or (load.done() and load.result()), timeout=120)

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(run)
        try:
            yield one_more
        finally:
            enough.set()
        load.result()


@pytest.mark.parametrize("kueue_mode", ["external", "builtin"])
def test_no_pod_restarts_and_every_wrapper_ends_rightly(private_sandbox, release, kueue_mode):
    sandbox = private_sandbox(kueue_mode=kueue_mode, operator=False, addons=("coscheduling",))
    install(sandbox, release)
    tenant = Tenant(sandbox.client)
    # A changed CRD makes an API server with a watch cache forget its recent events.
    with closing(Witness(start_second_apiserver(sandbox), tenant.name)) as witness:
        phases = fill_every_phase(tenant)
        assert not is_protected(tenant, "gang")
        running = {
            "gang": running_pods(tenant, "gang", 2),
            "mixed": running_pods(tenant, "mixed", 3),
            "proxied": running_pods(tenant, "proxied", 1),
            "dropped": running_pods(tenant, "dropped", 1),
        }
        workloads = {name: steps.uids([steps.workload(tenant, name)]) for name in running}

        with steady_load(tenant) as await_a_whole_job:
            upgrade(sandbox, kueue_mode, await_a_whole_job)

        # The release kept the quota through this long pause, though `large` waits.
        steps.waits(tenant, "retried", "RetryPause", "")
        phases["retried"] = "Suspended"
        for name, phase in phases.items():
            assert steps.phase(tenant.get("aw", name)) == phase
        for name, pods in running.items():
            wait_for(lambda name=name: kueue_mode == "external" or is_protected(tenant, name))
            assert steps.uids(running_pods(tenant, name, len(pods))) == steps.uids(pods)
            assert steps.uids([steps.workload(tenant, name)]) == workloads[name]
        wait_for(lambda: reclaimed(steps.workload(tenant, "mixed")))

        tenant.delete("aw", "dropped", propagation="Foreground")
        let_all_go_on(tenant)
        for name, pods in {
            "gang": 2,
            "mixed": 3,
            "proxied": 1,
            "late": 1,
            "large": 2,
            "retried": 1,
            "held": 1,
        }.items():
            for pod in running_pods(tenant, name, pods):
                if not name_of(pod).startswith("helper"):
                    end(tenant, pod)
            status = in_phase(tenant, name, "Succeeded")["status"]
            assert len(status["attempts"]) == 1 + (name in ("retried", "held"))
            assert status.get("resettingCount", 0) == (name == "retried")
        assert steps.phase(tenant.get("aw", "bad")) == "Failed"
        wait_for(
            lambda: not tenant.get("clusterqueues", tenant.name)["status"]["reservingWorkloads"]
        )
        tenant.request("DELETE", tenant.path("appwrappers"), {"propagationPolicy": "Background"})
        wait_for(lambda: not witness.remaining(), "everything to be removed")
        checker = witness.replay(builtin=kueue_mode == "builtin")
    checker.check_at_rest()
    assert not checker.violations


def is_protected(tenant, name):
    """Whether its Workload has our own finalizer, which the release did not add."""
    return WRAPPER_FINALIZER in steps.workload(tenant, name)["metadata"]["finalizers"]


def let_all_go_on(tenant):
    tenant.set_quota(gpu=2)
    tenant.patch("configmaps", "late", {"metadata": {"finalizers": None}})
    steps.set_annotations(tenant, "retried", retryPausePeriodDuration="0s")
    for name in ("held", "deleted"):
        [stuck] = steps.pods(tenant, name)
        tenant.request("DELETE", tenant.path("pods", name_of(stuck)), {"gracePeriodSeconds": 0})
    wait_for(lambda: not tenant.find("aw", "deleted"))
    steps.waits(tenant, "held", "Held", "")
    steps.set_annotations(tenant, "held", hold="false")
