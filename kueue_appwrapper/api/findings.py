"""Errors and warnings about a manifest, each with the field that it concerns."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

MAX_FINDINGS = 100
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


def error(field: str, message: str, code: str = "") -> Finding:
    return Finding(Severity.ERROR, _short(field), _short(message), code=code)


def policy_error(field: str, message: str) -> Finding:
    return Finding(Severity.ERROR, _short(field), _short(message), waivable=True)


def warning(field: str, message: str, code: str = "") -> Finding:
    return Finding(Severity.WARNING, _short(field), _short(message), code=code)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def warnings_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.WARNING]


def capped(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the gravest findings, errors first, so that the cap never hides the only error."""
    read, grave = [], 0
    for finding in findings:
        read.append(finding)
        grave += finding.severity is Severity.ERROR and not finding.waivable
        if grave == MAX_FINDINGS:
            break
    read.sort(key=lambda finding: (finding.severity is Severity.WARNING, finding.waivable))
    return tuple(read[:MAX_FINDINGS])


def _short(text: str) -> str:
    """Cut the middle of a long text, because its end says what to do."""
    return text if len(text) <= _LIMIT else f"{text[: _LIMIT // 2]}...{text[-_LIMIT // 2 :]}"
