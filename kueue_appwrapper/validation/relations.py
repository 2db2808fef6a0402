"""Checks the annotations by which an AppWrapper waits for others."""

from collections.abc import Iterator

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, policy_error
from kueue_appwrapper.workload.choose import why_it_cannot_be_held_back


def check_relations(wrapper: AppWrapper) -> Iterator[Finding]:
    given = wrapper.metadata.annotations
    obstacle = why_it_cannot_be_held_back(wrapper)
    for annotation in (known.AFTER, known.AFTER_ANY, known.ARRAY_LIMIT):
        field, value = annotation.field, annotation.read(given)
        if value and obstacle:
            yield policy_error(field, obstacle)
        if isinstance(value, tuple) and not {wrapper.name, wrapper.array}.isdisjoint(value):
            yield policy_error(
                field, "it would wait for itself: remove its own name, or its array's"
            )
    if known.ARRAY_LIMIT.key in given and not wrapper.array:
        field = known.ARRAY_LIMIT.field
        yield policy_error(field, f"this needs the label {keys.ARRAY_LABEL}, with the array's name")
