"""Our own exceptions, so that the HTTP library stays inside this package."""

from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from kueue_appwrapper.api import foreign
from kueue_appwrapper.k8s.manifest import Manifest

UNREACHABLE = 0


@dataclass(eq=False)
class ApiError(Exception):
    """A refused request. Status 0 means that no answer came, so a write may have happened."""

    status: int
    message: str
    reason: str = ""
    retry_after: float = 0.0
    causes: Sequence[Manifest] = ()
    premature: bool = False
    """The error came soon after an outage, so the server may still be starting."""

    def __str__(self) -> str:
        return self.message

    @property
    def not_found(self) -> bool:
        return self.status == HTTPStatus.NOT_FOUND

    @property
    def unserved(self) -> bool:
        """Whether it is a 404 for the resource's version, and so says nothing of one object."""
        return self.not_found and foreign.is_unserved(self.message)

    @property
    def forbidden(self) -> bool:
        return self.status == HTTPStatus.FORBIDDEN

    @property
    def conflict(self) -> bool:
        """The object changed, or exists already."""
        return self.status == HTTPStatus.CONFLICT

    @property
    def too_large(self) -> bool:
        return self.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or foreign.is_too_large(
            self.message
        )

    @property
    def transient(self) -> bool:
        """The same request may work a moment later."""
        temporary = (UNREACHABLE, HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT)
        busy = self.status == HTTPStatus.TOO_MANY_REQUESTS or self.status >= 500
        # An API server that has just started forbids everything until it has loaded its RBAC roles.
        unready = self.forbidden and self.premature
        return (self.status in temporary or busy or unready) and not self.too_large


class LoginError(Exception):
    """No usable kubeconfig or service account."""


class NotLeaderError(Exception):
    """A write was held back because this process may no longer hold the Lease."""
