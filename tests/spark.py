"""SparkApplications, and what Spark requests for their pods."""

from tests.builders import container, resource

PYTHON = {"type": "Python", "mainApplicationFile": "local:///app.py"}


def spark(driver=None, executor=None, conf=None, **spec):
    usual = {
        "type": "Scala",
        "mode": "cluster",
        "sparkVersion": "4.1.0",
        "image": "spark",
        "mainApplicationFile": "local:///app.jar",
        "mainClass": "Main",
        "sparkConf": {f"spark.{key}": value for key, value in (conf or {}).items()},
        "driver": driver or {},
        "executor": executor or {},
    }
    return resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", "x", spec=usual | spec)


def one(cpu, mebibytes, gpus=0):
    return {"cpu": cpu, "memory": f"{mebibytes}Mi"} | (
        {"nvidia.com/gpu": str(gpus)} if gpus else {}
    )


SIZES = {
    "by default each has one core, and the least overhead": (
        spark(),
        [(1, one("1", 1408)), (1, one("1", 1408))],
    ),
    "fields win over sparkConf, and GPUs and sidecars count": (
        spark(
            {"cores": 2, "coreRequest": "500m", "memory": "8g"},
            {
                "instances": 2,
                "cores": 2,
                "memory": "512m",
                "memoryOverhead": "100",
                "gpu": {"name": "nvidia.com/gpu", "quantity": 2},
                "sidecars": [container(cpu="100m", name="proxy")],
            },
            {"executor.instances": "5", "executor.cores": "7"},
        ),
        [(1, one("500m", 9011)), (2, one("2100m", 612, gpus=2))],
    ),
    "Python has more overhead, and an executor has its other memory": (
        spark(
            conf={
                "executor.instances": "2",
                "executor.memory": "2g",
                "executor.pyspark.memory": "100m",
                "executor.memoryOverheadFactor": "0.5",
                "executor.resource.gpu.amount": "1",
                "executor.resource.gpu.vendor": "nvidia.com",
                "task.resource.gpu.amount": "1",
                "memory.offHeap.enabled": "true",
                "memory.offHeap.size": "10485760",
            },
            **PYTHON,
        ),
        [(1, one("1", 1433)), (2, one("1", 2048 + 1024 + 100 + 10, gpus=1))],
    ),
    "a template's own size gives way to Spark's": (
        spark(
            executor={"template": {"spec": {"containers": [container(cpu="9", gpus=1)]}}},
            memoryOverheadFactor="0.5",
        ),
        [(1, one("1", 1536)), (1, one("1", 1536, gpus=1))],
    ),
}
"""Each with the count and the requests of its driver, and then of its executors."""
