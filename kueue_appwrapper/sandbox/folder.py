"""A sandbox's folder: its files, ports, programs and credentials."""

import base64
import fcntl
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

import orjson
import yaml

from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.blocking import Connection, result_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.sandbox import ports
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.processes import Process

_MARKER = "appwrapper-sandbox.json"
_PARTS = ("bin", "logs", "private", "processes")
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
_TEN_YEARS = 3650 * 24 * 3600


def remove_tree(path: Path) -> None:
    """Remove a folder, even if a pod has left read-only ones in it."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        subprocess.run(["chmod", "-R", "u+rwx", path], capture_output=True)
        shutil.rmtree(path, ignore_errors=True)


class Folder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.kubeconfig = self.path / "kubeconfig"
        self.kubectl = self.path / "bin" / "kubectl"
        self.audit_log = self.path / "logs" / "audit.log"
        self.claims = self.path / "claims"
        self.private = self.path / "private"
        self._connection = Connection(str(self.kubeconfig))

    @property
    def exists(self) -> bool:
        return (self.path / _MARKER).is_file()

    def check_unused(self) -> None:
        """Refuse anything but a missing folder, an empty one, or that of a stopped sandbox."""
        if running := [process.name for process in self.processes() if process.pid]:
            raise SandboxError(
                f"a sandbox is running in {self.path} ({', '.join(running)}): bring it down first"
            )
        occupied = self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir()))
        if occupied and not self.exists:
            raise SandboxError(f"{self.path} is neither an empty folder nor a sandbox")

    def create(self, **settings: Any) -> None:
        self.check_unused()
        for part in _PARTS:
            shutil.rmtree(self.path / part, ignore_errors=True)
        self.path.mkdir(parents=True, exist_ok=True)
        state = {"block": ports.free_block(), "ports": [], **settings}
        (self.path / _MARKER).write_bytes(orjson.dumps(state))
        for part in _PARTS:
            (self.path / part).mkdir(mode=0o700)

    def setting(self, name: str) -> Any:
        with (self.path / _MARKER).open("rb") as marker:
            fcntl.flock(marker, fcntl.LOCK_SH)
            return orjson.loads(marker.read())[name]

    def port(self, name: str) -> int:
        """The port called `name`, such as `operator-metrics`, which is set aside on first use."""
        with (self.path / _MARKER).open("r+b") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX)
            state = orjson.loads(marker.read())
            if name not in state["ports"]:
                if len(state["ports"]) == ports.BLOCK:
                    raise SandboxError(f"all {ports.BLOCK} ports of this sandbox are in use")
                state["ports"].append(name)
                marker.seek(0)
                marker.write(orjson.dumps(state))
                marker.flush()
            return int(state["block"] + state["ports"].index(name))

    def address(self, name: str) -> str:
        return f"127.0.0.1:{self.port(name)}"

    def process(self, name: str) -> Process:
        """The program `operator`, `kueue`, `apiserver`, `kubelet`, or any other in `logs/`."""
        return Process(self.path, name)

    def processes(self) -> list[Process]:
        records = (self.path / "processes").glob("*.json") if self.exists else ()
        return [self.process(record.stem) for record in sorted(records)]

    @property
    def workers(self) -> list[Self]:
        """The sandboxes that this one dispatches to, as a MultiKueue manager."""
        folders = map(type(self), sorted(self.path.glob("worker-*")))
        return [folder for folder in folders if folder.exists]

    def down(self) -> list[str]:
        """Stop what the sandbox started and drop its data. Returns what was running; logs stay."""
        if not self.exists:
            raise SandboxError(f"there is no sandbox in {self.path}")
        running = [process for process in self.processes() if process.pid]
        # Nothing here has state worth a graceful stop.
        self.process("kubelet").kill_with_descendants()
        for process in running:
            process.send(signal.SIGKILL)
        for process in self.processes():
            process.kill()
        remove_tree(self.private)
        of_workers = (f"{w.path.name}/{name}" for w in self.workers for name in w.down())
        return [*(process.name for process in running), *of_workers]

    @property
    def api(self) -> ApiClient:
        """The administrator's client."""
        return self._connection.api.variant(timeout=60)

    def get(self, resource: Resource, namespace: str, name: str) -> Manifest:
        """Return the object, or an empty map if there is none."""
        return result_of(self.api.get(resource, namespace, name)) or {}

    def apply(self, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """Do a server-side apply, which takes over any field that conflicts."""
        api, metadata = self.api, manifest["metadata"]
        if not (resource := result_of(api.discover(manifest["apiVersion"], manifest["kind"]))):
            raise SandboxError(f"the cluster has no {manifest['kind']} {manifest['apiVersion']}")
        url = resource.url(text_at(metadata, "namespace") or "default", metadata["name"])
        query = {"fieldManager": "sandbox", "force": "true", "dryRun": "All" if dry_run else ""}
        media_type = "application/apply-patch+yaml"
        return result_of(api.request("PATCH", url, manifest, media_type, query=query))

    def write_yaml(self, name: str, content: object) -> Path:
        (self.private / name).write_text(yaml.safe_dump(content))
        return self.private / name

    def write_kubeconfig(self, path: Path, token: str) -> Path:
        authority = base64.b64encode((self.private / "ca.crt").read_bytes()).decode()
        server = f"https://{self.address('apiserver')}"
        cluster = {"server": server, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))
        return path

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with the rights of a ServiceAccount, and no others."""
        url = SERVICE_ACCOUNTS.url(namespace, service_account, "token")
        request = {"spec": {"expirationSeconds": _TEN_YEARS}}
        token = result_of(self.api.request("POST", url, request))["status"]["token"]
        path = self.private / f"{namespace}.{service_account}.kubeconfig"
        return self.write_kubeconfig(path, token)
