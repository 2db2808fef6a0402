"""Checks that the user and the operator have the RBAC permissions that an AppWrapper needs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

import orjson

from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.k8s.access import Right, User
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.reviews import user_may, we_may
from kueue_appwrapper.operator.webhooks.sharing import UnderWay
from kueue_appwrapper.validation.access import Need, operator_refusal, user_refusal

_REMEMBER_SECONDS = 30.0


class Rights:
    def __init__(self, client: ApiClient, check_users: Callable[[], bool]) -> None:
        self._client = client
        self._check_users = check_users
        self._granted_until: dict[Right, float] = {}
        self._reviews = UnderWay[bool]()

    async def check_user(self, user: User, needs: Iterable[Need]) -> list[Finding]:
        """Return the user's refusals, never cached. Raises ApiError, so that it fails closed."""
        if not self._check_users():
            return []
        denied = await _denied(needs, lambda right: self._user_may(user, right))
        return [user_refusal(user, need) for need in denied]

    async def check_operator(self, needs: Iterable[Need]) -> list[Finding]:
        return [operator_refusal(need) for need in await _denied(needs, self._we_may)]

    async def _user_may(self, user: User, right: Right) -> bool:
        question = orjson.dumps(user), right
        return await self._reviews.ask(question, lambda: user_may(self._client, user, right))

    async def _we_may(self, right: Right) -> bool:
        """Return whether the operator has a right. Only a cluster-wide grant is cached."""
        everywhere = right._replace(namespace="")
        if time.monotonic() < self._granted_until.get(everywhere, 0.0):
            return True
        try:
            if await we_may(self._client, everywhere):
                self._granted_until[everywhere] = time.monotonic() + _REMEMBER_SECONDS
                return True
            return right != everywhere and await we_may(self._client, right)
        except ApiError:
            # This check is advisory: it only tells the author early that a create would fail.
            return True


async def _denied(needs: Iterable[Need], may: Callable[[Right], Awaitable[bool]]) -> list[Need]:
    """Return each need that is not met, cut down to the rights that are lacking."""
    needs = list(needs)
    rights = list({right for need in needs for right in need.rights})
    allowed = dict(zip(rights, await asyncio.gather(*map(may, rights)), strict=True))
    lacking = (Need(n.field, tuple(r for r in n.rights if not allowed[r])) for n in needs)
    return [need for need in lacking if need.rights]
