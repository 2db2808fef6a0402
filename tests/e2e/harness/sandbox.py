"""What tests do to a running sandbox, from any process."""

import signal
from functools import cached_property
from pathlib import Path

import orjson

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.sandbox import appwrapper, control_plane, deploy, kueue, launch
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.options import KUEUE_MODES
from kueue_appwrapper.sandbox.processes import Process
from tests.e2e.harness.client import SandboxClient


class Sandbox(Folder):
    """The sandbox in a folder. `Folder` adds `kubeconfig`, `process`, `port` and `down`."""

    @classmethod
    def up(cls, path, options, progress=lambda _: None):
        return cls(launch.up(path, options, progress).path)

    @cached_property
    def client(self) -> SandboxClient:
        """The administrator's client."""
        return SandboxClient.from_kubeconfig(self.kubeconfig)

    @property
    def operator(self) -> Process:
        return self.process("operator")

    def start_operator(
        self,
        *flags: str,
        name: str = "operator",
        config: Path | Manifest | None = None,
        kubeconfig: Path | None = None,
        wait: bool = True,
    ) -> Process:
        """Start the operator afresh with these flags, or a further replica under another name.

        Its ports are `<name>-webhook`, `<name>-metrics` and `<name>-health`.
        """
        self.process(name).stop()
        if isinstance(config, dict):
            config = self.write_yaml(f"{name}-config.yaml", config)
        return appwrapper.define(self, name, flags, config, kubeconfig).start(wait=wait)

    def route_webhooks(self, name: str) -> None:
        """Send webhook requests to this replica, as a Service does when another has died."""
        objects = appwrapper.manifests(self, served_by=name)
        deploy.apply(self, [o for o in objects if o["kind"] in deploy.WEBHOOK_KINDS])

    def set_kueue_mode(self, mode: str, settings: Manifest | None = None) -> None:
        """Rewrite Kueue's ConfigMap, with these top-level `settings`, and restart Kueue."""
        if mode not in KUEUE_MODES:
            raise SandboxError(f"unknown Kueue mode {mode!r}")
        kueue.configure(self, mode, settings)
        self.process("kueue").restart()
        kueue.wait_ready(self)

    def restart_apiserver(self, sig: signal.Signals = signal.SIGKILL) -> None:
        """Restart the API server, or start it if it is stopped, and wait until it answers."""
        self.process("apiserver").restart(sig)
        control_plane.wait_for_apiserver(self)

    def restart_with(self, name: str, *flags: str) -> None:
        """Restart a program with these flags added. Later restarts keep them."""
        process = self.process(name)
        process.stop()
        process._save(process._load() | {"command": [*process.command, *flags]})
        process.start()

    def writes(self, user: str | None = None) -> list[Manifest]:
        """The audit events of all writes so far, or of one user's. Needs `Options.audit`."""
        complete_lines = self.audit_log.read_bytes().split(b"\n")[:-1]
        events = map(orjson.loads, complete_lines)
        return [event for event in events if user in (None, event["user"]["username"])]
