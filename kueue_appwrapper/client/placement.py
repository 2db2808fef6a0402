"""Asks the cluster what a submission's pods need there: a flavor's nodes, and a security level."""

from kueue_appwrapper.api.foreign import pod_security_verdict
from kueue_appwrapper.client.errors import ClientError, UsageError
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import FLAVORS, PODS


async def flavor_spec(client: ApiClient, wanted: str) -> Manifest:
    """Return the spec of the ResourceFlavor that has this name, or alone has it in its name."""
    try:
        flavors = {each["metadata"]["name"]: each for each in await client.list(FLAVORS)}
    except ApiError as refusal:
        if not refusal.forbidden:
            raise
        fix = "ask your admin for the role appwrapper-quota-viewer-role"
        raise ClientError(f"you may not list flavors, to find {wanted}: {fix}") from None
    names = [wanted] if wanted in flavors else [n for n in flavors if wanted.lower() in n]
    if len(names) != 1:
        choices = some(names or flavors) or "none"
        raise UsageError(f"--gpus: {wanted} does not name one flavor: there are {choices}")
    if not map_at(flavors[names[0]], "spec", "nodeLabels"):
        raise UsageError(f"--gpus: flavor {names[0]} has no node labels by which to ask for it")
    return map_at(flavors[names[0]], "spec")


async def enforces_restricted(client: ApiClient, namespace: str) -> bool:
    """Return whether Pod Security refuses a plain pod. A user may not read a namespace's labels."""
    pod = {
        "metadata": {"generateName": "appwrapper-probe-", "namespace": namespace},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    }
    quiet = client.variant()
    quiet.on_warning = lambda _: None
    try:
        await quiet.create(PODS, pod, dry_run=True)
    except ApiError as refusal:
        return bool(pod_security_verdict(refusal.message))
    return False
