"""etcd, the API server, the controller manager and the scheduler, all on loopback."""

import secrets
from pathlib import Path
from typing import NamedTuple

from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.sandbox import catalog, gomodules, toolchain, visibility
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import SERVICE_ACCOUNTS, Folder
from kueue_appwrapper.sandbox.options import KUBERNETES_VERSION

_UNTHROTTLED = ("--kube-api-qps=2000", "--kube-api-burst=4000")
# The first address of the Service range, at which pods on a real node reach the API server.
_ADDRESS_FOR_PODS = "10.96.0.1"


class Programs(NamedTuple):
    folder: Path
    has_gangs: bool

    def command(self, name: str) -> list[str]:
        return [str(self.folder / name), *["--feature-gates=GenericWorkload=true"] * self.has_gangs]


def programs(version: str, progress: toolchain.Progress) -> Programs:
    """Download or build the control plane of a release such as 1.37."""
    if (version := version.removeprefix("v")) == KUBERNETES_VERSION:
        return Programs(toolchain.kubernetes_bin(progress), has_gangs=False)
    if version not in catalog.CONTROL_PLANES:
        choices = ", ".join((KUBERNETES_VERSION, *catalog.CONTROL_PLANES))
        raise SandboxError(f"unknown Kubernetes version {version!r}: choose from {choices}")
    built = gomodules.build(catalog.CONTROL_PLANES[version], progress)
    return Programs(built.folder, has_gangs=True)


def start_etcd(folder: Folder, program: str) -> None:
    client, peer = (f"http://{folder.address(name)}" for name in ("etcd", "etcd-peer"))
    command = [
        program,
        f"--data-dir={folder.private / 'etcd'}",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        # The data is thrown away with the sandbox, and a single etcd needs no long election.
        "--unsafe-no-fsync",
        "--heartbeat-interval=20",
        "--election-timeout=200",
    ]
    folder.process("etcd").define(command).start()


def start_apiserver(folder: Folder, programs: Programs, *flags: str, audit: bool) -> None:
    private = folder.private
    authority = new_authority("sandbox-ca")
    (private / "ca.crt").write_bytes(authority.certificate)
    serving, signing = private / "apiserver", private / "service-accounts"
    issue_into(serving, "localhost", authority, _ADDRESS_FOR_PODS)
    issue_into(signing, "service-accounts", authority)
    token = secrets.token_hex(24)
    (private / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    folder.write_kubeconfig(folder.kubeconfig, token)
    command = [
        *programs.command("kube-apiserver"),
        *["--runtime-config=scheduling.k8s.io/v1beta1=true"] * programs.has_gangs,
        f"--etcd-servers=http://{folder.address('etcd')}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={folder.port('apiserver')}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--tls-cert-file={serving / 'tls.crt'}",
        f"--tls-private-key-file={serving / 'tls.key'}",
        # A real kubelet asks for a certificate before it serves logs.
        f"--kubelet-client-certificate={serving / 'tls.crt'}",
        f"--kubelet-client-key={serving / 'tls.key'}",
        f"--token-auth-file={private / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={signing / 'tls.crt'}",
        f"--service-account-signing-key-file={signing / 'tls.key'}",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        # Only the node lifecycle controller, which is off, would lift this plugin's taint.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--allow-privileged",
        *flags,
        "--shutdown-watch-termination-grace-period=1s",
        *visibility.apiserver_flags(folder),
    ]
    if audit:
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [
                {
                    "level": "Metadata",
                    "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                }
            ],
        }
        command += [
            f"--audit-policy-file={folder.write_yaml('audit-policy.yaml', policy)}",
            f"--audit-log-path={folder.audit_log}",
            "--audit-log-maxsize=100000",
        ]
    folder.process("apiserver").define(command).start()
    wait_for_apiserver(folder)


def wait_for_apiserver(folder: Folder) -> None:
    def ready() -> bool:
        folder.process("etcd").wait_ready()
        result_of(folder.api.probe("/readyz"))
        return True

    folder.process("apiserver").wait_until(ready, "become ready")


def start_controllers(folder: Folder, programs: Programs, *flags: str) -> None:
    """Start them once the CRDs exist, as the garbage collector seeks new ones every 30 s."""
    common = [f"--kubeconfig={folder.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    common += flags
    manager = [
        *programs.command("kube-controller-manager"),
        *common,
        *_UNTHROTTLED,
        # Simulated nodes send no heartbeats.
        "--controllers=*,-node-lifecycle-controller",
        f"--root-ca-file={folder.private / 'ca.crt'}",
        f"--service-account-private-key-file={folder.private / 'service-accounts' / 'tls.key'}",
        f"--flex-volume-plugin-dir={folder.private / 'volume-plugins'}",
    ]
    folder.process("controller-manager").define(manager).start()
    scheduler = [*programs.command("kube-scheduler"), *common, *_UNTHROTTLED]
    folder.process("scheduler").define(scheduler).start()


def wait_for_controllers(folder: Folder) -> None:
    folder.process("controller-manager").wait_until(
        lambda: folder.get(SERVICE_ACCOUNTS, "default", "default"), "start its controllers"
    )
