"""The input of `doctor`'s checks, and the problems that they report."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import Config, Kueue
from kueue_appwrapper.k8s.manifest import Manifest, dig, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.workload.capabilities import Gates, capabilities_of, flags_of
from kueue_appwrapper.workload.kueue import (
    DEFAULT_MODE,
    WORKLOAD_CRD,
    KueueConfig,
    KueueSettings,
    Mode,
    mode_of,
    read_kueue_config,
)
from kueue_appwrapper.workload.view import Workload

# Allows for the difference between this machine's clock and the Lease holder's.
_CLOCK_SLACK = 15.0


def lease_holder(lease: Manifest | None, now: float) -> str:
    """Return the Lease's holder, or an empty string if the Lease was released or has expired."""
    renewed = parse_time(dig(lease, "spec", "renewTime")) or 0.0
    term = dig(lease, "spec", "leaseDurationSeconds") or 0
    return text_at(lease, "spec", "holderIdentity") if now < renewed + term + _CLOCK_SLACK else ""


class ServingCertificate(NamedTuple):
    expires_at: float
    untrusted_by: tuple[str, ...] = ()
    """The webhook configurations whose CA bundle does not trust this certificate."""


@dataclass(frozen=True)
class Survey:
    now: float
    namespace: str
    """The operator's namespace."""
    config: Config = field(default_factory=Config)
    config_problem: str = ""
    crds: Mapping[str, Manifest] = field(default_factory=dict)
    kueue_place: Kueue = field(default_factory=Kueue)
    kueue_config_map: Manifest | None = None
    deployments: Sequence[Manifest] = ()
    gang_schedulers: Mapping[str, str] = field(default_factory=dict)
    """Those whose API is served, each with why `auto` cannot take it, if it cannot."""
    kueue_lacks: Sequence[str] = ()
    workers: Sequence[Manifest] = ()
    """The MultiKueueClusters."""
    unreadable_workers: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each that the operator cannot ask: its Secret, and what is wrong unless it is a right."""
    kueue_copies_status: bool = True
    operator_lacks: Sequence[str] = ()
    """The permissions that the operator is missing, such as `list appwrappers`."""
    lease: Manifest | None = None
    webhook_configurations: Sequence[Manifest] = ()
    certificate: ServingCertificate | None = None
    webhook_failure: str = ""
    """Why a dry run did not get through the webhooks."""
    wrappers: Sequence[AppWrapper] = ()
    workloads: Sequence[Workload] = ()
    pods: Mapping[tuple[str, str], Sequence[Pod]] = field(default_factory=dict)
    """By the namespace and the label of their AppWrapper."""
    claims: Mapping[str, Mapping[str, Manifest]] = field(default_factory=dict)
    """The ResourceClaims of each pod's UID, by their names."""
    queues: Sequence[Manifest] = ()
    """The ClusterQueues and the LocalQueues."""
    idle_after: float = 600.0
    hidden: Collection[str] = ()

    @property
    def leader(self) -> Manifest:
        """What the Lease's holder has said of itself. Empty if another program took it since."""
        with suppress(ValueError):
            said = orjson.loads(text_at(self.lease, "metadata", "annotations", keys.LEASE_HOLDER))
            if text_at(said, "holder") == dig(self.lease, "spec", "holderIdentity"):
                return dict(said)
        return {}

    @property
    def lease_holder(self) -> str:
        return lease_holder(self.lease, self.now)

    @property
    def running_mode(self) -> Mode | None:
        """The mode of the operator that holds the Lease, if there is one and it says so."""
        said = self.leader.get("mode") if self.lease_holder else None
        return next((mode for mode in Mode if mode == said), None)

    @property
    def kueue(self) -> KueueConfig | None:
        return read_kueue_config(self.kueue_config_map) if self.kueue_config_map else None

    @property
    def kueue_settings(self) -> KueueSettings:
        """Kueue as the operator sees it."""
        place = self.kueue_place
        here = (d for d in self.deployments if d["metadata"]["namespace"] == place.namespace)
        flags: Gates = next(
            filter(None, (flags_of(d, place.config_map) for d in here)), frozenset()
        )
        capabilities = replace(capabilities_of(self.crds.get(WORKLOAD_CRD)), flags=flags)
        return KueueSettings(self.mode or DEFAULT_MODE, self.kueue or KueueConfig(), capabilities)

    @property
    def mode(self) -> Mode | None:
        """The mode in which the operator would start now."""
        return mode_of(self.config.kueue.mode, self.kueue)


class Problem(NamedTuple):
    """The fields are those of `doctor -o json`."""

    result: str
    code: str
    message: str
    commands: list[str]


def error(code: str, message: str, *commands: str) -> Problem:
    return Problem("error", code, message, list(commands))


def warning(code: str, message: str, *commands: str) -> Problem:
    return Problem("warning", code, message, list(commands))
