"""The list of the checks that `doctor` runs."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kueue_appwrapper.diagnosis.doctor import charges, install, kueue, wrappers
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey

_CRDS = "customresourcedefinitions"
_WEBHOOKS = "mutatingwebhookconfigurations validatingwebhookconfigurations"

# By title: the check, and the resources that the user must be able to read for it to run.
_CHECKS: dict[str, tuple[Callable[[Survey], Iterable[Problem]], str]] = {
    "CRDs": (install.crds, _CRDS),
    "Kueue's version": (kueue.version, f"{_CRDS} deployments"),
    "Kueue's config": (kueue.configuration, "configmaps"),
    "Kueue's rights": (kueue.rights, "subjectaccessreviews"),
    "MultiKueue": (kueue.multikueue, "configmaps multikueueclusters subjectaccessreviews"),
    "The operator": (install.operator, "configmaps leases subjectaccessreviews"),
    "The operator's version": (install.version, f"{_CRDS} leases"),
    "Webhooks": (install.webhooks, f"{_WEBHOOKS} secrets"),
    "Other controllers": (install.rivals, f"{_WEBHOOKS} deployments"),
    "Gang CRDs": (wrappers.gangs, f"{_CRDS} appwrappers"),
    "Jobs that cannot start": (wrappers.never_starting, "appwrappers"),
    "Undercharged jobs": (
        charges.undercharged,
        "appwrappers workloads pods configmaps resourceclaims",
    ),
    "Orphaned Workloads": (wrappers.orphans, "appwrappers workloads"),
    "Quota without pods": (wrappers.idle_quota, "appwrappers workloads pods"),
    "Idle GPUs": (wrappers.idle_gpus, "appwrappers pods"),
    "Jobs without a queue": (wrappers.unqueued, "appwrappers workloads"),
}


class CheckResult(NamedTuple):
    check: str
    problems: list[Problem]
    hidden: list[str]
    """The needed resources that the user may not read. If there are any, the check is skipped."""


def run_checks(survey: Survey) -> list[CheckResult]:
    outcomes = []
    for name, (check, needs) in _CHECKS.items():
        hidden = [resource for resource in needs.split() if resource in survey.hidden]
        outcomes.append(CheckResult(name, [] if hidden else list(check(survey)), hidden))
    return outcomes
