"""Finds Kueue's ConfigMap, which Helm and Red Hat's operator each put in a place of their own."""

from contextlib import suppress

from kueue_appwrapper.api.config import Kueue
from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import CONFIG_MAPS, CRDS, DEPLOYMENTS
from kueue_appwrapper.workload.kueue import KUEUE_LABEL, WORKLOAD_CRD


async def located(client: ApiClient, given: Kueue) -> Kueue:
    """Return the settings with the ConfigMap that Kueue mounts, unless an admin named one."""
    if given.but(mode="auto") != Kueue():
        return given
    try:
        if await client.get(CONFIG_MAPS, given.namespace, given.config_map):
            return given
        found = await client.list(DEPLOYMENTS, await _namespace(client), labels=KUEUE_LABEL)
    except ApiError as error:
        if error.transient:
            raise
        return given
    places = {
        (deployment["metadata"]["namespace"], name)
        for deployment in found
        for name in _config_maps_of(deployment)
        if name.endswith("manager-config")
    }
    with suppress(ValueError):
        ((namespace, name),) = places
        return given.but(namespace=namespace, config_map=name)
    return given


async def deployments_that_mount(client: ApiClient, place: Kueue) -> list[Manifest]:
    """Return the Deployments that mount Kueue's ConfigMap, which should be Kueue's alone."""
    found = await client.list(DEPLOYMENTS, place.namespace)
    return [each for each in found if place.config_map in _config_maps_of(each)]


def _config_maps_of(deployment: Manifest) -> list[str]:
    volumes = maps_at(deployment, "spec", "template", "spec", "volumes")
    return [text_at(volume, "configMap", "name") for volume in volumes]


async def _namespace(client: ApiClient) -> str:
    """Return Kueue's namespace, if its CRD names one. Any user can label a Deployment."""
    webhook = ("spec", "conversion", "webhook", "clientConfig", "service", "namespace")
    return text_at(await client.get(CRDS, "", WORKLOAD_CRD), *webhook)
