"""Shows the operator that an upload goes on, so that it can end an AppWrapper whose client died."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from kueue_appwrapper.api.annotations import UPLOADING
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.writes import pointer, put, same_object
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS

_TERM, _RENEW_EVERY = 90.0, 15.0
_PATH = pointer("metadata", "annotations", UPLOADING.key)


def term_after(seconds: float) -> str:
    """Return the annotation's value for an upload that has taken this long so far."""
    return f"{seconds + _TERM:.0f}s"


@asynccontextmanager
async def renewing(client: ApiClient, wrapper: Manifest) -> AsyncIterator[None]:
    own, began = wrapper["metadata"], time.time()

    async def renew() -> None:
        while True:
            await asyncio.sleep(_RENEW_EVERY)
            steps = [
                same_object(own["uid"]),
                # This fails if the request arrives after the upload has ended.
                {"op": "remove", "path": _PATH},
                put(_PATH, term_after(time.time() - began)),
            ]
            with suppress(ApiError):
                await client.patch(APPWRAPPERS, own["namespace"], own["name"], steps)

    task = asyncio.create_task(renew())
    try:
        yield
    finally:
        task.cancel()
