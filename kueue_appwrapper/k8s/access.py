"""The user who makes a request, and an RBAC permission that a user may have."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at


@dataclass(frozen=True)
class User:
    name: str
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: Manifest = field(default_factory=dict)

    @classmethod
    def of(cls, user_info: Manifest) -> "User":
        groups = user_info.get("groups")
        return cls(
            name=text_at(user_info, "username"),
            uid=text_at(user_info, "uid"),
            groups=tuple(groups) if isinstance(groups, list) else (),
            extra=map_at(user_info, "extra"),
        )


class Right(NamedTuple):
    """The fields are those of a SubjectAccessReview's `resourceAttributes`."""

    verb: str
    group: str
    version: str
    resource: str
    namespace: str = ""
    """Empty means every namespace."""
    name: str = ""
    subresource: str = ""
