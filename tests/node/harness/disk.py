"""The guest's cached parts: its root disk, its kernel, and the tools that mount that disk."""

import hashlib
import re
import shutil
from pathlib import Path

from kueue_appwrapper.sandbox import toolchain
from tests.node.harness import debian
from tests.node.harness.host import run

_PACKAGES = ("busybox-static", "containerd", "iproute2", "iptables", "kmod", "procps", "runc")
_FROM_CONDA = [f"kubernetes-node={toolchain.KUBERNETES}", "cni-plugins"]
_CNI_PLUGINS = ("bridge", "host-local", "loopback")


def build(progress):
    """A folder that holds `root.img`, `vmlinuz` and the tree `initramfs`."""

    def fill(folder):
        root = folder / "root"
        debian.copy_to(root, progress)
        progress("Making the guest's disk (first use only)")
        debian.install(root, _PACKAGES)
        _add_kubernetes(root, progress)
        version = _add_kernel(root)
        shutil.move(root / f"boot/vmlinuz-{version}", folder / "vmlinuz")
        _collect_boot_tools(root, version, folder / "initramfs")
        debian.slim(root)
        run("mkfs.ext4", "-q", "-d", root, folder / "root.img", "8G")
        shutil.rmtree(root)

    recipe = Path(__file__).read_bytes() + Path(debian.__file__).read_bytes()
    name = f"node-guest-{toolchain.KUBERNETES}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    return toolchain.cached(name, fill)


def _add_kubernetes(root, progress):
    programs = toolchain.conda_bin(f"node-{toolchain.KUBERNETES}", _FROM_CONDA, progress)
    for name in ("kubelet", "kube-proxy"):
        shutil.copy(programs / name, root / "usr/local/bin")
    (plugins := root / "opt/cni/bin").mkdir(parents=True)
    for name in _CNI_PLUGINS:
        shutil.copy(programs.parent / "lib/cni" / name, plugins)


def _add_kernel(root):
    """Returns its version. It is only unpacked, as installing it would bring in udev."""
    needs = debian.inside(root, "apt-cache", "depends", "linux-image-cloud-amd64")
    version = re.search(r"Depends: linux-image-(\S+)", needs)[1]
    debian.inside(root, "apt-get", "download", f"linux-image-{version}")
    [package] = root.glob("linux-image-*.deb")
    run("dpkg-deb", "--extract", package, unpacked := root / "unpacked")
    shutil.move(unpacked / f"boot/vmlinuz-{version}", root / "boot")
    shutil.move(unpacked / "lib/modules", root / "usr/lib/modules")
    shutil.rmtree(unpacked)
    package.unlink()
    debian.inside(root, "depmod", version)
    return version


def _collect_boot_tools(root, version, initramfs):
    """This kernel has the drivers for its own disk as modules."""
    query = ("modprobe", "--show-depends", "--all", f"--set-version={version}")
    modules = re.findall(r"insmod /(\S+)", debian.inside(root, *query, "virtio_pci", "virtio_blk"))
    for path in {"bin/busybox", f"lib/modules/{version}/modules.dep", *modules}:
        (initramfs / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / path, initramfs / path)
