"""A minimal Debian, from which both the guest and the stand-in base image start."""

import os
import shutil

from kueue_appwrapper.sandbox.toolchain import cached
from tests.node.harness.host import debian_mirror, run

SUITE = "bookworm"
_BULK = ("usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man", "var/cache/apt")


def copy_to(root, progress):
    def fill(folder):
        progress(f"Making a Debian {SUITE} root with debootstrap (first use only)")
        run("debootstrap", "--variant=minbase", SUITE, folder / "root", debian_mirror())

    run("cp", "--archive", cached(f"node-debian-{SUITE}", fill) / "root", root)


def inside(root, *command):
    return run("chroot", root, *command, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def install(root, packages):
    # This keeps a package from starting its daemon on this machine.
    policy = root / "usr/sbin/policy-rc.d"
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    inside(root, "apt-get", "update")
    inside(root, "apt-get", "install", "--yes", "--no-install-recommends", *packages)


def slim(root):
    """Remove what nothing reads, since every byte is slow under emulation."""
    for folder in (*_BULK, "var/lib/apt/lists"):
        shutil.rmtree(root / folder, ignore_errors=True)
