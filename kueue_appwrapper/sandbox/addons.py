"""What `--with` can add: the real controllers of wrapped kinds, and the real gang schedulers."""

import shutil
from dataclasses import dataclass
from typing import ClassVar

from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.sandbox import catalog, deploy, toolchain
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gomodules import Built, GoModule
from kueue_appwrapper.sandbox.processes import Process
from kueue_appwrapper.sandbox.toolchain import Progress

_VOLCANO_WEBHOOKS = ("--enabled-admission=", "--webhook-namespace=", "--webhook-service-name=")
_VOLCANO_FOR_TOPOLOGY = (
    "\nconfigurations: [{name: allocate, arguments: {predicateErrorCacheEnable: false}}]\n"
)
_VOLCANO_QUEUES = Resource("scheduling.volcano.sh/v1beta1", "Queue", "queues", False)
_MPI_CRD = "mpijobs.kubeflow.org"
_UNTHROTTLED = ("--kube-api-qps=500", "--kube-api-burst=500")


@dataclass(frozen=True)
class Addon:
    name: str
    built: Built
    scheduler: ClassVar[str] = ""
    """The name of its program that is a gang scheduler."""

    def manifests(self) -> list[Manifest]:
        return self.built.manifests()

    def download(self, progress: Progress) -> None:
        """Fetch whatever else its programs need."""

    def define(self, folder: Folder) -> list[Process]:
        """Define the add-on's programs, and return them in the order in which they start."""
        raise NotImplementedError

    def wait_ready(self, folder: Folder) -> None:
        """Wait for any part of the add-on's readiness that its health checks do not cover."""


class _Manager(Addon):
    """A controller with webhooks that is configured as Kueue is."""

    def define(self, folder: Folder) -> list[Process]:
        config = deploy.manager_settings(folder, self.name) | {
            "apiVersion": f"config.{self.name}.x-k8s.io/v1alpha1",
            "kind": "Configuration",
            "internalCertManagement": {"enable": False},
        }
        path = folder.write_yaml(f"{self.name}.yaml", config)
        account = folder.kubeconfig_for(f"{self.name}-system", f"{self.name}-controller-manager")
        command = [self.built.program(self.name), f"--config={path}", "--zap-log-level=info"]
        health_port = folder.port(f"{self.name}-health")
        return [folder.process(self.name).define(command, {"KUBECONFIG": account}, health_port)]


class _Mpi(Addon):
    def define(self, folder: Folder) -> list[Process]:
        command = [self.built.program("mpi"), f"--kubeConfig={folder.kubeconfig}", *_UNTHROTTLED]
        return [folder.process("mpi").define(command)]


class _TrainingOperator(Addon):
    def manifests(self) -> list[Manifest]:
        # The training operator's older MPIJob CRD would replace that of mpi-operator.
        return [o for o in self.built.manifests() if o["metadata"]["name"] != _MPI_CRD]

    def define(self, folder: Folder) -> list[Process]:
        flags = (
            f"--webhook-port={folder.port(f'{self.name}-webhook')}",
            f"--cert-dir={deploy.certificates(folder, self.name)}",
        )
        return [_launcher(folder, self.built, self.name, *flags)]


class _Trainer(Addon):
    def manifests(self) -> list[Manifest]:
        objects, place = self.built.manifests(), {"name": "trainer", "namespace": "kube-system"}
        for webhook in (each for o in objects for each in o.get("webhooks", ())):
            webhook["clientConfig"]["service"] |= place
        return [*objects, {"apiVersion": "v1", "kind": "Service", "metadata": place}]

    def define(self, folder: Folder) -> list[Process]:
        config: Manifest = deploy.manager_settings(folder, "trainer") | {
            "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
            "kind": "Configuration",
            "certManagement": {"enable": False},
        }
        if "resourceClaimsPerNode" in str(self.built.manifests()):  # Only 2.4 knows the gate.
            config["featureGates"] = {"TrainJobDynamicResourceAllocation": True}
        # It reads its certificate from a fixed place in the temporary folder.
        scratch = folder.private / "trainer"
        shutil.copytree(
            config["webhook"].pop("certDir"), scratch / "k8s-webhook-server/serving-certs"
        )
        path = folder.write_yaml("trainer.yaml", config)
        command = [self.built.program("trainer"), f"--config={path}"]
        environment = {"KUBECONFIG": folder.kubeconfig, "TMPDIR": scratch}
        return [
            folder.process("trainer").define(command, environment, folder.port("trainer-health"))
        ]


