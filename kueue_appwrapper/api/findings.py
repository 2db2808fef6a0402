"""Errors and warnings about a manifest, each with the field that it concerns."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Severity(Enum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    severity: Severity
    field: str
    """Such as `spec.components[0].template.metadata.labels[example.com/key]`."""
    message: str
    waivable: bool = False
    """The error is only our policy, so it does not stop an AppWrapper that has run before."""

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def error(field: str, message: str) -> Finding:
    return Finding(Severity.ERROR, field, message)


def refusal(field: str, message: str) -> Finding:
    return Finding(Severity.ERROR, field, message, waivable=True)


def warning(field: str, message: str) -> Finding:
    return Finding(Severity.WARNING, field, message)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def warnings_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.WARNING]
