"""Reads durations, sizes and GPUs as people type them. Each function raises OptionError."""

import re
from datetime import timedelta

from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.k8s.times import format_duration, parse_duration, without_days
from kueue_appwrapper.wrap.flags import OptionError

_NUMBER = "([0-9]{1,5})"
# Slurm's forms, each with the seconds in one unit of its numbers.
_SLURM_TIMES = {
    re.compile(f"{_NUMBER}-{_NUMBER}(?::{_NUMBER})?(?::{_NUMBER})?"): (86_400, 3600, 60, 1),
    re.compile(f"(?:{_NUMBER}:)?{_NUMBER}:{_NUMBER}"): (3600, 60, 1),
}
_BYTES = re.compile(r"([0-9.]+) ?([KMGT])(?:i?B)", re.IGNORECASE)
_GPUS = re.compile(r"(?:gpu:)?(?:([A-Za-z0-9][-._A-Za-z0-9]{0,252}):)?([0-9]{1,9})")
_MEBIBYTE = 2**20


def duration(option: str, given: str | timedelta) -> str:
    """Return the duration in Go's units."""
    if isinstance(given, timedelta):
        given = format_duration(given.total_seconds())
    for form, units in _SLURM_TIMES.items():
        if match := form.fullmatch(given):
            parts = zip(match.groups("0"), units, strict=True)
            given = format_duration(sum(int(number) * unit for number, unit in parts))
    try:
        seconds = parse_duration(given := without_days(given))
    except ValueError as problem:
        raise OptionError(option, f"{problem}, or Slurm's 4:00:00 or 1-00:00:00") from None
    if seconds < 0 or (seconds == 0 and option == "time"):
        raise OptionError(option, "expected a duration above 0")
    return given


def memory(given: str | int) -> str:
    """Return a quantity. 16GB is 16Gi, as in Slurm."""
    text = str(given)
    if match := _BYTES.fullmatch(text):
        text = f"{match[1]}{match[2].upper()}i"
    if _quantity("memory", text) < _MEBIBYTE:
        raise OptionError("memory", f"{text} is under a mebibyte: give a unit, as in 512Mi or 16Gi")
    return text


def cpus(given: float | str) -> float | str:
    if _quantity("cpus", given) >= _MEBIBYTE:
        raise OptionError("cpus", f"{given} is over a million cores: did you mean --memory?")
    return given


def gpus(given: int | str) -> tuple[str, int]:
    """Return the flavor, which may be empty, and the number."""
    if not (match := _GPUS.fullmatch(str(given))):
        raise OptionError("gpus", "expected a whole number, or a flavor and one, as in a100:2")
    return match[1] or "", int(match[2])


def _quantity(option: str, given: object) -> float:
    try:
        amount = parse_quantity(given)
    except ValueError as problem:
        raise OptionError(option, str(problem)) from None
    if amount <= 0:
        raise OptionError(option, "expected an amount above 0")
    return float(amount)
