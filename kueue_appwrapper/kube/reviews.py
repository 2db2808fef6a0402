"""Asks the API server who someone is, and what they may do."""

from kueue_appwrapper.k8s.access import Right, User
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at
from kueue_appwrapper.kube.client import ApiClient

_AUTHORIZATION = "/apis/authorization.k8s.io/v1"
_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


async def user_of(client: ApiClient, token: str) -> User | None:
    review = await client.request("POST", _TOKEN_REVIEWS, {"spec": {"token": token}})
    status = map_at(review, "status")
    return User.of(map_at(status, "user")) if status.get("authenticated") else None


async def own_user(client: ApiClient) -> User:
    review = await client.request("POST", _SELF_REVIEWS, {})
    return User.of(map_at(review, "status", "userInfo"))


async def user_may(client: ApiClient, user: User, right: Right) -> bool:
    spec = _subject(user) | {"resourceAttributes": right._asdict()}
    return await _allowed(client, "subjectaccessreviews", spec)


async def user_may_get(client: ApiClient, user: User, path: str) -> bool:
    spec = _subject(user) | {"nonResourceAttributes": {"verb": "get", "path": path}}
    return await _allowed(client, "subjectaccessreviews", spec)


async def we_may(client: ApiClient, right: Right) -> bool:
    spec = {"resourceAttributes": right._asdict()}
    return await _allowed(client, "selfsubjectaccessreviews", spec)


def _subject(user: User) -> Manifest:
    return {"user": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra}


async def _allowed(client: ApiClient, plural: str, spec: Manifest) -> bool:
    review = await client.request("POST", f"{_AUTHORIZATION}/{plural}", {"spec": spec})
    return dig(review, "status", "allowed") is True
