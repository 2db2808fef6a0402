"""The options with which a sandbox starts."""

from dataclasses import dataclass
from pathlib import Path

KUEUE_MODES = ("external", "builtin")
KUBERNETES_VERSION = "1.34"
KUEUE_VERSION = "0.17.8"


@dataclass(frozen=True)
class Options:
    kubernetes_version: str = KUBERNETES_VERSION
    kueue_mode: str = "external"
    kueue_version: str = KUEUE_VERSION
    kueue_release: Path | None = None
    """A folder with the program `kueue` and its `manifests.yaml`, in place of `kueue_version`."""
    kueue_config: Path | None = None
    """Top-level keys that replace those of Kueue's config."""
    workers: int = 0
    addons: tuple[str, ...] = ()
    nodes: int = 4
    operator: bool = True
    webhooks: bool = True
    operator_config: Path | None = None
    operator_flags: tuple[str, ...] = ()
    crds: tuple[Path, ...] = ()
    """More CRD files. A CRD here replaces the sandbox's own of the same name."""
    audit: bool = False
    """Log every write to `logs/audit.log`."""
    run_commands: bool = False
    """Run pods' commands as local processes, with the rights of whoever starts the sandbox."""
    run_prefix: str = ""
    """With `run_commands`, pods stay simulated unless their namespace's name starts with this."""
    programs: tuple[Path, ...] = ()
    """With `run_commands`, the folders that come first on the pods' PATH."""
