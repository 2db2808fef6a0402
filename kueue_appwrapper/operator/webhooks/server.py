"""Passes AdmissionReviews to the webhooks. Any error in a webhook denies the request."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import orjson
from aiohttp import web

from kueue_appwrapper.api.findings import error
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer

log = logging.getLogger(__name__)

# The API server takes 3 MiB, escapes some characters to six bytes, and adds the old object.
_MAX_BODY = 24 * 2**20
# A parsed request can take fifty times its bytes, so large ones wait unread for their turn.
_LARGE_BODY, _LARGE_AT_ONCE = 128 * 1024, 3
# The API server waits ten seconds, and then tells the author only that it timed out.
_ANSWER_SECONDS = 9.0
_LEADING_UID = re.compile(rb'"request":\s*\{\s*"uid":\s*"([-0-9a-zA-Z]+)"')


class Webhook(NamedTuple):
    name: str
    path: str
    answer: Callable[[AdmissionRequest], Awaitable[Answer]]


def webhooks_app(webhooks: Iterable[Webhook]) -> web.Application:
    app = web.Application(client_max_size=_MAX_BODY)
    large = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def handle(webhook: Webhook, http: web.Request) -> web.Response:
        async with large if (http.content_length or _MAX_BODY) > _LARGE_BODY else nullcontext():
            return await _handle(webhook, http)

    app.add_routes(web.post(webhook.path, partial(handle, webhook)) for webhook in webhooks)
    return app


async def _handle(webhook: Webhook, http: web.Request) -> web.Response:
    started = time.monotonic()
    try:
        body = await http.read()
    except ConnectionError:
        raise web.HTTPBadRequest(text="the request was cut short") from None
    try:
        review = await respond(webhook, body)
    except asyncio.CancelledError:
        _count(webhook, "abandoned", started)
        raise
    if review is None:
        raise web.HTTPBadRequest(text="expected an AdmissionReview with a request.uid")
    _count(webhook, "allowed" if review["response"]["allowed"] else "refused", started)
    return web.Response(body=orjson.dumps(review), content_type="application/json")


def _count(webhook: Webhook, result: str, started: float) -> None:
    metrics.WEBHOOK_SECONDS.labels(webhook.name, result).observe(time.monotonic() - started)


async def respond(webhook: Webhook, body: bytes) -> Manifest | None:
    """Return the AdmissionReview to send back, or None if the body holds no request."""
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError:
        # The API server allows deeper nesting than our parser does.
        found = _LEADING_UID.search(body[:1000])
        refusal = Answer([error("object", "it cannot be read, or is nested too deeply")])
        return refusal.review(found[1].decode()) if found else None
    uid = text_at(review, "request", "uid")
    return (await _answer(webhook, AdmissionRequest.of(review))).review(uid) if uid else None


async def _answer(webhook: Webhook, request: AdmissionRequest) -> Answer:
    key = f"{request.namespace}/{text_at(request.new, 'metadata', 'name')}"
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            return await webhook.answer(request)
    except (ApiError, TimeoutError) as problem:
        why = str(problem) or "too many checks are waiting for the API server"
        log.warning("%s could not ask the cluster: %s", webhook.name, why, extra={"object": key})
        cause = f"it could not be checked, so try again: {why}"
        return Answer([error("object", cause)], code=HTTPStatus.SERVICE_UNAVAILABLE)
    except Exception:
        log.exception("%s failed", webhook.name, extra={"object": key})
        cause = "it could not be checked, by a fault that the operator has logged: tell your admin"
        return Answer([error("object", cause)])
