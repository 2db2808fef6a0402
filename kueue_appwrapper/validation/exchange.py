"""An AdmissionReview's request, and our answer to it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

import orjson

from kueue_appwrapper.api.findings import Finding, error, errors_in, warning, warnings_in
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.k8s.text import printable
from kueue_appwrapper.k8s.writes import pointer

_MAX_SHOWN = 50
_MAX_LENGTH = 1000


@dataclass(frozen=True)
class AdmissionRequest:
    operation: str
    namespace: str
    user: User
    new: Manifest
    old: Manifest
    field_manager: str = ""

    @classmethod
    def of(cls, review: object) -> "AdmissionRequest":
        request = map_at(review, "request")
        return cls(
            operation=text_at(request, "operation"),
            namespace=text_at(request, "namespace"),
            user=User.of(map_at(request, "userInfo")),
            new=map_at(request, "object"),
            old=map_at(request, "oldObject"),
            field_manager=text_at(request, "options", "fieldManager"),
        )


@dataclass(frozen=True)
class Answer:
    findings: Sequence[Finding] = ()
    """If one of these is an error, the request is refused."""
    patch: Sequence[Manifest] = ()
    code: HTTPStatus = HTTPStatus.FORBIDDEN
    """The status code to send if the request is refused."""

    @property
    def allowed(self) -> bool:
        return not errors_in(self.findings)

    def then(self, other: "Answer") -> "Answer":
        """Return the findings of both, and this patch followed by the other."""
        return Answer([*self.findings, *other.findings], [*self.patch, *other.patch])

    def review(self, uid: str) -> Manifest:
        response: Manifest = {"uid": uid, "allowed": self.allowed}
        if warnings := _lines(warnings_in(self.findings)):
            response["warnings"] = warnings
        if errors := errors_in(self.findings):
            lines = _lines(errors)
            message = "\n- ".join([f"{len(errors)} errors:", *lines]) if errors[1:] else lines[0]
            details = {"causes": list(map(_cause, errors[:_MAX_SHOWN]))}
            response["status"] = {"code": self.code.value, "message": message, "details": details}
        elif self.patch:
            response["patchType"] = "JSONPatch"
            response["patch"] = base64.b64encode(orjson.dumps(self.patch)).decode()
        return {
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": response,
        }


def _lines(findings: Sequence[Finding]) -> list[str]:
    """Return the first findings as printable lines. The API server drops any other warning."""
    texts = map(str, findings[:_MAX_SHOWN])
    lines = [printable(f"{t[:_MAX_LENGTH]}..." if t[_MAX_LENGTH:] else t) for t in texts]
    return lines + ([f"and {len(findings) - _MAX_SHOWN} more"] if findings[_MAX_SHOWN:] else [])


def _cause(finding: Finding) -> Manifest:
    return {"field": printable(finding.field), "message": printable(finding.message)}


def findings_in_refusal(message: str, causes: Sequence[Manifest]) -> list[Finding]:
    """Return the errors of a refused request: one for each cause, or else its message as it is."""
    return [
        error(text_at(cause, "field"), text_at(cause, "message"))
        for cause in causes or [{"message": message}]
    ]


def finding_in_warning(text: str) -> Finding:
    """Read a warning. It has no structure but Kubernetes' custom of starting with a field path."""
    field, _, message = text.partition(": ")
    is_path = " " not in field and field.startswith(("apiVersion", "kind", "metadata", "spec"))
    return warning(field, message) if is_path and message else warning("", text)


def set_at(manifest: Manifest, parents: Sequence[str], values: Manifest) -> list[Manifest]:
    """Return the JSON patch that puts `values` into the map at `parents`, which may be absent."""
    if not values:
        return []
    parent = manifest
    for depth, key in enumerate(parents):
        if not isinstance(parent.get(key), dict):
            for missing in reversed(parents[depth + 1 :]):
                values = {missing: values}
            return [{"op": "add", "path": pointer(*parents[: depth + 1]), "value": values}]
        parent = parent[key]
    changed = {key: value for key, value in values.items() if parent.get(key) != value}
    return [{"op": "add", "path": pointer(*parents, k), "value": v} for k, v in changed.items()]
