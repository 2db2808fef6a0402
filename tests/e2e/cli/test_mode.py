"""`mode`, and what `doctor` says of the mode and of charges, on one private sandbox.

Each test leaves it in builtin mode.
"""

import os
import pty
import signal
import subprocess
import sys

import pytest
import yaml

from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import BUILTIN_FRAMEWORK, CONFIG_KEY, EXTERNAL_FRAMEWORK, Mode
from tests import builders as b
from tests.commands import run
from tests.e2e.harness import wait_for
from tests.e2e.kueue.releases import capabilities
from tests.e2e.wrappers import steps

pytestmark = pytest.mark.xdist_group("cli-mode")

SYSTEM, KUEUE = "appwrapper-system", "kueue-system"
CONFIG = "configmaps", "kueue-manager-config"
COMMENT = "# Ask the platform team before you edit this.\n"


@pytest.fixture(scope="module")
def box(module_sandbox):
    return module_sandbox(kueue_mode="builtin", operator_flags=("--leader-elect",))


@pytest.fixture
def t(box, new_tenant):
    made = new_tenant(box)
    yield made
    made.close()


def admin(box, *arguments):
    return run(*arguments, "--kubeconfig", box.kubeconfig)


def started(box, *arguments, **streams):
    line = [sys.executable, "-m", "kueue_appwrapper", *arguments, "--kubeconfig", box.kubeconfig]
    # A test run in the background ignores SIGINT, and the command would inherit that.
    interruptible = ["env", "--default-signal=INT", *line]
    return subprocess.Popen(interruptible, text=True, stderr=subprocess.PIPE, **streams)


def config_text(box):
    return box.client.get(*CONFIG, KUEUE)["data"][CONFIG_KEY]


def set_config(box, text):
    box.client.patch(*CONFIG, {"data": {CONFIG_KEY: text}}, KUEUE)


def state(box):
    return config_text(box), box.process("kueue").pid, box.operator.pid


def findings(box, namespace):
    results = admin(box, "doctor", "-o", "json").json["results"]
    return [(r["code"], r["message"]) for r in results if namespace in r["message"]]


def test_the_mode_is_named_with_what_it_lacks(box):
    assert admin(box, "mode") == (0, "builtin\n", "")
    assert admin(box, "mode", "builtin").out.endswith("in builtin mode already.\n")
    report = admin(box, "doctor", "-o", "json")
    lacks = list(way_in(Mode.BUILTIN).lacks)
    assert (report.code, report.json["mode"], report.json["lacks"]) == (0, "builtin", lacks)
    assert f"Mode: builtin\n  It lacks: {lacks[0]}; " in admin(box, "doctor").out


def test_nothing_changes_without_consent_or_rights(box):
    before = state(box)
    shown, unasked = admin(box, "mode", "external", "--dry-run"), admin(box, "mode", "external")
    assert (shown.code, unasked.code, "give --yes" in unasked.err) == (0, 1, True)
    assert {f"-  - {BUILTIN_FRAMEWORK}", f"+  - {EXTERNAL_FRAMEWORK}"} < set(shown.out.split("\n"))

    keyboard, screen = pty.openpty()
    with started(box, "mode", "external", stdin=screen) as asked:
        os.write(keyboard, b"n\n")
        assert "Switch to external mode?" in asked.stderr.read()
    for descriptor in (keyboard, screen):
        os.close(descriptor)
    assert asked.returncode == 1

    rbac = "rbac.authorization.k8s.io"
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["patch"]},
    ]
    box.client.create(b.resource(f"{rbac}/v1", "ClusterRole", "junior", rules=rules))
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "junior"}
    binding = b.resource(f"{rbac}/v1", "ClusterRoleBinding", "junior", roleRef=role)
    box.client.create(binding | {"subjects": [{"kind": "User", "name": "junior"}]})
    refusal = f"you may not patch deployments {KUEUE}/kueue-controller-manager"
    wait_for(lambda: refusal in admin(box, "mode", "external", "--yes", "--as", "junior").err)
    assert state(box) == before


def test_helms_config_is_left_alone_and_its_values_are_printed(box):
    def label(value):
        labels = {"app.kubernetes.io/managed-by": value}
        box.client.patch(*CONFIG, {"metadata": {"labels": labels}}, KUEUE)

    before = state(box)
    label("Helm")
    ran = admin(box, "mode", "external", "--yes")
    label(None)

    assert (ran.code, state(box)) == (1, before)
    config = yaml.safe_load(yaml.safe_load(ran.out)["managerConfig"]["controllerManagerConfigYaml"])
    assert config["integrations"]["externalFrameworks"] == [EXTERNAL_FRAMEWORK]


