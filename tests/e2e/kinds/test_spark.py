"""A SparkApplication under the real Spark operator and `spark-submit`. It needs `--with=spark`."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from kueue_appwrapper.k8s.quantities import format_resources, parse_resources, pod_requests, total
from kueue_appwrapper.sandbox.addons import spark_environment
from tests.builders import K, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import AT_ONCE, end, in_phase, workload
from tests.spark import SIZES, spark

PATIENT = {"admissionGracePeriodDuration": "5m"}
ON_LOOPBACK = {
    "driver.bindAddress": "127.0.0.1",
    "driver.host": "127.0.0.1",
    "driver.port": 0,
    "driver.blockManager.port": 0,
    "ui.enabled": "false",
    "kubernetes.submitInDriver": "false",
}


@pytest.fixture(autouse=True)
def _spark(needs):
    needs("sparkapplications")


def running(tenant, role, count=1):
    def check():
        found = tenant.list("pods", labels=f"spark-role={role}")
        found = [each for each in found if not each["metadata"].get("deletionTimestamp")]
        assert [steps.phase(each) for each in found] == ["Running"] * count
        return found

    return wait_for(check, f"{count} {role} pods", timeout=240)


@contextmanager
def real_driver(tenant, kubeconfig, folder):
    """Run Spark's driver with its simulated pod's settings, so that it creates the executors."""
    for config_map in tenant.list("configmaps"):
        for name, text in config_map["data"].items():
            (folder / name).write_text(text)
    (folder / "app.py").write_text("import pyspark; pyspark.SparkContext(); input()")
    conf = ON_LOOPBACK | {"kubernetes.executor.podTemplateFile": folder / "podspec-configmap-key"}
    environment = os.environ | spark_environment() | {"KUBECONFIG": str(kubeconfig)}
    command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--deploy-mode=client"]
    command += ["--properties-file=spark.properties"]
    command += [*(f"--conf=spark.{key}={value}" for key, value in conf.items()), "app.py"]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, start_new_session=True
    ) as driver:
        try:
            yield
        finally:
            os.killpg(driver.pid, 9)


@pytest.mark.parametrize(("manifest", "sizes"), SIZES.values(), ids=SIZES)
def test_it_is_charged_for_its_real_pods_and_judged(tenant, kubeconfig, tmp_path, manifest, sizes):
    node = steps.own_node(tenant, cpu="16", memory="64Gi", **{"nvidia.com/gpu": "8"})
    steps.place_on_own_nodes(tenant)
    steps.default_queue(tenant)
    tenant.create(wrapper("w", manifest, **PATIENT))

    (driver,) = running(tenant, "driver")
    with real_driver(tenant, kubeconfig, tmp_path):
        pods = [driver, *running(tenant, "executor", sizes[1][0])]

    requests = [pod_requests(pod["spec"]) for pod in pods]
    assert list(map(format_resources, requests)) == [one for n, one in sizes for _ in range(n)]
    assignments = workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    charged = total((parse_resources(each["resourceUsage"]), 1) for each in assignments)
    assert charged == total((each, 1) for each in requests)
    assert {pod["spec"]["nodeName"] for pod in pods} == {node}
    assert all(K + "podset" in pod["metadata"]["labels"] for pod in pods)
    assert len(tenant.list("workloads")) == 1
    assert not steps.ready(tenant, "w", attempt=1)["status"].get("warnings")
    end(tenant, driver)
    in_phase(tenant, "w", "Succeeded")
    assert not steps.pods(tenant, "w", "Running")


def test_a_preemption_is_free_and_a_failed_driver_is_named(tenant):
    tenant.set_quota(cpu=2)
    tenant.create(wrapper("w", spark(), retryLimit=0, **PATIENT | AT_ONCE))
    running(tenant, "driver")

    steps.preempt(tenant, cpu=2)
    for pod in steps.running_pods(tenant, "urgent", 2):
        assert not steps.pods(tenant, "w")
        end(tenant, pod)
    end(tenant, running(tenant, "driver")[0], code=3)

    attempts = in_phase(tenant, "w", "Failed")["status"]["attempts"]
    assert [each["reason"] for each in attempts] == ["Preempted", "FailedComponent"]
    assert "code 3" in attempts[-1]["message"]


def test_a_spark_submit_that_outlasts_the_admission_grace_period_uses_no_retry(tenant):
    tenant.create(wrapper("w", spark(), retryLimit=0, admissionGracePeriodDuration="1s"))

    running(tenant, "driver")

    steps.ready(tenant, "w", attempt=1)


def test_its_manifest_can_be_applied_again(tenant):
    manifest = wrapper("w", spark({"tolerations": [{"operator": "Exists"}]}), **PATIENT)
    tenant.apply(manifest)
    in_phase(tenant, "w", "Running")
    before = tenant.get("aw", "w")["spec"]

    assert tenant.apply(manifest)["spec"] == before
