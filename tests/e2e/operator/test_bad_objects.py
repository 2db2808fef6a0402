"""An object or a config that cannot be used stops neither the operator nor its restart."""

import json
from functools import partial

import pytest

from kueue_appwrapper.api.keys import POD_GROUP_GATE
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from kueue_appwrapper.sandbox.options import KUEUE_MODES
from tests.builders import A, K, job, pod, resource, template, wrapper
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.harness.endpoints import scrape
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import ready

pytestmark = pytest.mark.xdist_group("bad-objects")

CONFIG = "appwrapper-operator-config"
CRD = ("customresourcedefinitions", "appwrappers.workload.codeflare.dev")
ENDLESS = "appwrapper: {faultTolerance: {gracePeriodCeiling: .inf}}"


@pytest.fixture(scope="module")
def either_mode(module_sandbox):
    """It has no webhooks of ours, so that whatever the API server takes gets stored."""
    return module_sandbox(webhooks=False, addons=("coscheduling",))


@pytest.fixture(scope="module", params=KUEUE_MODES)
def box(either_mode, request):
    if request.param != KUEUE_MODES[0]:
        either_mode.set_kueue_mode(request.param)
        either_mode.start_operator()
    return either_mode


@pytest.fixture
def t(box, new_tenant):
    made = new_tenant(box)
    yield made
    made.close()
    steps.gone(made, "aw")


def others_run_also_after_a_restart(box, t):
    for name in ("before", "after"):
        pid = box.operator.pid
        t.create(wrapper(name, job(name)))
        ready(t, name)
        assert "appwrapper_wrappers{" in scrape(box)
        assert box.operator.pid == pid
        if name == "before":
            box.start_operator()


def is_stopped_by_a_hold(box, t, name):
    assert Commands(box.kubeconfig, t.name)("suspend", name, "--timeout=90s").code == 0
    assert steps.pods(t, name) == []
    steps.workload_says(t, name, "QuotaReserved", "False")


def test_a_huge_number_in_an_annotation_harms_no_other(box, t):
    carried = '{"secondsRun": 99999999999999999999}'
    t.create(wrapper("bad", labels={K + "multikueue-origin": "x"}, carried=carried))

    others_run_also_after_a_restart(box, t)

    assert "secondsRun" not in wait_for(lambda: (s := t.get("aw", "bad")["status"])["phase"] and s)


