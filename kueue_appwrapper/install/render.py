"""Choose and render the objects of an install."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from kueue_appwrapper.api.keys import USUAL_NAMESPACE
from kueue_appwrapper.install import kustomize
from kueue_appwrapper.k8s.manifest import Manifest

# cert-manager comes last, because it annotates the webhook configuration that pod-gangs adds.
OVERLAYS = (
    *("pod-gangs", "secrets", "monitoring"),
    *("multikueue-manager", "multikueue-worker", "cert-manager"),
)
KUEUE_ACCOUNT = ("kueue-system", "kueue-controller-manager")
WEBHOOK_PORT = 9443
MONITORED_KINDS = ("ServiceMonitor", "PrometheusRule")

# The order of creation. A namespace precedes its objects, RBAC precedes the pods that need it,
# and the webhook configurations fail closed, so they follow the Deployment that serves them.
_ORDER = {
    "Namespace": -2,
    "CustomResourceDefinition": -1,
    "Deployment": 1,
    "MutatingWebhookConfiguration": 2,
    "ValidatingWebhookConfiguration": 2,
}


def config_tree() -> Path:
    """Find `config/`, which is inside this package in a wheel and at the top of a checkout."""
    here = Path(__file__).parent
    return here / "config" if (here / "config").is_dir() else here.parents[1] / "config"


def render(
    image: str | None = None,
    *,
    crd: bool = True,
    overlays: Collection[str] = (),
    namespace: str = USUAL_NAMESPACE,
    kueue_account: tuple[str, str] = KUEUE_ACCOUNT,
    webhook_port: int = WEBHOOK_PORT,
    monitoring_labels: Mapping[str, str] | None = None,
) -> list[Manifest]:
    """Return the objects to apply, in order. `kueue_account` is a namespace and a name."""
    if unknown := [name for name in overlays if name not in OVERLAYS]:
        raise ValueError(f"unknown overlay {unknown[0]!r}: choose from {', '.join(OVERLAYS)}")
    objects = kustomize.build(config_tree() / "default")
    for name in (name for name in OVERLAYS if name in overlays):
        objects = kustomize.build(config_tree() / "overlays" / name, objects)
    objects = json.loads(json.dumps(objects).replace(USUAL_NAMESPACE, namespace))
    [binding] = [o for o in objects if o["metadata"]["name"] == "appwrapper-kueue-rolebinding"]
    binding["subjects"][0].update(zip(("namespace", "name"), kueue_account, strict=True))
    for each in (o["metadata"] for o in objects):
        if each["name"].startswith("appwrapper-workers-"):
            each["namespace"] = kueue_account[0]
    [deployment] = [o for o in objects if o["kind"] == "Deployment"]
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    if image is not None:
        if image.split() != [image]:
            raise ValueError(f"{image!r} is not an image name")
        container["image"] = image
    _serve_webhooks_on(container, webhook_port)
    for each in (o["metadata"] for o in objects if o["kind"] in MONITORED_KINDS):
        each["labels"] = {**(monitoring_labels or {}), **each["labels"]}
    # Without the CRD this is an uninstall, and the admin's own namespace may hold other things.
    staying = ["CustomResourceDefinition", *["Namespace"] * (namespace != USUAL_NAMESPACE)]
    kept = [o for o in objects if crd or o["kind"] not in staying]
    return sorted(kept, key=lambda o: _ORDER.get(o["kind"], 0))


def _serve_webhooks_on(container: Manifest, port: int) -> None:
    webhooks, *others = container["ports"]
    if not 1024 <= port < 2**16 or port in (each["containerPort"] for each in others):
        raise ValueError(f"the webhooks cannot use port {port}: choose a free one from 1024 up")
    webhooks["containerPort"] = port
    container["args"] = [each.replace(f":{WEBHOOK_PORT}", f":{port}") for each in container["args"]]


def as_yaml(objects: list[Manifest]) -> str:
    return yaml.safe_dump_all(objects, sort_keys=False)


def kueue_patch() -> Manifest:
    """Return the keys of Kueue's configuration that make AppWrapper an external framework."""
    patch: Manifest = kustomize.load(config_tree() / "kueue" / "external-framework.yaml")[0]
    return patch
