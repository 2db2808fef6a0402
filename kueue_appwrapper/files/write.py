"""YAML and JSON that kubectl reads back unchanged, and that hold no terminal escapes."""

import json
import re
from typing import Any

import yaml

from kueue_appwrapper.files.scalars import resolve


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    printable = text.replace("\n", "").isprintable()
    # PyYAML would leave `y` and `1e3` unquoted.
    if not printable or resolve(text) is not text:
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(value: Any) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    # PyYAML leaves characters such as U+202E as they are. `_text` has put each in double quotes.
    return re.sub(r"[^\x00-\x7f]", _escaped, text)


def _escaped(found: re.Match[str]) -> str:
    return found[0] if found[0].isprintable() else ascii(found[0])[1:-1]


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"
