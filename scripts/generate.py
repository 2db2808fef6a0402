"""Writes every generated file. `make generate` runs it, and a test checks that each is current."""

from collections.abc import Callable
from pathlib import Path

from kueue_appwrapper.api.crd import crd_yaml
from scripts.field_table import field_table_json
from scripts.reference import reference_markdown

ROOT = Path(__file__).resolve().parent.parent
GENERATED: dict[str, Callable[[], str]] = {
    "config/crd/appwrappers.yaml": crd_yaml,
    "docs/reference.md": reference_markdown,
    "kueue_appwrapper/validation/fields.json": field_table_json,
}

if __name__ == "__main__":
    for path, content in GENERATED.items():
        (ROOT / path).write_text(content(), encoding="utf-8")
