"""Runs our operator from the shipped manifests, with only its ServiceAccount's permissions."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from kueue_appwrapper.api.keys import USUAL_NAMESPACE
from kueue_appwrapper.install.render import render
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.sandbox import deploy
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.processes import Process

NAMESPACE = USUAL_NAMESPACE
SERVICE_ACCOUNT = "appwrapper-controller-manager"
WORKER_ACCOUNT = "appwrapper-multikueue"
OVERLAYS = ("pod-gangs", "secrets")


def manifests(folder: Folder, served_by: str = "operator") -> list[Manifest]:
    objects = render(overlays=OVERLAYS)
    deploy.point_webhooks_at(objects, folder.port(f"{served_by}-webhook"))
    webhooks = folder.setting("webhooks")
    return [o for o in objects if webhooks or o["kind"] not in deploy.WEBHOOK_KINDS]


def define(
    folder: Folder,
    name: str,
    flags: Sequence[str],
    config: Path | None,
    kubeconfig: Path | None = None,
) -> Process:
    [deployment] = [o for o in render(overlays=OVERLAYS) if o["kind"] == "Deployment"]
    shipped = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    command = [
        # -P keeps the caller's folder off the module path.
        *(sys.executable, "-P", "-m", "kueue_appwrapper"),
        # With leader election, a killed and restarted replica would wait for its Lease to expire.
        *(argument for argument in shipped if argument != "--leader-elect"),
        f"--kubeconfig={kubeconfig or folder.kubeconfig_for(NAMESPACE, SERVICE_ACCOUNT)}",
        f"--namespace={NAMESPACE}",
        f"--webhook-bind-address={folder.address(f'{name}-webhook')}",
        f"--metrics-bind-address={folder.address(f'{name}-metrics')}",
        f"--health-bind-address={folder.address(f'{name}-health')}",
        *([f"--config={config.resolve()}"] if config else []),
        *([] if folder.setting("webhooks") else ["--no-webhooks"]),
        *flags,
    ]
    scratch = {"TMPDIR": folder.private}
    return folder.process(name).define(command, scratch, folder.port(f"{name}-health"))


def write_script(folder: Folder, process: Process) -> None:
    """Let a developer run the operator in a terminal, as the sandbox would have run it."""
    script = folder.path / "bin" / "operator"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(process.command)} "$@"\n')
    script.chmod(0o755)
