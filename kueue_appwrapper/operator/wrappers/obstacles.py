"""Asks the API server why pods do not start, where no cache can tell."""

from collections import Counter

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s.fitting import room_on
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.gang_queues import queue_problem
from kueue_appwrapper.lifecycle.health.resource_quota import components_to_try
from kueue_appwrapper.lifecycle.health.room import unplaced
from kueue_appwrapper.lifecycle.model import Observed

_POD_SET = f"{keys.KUEUE_PREFIX}podset"


async def nodes_could_hold(client: ApiClient, observed: Observed) -> bool:
    """Whether the overdue pods would fit empty nodes. Cached nodes have no labels or sizes."""
    wanted: list[tuple[Manifest, int]] = []
    evicted = observed.workload is not None and observed.workload.evicted
    overdue_before = observed.now - (0.0 if evicted else observed.policy.warmup_grace)
    for deployed in observed.deployed:
        waiting = unplaced(deployed.pods)
        if not any(pod.created_at <= overdue_before for pod in waiting):
            continue
        sizes = Counter(pod.labels.get(_POD_SET) for pod in deployed.pods if pod.active)
        for pod_set, pod in {pod.labels.get(_POD_SET): pod for pod in waiting}.items():
            if found := await client.get(resources.PODS, pod.namespace, pod.name):
                wanted.append((found["spec"], sizes[pod_set] if pod_set else 1))
    if not wanted:
        return False
    async for page in client.pages(resources.NODES):
        wanted = [(s, n - sum(room_on(node, s) for node in page["items"])) for s, n in wanted]
    return all(missing <= 0 for _, missing in wanted)


async def pods_are_blocked(client: ApiClient, namespace: str) -> bool:
    """Whether a dry run of a pod gets no verdict. Even a refusal shows that admission works."""
    error = await _dry_run(client, namespace, {"containers": [{"name": "probe", "image": "probe"}]})
    return error is not None and error.transient


async def resource_quota_refusal(client: ApiClient, observed: Observed, live: bool) -> str:
    """Try a pod of each pod set that a full ResourceQuota may be holding back."""
    for pod_set in (each for c in components_to_try(observed, live) for each in c.pod_sets):
        spec = map_at(pod_set.template, "spec")
        error = await _dry_run(client, observed.wrapper.metadata.namespace, spec)
        if error and foreign.is_about_a_full_resource_quota(error.message):
            return f"a pod for {pod_set.field} is refused: {error.message}"
    return ""


async def _dry_run(client: ApiClient, namespace: str, spec: Manifest) -> ApiError | None:
    metadata = {"namespace": namespace, "generateName": "appwrapper-probe-"}
    probe = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    try:
        await client.variant(tries=1).create(resources.PODS, probe, dry_run=True)
    except ApiError as error:
        return error
    return None


async def gang_objection(client: ApiClient, observed: Observed) -> str:
    """Check the gang's queue before creating the gang, and while its pods cannot bind."""
    gang, stored, namespace = (
        observed.gang,
        observed.status.pod_group,
        observed.wrapper.metadata.namespace,
    )
    if gang is None or stored is None:
        return ""
    if observed.pod_group is None and observed.status.phase == Phase.RESUMING:
        return await queue_problem(client, gang.scheduler, gang.settings, namespace)
    pods = [pod for pod in observed.pods() if pod.active and gang.has_joined(pod)]
    if observed.pod_group is None or not any(pod.obstacle and not pod.node for pod in pods):
        return ""
    asked = gang.least_requests(stored.min_member - sum(bool(pod.node) for pod in pods))
    return await queue_problem(client, gang.scheduler, gang.settings, namespace, asked)
