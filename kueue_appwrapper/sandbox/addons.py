"""What `--with` can add: real controllers, and real or simulated gang schedulers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from kueue_appwrapper.kube.blocking import Objects
from kueue_appwrapper.sandbox import catalog, deploy, gomodules
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gangs import coscheduling, crds
from kueue_appwrapper.sandbox.gomodules import Built
from kueue_appwrapper.sandbox.processes import Process
from kueue_appwrapper.sandbox.toolchain import Progress


class Addon(Protocol):
    def manifests(self, folder: Folder) -> Objects: ...

    def define(self, folder: Folder) -> list[Process]: ...


@dataclass(frozen=True)
class _Manager:
    """A controller with webhooks that is configured as Kueue is."""

    name: str
    config_version: str
    built: Built

    def manifests(self, folder: Folder) -> Objects:
        objects = self.built.manifests()
        deploy.serve_webhooks(folder, self.name, objects)
        return objects

    def define(self, folder: Folder) -> list[Process]:
        config = deploy.manager_settings(folder, self.name) | {
            "apiVersion": self.config_version,
            "kind": "Configuration",
            "internalCertManagement": {"enable": False},
        }
        path = folder.write_yaml(f"{self.name}.yaml", config)
        account = folder.kubeconfig_for(f"{self.name}-system", f"{self.name}-controller-manager")
        command = [self.built.program(self.name), f"--config={path}", "--zap-log-level=info"]
        health_port = folder.port(f"{self.name}-health")
        return [folder.process(self.name).define(command, {"KUBECONFIG": account}, health_port)]


@dataclass(frozen=True)
class _Mpi:
    built: Built

    def manifests(self, folder: Folder) -> Objects:
        return self.built.manifests()

    def define(self, folder: Folder) -> list[Process]:
        flags = [f"--kubeConfig={folder.kubeconfig}", "--kube-api-qps=500", "--kube-api-burst=500"]
        return [folder.process("mpi").define([self.built.program("mpi"), *flags])]


@dataclass(frozen=True)
class _SchedulerPlugins:
    """A second scheduler, and the controller that writes its PodGroups' phases."""

    built: Built

    def manifests(self, folder: Folder) -> Objects:
        return self.built.manifests()

    def define(self, folder: Folder) -> list[Process]:
        ours = {"enabled": [{"name": "Coscheduling"}]}
        plugins = {"multiPoint": ours, "queueSort": ours | {"disabled": [{"name": "*"}]}}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(folder.kubeconfig), "qps": 500, "burst": 500},
            "profiles": [{"schedulerName": coscheduling.SCHEDULER, "plugins": plugins}],
        }
        path = folder.write_yaml("coscheduler.yaml", config)
        scheduler = [self.built.program("scheduler"), f"--config={path}", "--secure-port=0"]
        controller = [self.built.program("controller"), "--metricsAddr=0", "--probeAddr=0"]
        login = {"KUBECONFIG": folder.kubeconfig}
        return [
            folder.process("coscheduler").define(scheduler),
            folder.process("coscheduler-controller").define(controller, login),
        ]


@dataclass(frozen=True)
class _SimulatedScheduler:
    name: str
    objects: Callable[[], Objects]

    def manifests(self, folder: Folder) -> Objects:
        return self.objects()

    def define(self, folder: Folder) -> list[Process]:
        module = "kueue_appwrapper.sandbox.gangs"
        command = [sys.executable, "-P", "-m", module, self.name, str(folder.kubeconfig)]
        return [folder.process(self.name).define(command)]


# Each takes a progress callback, and builds whatever it needs that is not cached yet.
ADDONS: dict[str, Callable[[Progress], Addon]] = {
    "jobset": lambda progress: _Manager(
        "jobset", "config.jobset.x-k8s.io/v1alpha1", gomodules.build(catalog.JOBSET, progress)
    ),
    "lws": lambda progress: _Manager(
        "lws", "config.lws.x-k8s.io/v1alpha1", gomodules.build(catalog.LWS, progress)
    ),
    "mpi": lambda progress: _Mpi(gomodules.build(catalog.MPI, progress)),
    "scheduler-plugins": lambda progress: _SchedulerPlugins(
        gomodules.build(catalog.SCHEDULER_PLUGINS, progress)
    ),
    "coscheduling": lambda _: _SimulatedScheduler("coscheduling", crds.coscheduling),
    "volcano": lambda _: _SimulatedScheduler("volcano", crds.volcano),
}
