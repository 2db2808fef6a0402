"""Writes the rights to the kinds and gang schedulers that the operator has modules for."""

from collections.abc import Iterator
from pathlib import Path

from kueue_appwrapper.k8s.manifest import group_of
from kueue_appwrapper.kinds import counted_kinds
from kueue_appwrapper.podgroup import SCHEDULERS

_CONFIG = Path(__file__).resolve().parent.parent / "config"
_MARK = "# `make generate` writes the rest of this role from the modules in kueue_appwrapper.\n"
_READ = "get, list, watch"
_MANAGE = f"{_READ}, create, patch, delete"


def operator_role() -> str:
    return _rewritten("rbac/operator.yaml", *_kind_rules(_MANAGE), *_scheduler_rules(_MANAGE))


def pod_gangs_role() -> str:
    return _rewritten("overlays/pod-gangs/rbac.yaml", *_scheduler_rules(_MANAGE))


def worker_role() -> str:
    """MultiKueue also watches each kind that Kueue integrates, and runs it bare."""
    return _rewritten(
        "overlays/multikueue-worker/rbac.yaml", *_kind_rules(f"{_READ}, create, delete")
    )


def team_role() -> str:
    return _rewritten(
        "rbac/team.yaml", *_kind_rules(f"{_READ}, create, delete"), *_scheduler_rules(_READ)
    )


def _rewritten(path: str, *rules: str) -> str:
    head, _, rest = (_CONFIG / path).read_text(encoding="utf-8").partition(_MARK)
    return "".join((head, _MARK, *rules, *rest.partition("---")[1:]))


def _rule(group: str, resources: list[str], verbs: str) -> str:
    group, names = group or '""', ", ".join(resources)
    return f"- apiGroups: [{group}]\n  resources: [{names}]\n  verbs: [{verbs}]\n"


def _kind_rules(verbs: str) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for group, plural in counted_kinds():
        groups.setdefault(group, []).append(plural)
    return (_rule(group, plurals, verbs) for group, plurals in groups.items())


def _scheduler_rules(verbs: str) -> Iterator[str]:
    for scheduler in SCHEDULERS.values():
        group = group_of(scheduler.api_version)
        yield _rule(group, [scheduler.plural], verbs)
        if scheduler.queue_resource:
            yield _rule(group, [scheduler.queue_resource], "get")
