"""Bring a sandbox up."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from kueue_appwrapper.install import kustomize
from kueue_appwrapper.install.render import render
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.kube.resources import NODES
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.sandbox import (
    appwrapper,
    catalog,
    control_plane,
    deploy,
    devices,
    gomodules,
    kueue,
    nodes,
    stand_ins,
    toolchain,
    visibility,
)
from kueue_appwrapper.sandbox.addons import ADDONS, ALIASES, LARGE_ADDONS, Addon
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gomodules import Built
from kueue_appwrapper.sandbox.options import KUBERNETES_VERSION, KUEUE_MODES, Options
from kueue_appwrapper.sandbox.runner import bubblewrap
from kueue_appwrapper.sandbox.toolchain import Progress


def up(path: Path, options: Options, progress: Progress = lambda _: None) -> Folder:
    """Start a sandbox, and return once it is ready. After a failure, nothing is left running."""
    _check(options)
    extra_crds = [crd for file in options.crds for crd in _read_crds(file)]
    settings = _read_kueue_config(options.kueue_config) if options.kueue_config else {}
    supplied = options.kueue_release and kueue.supplied(options.kueue_release)
    sandbox = Folder(path)
    sandbox.check_unused()
    runner = {}
    if options.run_commands:
        runner = {"bwrap": bubblewrap.find(progress), "prefix": options.run_prefix}
    kubectl = toolchain.kubernetes_bin(progress) / "kubectl"
    programs = control_plane.programs(options.kubernetes_version, progress)
    kueue_module = visibility.relinked(catalog.kueue(options.kueue_version), settings)
    built_kueue = supplied or gomodules.build(kueue_module, progress)
    etcd = gomodules.build(catalog.ETCD, progress).program("etcd")
    names = (each for name in options.addons for each in ALIASES.get(name, (name,)))
    known = ADDONS | LARGE_ADDONS
    chosen = {name.partition("@")[0]: known[name] for name in names if name != devices.ADDON}
    addons = [addon(n, gomodules.build(module, progress)) for n, (module, addon) in chosen.items()]
    for addon in addons:
        addon.download(progress)
    if dra := devices.ADDON in options.addons:
        settings = devices.kueue_settings(settings, built_kueue.manifests())
    sandbox.create(
        webhooks=options.webhooks, kueue=settings, workers=options.workers, runner=runner
    )
    try:
        progress("Starting etcd and the API server")
        sandbox.kubectl.symlink_to(kubectl)
        control_plane.start_etcd(sandbox, etcd)
        gated = dra and options.kubernetes_version.removeprefix("v") == KUBERNETES_VERSION
        flags = devices.API_FLAGS if gated else ()
        control_plane.start_apiserver(sandbox, programs, *flags, audit=options.audit)
        progress("Applying the manifests")
        kueue_manifests = kueue.manifests(sandbox, built_kueue)
        own_manifests = appwrapper.manifests(sandbox)
        _install(sandbox, kueue_manifests + own_manifests, addons, extra_crds)
        progress("Starting the controllers, Kueue and the simulated nodes")
        control_plane.start_controllers(sandbox, programs, *(devices.GATES if gated else ()))
        _start_programs(sandbox, options, built_kueue, addons)
        operator = appwrapper.define(
            sandbox, "operator", options.operator_flags, options.operator_config
        )
        appwrapper.write_script(sandbox, operator)
        if options.operator:
            operator.start(wait=False)
        control_plane.wait_for_controllers(sandbox)
        kueue.wait_ready(sandbox)
        visibility.register(sandbox, kueue_manifests)
        checks = [_start_worker_clusters(sandbox, options, progress)] if options.workers else []
        count = options.nodes * max(options.workers, 1)
        quota = nodes.total_quota(count) | (devices.quota(settings, count) if dra else {})
        kueue.create_user_queue(sandbox, quota, checks)
        for process in sandbox.processes():
            if options.operator or process.name != "operator":
                process.wait_ready()
        for addon in addons:
            addon.wait_ready(sandbox)
        for addon in (addon for addon in addons if addon.scheduler):
            stand_ins.create_scheduler(sandbox, addon.scheduler, SCHEDULERS[addon.name].image)
        stand_ins.create(sandbox, "kueue", kueue_manifests)
        if options.operator:
            stand_ins.create(sandbox, "operator", own_manifests)
    except BaseException:
        sandbox.down()
        raise
    return sandbox


def _check(options: Options) -> None:
    if sys.platform != "linux":
        raise SandboxError("the sandbox runs on Linux only")
    if options.kueue_mode not in KUEUE_MODES:
        choices = ", ".join(KUEUE_MODES)
        raise SandboxError(f"unknown Kueue mode {options.kueue_mode!r}: choose from {choices}")
    for name in options.addons:
        if name not in (*ADDONS, *LARGE_ADDONS, *ALIASES, devices.ADDON):
            choices = ", ".join((*ADDONS, *LARGE_ADDONS, devices.ADDON))
            raise SandboxError(f"unknown add-on {name!r}: choose from {choices}")
    if not re.fullmatch(r"v?[0-9]+\.[0-9]+\.[0-9]+(-rc\.[0-9]+)?", options.kueue_version):
        raise SandboxError(f"{options.kueue_version!r} is no Kueue version, such as 0.17.8")
    if options.operator_config and not options.operator_config.is_file():
        raise SandboxError(f"there is no file {options.operator_config}")


def _read_kueue_config(file: Path) -> Manifest:
    try:
        [settings] = kustomize.load(file)
        return dict(settings)
    except (OSError, yaml.YAMLError, ValueError, TypeError) as error:
        raise SandboxError(f"cannot read one YAML map from {file}: {error}") from None


def _start_worker_clusters(manager: Folder, options: Options, progress: Progress) -> str:
    """Start the workers, and return the AdmissionCheck that dispatches to them."""
    logins = {}
    for name in (f"worker-{number}" for number in range(1, options.workers + 1)):
        progress(f"Starting {name}")
        worker = up(manager.path / name, replace(options, workers=0))
        added = render(overlays=["multikueue-worker"])
        deploy.apply(worker, [o for o in added if "multikueue" in o["metadata"]["name"]])
        logins[name] = worker.kubeconfig_for(appwrapper.NAMESPACE, appwrapper.WORKER_ACCOUNT)
    return kueue.connect_workers(manager, logins)


def _read_crds(file: Path) -> list[Manifest]:
    try:
        objects = kustomize.load(file)
    except (OSError, yaml.YAMLError) as error:
        raise SandboxError(f"cannot read {file}: {error}") from None
    for o in objects:
        if not isinstance(o, dict) or o.get("kind") != "CustomResourceDefinition":
            raise SandboxError(f"{file} holds something other than CRDs")
        if not text_at(o, "metadata", "name"):
            raise SandboxError(f"{file} holds a CRD with no name")
    return objects


def _install(
    sandbox: Folder, basics: list[Manifest], addons: list[Addon], extra: list[Manifest]
) -> None:
    objects = list(basics)
    for addon in addons:
        deploy.serve_webhooks(sandbox, addon.name, own := addon.manifests())
        objects += own
    replaced = {crd["metadata"]["name"] for crd in extra}
    deploy.apply(sandbox, [o for o in objects if o["metadata"]["name"] not in replaced] + extra)


def _start_programs(
    sandbox: Folder, options: Options, built_kueue: Built, addons: list[Addon]
) -> None:
    kueue.define(sandbox, built_kueue)
    kueue.configure(sandbox, options.kueue_mode)
    sandbox.process("kueue").start(wait=False)
    for index in range(options.nodes):
        result_of(sandbox.api.create(NODES, nodes.node(f"node-{index}")))
    if devices.ADDON in options.addons:
        slices = (devices.resource_slice(f"node-{index}") for index in range(options.nodes))
        deploy.apply(sandbox, [devices.device_class(), *slices])
    module = "kueue_appwrapper.sandbox.kubelet"
    kubelet = [sys.executable, "-P", "-m", module, str(sandbox.kubeconfig)]
    # The last folder gives pods a `python` on machines that have only `python3`.
    path = (*options.programs, *os.get_exec_path(), Path(sys.executable).parent)
    variables = {"TMPDIR": str(sandbox.private), "PATH": os.pathsep.join(map(str, path))}
    sandbox.process("kubelet").define(kubelet, variables).start()
    for addon in addons:
        for process in addon.define(sandbox):
            process.start(wait=False)
