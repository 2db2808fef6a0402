"""Reads a deleted object from the API server's earlier revisions, which last some minutes."""

from http import HTTPStatus

from kueue_appwrapper.k8s.manifest import Manifest, Ref, maps_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource


async def last_state(
    client: ApiClient, resource: Resource, namespace: str, ref: Ref, present: int, absent: int
) -> Manifest | None:
    """Return its last state after revision `present` and before `absent`, if that is still kept.

    A watch cannot replay this, because the watch cache starts empty when the API server restarts.
    """
    query = {"fieldSelector": f"metadata.name={ref.name}", "resourceVersionMatch": "Exact"}
    last = None
    while absent - present > 1:
        middle = (present + absent) // 2
        try:
            listed = await client.request(
                "GET", resource.url(namespace), query=query | {"resourceVersion": str(middle)}
            )
        except ApiError as error:
            if error.status != HTTPStatus.GONE:
                raise
            present = middle
            continue
        found = [each for each in maps_at(listed, "items") if each["metadata"]["uid"] == ref.uid]
        if found:
            present, last = middle, found[0]
        else:
            absent = middle
    return last