class _KubeRay(Addon):
    def define(self, folder: Folder) -> list[Process]:
        return [_launcher(folder, self.built, "kuberay")]


def _launcher(folder: Folder, built: Built, name: str, *flags: str) -> Process:
    health = f"{name}-health"
    command = [built.program(name), f"--health-address={folder.address(health)}", *flags]
    login = {"KUBECONFIG": folder.kubeconfig}
    return folder.process(name).define(command, login, folder.port(health))


class _Coscheduling(Addon):
    """A second scheduler, and the controller that writes its PodGroups' phases."""

    scheduler = "coscheduler"

    def define(self, folder: Folder) -> list[Process]:
        ours = {"enabled": [{"name": "Coscheduling"}]}
        plugins = {"multiPoint": ours, "queueSort": ours | {"disabled": [{"name": "*"}]}}
        name = SCHEDULERS["coscheduling"].usual_scheduler_name
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(folder.kubeconfig), "qps": 500, "burst": 500},
            "profiles": [{"schedulerName": name, "plugins": plugins}],
        }
        path = folder.write_yaml("coscheduler.yaml", config)
        scheduler = [self.built.program("scheduler"), f"--config={path}", "--secure-port=0"]
        controller = [self.built.program("controller"), "--metricsAddr=0", "--probeAddr=0"]
        login = {"KUBECONFIG": folder.kubeconfig}
        return [
            folder.process("coscheduler").define(scheduler),
            folder.process("coscheduler-controller").define(controller, login),
        ]


class _Volcano(Addon):
    """Volcano's webhooks, scheduler and controllers, as installed, and set up for topology."""

    scheduler = "volcano-scheduler"

    def define(self, folder: Folder) -> list[Process]:
        installed = {(o["kind"], o["metadata"]["name"]): o for o in self.built.manifests()}
        admission = dig(installed["Deployment", "volcano-admission"], "spec", "template", "spec")
        [settings] = installed["ConfigMap", "volcano-scheduler-configmap"]["data"].values()
        settings_file = folder.private / "volcano" / "scheduler.conf"
        settings_file.parent.mkdir()
        settings_file.write_text(settings + _VOLCANO_FOR_TOPOLOGY)
        certificates = deploy.certificates(folder, "volcano")
        flags = {
            "webhook-manager": [
                *(a for a in admission["containers"][0]["args"] if a.startswith(_VOLCANO_WEBHOOKS)),
                "--listen-address=127.0.0.1",
                f"--port={folder.port('volcano-webhook')}",
                f"--tls-cert-file={certificates / 'tls.crt'}",
                f"--tls-private-key-file={certificates / 'tls.key'}",
                f"--ca-cert-file={certificates / 'ca.crt'}",
            ],
            "scheduler": [
                "--leader-elect=false",
                "--cache-dumper=false",
                f"--scheduler-conf={settings_file}",
            ],
            "controller-manager": [
                "--leader-elect=false",
                "--controllers=+job-controller,+pg-controller,+queue-controller,+gc-controller",
            ],
        }
        common = (f"--kubeconfig={folder.kubeconfig}", *_UNTHROTTLED)
        # The scheduler always opens a Unix socket for debugging.
        environment = {"DEBUG_SOCKET_DIR": folder.private}
        return [
            folder.process(f"volcano-{name}").define(
                [self.built.program(name), *common, *own], environment
            )
            for name, own in flags.items()
        ]

    def wait_ready(self, folder: Folder) -> None:
        """Wait for queue `default`, which needs the scheduler, the webhooks and a controller."""

        def is_open() -> bool:
            queue = folder.get(_VOLCANO_QUEUES, "", "default")
            return bool(dig(queue, "status", "state") == "Open")

        folder.process("volcano-scheduler").wait_until(is_open, "open the queue default")


