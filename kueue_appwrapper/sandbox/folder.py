"""A sandbox's folder: its files, ports, programs and credentials."""

import base64
import fcntl
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import yaml

from kueue_appwrapper.sandbox import ports
from kueue_appwrapper.sandbox.client import SandboxClient
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.processes import Process

_MARKER = "appwrapper-sandbox.json"
_PARTS = ("bin", "logs", "private", "processes")
_TEN_YEARS = 3650 * 24 * 3600


class Folder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.kubeconfig = self.path / "kubeconfig"
        self.kubectl = self.path / "bin" / "kubectl"
        self.audit_log = self.path / "logs" / "audit.log"
        self.private = self.path / "private"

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

    @cached_property
    def client(self) -> SandboxClient:
        """The administrator's client."""
        return SandboxClient.from_kubeconfig(self.kubeconfig)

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
        account = self.client.path("serviceaccounts", service_account, namespace)
        request = {"spec": {"expirationSeconds": _TEN_YEARS}}
        token = self.client.request("POST", f"{account}/token", request)["status"]["token"]
        path = self.private / f"{namespace}.{service_account}.kubeconfig"
        return self.write_kubeconfig(path, token)
