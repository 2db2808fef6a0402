"""Finds out which gang schedulers the cluster really has."""

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.k8s.access import Right, User
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import DEPLOYMENTS, Resource
from kueue_appwrapper.kube.reviews import user_may
from kueue_appwrapper.podgroup import is_vouched_for
from kueue_appwrapper.podgroup.base import GangScheduler


async def served(client: ApiClient, scheduler: GangScheduler) -> Resource | None:
    """Return the resource of its gangs. The client's memory of it may have outlived the API."""
    client.undiscover(Resource(scheduler.api_version, scheduler.kind, scheduler.plural))
    return await client.discover(scheduler.api_version, scheduler.kind)


async def is_running(client: ApiClient, scheduler: GangScheduler, config: Gangs) -> bool:
    """Whether it would bind a gang. A CRD is no proof, because uninstalling leaves that behind."""
    if (resource := await served(client, scheduler)) is None:
        return False
    if not scheduler.image or is_vouched_for(scheduler, config):
        return True

    def account(deployment: Manifest) -> User | None:
        pod = map_at(deployment, "spec", "template", "spec")
        runs_it = any(scheduler.image in text_at(c, "image") for c in maps_at(pod, "containers"))
        if not (runs_it and dig(deployment, "status", "availableReplicas")):
            return None
        namespace, name = deployment["metadata"]["namespace"], text_at(pod, "serviceAccountName")
        return User(f"system:serviceaccount:{namespace}:{name or 'default'}")

    # Anyone can deploy that image, but only an admin can let it see every namespace's gangs.
    right = Right("watch", resource.group, "", resource.plural)
    for user in filter(None, await client.survey(DEPLOYMENTS, account)):
        if await user_may(client, user, right):
            return True
    return False