def test_a_pod_with_a_huge_quantity_is_seen_and_harms_no_other(box, t):
    t.create(wrapper("bad", job("bad", template(cpu="1000e99")), queue=None))
    (huge,) = wait_for(lambda: steps.pods(t, "bad"))
    assert huge["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "1e102"

    others_run_also_after_a_restart(box, t)

    cli = Commands(box.kubeconfig, t.name)
    assert [each["name"] for each in cli("list", "-o", "json").json] == ["after", "bad", "before"]
    assert steps.name_of(huge) in cli("explain", "bad").out
    assert cli("queue").code == cli("usage").code == cli("suspend", "bad").code == 0
    assert steps.pods(t, "bad") == []


def test_a_queued_wrapper_with_a_huge_quantity_can_be_stopped(box, t):
    t.create(wrapper("bad", job("bad", template(cpu="1000e99"))))

    others_run_also_after_a_restart(box, t)

    cli = Commands(box.kubeconfig, t.name)
    assert "before" in cli("queue").out
    assert cli("cancel", "bad").code == 0
    wait_for(lambda: len(t.list("workloads")) == 2 and not steps.pods(t, "bad"))


def test_a_status_that_does_not_parse_is_shown_and_then_mended(box, t):
    cli = Commands(box.kubeconfig, t.name)
    for name in ("bad", "good"):
        t.create(wrapper(name, job(name)))
        ready(t, name)
    pods = steps.uids(steps.pods(t, "bad"))
    box.operator.stop()
    t.patch_status("aw", "bad", {"usage": {"resourceSeconds": {"cpu": "plenty"}}})

    bad, good = cli("list", "-o", "json").json
    assert (bad["code"], good["code"]) == ("Unreadable", "Running")
    assert "status.usage.resourceSeconds.cpu" in bad["cause"]
    assert "status.usage.resourceSeconds.cpu" in cli("usage").err
    box.start_operator()

    assert "resourceSeconds.cpu" in steps.event(t, "bad", "ReconcileError")["message"]
    cli.explained("bad", "Running")
    assert steps.uids(steps.pods(t, "bad")) == pods
    is_stopped_by_a_hold(box, t, "bad")


def test_a_spec_from_a_laxer_crd_is_named_and_can_be_held_or_finish(box, t):
    for name in ("bad", "ends", "grows"):
        t.create(wrapper(name, job(name, parallelism=1)))
        ready(t, name)
    steps_down = ("spec", "components/items", "podSetInfos/items", "schedulingGates/items")
    gate = "/properties/".join(("/spec/versions/0/schema/openAPIV3Schema", *steps_down))
    nameless = [{"schedulingGates": [{}]}]
    edit = [{"op": "add", "path": "/spec/components/0/podSetInfos", "value": nameless}]

    def is_stored():
        try:
            return [t.patch("aw", name, edit) for name in ("bad", "ends", "grows")]
        except ApiError:
            return False

    box.client.patch(*CRD, [{"op": "remove", "path": f"{gate}/required"}])
    try:
        wait_for(is_stored)
    finally:
        box.client.patch(*CRD, [{"op": "add", "path": f"{gate}/required", "value": ["name"]}])

    steps.warns(t, "bad", "schedulingGates.0.name cannot be read")
    steps.warns(t, "ends", "cannot be read")
    steps.warns(t, "grows", "cannot be read")
    t.patch("jobs", "grows", {"spec": {"parallelism": 3}})
    steps.end(t, steps.running_pods(t, "ends", 1)[0])
    assert steps.workload_says(t, "ends", "Finished")["reason"] == "Succeeded"
    assert f'appwrapper_unreadable_objects{{namespace="{t.name}"' in scrape(box)
    lines = map(json.loads, box.operator.log.read_text().splitlines())
    assert any(line.get("object") == f"{t.name}/bad" for line in lines)
    wait_for(lambda: t.get("aw", "grows")["status"]["attempts"][0]["reason"] == "ExceedsCharge")
    wait_for(lambda: not steps.pods(t, "grows"))
    others_run_also_after_a_restart(box, t)
    is_stopped_by_a_hold(box, t, "bad")


def test_a_pod_with_a_huge_quantity_holds_up_no_gang(box, t):
    gates, labels = [{"name": POD_GROUP_GATE}], {A + "podGroup": "coscheduling"}
    for name, cpu in (("bad", "1000e99"), ("good", "1")):
        t.create(pod(name, template(cpu=cpu, labels=labels, schedulingGates=gates)))

    gangs = box.start_operator("--controllers=pod-gangs", name="gangs")

    try:
        wait_for(lambda: not any(p["spec"].get("schedulingGates") for p in t.list("pods")))
    finally:
        assert gangs.stop() == 0
    assert len(t.list("podgroups.scheduling.x-k8s.io")) == 2


def test_an_unusable_config_leaves_the_last_good_one_across_a_restart(box, t):
    system = box.client.within(NAMESPACE)
    system.create(resource("v1", "ConfigMap", CONFIG, data={"config.yaml": ENDLESS}))
    wait_for(lambda: "appwrapper_config_invalid 1.0" in scrape(box))
    assert "gracePeriodCeiling" in steps.event(system, CONFIG, "ConfigInvalid")["message"]
    box.start_operator()
    assert "appwrapper_config_invalid 1.0" in scrape(box)

    good = {"config.yaml": "appwrapper: {schedulerName: from-the-good-config}"}
    system.patch("configmaps", CONFIG, {"data": good})
    wait_for(lambda: system.get("configmaps", f"{CONFIG}-last-good")["data"] == good)
    assert "appwrapper_config_invalid 0.0" in scrape(box)
    system.patch("configmaps", CONFIG, {"data": {"config.yaml": ENDLESS}})
    wait_for(lambda: "appwrapper_config_invalid 1.0" in scrape(box))
    for name in ("before", "after"):
        t.create(wrapper(name, job(name)))
        (made,) = wait_for(partial(steps.pods, t, name))
        assert made["spec"]["schedulerName"] == "from-the-good-config"
        if name == "before":
            box.start_operator()

    system.delete("configmaps", CONFIG)
    wait_for(lambda: "appwrapper_config_invalid 0.0" in scrape(box))
    wait_for(lambda: not system.find("configmaps", f"{CONFIG}-last-good"))


def test_a_garbled_kueue_config_leaves_the_mode_across_a_restart(box, t):
    kueue, name = box.client.within("kueue-system"), "kueue-manager-config"
    before = kueue.get("configmaps", name)["data"]
    copy = ("configmaps", "appwrapper-kueue-config-last-good", NAMESPACE)
    wait_for(lambda: box.client.get(*copy)["data"] == before)
    kueue.patch("configmaps", name, {"data": dict.fromkeys(before, "a: !!bool maybe")})
    try:
        assert "is not YAML" in steps.event(kueue, name, "ConfigInvalid")["message"]
        others_run_also_after_a_restart(box, t)
        assert "appwrapper_kueue_config_invalid 1.0" in scrape(box)
    finally:
        kueue.patch("configmaps", name, {"data": before})
    wait_for(lambda: "appwrapper_kueue_config_invalid 0.0" in scrape(box))
