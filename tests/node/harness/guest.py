"""The virtual machine. qemu is one of the sandbox's programs, and so ends with it."""

import shutil
import socket
from pathlib import Path

import yaml

from tests.node.harness.host import run
from tests.node.harness.steps import TIMEOUT

NODE = "localhost"
API_SERVER = ("10.0.2.100", 6443)
"""Where the guest reaches the API server. It can reach nothing else."""
WEBHOOK_NODE_PORT = 30443

_ADDRESS = "10.0.2.15"
_FILES = Path(__file__).parents[1] / "guest"
_LOGS = ("containerd", "kube-proxy", "kubelet")
_END_OF_OUTPUT = b"\x04"
_KERNEL_OPTIONS = (
    "console=ttyS0 quiet",
    # On a busy machine the kernel would take its timers for broken.
    "tsc=reliable no_timer_check",
    # Hardening is slow to emulate. With random addresses, qemu translates each process anew.
    "mitigations=off init_on_alloc=0 apparmor=0 norandmaps",
)


class Guest:
    def __init__(self, sandbox):
        self.process = sandbox.process("qemu")
        self._sandbox = sandbox
        self._commands = sandbox.private / "guest.sock"

    def start(self, parts, image_archives):
        """`parts` is what `disk.build` returns. The guest's writes go to a temporary file."""
        disks = [f"file={parts / 'root.img'},snapshot=on"]
        disks += [f"file={archive},readonly=on" for archive in image_archives]
        command = [
            shutil.which("qemu-system-x86_64"),
            *("-nodefaults", "-display", "none", "-m", "3072"),
            *("-accel", "tcg,thread=multi", "-smp", "2"),
            # These extensions make it x86-64-v2, which some prebuilt programs assume.
            *("-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16"),
            *("-kernel", parts / "vmlinuz", "-initrd", self._initramfs(parts)),
            *("-append", " ".join(_KERNEL_OPTIONS)),
            *(word for disk in disks for word in ("-drive", f"{disk},format=raw,if=virtio")),
            *("-device", "virtio-rng-pci"),
            *("-netdev", self._network(), "-device", "virtio-net-pci,netdev=net,romfile="),
            *("-serial", "stdio"),
            *self._consoles(),
        ]
        self.process.define(command, {"TMPDIR": self._sandbox.private}).start()

    def run(self, command):
        """The output of one line of shell, which must succeed."""
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(TIMEOUT)
            link.connect(str(self._commands))
            link.sendall(f"{command}\n".encode())
            output = b""
            for line in link.makefile("rb"):
                text, ended, code = line.partition(_END_OF_OUTPUT)
                output += text
                if ended and int(code) == 0:
                    return output.decode()
                if ended:
                    break
        raise RuntimeError(f"`{command}` failed in the guest: {output.decode()}")

    def command_lines(self):
        """One for each process in the guest, whether in a container or not."""
        return self.run("ps -e -ww -o args=").splitlines()

    def reboot(self):
        """Reset it with no warning to its processes, and return at once."""
        self.run("sync; (sleep 1; echo b > /proc/sysrq-trigger) &")

    def _network(self):
        port = self._sandbox.port
        host, api_port = API_SERVER
        settings = (
            "user,id=net,restrict=on,ipv6=off",
            # Only in its `cmd` form does qemu forward more than one connection.
            f"guestfwd=tcp:{host}:{api_port}-cmd:busybox nc 127.0.0.1 {port('apiserver')}",
            f"hostfwd=tcp:127.0.0.1:{port('node')}-{_ADDRESS}:{port('node')}",
            f"hostfwd=tcp:127.0.0.1:{port('operator-webhook')}-{_ADDRESS}:{WEBHOOK_NODE_PORT}",
        )
        return ",".join(settings)

    def _consoles(self):
        """They are /dev/hvc0 and onwards in the guest."""
        ends = [f"socket,path={self._commands},server=on,wait=off"]
        ends += [f"file,path={self.process.log.with_name(f'guest-{n}.log')}" for n in _LOGS]
        words = ["-device", "virtio-serial-pci"]
        for index, end in enumerate(ends):
            words += ["-chardev", f"{end},id=hvc{index}"]
            words += ["-device", f"virtconsole,chardev=hvc{index}"]
        return words

    def _initramfs(self, parts):
        """It carries the scripts and configs, so a change of one needs no new disk."""
        tree, archive = self._sandbox.private / "initramfs", self._sandbox.private / "initrd.cpio"
        shutil.copytree(parts / "initramfs", tree)
        files = shutil.copytree(_FILES, tree / "files/etc/node")
        (files / "early-init").rename(tree / "init")
        shutil.copy(self._sandbox.private / "ca.crt", files)
        with (files / "kubelet.yaml").open("a") as kubelet:
            kubelet.write(f"port: {self._sandbox.port('node')}\n")
        login = yaml.safe_load(self._sandbox.kubeconfig.read_text())
        login["clusters"][0]["cluster"] |= {
            "server": "https://{}:{}".format(*API_SERVER),
            "tls-server-name": "localhost",
        }
        (files / "kubeconfig").write_text(yaml.safe_dump(login))
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        run("cpio", "--create", "--format=newc", f"--file={archive}", input=names, cwd=tree)
        return archive
