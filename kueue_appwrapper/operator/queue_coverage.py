"""Reads which resources a queue has quota for."""

from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.queues import read_queue
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.workload.coverage import covered_by, depends_on_coverage


async def read_coverage(
    client: ApiClient, plan: Plan, namespace: str, queue: str
) -> frozenset[str] | None:
    """Return None if the queue does not exist, or if the plan's charge does not depend on it."""
    if not depends_on_coverage(plan):
        return None
    found = (await read_queue(client, namespace, queue)).cluster
    return covered_by(found) if found else None
