"""What is wrong or odd in a manifest, and where."""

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
    """It is our rule, not an impossibility, so it does not stop a wrapper that has run before."""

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
