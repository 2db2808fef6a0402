"""Adds up the quota that AppWrappers have held, for `usage`."""

import time

from kueue_appwrapper.api.unreadable import problem_of
from kueue_appwrapper.client.errors import UsageError
from kueue_appwrapper.client.targets import Report, select
from kueue_appwrapper.diagnosis.usage import GROUPINGS, usage_by
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient


async def hours(
    client: ApiClient, namespace: str, by: str, seconds: float | None, warn: Report
) -> list[Manifest]:
    if by not in GROUPINGS:
        raise UsageError(f"by: expected one of {', '.join(GROUPINGS)}")
    wrappers, now = await select(client, namespace, ""), time.time()
    for wrapper in filter(problem_of, wrappers):
        warn(f"in {wrapper.ref} of namespace {wrapper.metadata.namespace}, {problem_of(wrapper)}")
    return [
        {by: key, "wrappers": group.wrappers, "gpuHours": group.gpu, "cpuHours": group.cpu}
        for key, group in usage_by(wrappers, by, now - (seconds or now), now).items()
    ]
