"""What this machine must have, and how its programs are run."""

import os
import platform
import shlex
import shutil
import subprocess
import sys

from kueue_appwrapper.sandbox.errors import SandboxError

_PACKAGES = {
    "buildah": "buildah",
    "busybox": "busybox-static",
    "cpio": "cpio",
    "debootstrap": "debootstrap",
    "mkfs.ext4": "e2fsprogs",
    "qemu-system-x86_64": "qemu-system-x86",
}


def run(*command, **options):
    """The program's output. If it fails, the error holds the end of what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        printed = f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}".strip()
        raise SandboxError(f"{shlex.join(words)} exited with {done.returncode}:\n{printed}")
    return done.stdout


def prepare(progress):
    """Install the missing programs, or say why the tests cannot run on this machine."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise SandboxError("they need Linux on x86-64, as the image is built for the guest here")
    if not shutil.which("apt-get"):
        raise SandboxError("they need Debian, as the guest is made from its packages")
    if os.geteuid() != 0:
        raise SandboxError("they need root, for apt-get, debootstrap and buildah")
    if missing := [package for name, package in _PACKAGES.items() if not shutil.which(name)]:
        progress(f"Installing {', '.join(missing)} with apt-get")
        _update_package_lists()
        unattended = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=unattended)


def debian_mirror():
    """The mirror from which this machine takes Debian's own packages."""
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not run(*query):
        _update_package_lists()
    if not (mirrors := run(*query).split()):
        raise SandboxError("they need a Debian mirror among apt's sources, and found none")
    return mirrors[0]


def _update_package_lists():
    # Another repository may be out of reach. If Debian's is, the next step says so.
    subprocess.run(["apt-get", "update"], capture_output=True)
