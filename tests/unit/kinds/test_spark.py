"""A SparkApplication is charged for what Spark will request."""

from dataclasses import replace

import pytest
import yaml

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.k8s.manifest import Live, clone
from kueue_appwrapper.k8s.quantities import format_resources
from kueue_appwrapper.kinds import Stops
from kueue_appwrapper.kinds.spark import SparkApplication
from kueue_appwrapper.workload.coverage import depends_on_coverage
from tests.builders import component, pod_set, wrapper
from tests.commands import run
from tests.spark import SIZES, spark
from tests.unit import situations as s

KIND = SparkApplication()
DYNAMIC = {"enabled": True, "initialExecutors": 1}


def charges(*components):
    plan = s.reviewed(wrapper("w", *components)).plan
    assert not errors_in(plan.findings)
    assert not depends_on_coverage(plan)
    return [(p.allocation.wanted, format_resources(p.requests)) for p in plan.pod_sets()]


@pytest.mark.parametrize(("manifest", "expected"), SIZES.values(), ids=SIZES)
def test_the_sizes_are_sparks_also_once_they_are_written_out(manifest, expected):
    completed = KIND.completed(manifest)

    assert charges(manifest) == charges(completed) == expected
    assert KIND.completed(completed) == completed


EXECUTORS = {
    "none": (spark(executor={"instances": 0}), 0),
    "the most of a dynamic allocation": (spark(dynamicAllocation=DYNAMIC | {"maxExecutors": 9}), 9),
    "the same in sparkConf": (
        spark(conf={"dynamicAllocation.enabled": "true", "dynamicAllocation.maxExecutors": "9"}),
        9,
    ),
    "as declared, if it has no bound": (
        component(
            spark(dynamicAllocation=DYNAMIC),
            pod_set("template.spec.driver.template"),
            pod_set("template.spec.executor.template", 4),
        ),
        4,
    ),
}


@pytest.mark.parametrize(("given", "count"), EXECUTORS.values(), ids=EXECUTORS)
def test_how_many_executors_are_charged(given, count):
    assert charges(given)[1][0] == count


REFUSED = {
    "set maxExecutors": spark(dynamicAllocation=DYNAMIC),
    "a size such as 512m": spark({"memory": "512Mi"}),
    "a count": spark(conf={"executor.instances": "many"}),
    "a factor": spark(memoryOverheadFactor="-1"),
    "not a quantity": spark({"coreRequest": "much"}),
    "a list of maps": spark({"tolerations": "all"}),
    "mode cluster": spark(mode="client"),
}


@pytest.mark.parametrize(("words", "manifest"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_counted_is_refused(words, manifest):
    (refusal,) = errors_in(s.reviewed(wrapper("w", manifest)).findings)

    assert words in refusal.message


def test_placement_is_in_the_template_where_nothing_overwrites_ours():
    placed = {"affinity": {"podAffinity": {}}, "tolerations": [{"operator": "Exists"}]}
    manifest = spark(
        placed, conf={"kubernetes.driver.node.selector.b": "2"}, nodeSelector={"a": "1"}
    )

    driver = KIND.completed(manifest)["spec"]["driver"]

    assert list(driver) == ["template"]
    del driver["template"]["spec"]["containers"]
    assert driver["template"]["spec"] == placed | {"nodeSelector": {"a": "1", "b": "2"}}


EXPECTED = {
    "the driver, from the start": ("", [], 1),
    "no executor until the driver asks for one": ("RUNNING", [s.running()], 1),
    "one executor if all are pending": ("RUNNING", [s.running(), s.pending(), s.pending()], 2),
    "no more once one runs": ("RUNNING", [s.running(), s.running(), s.pending()], 2),
    "none before its own retry": ("SUBMISSION_FAILED", [], 0),
}


@pytest.mark.parametrize(("state", "pods", "expected"), EXPECTED.values(), ids=EXPECTED)
def test_the_pods_that_must_run(state, pods, expected):
    live = spark() | {"status": {"applicationState": {"state": state}}}

    assert (KIND.expected(live, pods), KIND.verdict(live)) == (expected, None)


@pytest.mark.parametrize(("role", "voids"), [("driver", True), ("executor", False)])
def test_only_a_drained_driver_voids_a_success(role, voids):
    drained = s.succeeded(labels={"spark-role": role}, **s.DRAINED)

    assert bool(KIND.miscounted(spark(), Stops([drained], [drained], s.NOW))) is voids


def test_an_edit_that_asks_for_more_memory_ends_the_attempt():
    observed = s.after(s.started(wrapper("w", spark()), s.running()), 0)
    (deployed,) = observed.deployed
    edited = clone(deployed.live.manifest)
    edited["spec"]["executor"]["memory"] = "64g"

    observed = replace(observed, deployed=[replace(deployed, live=Live.of(edited))])

    assert s.outcome(s.after(observed, 2)) == ("Resetting", "ExceedsCharge", 1)


def test_a_flag_that_spark_would_undo_is_refused():
    text = yaml.safe_dump(KIND.completed(spark()))

    ran = run("submit", "-f", "-", "--queue", "q", "--cpus", "2", "--dry-run", stdin=text)

    assert (ran.code, "no pod template of its own" in ran.err) == (2, True)


SLOW = {
    "a slow spark-submit has the warm-up period": ("", "Never", 200, s.HEALTHY),
    "so has the next run of one that always restarts": ("PENDING_RERUN", "Always", 200, s.HEALTHY),
    "but no longer": ("", "Never", 302, ("Resetting", "InsufficientPodsReady", 1)),
    "a driver that is gone does not": (
        "SUBMITTED",
        "Never",
        62,
        ("Resetting", "InsufficientPodsReady", 1),
    ),
}


@pytest.mark.parametrize(("state", "restart", "seconds", "want"), SLOW.values(), ids=SLOW)
def test_the_wait_for_its_driver(state, restart, seconds, want):
    manifest = spark()
    manifest["spec"]["restartPolicy"] = {"type": restart}
    observed = s.started(wrapper("w", manifest), status={"applicationState": {"state": state}})

    assert s.outcome(s.after(observed, seconds)) == want
