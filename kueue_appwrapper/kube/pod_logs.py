"""Reads a container's log, and tells its lines from the kubelet's own words."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from http import HTTPStatus
from typing import NamedTuple

from kueue_appwrapper.kube.client import LONGEST_LINE, ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import PODS

_TIMESTAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.\d+)?(Z|[+-]\d\d:\d\d) ")


class KubeletError(ApiError):
    """The kubelet cannot open the log, as when it has removed the container of a deleted pod."""


class LogPart(NamedTuple):
    """A line with its end, or a part of a long one."""

    raw: bytes
    text: bytes
    second: str
    """When its line began. It is empty in all but a line's first part."""

    @property
    def is_unfinished(self) -> bool:
        """Whether the response ended within this line."""
        return not self.raw.endswith(b"\n") and len(self.raw) < LONGEST_LINE


async def read_log(
    client: ApiClient, namespace: str, pod: str, query: Mapping[str, str]
) -> AsyncGenerator[LogPart]:
    """The kubelet answers 200 before it opens the log, so its errors come as text with no time."""
    url, continues = PODS.url(namespace, pod, "log"), False
    async with aclosing(client.lines(url, {**query, "timestamps": "true"})) as stream:
        async for raw in stream:
            if stamp := None if continues else _TIMESTAMP.match(raw):
                yield LogPart(raw, raw[stamp.end() :], (stamp[1] + stamp[2]).decode())
            elif continues or raw.endswith(b"\n"):
                yield LogPart(raw, raw, "")
            elif not raw[:1].isdigit():  # Otherwise the response was cut within a timestamp.
                raise KubeletError(HTTPStatus.BAD_GATEWAY, raw.decode(errors="replace"))
            continues = not raw.endswith(b"\n")
