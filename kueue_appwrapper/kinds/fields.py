"""Reads counts, lists and conditions from a manifest that no schema has checked."""

from collections.abc import Sized
from typing import Any

from kueue_appwrapper.api.status import Verdict, clipped
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, is_true, text_at
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.paths import Step, format_path

# Far above real use. Without a bound, one manifest could keep the webhook busy for many seconds.
MAX_ENTRIES = 128


class MalformedError(ValueError):
    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path


def _raw(manifest: Manifest, steps: tuple[Step, ...]) -> Any:
    value: Any = manifest
    for step in steps:
        value = value[step] if isinstance(step, int) else dig(value, step)
    return value


def optional_count(manifest: Manifest, *steps: Step) -> int | None:
    value = _raw(manifest, steps)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and (type(value) is not int or not 0 <= value <= INT32_MAX):
        raise MalformedError(format_path(*steps), f"expected a count, but found {value!r}")
    return value


def count(manifest: Manifest, *steps: Step, default: int) -> int:
    """Return the count under `steps`, or `default` if it is absent. An explicit 0 stays 0."""
    value = optional_count(manifest, *steps)
    return default if value is None else value


def entries(manifest: Manifest, *steps: str) -> list[tuple[tuple[Step, ...], Manifest]]:
    """Return each map of the list under `steps`, with the steps that lead to it."""
    items = dig(manifest, *steps) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise MalformedError(format_path(*steps), "expected a list of maps")
    check_length(items, *steps)
    return [((*steps, index), item) for index, item in enumerate(items)]


def check_length(items: Sized, *steps: str) -> None:
    if len(items) > MAX_ENTRIES:
        problem = f"{len(items)} entries are more than the limit of {MAX_ENTRIES}"
        raise MalformedError(format_path(*steps), problem)


def verdict_of(succeeded: bool, *words: str, time: Any = None, final: bool = False) -> Verdict:
    """Return a verdict in its controller's `words`. A `final` failure is never retried."""
    message, retryable = clipped(": ".join(filter(None, words))), False if final else None
    return Verdict(succeeded=succeeded, message=message, time=time, retryable=retryable)


def verdict_in(condition: Manifest, succeeded: bool) -> Verdict:
    words = text_at(condition, "reason"), text_at(condition, "message")
    return verdict_of(succeeded, *words, time=condition.get("lastTransitionTime"))


def verdict_from_conditions(live: Manifest, success: str, failure: str) -> Verdict | None:
    for type_ in (success, failure):
        if is_true(live, type_):
            return verdict_in(condition_of(live, type_), succeeded=type_ == success)
    return None
