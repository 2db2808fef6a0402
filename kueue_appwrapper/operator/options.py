"""What the command line tells the operator."""

from dataclasses import dataclass
from pathlib import Path

from kueue_appwrapper.k8s.addresses import Address

APPWRAPPER, ORPHANS, NODES, POD_GANGS = CONTROLLERS = (
    "appwrapper",
    "orphans",
    "nodes",
    "pod-gangs",
)


class StartError(Exception):
    """The operator cannot start. The message says what to change."""


def parse_controllers(text: str) -> frozenset[str]:
    chosen = frozenset(name.strip() for name in text.split(","))
    if unknown := sorted(chosen.difference(CONTROLLERS)):
        raise ValueError(f"{unknown[0]!r} is no controller: choose from {', '.join(CONTROLLERS)}")
    if NODES in chosen and APPWRAPPER not in chosen:
        raise ValueError(f"the {NODES} controller acts through {APPWRAPPER}: list both or neither")
    return chosen


@dataclass(frozen=True)
class RunOptions:
    kubeconfig: str | None
    context: str | None
    config_file: Path | None
    namespace: str
    controllers: frozenset[str]
    webhooks: bool
    leader_elect: bool
    webhook_address: Address
    metrics_address: str
    """If empty, the address in the config is used."""
    health_address: str
    cert_dir: Path | None

    @property
    def runs_wrappers(self) -> bool:
        """Whether the process needs Kueue and the AppWrapper CRD."""
        return not self.controllers.isdisjoint((APPWRAPPER, ORPHANS))