def test_a_job_runs_through_an_interrupted_switch_and_the_way_back(box, t):
    set_config(box, COMMENT + config_text(box))
    original = config_text(box)
    pin = {"config.yaml": "kueue:\n  mode: builtin # pinned\n"}
    ours = b.resource("v1", "ConfigMap", "appwrapper-operator-config", data=pin)
    box.client.within(SYSTEM).create(ours)
    t.create(b.wrapper("w", b.job(parallelism=2)))
    pods, operator = steps.uids(steps.running_pods(t, "w", 2)), box.operator.pid

    with started(box, "mode", "external", "--yes", stdout=subprocess.PIPE) as first:
        next(line for line in first.stderr if line.startswith(f"Restarting Deployment {KUEUE}"))
        first.send_signal(signal.SIGINT)
        assert "Running AppWrappers (1 now) keep their pods" in first.stdout.read()
        assert "run this command again" in first.stderr.read()
    halfway = admin(box, "mode")
    assert (halfway.code, halfway.out, box.operator.pid) == (1, "builtin\n", operator)
    assert admin(box, "mode", "external", "--yes").code == 0

    assert admin(box, "mode") == (0, "external\n", "")
    stored = box.client.get("configmaps", "appwrapper-operator-config", SYSTEM)
    assert stored["data"] == {"config.yaml": 'kueue:\n  mode: "external" # pinned\n'}
    switched = state(box)
    assert (admin(box, "mode", "external").code, state(box)) == (0, switched)
    t.create(b.wrapper("twins", b.job("a"), b.job("b")))
    steps.ready(t, "twins")
    assert [p["count"] for p in steps.workload(t, "twins")["spec"]["podSets"]] == [2]
    assert steps.uids(steps.running_pods(t, "w", 2)) == pods

    back = admin(box, "mode", "builtin", "--yes")
    assert (back.code, "(2 now) will be stopped and queued again" in back.out) == (0, True)
    assert admin(box, "mode") == (0, "builtin\n", "")
    assert sorted(config_text(box).splitlines()) == sorted(original.splitlines())
    steps.ready(t, "twins", attempt=2)
    assert [p["count"] for p in steps.workload(t, "twins")["spec"]["podSets"]] == [1, 1]
    for running in steps.running_pods(t, "w", 2):
        steps.end(t, running)
    steps.in_phase(t, "w", "Succeeded")
    box.client.delete("configmaps", "appwrapper-operator-config", SYSTEM)


def test_a_kueue_that_does_not_come_back_gets_its_config_back(box):
    good, operator = config_text(box), box.operator.pid
    spoilt = f"{good}misspelt: true\n"
    set_config(box, spoilt)

    ran = admin(box, "mode", "external", "--yes")

    assert (ran.code, config_text(box), box.operator.pid) == (1, spoilt, operator)
    assert "Kueue has not come back: pod kueue-controller-manager-" in ran.err
    assert "it is not ready with that either" in ran.err
    set_config(box, good)
    assert admin(box, "mode", "builtin", "--yes").code == 0
    assert (admin(box, "doctor").code, box.operator.pid) == (0, operator)


def test_doctor_names_claims_that_run_outside_quota(box, t):
    if capabilities(t).has(Feature.DRA, frozenset()):
        pytest.skip("this Kueue admits no claim that it does not charge for")
    devices = {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpus", "count": 4}}]}
    claims = [{"name": "gpu", "resourceClaimTemplateName": "four"}]
    spec = {"spec": {"devices": devices}}
    t.create(b.resource("resource.k8s.io/v1", "ResourceClaimTemplate", "four", spec=spec))
    t.create(b.wrapper("claims", b.job("claims", b.template(resourceClaims=claims))))

    wait_for(lambda: [code for code, _ in findings(box, t.name)] == ["DevicesNotCharged"])
    assert "claims 4 devices of gpus" in findings(box, t.name)[0][1]


def test_doctor_names_undercharged_jobs_but_not_for_a_copied_label(box, t, request):
    t.create(b.wrapper("w", b.job()))
    (running,) = steps.running_pods(t, "w", 1)
    t.create(b.pod("copy", b.template(labels={b.WRAPPER_LABEL: "w"})))
    wait_for(lambda: steps.phase(t.get("pods", "copy")) == "Running")
    assert findings(box, t.name) == []

    # A pod that is made after the admission gets defaults that Kueue has not seen.
    box.operator.stop()
    request.addfinalizer(box.operator.start)
    limits = [{"type": "Container", "defaultRequest": {"memory": "1Gi"}}]
    t.create(b.resource("v1", "LimitRange", "late", spec={"limits": limits}))
    probe = b.pod("probe")
    wait_for(lambda: "memory" in str(t.create(probe, dry_run=True)["spec"]["containers"]))
    t.delete("pods", steps.name_of(running))
    want = f"the pods of {t.name}/w take memory=1Gi, but Kueue charges memory=0"
    wait_for(lambda: findings(box, f"{t.name}/w") == [("Undercharged", want)])
