"""Writes every generated file. `make generate` runs it, and a test checks that each is current."""

from collections.abc import Callable
from pathlib import Path

from kueue_appwrapper.api.crd import crd_yaml
from scripts.field_table import field_table_json
from scripts.reference import reference_markdown
from scripts.rights import operator_role, pod_gangs_role

ROOT = Path(__file__).resolve().parent.parent
GENERATED: dict[str, Callable[[], str]] = {
    "config/crd/appwrappers.yaml": crd_yaml,
    "config/overlays/pod-gangs/rbac.yaml": pod_gangs_role,
    "config/rbac/operator.yaml": operator_role,
    "docs/reference.md": reference_markdown,
    "kueue_appwrapper/validation/fields.json": field_table_json,
}

if __name__ == "__main__":
    for path, content in GENERATED.items():
        (ROOT / path).write_text(content(), encoding="utf-8")
