"""What `--with` can add: real controllers, and simulated gang schedulers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from kueue_appwrapper.kube.blocking import Objects
from kueue_appwrapper.sandbox import catalog, deploy, gomodules
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gangs import crds
from kueue_appwrapper.sandbox.gomodules import Built
from kueue_appwrapper.sandbox.processes import Process
from kueue_appwrapper.sandbox.toolchain import Progress


class Addon(Protocol):
    def manifests(self, folder: Folder) -> Objects: ...

    def define(self, folder: Folder) -> Process: ...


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

    def define(self, folder: Folder) -> Process:
        config = deploy.manager_settings(folder, self.name) | {
            "apiVersion": self.config_version,
            "kind": "Configuration",
            "internalCertManagement": {"enable": False},
        }
        path = folder.write_yaml(f"{self.name}.yaml", config)
        account = folder.kubeconfig_for(f"{self.name}-system", f"{self.name}-controller-manager")
        return folder.process(self.name).define(
            [self.built.program(self.name), f"--config={path}", "--zap-log-level=info"],
            {"KUBECONFIG": account},
            folder.port(f"{self.name}-health"),
        )


@dataclass(frozen=True)
class _Mpi:
    built: Built

    def manifests(self, folder: Folder) -> Objects:
        return self.built.manifests()

    def define(self, folder: Folder) -> Process:
        flags = [f"--kubeConfig={folder.kubeconfig}", "--kube-api-qps=500", "--kube-api-burst=500"]
        return folder.process("mpi").define([self.built.program("mpi"), *flags])


@dataclass(frozen=True)
class _SimulatedScheduler:
    name: str
    objects: Callable[[], Objects]

    def manifests(self, folder: Folder) -> Objects:
        return self.objects()

    def define(self, folder: Folder) -> Process:
        module = "kueue_appwrapper.sandbox.gangs"
        command = [sys.executable, "-P", "-m", module, self.name, str(folder.kubeconfig)]
        return folder.process(self.name).define(command)


# Each takes a progress callback, and builds whatever it needs that is not cached yet.
ADDONS: dict[str, Callable[[Progress], Addon]] = {
    "jobset": lambda progress: _Manager(
        "jobset", "config.jobset.x-k8s.io/v1alpha1", gomodules.build(catalog.JOBSET, progress)
    ),
    "lws": lambda progress: _Manager(
        "lws", "config.lws.x-k8s.io/v1alpha1", gomodules.build(catalog.LWS, progress)
    ),
    "mpi": lambda progress: _Mpi(gomodules.build(catalog.MPI, progress)),
    "coscheduling": lambda _: _SimulatedScheduler("coscheduling", crds.coscheduling),
    "volcano": lambda _: _SimulatedScheduler("volcano", crds.volcano),
}
