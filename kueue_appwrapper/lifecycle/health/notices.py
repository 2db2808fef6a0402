"""The status's `warnings`: problems that the user should know of, but that cause no failure."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import clipped
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.disruption import node_problems
from kueue_appwrapper.lifecycle.model import Observed, Part
from kueue_appwrapper.workload.admitted import external_framework

_LIMIT = 10
_KUEUE_MANAGED = f"{keys.KUEUE_PREFIX}managed"


def spec_warnings(seen: Observed) -> list[str]:
    findings = (finding for finding in seen.review.findings if finding not in seen.errors)
    return [clipped(str(finding)) for finding in findings][:_LIMIT]


def running_warnings(seen: Observed, parts: Sequence[Part], first: Sequence[str]) -> list[str]:
    found = [paused.message] if (paused := seen.queueing.paused) else []
    found += (*first, *_gang_warnings(seen, parts))
    for part in parts:
        found += _quota_warnings(part)
        if part.plan.helper and (problem := _helper_problem(seen, part)):
            found.append(f"helper {part.stored.ref}: {problem}")
    return [*map(clipped, found), *spec_warnings(seen)][:_LIMIT]


def _helper_problem(seen: Observed, part: Part) -> str | None:
    if verdict := part.stored.verdict:
        return None if verdict.succeeded else f"it failed: {verdict.message}"
    if part.missing:
        return "it was deleted"
    for pod in sorted(part.pods, key=lambda pod: pod.name):
        if not pod.deleting and (failure := pod.obstacle or pod.failure):
            return str(failure)
    return next((problem.cause.message for problem in node_problems(seen, part)), None)


def _quota_warnings(part: Part) -> Iterator[str]:
    ref = part.stored.ref
    if part.unreadable:
        yield f"{ref} cannot be read, so it is neither judged nor removed: {part.unreadable}"
    for pod_set in driver_of(part).unlabelled_pod_sets():
        yield f"the pods of {ref} at {pod_set.path} lack our label, so they are not watched"
    if any(keys.ADMISSION_GATE in pod.gates or _KUEUE_MANAGED in pod.labels for pod in part.pods):
        entry = external_framework(ref)
        yield (
            f"Kueue queues the pods of {ref} a second time: an admin must list {entry} in Kueue's "
            "integrations.externalFrameworks, and let Kueue get, list and watch that kind"
        )


def _gang_warnings(seen: Observed, parts: Sequence[Part]) -> Iterator[str]:
    if not (gang := seen.gang):
        return
    if refusal := seen.refusals.get(gang.ref):
        yield f"{gang.ref} was lost, and cannot be created again: {refusal.message}"
    key = gang.scheduler.join_key
    for member in gang.members:
        joined = {gang.scheduler.group_of(pod) for pod in parts[member.index].pods}
        if others := joined - {gang.name}:
            where = ", ".join(sorted(name or "no group" for name in others))
            yield (
                f"pods of {member.ref} are in {where} and not in gang {gang.name}, because another "
                f"operator overwrote {key}: set podGroup to none on that component"
            )
