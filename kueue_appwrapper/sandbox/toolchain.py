"""The per-machine cache of downloaded programs."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.options import KUBERNETES_VERSION

Progress = Callable[[str], None]

KUBERNETES = KUBERNETES_VERSION
OLDEST_GO = (1, 25)


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kueue-appwrapper"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache folder `name`, filled once however many processes ask at the same time."""
    folder = cache_root() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            # Filled in place, because conda packages record their own path.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder


def kubernetes_bin(progress: Progress) -> Path:
    """The folder that holds the control plane and kubectl."""
    specs = [f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}"]
    return conda_bin(f"kubernetes-{KUBERNETES}", specs, progress)


def go(progress: Progress) -> Path:
    """The `go` on PATH if it is recent enough, else conda-forge's."""
    if found := shutil.which("go"):
        version = subprocess.run([found, "version"], capture_output=True, text=True).stdout
        match = re.search(r"go(\d+)\.(\d+)", version)
        if match and (int(match[1]), int(match[2])) >= OLDEST_GO:
            return Path(found)
    oldest = ".".join(map(str, OLDEST_GO))
    return conda_bin(f"go-{oldest}", [f"go-nocgo>={oldest}"], progress) / "go"


def conda_bin(name: str, specs: list[str], progress: Progress) -> Path:
    def fill(prefix: Path) -> None:
        progress(f"Downloading {', '.join(specs)} from conda-forge (first use only)")
        asyncio.run(_conda_install(specs, prefix))

    return cached(name, fill) / "bin"


async def _conda_install(specs: list[str], prefix: Path) -> None:
    try:
        from rattler import VirtualPackage, install, solve
    except ImportError:
        raise SandboxError(
            "the sandbox needs its extra: pip install 'kueue-appwrapper[sandbox]'"
        ) from None
    try:
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's exceptions have no common base
        raise SandboxError(f"cannot install {', '.join(specs)}: {error}") from error
