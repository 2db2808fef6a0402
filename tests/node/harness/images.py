"""The container images that the guest imports, each as a cached archive."""

import ast
import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from kueue_appwrapper.sandbox import toolchain
from tests.e2e.harness import ROOT
from tests.node.harness import debian
from tests.node.harness.host import run

# The kubelet would try to pull an image whose tag is `latest`.
OPERATOR = "localhost/kueue-appwrapper:first"
BUSYBOX = "localhost/busybox:static"

_STAND_IN = "localhost/python:stand-in"
_PYTHON = "3.12"
_SOURCES = ("Dockerfile", ".dockerignore", "pyproject.toml", "requirements-dev.txt", "README.md")
_SOURCE_FOLDERS = ("config", "kueue_appwrapper")
_PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "cert")


def busybox(guest_parts):
    """The jobs run it, and it is the pause image too."""

    def fill(folder):
        with _buildah() as (buildah, scratch):
            root = scratch / "root"
            (root / "bin").mkdir(parents=True)
            shutil.copy(guest_parts / "initramfs/bin/busybox", root / "bin")
            run("chroot", root, "/bin/busybox", "--install", "-s", "/bin")
            _commit(buildah, root, BUSYBOX, "--cmd=sleep 2147483647")
            buildah("push", BUSYBOX, f"docker-archive:{folder / 'image.tar'}:{BUSYBOX}")

    return toolchain.cached(f"node-busybox-{_digest([Path(__file__)])}", fill) / "image.tar"


def operator(base_image, progress):
    """Built from the shipped Dockerfile, on a stand-in if there is no `base_image`."""

    def fill(folder):
        for complete in folder.parent.glob("node-operator-*/.complete"):
            shutil.rmtree(complete.parent)  # Each earlier build takes hundreds of megabytes.
        with _buildah() as (buildah, scratch):
            if not base_image:
                _commit(buildah, _stand_in_root(progress), _STAND_IN)
            progress(f"Building the operator's image on {base_image or 'a stand-in base image'}")
            base = f"--build-arg=BASE_IMAGE={base_image or _STAND_IN}"
            buildah("build", base, *_pip_mounts(scratch), f"--tag={OPERATOR}", ROOT)
            buildah("push", OPERATOR, f"docker-archive:{folder / 'image.tar'}:{OPERATOR}")

    files = [Path(__file__), *(ROOT / name for name in _SOURCES)]
    for name in _SOURCE_FOLDERS:
        found = sorted((ROOT / name).rglob("*"))
        files += [path for path in found if path.is_file() and "__pycache__" not in path.parts]
    return toolchain.cached(f"node-operator-{_digest(files, base_image)}", fill) / "image.tar"


def _digest(files, extra=""):
    digest = hashlib.sha256(extra.encode())
    for file in files:
        digest.update(b"%s\0%s\0" % (bytes(file.resolve().relative_to(ROOT)), file.read_bytes()))
    return digest.hexdigest()[:12]


@contextmanager
def _buildah():
    """Gives buildah, with a store of its own and no container runtime, and a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="appwrapper-image-") as scratch:
        store = (f"--root={scratch}/store", f"--runroot={scratch}/run", "--storage-driver=vfs")
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot", "TMPDIR": scratch}
        yield lambda *words: run("buildah", *store, *words, env=environment), Path(scratch)


def _commit(buildah, root, name, *settings):
    container = buildah("from", "scratch").strip()
    buildah("copy", container, root, "/")
    path = "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    buildah("config", path, *settings, container)
    buildah("commit", "--rm", container, name)


def _stand_in_root(progress):
    """Like the default base image, it is Debian with a Python in /usr/local."""

    def fill(folder):
        root = folder / "root"
        debian.copy_to(root, progress)
        debian.slim(root)
        prefix = toolchain.conda_bin(f"python-{_PYTHON}", [f"python={_PYTHON}"], progress).parent
        for part in ("bin", "lib"):
            run("cp", "--archive", prefix / part, root / "usr/local")
        # Under emulation, compiling the standard library would slow every start.
        library = f"/usr/local/lib/python{_PYTHON}"
        debian.inside(root, "/usr/local/bin/python", "-m", "compileall", "-q", library)

    return toolchain.cached(f"node-base-{debian.SUITE}-{_PYTHON}", fill) / "root"


def _pip_mounts(scratch):
    """Lets the build use this machine's package index, and leaves no trace of it in the image."""
    listed = run(sys.executable, "-m", "pip", "config", "list").splitlines()
    found = dict(line.split("=", 1) for line in listed)
    settings = {
        key: " ".join(ast.literal_eval(found[f"{section}.{key}"]).split())
        for section in ("global", "install", ":env:")
        for key in _PIP_SETTINGS
        if f"{section}.{key}" in found
    }
    mounts = [f"--volume={scratch / 'pip.conf'}:/etc/pip.conf:ro"]
    if "cert" in settings:
        mounts.append(f"--volume={settings['cert']}:/etc/pip.crt:ro")
        settings["cert"] = "/etc/pip.crt"
    lines = ["[global]", *(f"{key} = {value}" for key, value in settings.items())]
    (scratch / "pip.conf").write_text("\n".join(lines))
    return mounts
