"""The list of the checks that `doctor` runs."""

from collections.abc import Callable, Iterable, Iterator

from kueue_appwrapper.diagnosis.doctor import (
    charges,
    gangs,
    install,
    kueue,
    limits,
    preemptions,
    wrappers,
)
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey
from kueue_appwrapper.k8s.manifest import Manifest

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
    "Gang CRDs": (gangs.missing, "appwrappers"),
    "Gang scheduler": (gangs.automatic, "deployments subjectaccessreviews"),
    "Time limits": (limits.time_limits, "clusterqueues localqueues appwrappers workloads"),
    "Jobs that cannot start": (wrappers.never_starting, "appwrappers"),
    "Repeated preemptions": (preemptions.repeated, "appwrappers workloads"),
    "Undercharged jobs": (
        charges.undercharged,
        "appwrappers workloads pods configmaps resourceclaims",
    ),
    "Orphaned Workloads": (wrappers.orphans, "appwrappers workloads"),
    "Quota without pods": (wrappers.idle_quota, "appwrappers workloads pods"),
    "Idle GPUs": (wrappers.idle_gpus, "appwrappers pods"),
    "Jobs without a queue": (wrappers.unqueued, "appwrappers workloads"),
}


def run_checks(survey: Survey) -> Iterator[Manifest]:
    """Yield a result for each problem, and one for each check that has passed or was skipped."""
    for name, (check, needs) in _CHECKS.items():
        if hidden := [resource for resource in needs.split() if resource in survey.hidden]:
            found = [Problem("skipped", "", f"you may not read {', '.join(hidden)}", [])]
        else:
            found = list(check(survey)) or [Problem("ok", "", "", [])]
        yield from ({"check": name, **each._asdict()} for each in found)
