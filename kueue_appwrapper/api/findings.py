"""Errors and warnings about a manifest, each with the field that it concerns."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

_LIMIT = 1000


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
    code: str = ""
    """Set for a finding that a program must recognize."""

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def error(field: str, message: str) -> Finding:
    return Finding(Severity.ERROR, _short(field), _short(message))


def refusal(field: str, message: str) -> Finding:
    return Finding(Severity.ERROR, _short(field), _short(message), waivable=True)


def warning(field: str, message: str, code: str = "") -> Finding:
    return Finding(Severity.WARNING, _short(field), _short(message), code=code)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def warnings_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.WARNING]


def _short(text: str) -> str:
    """A finding quotes its input. Cut the middle, because the end says what to do."""
    return text if len(text) <= _LIMIT else f"{text[: _LIMIT // 2]}...{text[-_LIMIT // 2 :]}"