class _Kai(Addon):
    """KAI's scheduler, binder and grouper, with the queues that its chart creates."""

    scheduler = "kai-scheduler"

    def manifests(self) -> list[Manifest]:
        share = {"quota": 0, "limit": -1, "overQuotaWeight": 1}
        resources = {"resources": dict.fromkeys(("cpu", "gpu", "memory"), share)}
        parent = "default-parent-queue"
        queue = {"apiVersion": "scheduling.run.ai/v2", "kind": "Queue"}
        return [
            *self.built.manifests(),
            queue | {"metadata": {"name": parent}, "spec": resources},
            queue
            | {"metadata": {"name": "default-queue"}, "spec": resources | {"parentQueue": parent}},
        ]

    def define(self, folder: Folder) -> list[Process]:
        # By default they listen on every interface. Only the plug-ins' port is always on loopback.
        silent = ("--metrics-bind-address=0", "--health-probe-bind-address=0")
        flags = {
            "scheduler": (
                f"--listen-address={folder.address('kai-metrics')}",
                f"--plugin-server-port={folder.port('kai-plugins')}",
                "--v=1",
            ),
            "binder": silent,
            "podgrouper": silent,
        }
        login = {"KUBECONFIG": folder.kubeconfig}
        return [
            folder.process(f"kai-{name}").define([self.built.program(name), *own], login)
            for name, own in flags.items()
        ]


class _Spark(Addon):
    """Spark's operator and webhooks, with the real `spark-submit`, which creates the driver pod."""

    def manifests(self) -> list[Manifest]:
        objects, place = self.built.manifests(), {"name": "spark", "namespace": "kube-system"}
        launched = {"matchLabels": {"sparkoperator.k8s.io/launched-by-spark-operator": "true"}}
        for each in (o for o in objects if o["kind"] in deploy.WEBHOOK_KINDS):
            hooks = {h["name"].split(".")[0].partition("-")[2]: h for h in each["webhooks"]}
            hooks.get("pod", {})["objectSelector"] = launched
            each["metadata"]["name"] = "spark"
            each["webhooks"] = [
                hooks[kind] for kind in ("pod", "sparkapplication") if kind in hooks
            ]
            for hook in each["webhooks"]:
                hook["clientConfig"]["service"] |= place
        return [*objects, {"apiVersion": "v1", "kind": "Service", "metadata": place}]

    def download(self, progress: Progress) -> None:
        spark_environment(progress)

    def define(self, folder: Folder) -> list[Process]:
        flags = (
            f"--webhook-port={folder.port('spark-webhook')}",
            f"--cert-dir={deploy.certificates(folder, self.name)}",
        )
        health = f"--health-probe-bind-address={folder.address('spark-health')}"
        command = [self.built.program("spark-operator"), "controller", "start", health]
        environment = spark_environment() | {
            "KUBECONFIG": str(folder.kubeconfig),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(folder.port("apiserver")),
        }
        return [
            _launcher(folder, self.built, "spark-webhook", *flags),
            folder.process("spark").define(command, environment, folder.port("spark-health")),
        ]


def spark_environment(progress: Progress = lambda _: None) -> dict[str, str]:
    """Return the variables with which Spark runs, from conda-forge and with its own Java."""
    prefix = toolchain.conda_bin("spark-4.1", ["pyspark=4.1", "openjdk=17"], progress).parent
    return {
        "SPARK_HOME": str(next(prefix.glob("lib/python*/site-packages/pyspark"))),
        "JAVA_HOME": str(prefix / "lib" / "jvm"),
        "PYSPARK_PYTHON": str(prefix / "bin" / "python"),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


ADDONS: dict[str, tuple[GoModule, type[Addon]]] = {
    "jobset": (catalog.JOBSET, _Manager),
    "lws": (catalog.LWS, _Manager),
    "mpi": (catalog.MPI, _Mpi),
    "training-operator": (catalog.TRAINING_OPERATOR, _TrainingOperator),
    "trainer": (catalog.TRAINER, _Trainer),
    "kuberay": (catalog.KUBERAY, _KubeRay),
    "coscheduling": (catalog.SCHEDULER_PLUGINS, _Coscheduling),
    "volcano": (catalog.VOLCANO, _Volcano),
    "kai": (catalog.KAI, _Kai),
}
LARGE_ADDONS: dict[str, tuple[GoModule, type[Addon]]] = {
    "spark": (catalog.SPARK, _Spark),
    "trainer@2.3": (catalog.TRAINER_2_3, _Trainer),
    "trainer@2.4": (catalog.TRAINER_2_4, _Trainer),
}
"""These share no libraries with the default Kueue. Of two releases of one add-on, the last runs."""
ALIASES = {
    "scheduler-plugins": ("coscheduling",),
    **{name: ("jobset", name) for name in ("trainer", "trainer@2.3", "trainer@2.4")},
}
"""The add-ons that a name stands for, where that is not just one of the same name."""
