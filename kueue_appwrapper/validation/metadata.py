"""The API server's rules for names, labels and annotations."""

from collections.abc import Iterator

from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.k8s.names import is_dns_label, is_label_key, is_label_word, is_object_name
from kueue_appwrapper.validation.shape import shown

_WORD_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_NAME_RULE = "lower-case letters, digits, '-' and '.', with a letter or digit at each end"


def check_names(metadata: Manifest, field: str) -> Iterator[Finding]:
    name, prefix = text_at(metadata, "name"), text_at(metadata, "generateName")
    if name and not is_object_name(name):
        yield error(f"{field}.name", f"{shown(name)} is not a name: use at most 253 {_NAME_RULE}")
    if prefix and not is_object_name(f"{prefix[:252]}a"):
        problem = f"{shown(prefix)} cannot start a name"
        yield error(f"{field}.generateName", f"{problem}: use {_NAME_RULE}")
    if (namespace := text_at(metadata, "namespace")) and not is_dns_label(namespace):
        rule = "at most 63 lower-case letters, digits and '-'"
        yield error(f"{field}.namespace", f"{shown(namespace)} is not a namespace: use {rule}")


def check_labels_and_annotations(metadata: Manifest, field: str) -> Iterator[Finding]:
    """Check the keys and values. Values of the wrong type are left to `check_shape`."""
    key_rule = f"use an optional DNS name and '/', then {_WORD_RULE}"
    for key, value in map_at(metadata, "labels").items():
        if not is_label_key(key):
            yield error(f"{field}.labels[{key}]", f"this is not a label's key: {key_rule}")
        elif isinstance(value, str) and value and not is_label_word(value):
            problem = f"{shown(value)} is not a label's value"
            yield error(f"{field}.labels[{key}]", f"{problem}: use {_WORD_RULE}")
    for key in map_at(metadata, "annotations"):
        if not is_label_key(key.lower()):
            problem = "this is not an annotation's key"
            yield error(f"{field}.annotations[{key}]", f"{problem}: {key_rule}")
